/* A suspended greenlet keeps its top frame, and links the rest past the C stack that it gave up. */
#include "cpython/greenlet.h"

#include "base/array.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/util.h"
#include "cpython/greenlet_reader.h"
#include "cpython/object.h"

#define WORD sizeof(uint64_t)
#define NAME_MOST 256
#define HANDLERS_MOST 4096      /* generators in one chain */
#define THREAD_HANDLER_MOST 512 /* how far into a thread state its exc_state lies */
#define FIXED_READS (1 << 20)
#define SURVEY_READS (1 << 26)
#define GREENLET_READS (1 << 17)
#define ATTRIBUTE_READS 1024

#define BRIDGE_TYPE "_AsyncIoGreenlet"

/* One greenlet, as it was read. */
struct greenlet {
    uint64_t address, type, dict;
    uint8_t body[GREENLET_READ_MAX];
};

struct py_greenlet_reader *py_greenlet_reader_create(const struct py_runtime *runtime)
{
    struct py_greenlet_reader *reader = xcalloc(1, sizeof(*reader));
    reader->runtime = *runtime;
    reader->view = (struct py_view){&reader->objects.memory, &reader->fixed.memory, NULL};
    return reader;
}

void py_greenlet_reader_refresh(struct py_greenlet_reader *reader)
{
    array_free(reader->thread_states);
    map_free(&reader->states_by_main);
    array_free(reader->listed);
    map_free(&reader->has_thread);
    gevent_waiters_deinit(&reader->waiters);
    map_free_with(&reader->type_names, free);
    map_free(&reader->code_indexes);
    array_free(reader->codes);
}

void py_greenlet_reader_destroy(struct py_greenlet_reader *reader)
{
    if (reader)
        py_greenlet_reader_refresh(reader);
    free(reader);
}

static void begin_reading(struct py_greenlet_reader *reader, const struct py_view *view)
{
    rationed_memory_init(&reader->objects, view->objects, GREENLET_READS);
    rationed_memory_init(&reader->fixed, view->fixed, FIXED_READS);
}

static bool has_read_all(const struct py_greenlet_reader *reader)
{
    return !reader->objects.failures && !reader->fixed.failures;
}

/* False when it has been freed. */
static bool read_greenlet(struct py_greenlet_reader *reader, uint64_t address,
                          struct greenlet *greenlet)
{
    const struct greenlet_layout *layout = &reader->layout;
    uint8_t object[GREENLET_READ_MAX];
    if (!memory_read(reader->view.objects, address, object, layout->body + WORD))
        return false;
    greenlet->address = address;
    greenlet->type = field_word(object, reader->runtime.layout.walk.object_type);
    greenlet->dict = field_word(object, layout->dict);
    uint64_t body = field_word(object, layout->body);
    return body && py_object_is_alive(&reader->runtime, reader->view.objects, address) &&
           memory_read(reader->view.objects, body, greenlet->body, layout->read_size) &&
           field_word(greenlet->body, layout->self) == address;
}

static bool is_main(const struct py_greenlet_reader *reader, const struct greenlet *greenlet)
{
    return field_word(greenlet->body, reader->layout.stack_stop) == GREENLET_MAIN_STOP;
}

/* Without its module's. */
static const char *type_name(struct py_greenlet_reader *reader, uint64_t type)
{
    char *name = map_get_pointer(&reader->type_names, type);
    if (!name && (name = py_type_name(&reader->runtime, reader->view.fixed, type)))
        map_put_pointer(&reader->type_names, type, name);
    const char *dot = name ? strrchr(name, '.') : NULL;
    return dot ? dot + 1 : name ?: "greenlet";
}

static struct frame_facts facts_of(struct py_greenlet_reader *reader, uint64_t code)
{
    const uint64_t *index = map_find(&reader->code_indexes, code);
    if (index)
        return reader->codes[*index];
    const struct py_runtime *runtime = &reader->runtime;
    struct frame_facts facts = {py_locals_count(runtime, reader->view.fixed, code),
                                .function = waiting_function_of(runtime, reader->view.fixed, code)};
    if (facts.function && facts.function->variable)
        facts.variable = py_local_find(runtime, reader->view.fixed, code, facts.function->variable);
    if (has_read_all(reader)) {
        map_put(&reader->code_indexes, code, array_length(reader->codes));
        array_push(reader->codes, facts);
    }
    return facts;
}

static uint64_t code_of(struct py_greenlet_reader *reader, uint64_t frame)
{
    const struct walk_layout *walk = &reader->runtime.layout.walk;
    return memory_word(reader->view.objects, frame + walk->frame_code) &
           ~(uint64_t)walk->reference_tags;
}

/* Reads the frame up to the end of its locals, and gives its caller. */
static uint64_t read_frame(struct py_greenlet_reader *reader, uint64_t frame)
{
    const struct walk_layout *walk = &reader->runtime.layout.walk;
    uint8_t copy[FRAME_READ_MAX];
    uint64_t slots[PY_LOCALS_MAX + 1];
    if (!memory_read(reader->view.objects, frame, copy, walk->frame_read_size))
        return 0;
    uint64_t code = field_word(copy, walk->frame_code) & ~(uint64_t)walk->reference_tags;
    size_t count = facts_of(reader, code).slot_count;
    if (count > 0)
        memory_read(reader->view.objects, frame + walk->frame_locals, slots, count * WORD);
    return field_word(copy, walk->frame_previous);
}

/* Adds to the array. False when the chain is cut. A circle ends with the ration of reads. */
static bool read_chain(struct py_greenlet_reader *reader, const struct greenlet *greenlet,
                       uint64_t **frames)
{
    uint64_t frame = field_word(greenlet->body, reader->layout.top_frame);
    if (frame && reader->runtime.layout.walk.frame_style != FRAMES_ON_HEAP)
        frame = memory_word(reader->view.objects, frame + reader->layout.frame_data);
    for (; frame && has_read_all(reader); frame = read_frame(reader, frame))
        array_push(*frames, frame);
    return !greenlet_module_cuts_chains(&reader->module, &reader->runtime);
}

/* The exceptions that a greenlet is handling form a list, which ends inside its thread's state. */
static uint64_t find_thread_state(const struct py_greenlet_reader *reader, struct memory *memory,
                                  uint64_t handler)
{
    for (int left = HANDLERS_MOST; left > 0; left--) {
        uint64_t outer = memory_word(memory, handler + reader->layout.exception_previous);
        if (!outer)
            break;
        handler = outer;
    }
    size_t low = 0, high = array_length(reader->thread_states);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (reader->thread_states[middle] <= handler)
            low = middle + 1;
        else
            high = middle;
    }
    uint64_t state = low > 0 ? reader->thread_states[low - 1] : 0;
    return handler - state < THREAD_HANDLER_MOST ? state : 0;
}

static uint64_t member_of(const struct py_greenlet_reader *reader, struct memory *memory,
                          uint64_t greenlet, uint16_t member)
{
    return memory_word(memory, memory_word(memory, greenlet + reader->layout.body) + member);
}

/* A switch saves the greenlet that it leaves, restores the other's C stack, moves context_ver,
 * relinks that one's frames, and at last makes it current. So for each value of the counter one
 * greenlet runs, and it looks suspended at first and at the end. No other can be current and look
 * running meanwhile, and at first it has no saved stack. */
static bool is_settled(struct py_greenlet_reader *reader, const struct greenlet *greenlet,
                       uint64_t thread, struct py_greenlet_look *look)
{
    bool is_saved = field_word(greenlet->body, reader->layout.stack_saved);
    if (is_saved && look->is_instant)
        return true;
    uint64_t current = memory_word(reader->view.objects, thread + reader->layout.thread_current);
    look->is_amid_switch =
        member_of(reader, reader->view.objects, current, reader->layout.exception);
    return current != greenlet->address && (is_saved || !look->is_amid_switch);
}

/* A running greenlet has no exception saved, but then its main one has. */
static uint64_t thread_state_of(struct py_greenlet_reader *reader, uint64_t main, uint64_t handler)
{
    const uint64_t *known = map_find(&reader->states_by_main, main);
    if (known)
        return *known;
    handler = handler ?: member_of(reader, reader->view.objects, main, reader->layout.exception);
    uint64_t state = handler ? find_thread_state(reader, reader->view.objects, handler) : 0;
    /* Through a generator the answer is only as good as this reading. */
    if (state && handler - state < THREAD_HANDLER_MOST && has_read_all(reader))
        map_put(&reader->states_by_main, main, state);
    return state;
}

static void survey_families(struct py_greenlet_reader *reader)
{
    const struct greenlet_layout *layout = &reader->layout;
    struct rationed_memory ration;
    struct memory *memory = rationed_memory_init(&ration, reader->fixed.source, SURVEY_READS);
    array_each(greenlet, reader->listed) {
        uint64_t handler = member_of(reader, memory, *greenlet, layout->exception);
        uint64_t main =
            member_of(reader, memory, *greenlet, layout->stack_stop) == GREENLET_MAIN_STOP
                ? *greenlet
                : member_of(reader, memory, *greenlet, layout->main);
        const uint64_t *known = map_find(&reader->has_thread, main);
        if (handler && !(known && *known))
            map_put(&reader->has_thread, main, find_thread_state(reader, memory, handler) != 0);
    }
    if (ration.reads_left == 0)
        map_free(&reader->has_thread);
    array_free(reader->listed);
}

/* A fork leaves one thread, and greenlet is not told. One reading that finds no thread may be torn,
 * so all of the family are asked. */
static bool has_lost_thread(struct py_greenlet_reader *reader, uint64_t main)
{
    if (reader->listed)
        survey_families(reader);
    const uint64_t *has_thread = map_find(&reader->has_thread, main);
    return has_thread && !*has_thread;
}

static char *read_given_name(struct py_greenlet_reader *reader, const struct greenlet *greenlet)
{
    const struct py_runtime *runtime = &reader->runtime;
    struct rationed_memory ration;
    struct py_view view = {rationed_memory_init(&ration, reader->view.objects, ATTRIBUTE_READS),
                           reader->view.fixed, NULL};
    uint64_t name =
        greenlet->dict ? py_attribute_view(runtime, &view, greenlet->address, "name") : 0;
    if (!name || !(py_type_flags(runtime, view.fixed, py_type_of(runtime, view.objects, name)) &
                   PY_TYPE_UNICODE))
        return NULL;
    AUTO_FREE char *text = py_str_read(runtime, reader->view.objects, name, NAME_MOST);
    return text && *text ? TAKE(text) : NULL;
}

static void read_name(struct py_greenlet_reader *reader, const struct greenlet *greenlet,
                      struct py_task *task)
{
    task->name = is_main(reader, greenlet) ? xstrdup("main") : read_given_name(reader, greenlet);
    task->has_default_name = !task->name;
    task->name = task->name ?: xstrdup(type_name(reader, greenlet->type));
    task->mark = hash_bytes(task->name, strlen(task->name));
}

static double read_seconds(struct py_greenlet_reader *reader, uint64_t object)
{
    const struct py_runtime *runtime = &reader->runtime;
    struct py_integer integer;
    double seconds = -1;
    if (text_equal(type_name(reader, py_type_of(runtime, reader->view.objects, object)), "float"))
        memory_read(reader->view.objects, object + runtime->layout.object.payload, &seconds,
                    sizeof(seconds));
    else if (py_integer_view(runtime, &reader->view, object, &integer) && !integer.too_large)
        seconds = integer.negative ? 0 : (double)integer.magnitude;
    return seconds;
}

static void explain_frame(struct py_greenlet_reader *reader, uint64_t frame,
                          struct frame_facts facts, struct py_await *awaits)
{
    const struct walk_layout *walk = &reader->runtime.layout.walk;
    uint64_t slot = frame + walk->frame_locals + facts.variable.slot * WORD, value = 0;
    if (facts.variable.exists && !facts.variable.is_in_cell)
        value = memory_word(reader->view.objects, slot) & ~(uint64_t)walk->reference_tags;
    awaits->kind = facts.function->kind;
    if (awaits->kind != AWAIT_TIMER) {
        awaits->object = value;
        return;
    }
    double seconds = value ? read_seconds(reader, value) : -1;
    awaits->kind = seconds == 0 ? AWAIT_TURN : AWAIT_TIMER;
    awaits->delay = seconds > 0 ? seconds : 0;
}

static void explain_wait(struct py_greenlet_reader *reader, struct py_task *task)
{
    array_each(frame, task->frames) {
        struct frame_facts facts = facts_of(reader, code_of(reader, *frame));
        if (!facts.function)
            break;
        if (facts.function->kind != AWAIT_NOTHING) {
            explain_frame(reader, *frame, facts, &task->awaits);
            return;
        }
    }
    gevent_waiters_explain(&reader->waiters, &reader->runtime, reader->view.objects, task->address,
                           &task->awaits);
}

static enum py_task_outcome read_active(struct py_greenlet_reader *reader,
                                        const struct greenlet *greenlet, struct py_task *task,
                                        struct py_greenlet_look *look)
{
    const struct greenlet_layout *layout = &reader->layout;
    uint64_t main =
        is_main(reader, greenlet) ? greenlet->address : field_word(greenlet->body, layout->main);
    uint64_t thread = member_of(reader, reader->view.fixed, main, layout->thread);
    uint64_t handler = field_word(greenlet->body, layout->exception);
    task->is_running = !handler;
    if (!thread || (task->is_running && main == greenlet->address))
        return PY_TASK_FINISHED;
    task->thread_state = thread_state_of(reader, main, handler);
    if (!task->thread_state && has_lost_thread(reader, main))
        return PY_TASK_FINISHED;
    if (!task->thread_state)
        return task->is_running ? PY_TASK_SWITCHING : PY_TASK_UNREADABLE;
    if (!task->is_running && !is_settled(reader, greenlet, thread, look))
        return PY_TASK_SWITCHING;
    read_name(reader, greenlet, task);
    if (task->is_running)
        return PY_TASK_READ;
    task->is_cut = !read_chain(reader, greenlet, &task->frames);
    if (has_read_all(reader))
        explain_wait(reader, task);
    return PY_TASK_READ;
}

enum py_task_outcome py_greenlet_read(struct py_greenlet_reader *reader, struct py_view *view,
                                      uint64_t address, struct py_task *task,
                                      struct py_greenlet_look *look)
{
    begin_reading(reader, view);
    py_task_reset(task, PY_TASK_GREENLET, address);
    struct greenlet greenlet = {0};
    enum py_task_outcome outcome = PY_TASK_FINISHED;
    if (read_greenlet(reader, address, &greenlet) &&
        field_word(greenlet.body, reader->layout.stack_start) &&
        !text_equal(type_name(reader, greenlet.type), BRIDGE_TYPE))
        outcome = read_active(reader, &greenlet, task, look);
    return has_read_all(reader) ? outcome : PY_TASK_UNREADABLE;
}

static void insert_frames(struct py_task *task, size_t index, const uint64_t *frames)
{
    size_t count = array_length(frames), after = array_length(task->frames) - index;
    if (count == 0)
        return;
    array_extend(task->frames, count);
    memmove(task->frames + index + count, task->frames + index, after * WORD);
    memcpy(task->frames + index, frames, count * WORD);
}

bool py_greenlet_join(struct py_greenlet_reader *reader, struct py_view *view, uint64_t address,
                      struct py_task *task, size_t index)
{
    if (!reader->has_layout && py_greenlet_is_imported(reader, view->fixed) &&
        greenlet_module_has_bodies(&reader->module, &reader->runtime, view->fixed))
        reader->has_layout = greenlet_layout_measure(&reader->layout, &reader->runtime, view->fixed,
                                                     reader->module.type, address);
    begin_reading(reader, view);
    struct greenlet greenlet;
    AUTO_ARRAY uint64_t *frames = NULL;
    if (!reader->has_layout || !read_greenlet(reader, address, &greenlet) ||
        !read_chain(reader, &greenlet, &frames) || !has_read_all(reader))
        return false;
    insert_frames(task, index, frames);
    return true;
}
