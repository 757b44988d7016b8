/* The only strings of the target's that are ever read. */
#include "base/alloc.h"
#include "base/text.h"
#include "heap/walk/walk.h"

#define VALUE_LENGTH_MOST 512 /* a file's name, or a module's */
#define LOOKUP_READS_MOST 4096

static char *read_text(struct heap_walk *walk, uint64_t string, size_t limit)
{
    struct memory *memory = &walk->bulk->memory;
    uint64_t flags =
        py_type_flags(walk->runtime, memory, py_type_of(walk->runtime, memory, string));
    return flags & PY_TYPE_UNICODE ? py_str_read(walk->runtime, memory, string, limit) : NULL;
}

char *names_read(struct heap_walk *walk, uint64_t string)
{
    return read_text(walk, string, NAME_LENGTH_MOST);
}

uint64_t names_find(struct heap_walk *walk, uint64_t dict, const char *key)
{
    struct rationed_memory ration;
    struct memory *memory = rationed_memory_init(&ration, &walk->bulk->memory, LOOKUP_READS_MOST);
    uint64_t value = py_dict_get(walk->runtime, memory, dict, key);
    walk_spend(walk, (LOOKUP_READS_MOST - ration.reads_left) / WORD);
    return value;
}

char *names_look_up(struct heap_walk *walk, uint64_t dict, const char *key)
{
    uint64_t value = names_find(walk, dict, key);
    return value ? read_text(walk, value, VALUE_LENGTH_MOST) : NULL;
}

static bool consists_of(const char *text, const char *ascii)
{
    if (!text || !*text || strchr(DIGITS ".", *text))
        return false;
    for (; *text; text++)
        if ((signed char)*text > 0 && !strchr(ascii, *text))
            return false;
    return true;
}

bool names_is_dotted(const char *text)
{
    return consists_of(text, LETTERS DIGITS "_.-");
}

char *names_drop_data(const char *text)
{
    size_t kept = 0;
    while ((signed char)text[kept] < 0 || (text[kept] && strchr(LETTERS DIGITS "_.<>", text[kept])))
        kept++;
    return xasprintf("%.*s%s", (int)kept, text, text[kept] ? "…" : "");
}

/* The compiler and setattr intern a name. Keys that come from data, as by __dict__.update, are not
 * interned; nor are those of a dict that has taken the place of a __dict__ under the walk. */
step_id names_learn(struct heap_walk *walk, uint64_t string)
{
    const struct py_layout *layout = walk->layout;
    if (!is_address(string) ||
        !(walk_word(walk, string + layout->text.state) & (layout->text.kind_unit - 1)))
        return 0;
    AUTO_FREE char *text = names_read(walk, string);
    if (!text)
        return 0;
    step_id step = consists_of(text, LETTERS DIGITS "_")
                       ? trie_step(&walk->trie, STEP_ATTRIBUTE, ".%s", text)
                       : 0;
    quick_map_put(&walk->names, string, step + 1);
    return step;
}

char *names_cut(const char *text)
{
    size_t size = strlen(text);
    return size > NAME_LENGTH_MOST ? text_abridge(text, size, NAME_LENGTH_MOST) : xstrdup(text);
}
