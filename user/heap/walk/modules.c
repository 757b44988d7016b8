/* The modules of every interpreter, and whose code each is. */
#include "base/array.h"
#include "base/text.h"
#include "cpython/threads.h"
#include "heap/walk/walk.h"

#define MODULES_MOST 100000
#define MODULES_READS_MOST (32 * MODULES_MOST)
#define READINGS_MOST 20

/* It must learn no type yet: a class is told to be a library's by the modules. */
static uint64_t dict_of_module(struct heap_walk *walk, uint64_t object)
{
    struct memory *memory = &walk->bulk->memory;
    uint64_t type = py_type_of(walk->runtime, memory, object);
    for (int left = 8; left > 0 && py_type_flags(walk->runtime, memory, type) & PY_TYPE_HEAP;
         left--)
        type = walk_word(walk, type + walk->layout->type.base);
    AUTO_FREE char *name = py_type_name(walk->runtime, memory, type);
    return name && text_equal(name, "module") ? walk_word(walk, object + walk->places.module_dict)
                                              : 0;
}

static enum file_home home_of_module(struct heap_walk *walk, const char *name, uint64_t dict)
{
    AUTO_FREE char *file = names_look_up(walk, dict, "__file__");
    if (!file)
        return text_equal(name, "__main__") ? HOME_OUTSIDE : HOME_STANDARD;
    return path_home(file);
}

/* The first of its keys names it. */
static void add_module(struct heap_walk *walk, const struct py_item *item)
{
    uint64_t dict = dict_of_module(walk, item->value);
    if (!dict || map_find(&walk->module_dicts, dict))
        return;
    AUTO_FREE char *key = names_read(walk, item->key);
    const char *name = names_is_dotted(key) ? key : "<module>";
    step_id step = trie_step(&walk->trie, STEP_MODULE, "%s", name);
    struct walked_module module = {trie_spelling(&walk->trie, step), item->value, dict,
                                   trie_child(&walk->trie, PATH_TOP, step, 0),
                                   home_of_module(walk, name, dict)};
    walk->trie.nodes[module.path].is_own_code = module.home == HOME_OUTSIDE;
    map_put(&walk->module_dicts, dict, array_length(walk->modules));
    map_put(&walk->module_names, hash_bytes(name, strlen(name)), array_length(walk->modules));
    array_push(walk->modules, module);
}

/* Gives an array. `*keys` is where the table was. */
static struct py_item *read_table(struct heap_walk *walk, struct memory *memory, uint64_t dict,
                                  uint64_t *keys)
{
    bulk_forget(walk->bulk);
    *keys = walk_word(walk, dict + walk->layout->dict.keys);
    return py_dict_items(walk->runtime, memory, dict, MODULES_MOST);
}

/* An import may move sys.modules' table under the read, and then every path would have another
 * root. So it is read until two readings agree on all that the first has. */
static struct py_item *read_modules(struct heap_walk *walk, struct memory *memory, uint64_t dict)
{
    uint64_t keys, keys_again;
    struct py_item *items = read_table(walk, memory, dict, &keys);
    for (int left = READINGS_MOST; left > 0 && walk->request->is_live; left--) {
        AUTO_ARRAY struct py_item *earlier = items;
        items = read_table(walk, memory, dict, &keys_again);
        if (earlier && keys == keys_again && array_length(items) >= array_length(earlier) &&
            !memcmp(items, earlier, array_length(earlier) * sizeof(*items)))
            break;
        keys = keys_again;
    }
    return items;
}

void modules_list(struct heap_walk *walk)
{
    struct rationed_memory ration;
    struct memory *memory = rationed_memory_init(&ration, &walk->bulk->memory, MODULES_READS_MOST);
    bool whole;
    AUTO_ARRAY uint64_t *interpreters = py_interpreters_list(walk->runtime, memory, &whole);
    for (size_t i = array_length(interpreters); i-- > 0;) {
        uint64_t dict = memory_word(memory, interpreters[i] + walk->layout->interp.modules);
        AUTO_ARRAY struct py_item *items = read_modules(walk, memory, dict);
        array_each(item, items)
            if (walk_spend(walk, WORD))
                add_module(walk, item);
    }
}

const struct walked_module *module_named(struct heap_walk *walk, const char *name)
{
    const uint64_t *index = map_find(&walk->module_names, hash_bytes(name, strlen(name)));
    return index ? &walk->modules[*index] : NULL;
}
