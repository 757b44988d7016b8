/* Learns a type once: its name, the built-in type that it derives from, and which words of an
 * instance hold objects. It needs no symbols. */
#include "base/array.h"
#include "base/text.h"
#include "base/util.h"
#include "heap/walk/walk.h"

#define BASES_MOST 256
#define BASIC_SIZE_MOST MIB
#define ITEM_SIZE_MOST 4096
#define FIELD_WORDS_MOST 2048
#define SEQUENCE_FIELDS_MOST 64
#define GC_HEAD_SIZE (2 * WORD)
#define MANAGED_SIZE (2 * WORD)
#define LEARNING_COST 64

enum {
    TYPE_MANAGED_WEAK_LIST = 1 << 3, /* from 3.12 */
    TYPE_READY = 1 << 12,
    TYPE_HAS_GC = 1 << 14,
};

/* The nearest of a type's bases that is in the table, or the type itself. */
struct known_base {
    const struct py_known_type *known;
    uint64_t address, basic_size;
};

static uint64_t flags_of(struct heap_walk *walk, uint64_t type)
{
    return walk_word(walk, type + walk->layout->type.flags);
}

static bool is_type(struct heap_walk *walk, uint64_t address)
{
    for (int level = 0; level < 2; level++) {
        if (!is_address(address))
            return false;
        address = walk_word(walk, address + walk->layout->walk.object_type);
        if (!is_address(address) || !(flags_of(walk, address) & PY_TYPE_METATYPE))
            return false;
    }
    return true;
}

/* A class may be called "list", but only C gives a type a name with a dot. */
static struct known_base find_known_base(struct heap_walk *walk, uint64_t type)
{
    const struct type_layout *layout = &walk->layout->type;
    for (int left = BASES_MOST; type && left > 0 && walk_spend(walk, WORD); left--) {
        AUTO_FREE char *name = py_type_name(walk->runtime, &walk->bulk->memory, type);
        bool is_class = !name || (flags_of(walk, type) & PY_TYPE_HEAP && !strchr(name, '.'));
        const struct py_known_type *known =
            is_class ? NULL : py_known_type_find(&walk->runtime->version, name);
        if (known)
            return (struct known_base){known, type, walk_word(walk, type + layout->basic_size)};
        type = walk_word(walk, type + layout->base);
    }
    return (struct known_base){0};
}

static step_id spell_field(struct heap_walk *walk, const char *step)
{
    if (!step)
        return 0;
    return trie_step(&walk->trie, step[1] == '<' ? STEP_INTERNAL : STEP_ATTRIBUTE, "%s", step);
}

static void set_word(struct field *words, uint64_t offset, enum py_link link, step_id step)
{
    if (offset % WORD == 0 && offset / WORD < array_length(words))
        words[offset / WORD] = (struct field){offset, link, step};
}

static void add_members(struct heap_walk *walk, struct field *words, uint64_t type)
{
    uint64_t at = walk_word(walk, type + walk->layout->type.members);
    struct member_definition member;
    for (size_t i = 0; at && i < FIELD_WORDS_MOST && walk_spend(walk, WORD); i++) {
        if (!bulk_read(walk->bulk, at + i * sizeof(member), &member, sizeof(member)) ||
            !member.name)
            return;
        if (member.type != MEMBER_OBJECT && member.type != MEMBER_OBJECT_OR_UNSET)
            continue;
        AUTO_FREE char *name = py_c_name_read(&walk->bulk->memory, member.name);
        if (name && member.offset >= walk->layout->object.payload)
            set_word(words, member.offset, PY_LINK_NAMED,
                     trie_step(&walk->trie, STEP_ATTRIBUTE, ".%s", name));
    }
}

static void add_known_fields(struct heap_walk *walk, struct field *words,
                             const struct known_base *base)
{
    uint64_t header = walk->layout->object.payload, end = base->basic_size;
    if (base->known->kind == PY_KIND_GENERATOR)
        end = walk->places.generator_end;
    for (uint64_t at = header; at < MIN(base->basic_size, FIELD_WORDS_MOST * WORD); at += WORD)
        set_word(words, at, at < end ? base->known->rest : PY_LINK_NONE, 0);
    for (const struct py_field *field = NULL;
         (field = py_field_next(&walk->runtime->version, base->known, field));)
        set_word(words, (field->word < 0 ? end : header) + field->word * (int64_t)WORD, field->link,
                 spell_field(walk, field->step));
}

/* A struct sequence, such as what os.stat gives, has more fields than its length says. */
static void add_sequence_fields(struct heap_walk *walk, struct walked_type *type)
{
    AUTO_ARRAY struct field *words = NULL;
    for (uint32_t i = 0; i < SEQUENCE_FIELDS_MOST; i++)
        array_push(words, (struct field){.link = PY_LINK_NONE});
    add_members(walk, words, type->address);
    array_each(word, words)
        if (word->link != PY_LINK_NONE)
            array_push(type->fields, *word);
}

static void list_fields(struct heap_walk *walk, struct walked_type *type,
                        const struct known_base *base)
{
    AUTO_ARRAY struct field *words = NULL;
    /* What a subclass adds to a tuple or an int follows the items. */
    bool has_guesses = !type->item_size || !base->known;
    for (uint32_t at = 0; at + WORD <= MIN(type->basic_size, FIELD_WORDS_MOST * WORD); at += WORD) {
        bool is_guess = has_guesses && at >= walk->layout->object.payload;
        array_push(words, (struct field){at, is_guess ? PY_LINK_GUESS : PY_LINK_NONE, 0});
    }
    uint64_t class = type->address;
    for (int left = BASES_MOST; has_guesses && class && class != base->address && left > 0;
         left--) {
        add_members(walk, words, class);
        class = walk_word(walk, class + walk->layout->type.base);
    }
    if (base->known)
        add_known_fields(walk, words, base);
    set_word(words, walk_word(walk, type->address + walk->places.type_weak_offset), PY_LINK_NONE,
             0);
    bool has_globals = type->kind == PY_KIND_MODULE || type->kind == PY_KIND_TYPE;
    if (type->dict_offset > 0)
        set_word(words, type->dict_offset, has_globals ? PY_LINK_GLOBALS : PY_LINK_DICT, 0);
    array_each(word, words)
        if (word->link != PY_LINK_NONE)
            array_push(type->fields, *word);
    walk_spend(walk, LEARNING_COST + array_length(words));
}

static char *full_name(struct heap_walk *walk, struct walked_type *type, const char *c_name)
{
    if (!(type->flags & PY_TYPE_HEAP) || strchr(c_name, '.'))
        return xstrdup(c_name);
    uint64_t dict = walk_word(walk, type->address + walk->places.type_dict);
    AUTO_FREE char *module = names_look_up(walk, dict, "__module__");
    AUTO_FREE char *name =
        names_read(walk, walk_word(walk, type->address + walk->places.class_qualname));
    if (!names_is_dotted(module) || text_equal(module, "builtins"))
        return xstrdup(name ?: c_name);
    const struct walked_module *home = module_named(walk, module);
    type->is_of_library = home && home->home != HOME_OUTSIDE;
    return xasprintf("%s.%s", module, name ?: c_name);
}

static void give_row(struct heap_walk *walk, struct walked_type *type, const char *c_name)
{
    AUTO_FREE char *whole = full_name(walk, type, c_name);
    AUTO_FREE char *name = type->flags & PY_TYPE_HEAP ? names_drop_data(whole) : TAKE(whole);
    type->row = interner_add(&walk->rows, name, strlen(name));
    while (array_length(walk->sums) <= type->row)
        array_push(walk->sums, (struct census_sum){0});
}

static void place_preheader(struct heap_walk *walk, struct walked_type *type)
{
    bool may_manage = walk->layout->object.dict_before != FIELD_ABSENT;
    type->has_managed_dict = may_manage && type->flags & PY_TYPE_MANAGED_DICT;
    if (type->has_managed_dict)
        type->dict_offset = 0;
    if (type->flags & TYPE_HAS_GC && !walk->layout->free_threaded)
        type->before += GC_HEAD_SIZE;
    if (may_manage && type->flags & (PY_TYPE_MANAGED_DICT | TYPE_MANAGED_WEAK_LIST))
        type->before += MANAGED_SIZE;
}

static bool read_facts(struct heap_walk *walk, struct walked_type *type)
{
    const struct type_layout *layout = &walk->layout->type;
    type->flags = flags_of(walk, type->address);
    type->basic_size = walk_word(walk, type->address + layout->basic_size);
    type->item_size = walk_word(walk, type->address + layout->item_size);
    type->dict_offset = (int64_t)walk_word(walk, type->address + layout->dict_offset);
    if (type->basic_size < walk->layout->object.payload || type->basic_size > BASIC_SIZE_MOST ||
        type->item_size > ITEM_SIZE_MOST)
        return false;
    AUTO_FREE char *name = py_type_name(walk->runtime, &walk->bulk->memory, type->address);
    struct known_base base = find_known_base(walk, type->address);
    /* 3.8 never readies the links of an lru_cache. */
    if (!name || (!(type->flags & TYPE_READY) && base.address != type->address))
        return false;
    type->kind = base.known ? base.known->kind : PY_KIND_PLAIN;
    place_preheader(walk, type);
    list_fields(walk, type, &base);
    if (type->kind == PY_KIND_TUPLE)
        add_sequence_fields(walk, type);
    give_row(walk, type, name);
    type->is_leaf = type->kind < PY_KIND_TYPE && !type->fields && !type->dict_offset &&
                    !(type->flags & PY_TYPE_HEAP);
    return true;
}

struct walked_type *types_learn(struct heap_walk *walk, uint64_t address)
{
    struct walked_type type = {.address = address};
    if (!is_type(walk, address) || !read_facts(walk, &type))
        return NULL;
    struct walked_type *kept = xmemdup(&type, sizeof(type));
    quick_map_put(&walk->types, address, (uintptr_t)kept);
    return kept;
}

step_id types_step(struct heap_walk *walk, struct walked_type *type)
{
    if (!type->as_step)
        type->as_step = trie_step(&walk->trie, STEP_INTERNAL, ".<%s>",
                                  (const char *)interner_get(&walk->rows, type->row).data);
    return type->as_step;
}

static void type_destroy(struct walked_type *type)
{
    array_free(type->fields);
    free(type);
}

void types_free(struct heap_walk *walk)
{
    map_free_with(&walk->types.map, type_destroy);
    interner_free(&walk->rows);
    array_free(walk->sums);
}
