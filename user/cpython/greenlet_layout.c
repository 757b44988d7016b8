#include "cpython/greenlet_layout.h"

#include "base/text.h"
#include "cpython/environment.h"
#include "cpython/object.h"

#define WORD sizeof(uint64_t)

/* After the header of a PyGreenlet. */
enum object_word {
    OBJECT_WEAK_LIST,
    OBJECT_DICT,
    OBJECT_BODY,
    OBJECT_WORDS
};

/* What follows the saved exception in a body, from 2.0 on. */
enum body_word {
    BODY_ARGUMENTS,
    BODY_KEYWORDS,
    BODY_STACK_START,
    BODY_STACK_STOP,
    BODY_STACK_COPY,
    BODY_STACK_SAVED,
    BODY_STACK_PREVIOUS,
    BODY_CONTEXT,
    BODY_TOP_FRAME,
};

struct greenlet_module greenlet_module_find(const struct py_runtime *runtime, struct memory *memory)
{
    struct greenlet_module module = {.address = py_module_find(runtime, memory, "greenlet")};
    module.type = py_attribute_get(runtime, memory, module.address, "greenlet");
    uint64_t version = py_attribute_get(runtime, memory, module.address, "__version__");
    AUTO_FREE char *text = version ? py_str_read(runtime, memory, version, 16) : NULL;
    if (!module.type || !text)
        return (struct greenlet_module){0};
    snprintf(module.version, sizeof(module.version), "%.*s", (int)strspn(text, DIGITS LETTERS "."),
             text);
    unsigned *const parts[] = {&module.major, &module.minor, &module.patch};
    char *at = module.version;
    for (size_t i = 0; i < 3; i++, at += *at == '.')
        *parts[i] = strtoul(at, &at, 10);
    return module;
}

static uint16_t object_offset(const struct py_runtime *runtime, enum object_word word)
{
    return runtime->layout.object.payload + word * WORD;
}

bool greenlet_module_has_bodies(const struct greenlet_module *module,
                                const struct py_runtime *runtime, struct memory *memory)
{
    return memory_word(memory, module->type + runtime->layout.type.basic_size) ==
           object_offset(runtime, OBJECT_WORDS);
}

bool greenlet_module_cuts_chains(const struct greenlet_module *module,
                                 const struct py_runtime *runtime)
{
    return py_since(&runtime->version, 12) && module->major == 3 && module->minor == 0 &&
           module->patch < 3;
}

static uint64_t body_of(const struct py_runtime *runtime, struct memory *memory, uint64_t object)
{
    return memory_word(memory, object + object_offset(runtime, OBJECT_BODY));
}

/* 0 when there is none. */
static uint16_t find_word(struct memory *memory, uint64_t body, uint16_t from, uint64_t word)
{
    for (uint16_t at = from; at + 2 * WORD <= GREENLET_READ_MAX; at += WORD)
        if (memory_word(memory, body + at) == word)
            return at;
    return 0;
}

bool greenlet_is_genuine(const struct py_runtime *runtime, struct memory *memory, uint64_t object)
{
    uint64_t body = body_of(runtime, memory, object);
    return body && memory_word(memory, body) && find_word(memory, body, WORD, object);
}

/* A body starts with its virtual table. The pointer back is next from 3.1, and before that it comes
 * after all that both kinds of greenlet have. */
static struct greenlet_layout leading_members(const struct py_runtime *runtime, uint16_t self)
{
    uint16_t exception_size = (py_since(&runtime->version, 11) ? 2 : 4) * WORD;
    uint16_t exception = self == WORD ? 2 * WORD : WORD;
    uint16_t rest = exception + WORD + exception_size;
    return (struct greenlet_layout){
        .dict = object_offset(runtime, OBJECT_DICT),
        .body = object_offset(runtime, OBJECT_BODY),
        .self = self,
        .exception = exception,
        .stack_start = rest + BODY_STACK_START * WORD,
        .stack_stop = rest + BODY_STACK_STOP * WORD,
        .stack_saved = rest + BODY_STACK_SAVED * WORD,
        .top_frame = rest + BODY_TOP_FRAME * WORD,
        .thread_current = WORD,
        .exception_previous = exception_size - WORD,
        .frame_data = runtime->layout.object.payload + WORD,
    };
}

/* A main greenlet ends with itself and its thread's state, which starts with it again. Another has
 * its main greenlet in the first of those places, or after its own pointer back. */
static bool measure_ending(struct greenlet_layout *layout, struct memory *memory, uint64_t main)
{
    uint64_t body = memory_word(memory, main + layout->body);
    uint16_t ending = find_word(memory, body, layout->top_frame + WORD, main);
    uint64_t thread = memory_word(memory, body + ending + WORD);
    layout->main = layout->self == WORD ? ending : ending + WORD;
    layout->thread = ending + WORD;
    layout->read_size = ending + 2 * WORD;
    return memory_word(memory, body + layout->stack_stop) == GREENLET_MAIN_STOP && ending &&
           (layout->self == WORD || layout->self == ending) &&
           (!thread || memory_word(memory, thread) == main);
}

static bool is_frame_or_null(const struct py_runtime *runtime, struct memory *memory,
                             uint64_t object)
{
    AUTO_FREE char *name = py_type_name(runtime, memory, py_type_of(runtime, memory, object));
    return !object || (name && text_equal(name, "frame"));
}

bool greenlet_layout_measure(struct greenlet_layout *layout, const struct py_runtime *runtime,
                             struct memory *memory, uint64_t greenlet_type, uint64_t greenlet)
{
    uint64_t body = body_of(runtime, memory, greenlet);
    *layout = leading_members(runtime, find_word(memory, body, WORD, greenlet));
    if (!layout->self ||
        !is_frame_or_null(runtime, memory, memory_word(memory, body + layout->top_frame)))
        return false;
    for (uint16_t at = layout->top_frame + WORD; at < GREENLET_READ_MAX; at += WORD) {
        uint64_t main = memory_word(memory, body + at);
        if (py_type_of(runtime, memory, main) == greenlet_type &&
            measure_ending(layout, memory, main))
            return main == greenlet || at == layout->main;
    }
    return false;
}
