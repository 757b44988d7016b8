/* Finds a local, an attribute or an item, as steps of a copy program's run.
 *
 * Keys are compared by their text: a hash differs in each process, and an address may have passed
 * to another string. A search begins where the operation last found its key, so it mostly takes one
 * step. */
#pragma once

#include "walk_sites.h"

#define WORD_SIZE sizeof(__u64)
#define NO_SUCH_LOCAL (~0ULL)
#define LOCALS_SEARCHED_MOST 1024

/* The next search goes on where this one gave up. */
#ifdef __bpf__
#define KEYS_SEARCHED_MOST 256
#else
#define KEYS_SEARCHED_MOST 4096
#endif

#define MEMBERS_SEARCHED_MOST 256

#define OP_AT(walk) (walk_program(walk)->ops[(walk)->run.op % PROGRAM_OPS_MOST])

WALK_INLINE void walk_fail(struct walk *walk, enum value_outcome outcome)
{
    walk->run.value.outcome = outcome;
    walk->run.stage = STAGE_REPORT;
}

WALK_INLINE void walk_found(struct walk *walk, __u64 slot)
{
    walk->run.slot = slot;
    walk->run.stage = STAGE_TAKE;
}

WALK_INLINE __u64 walk_size_of(struct walk *walk, __u64 object)
{
    return walk_word(walk, object + walk->layout.object_size);
}

WALK_INLINE __u64 walk_local_key(const struct walk *walk)
{
    return mix_word(walk->run.identity, walk->run.op + 1);
}

WALK_INLINE void walk_found_local(struct walk *walk, __u64 index)
{
    if (index == NO_SUCH_LOCAL) {
        walk_fail(walk, VALUE_MISSING);
        return;
    }
    if (!walk->run.depth)
        walk->run.ended |= RULE_AT(walk, walk->run.rule).ends_with_local;
    walk_found(walk, walk->run.frame + walk->layout.frame_locals + index * WORD_SIZE);
}

/* A tuple that could not be read must not pass for an empty one: later slots would shift. */
WALK_INLINE __u64 walk_count_names(struct walk *walk, __u16 field, __u64 *tuple)
{
    __u64 count = 0;
    if (field == FIELD_ABSENT)
        return 0;
    *tuple = walk_word(walk, walk->run.code + field);
    walk->run.is_unsure |=
        !walk_read(walk, &count, sizeof(count), *tuple + walk->layout.object_size);
    return count;
}

WALK_INLINE void walk_locals_begin(struct walk *walk)
{
    struct program_run *run = &walk->run;
    const struct memo *memo = walk_memo(walk, walk_local_key(walk));
    if (run->identity && memo->key == walk_local_key(walk)) {
        walk_found_local(walk, memo->value);
        return;
    }
    struct local_search *locals = &run->locals;
    run->is_unsure = false;
    locals->plain_end = walk_count_names(walk, walk->layout.code.local_names, &locals->plain);
    locals->cells_end =
        locals->plain_end + walk_count_names(walk, walk->layout.code.cell_names, &locals->cells);
    run->index =
        locals->cells_end + walk_count_names(walk, walk->layout.code.free_names, &locals->free);
    run->stage = STAGE_LOCALS;
    if (run->is_unsure || run->index > LOCALS_SEARCHED_MOST)
        walk_fail(walk, VALUE_UNREADABLE);
}

/* From the last, since an argument that a closure shares has moved to its cell. */
WALK_INLINE void walk_locals_step(struct walk *walk)
{
    const struct local_search *locals = &walk->run.locals;
    __u64 index = --walk->run.index;
    __u64 item = index < locals->plain_end   ? locals->plain
                 : index < locals->cells_end ? locals->cells - locals->plain_end * WORD_SIZE
                                             : locals->free - locals->cells_end * WORD_SIZE;
    item += walk->layout.object.tuple_items + index * WORD_SIZE;
    if (index != NO_SUCH_LOCAL && !walk_text_is(walk, walk_word(walk, item), OP_AT(walk).operand))
        return;
    walk_memorise(walk, walk_local_key(walk), index);
    walk_found_local(walk, index);
}

#define KEYS_SPAN 64
#define KEYS_FIELD(walk, field) WORD_AT((const __u8 *)(walk)->run.words, field, KEYS_SPAN)
#define KEYS_BYTE(walk, field) BYTE_AT((const __u8 *)(walk)->run.words, field, KEYS_SPAN)

/* The keys that a class shares among its instances never move, and its version and the code epoch
 * tell it from any other that has had its address. 0 when there is no telling. */
WALK_INLINE __u64 walk_shared_key(struct walk *walk, __u64 keys)
{
    const struct program_run *run = &walk->run;
    if (!walk->epoch || !(run->type_flags & PY_TYPE_MANAGED_DICT))
        return 0;
    __u64 version = (__u32)walk_word(walk, run->type + walk->layout.type.version);
    return version ? mix_word(mix_word(walk->epoch, keys), version << 32 | run->op) : 0;
}

/* From 3.6. */
WALK_INLINE bool walk_read_keys(struct walk *walk, __u64 keys)
{
    const struct walk_layout *layout = &walk->layout;
    struct entry_search *entries = &walk->run.entries;
    if (!walk_read(walk, walk->run.words, layout->keys.indices % KEYS_SPAN, keys))
        return false;
    entries->count = KEYS_FIELD(walk, layout->keys.count);
    entries->stride = 3 * WORD_SIZE;
    __u64 index_bytes = 1ULL << KEYS_BYTE(walk, layout->keys.log2_index_bytes) % 64;
    if (layout->keys.kind == FIELD_ABSENT) {
        __u64 slots = KEYS_FIELD(walk, layout->keys.size);
        index_bytes = slots * (slots <= 0xff ? 1 : slots <= 0xffff ? 2 : 4);
    } else if (KEYS_BYTE(walk, layout->keys.kind) != KEYS_GENERAL) {
        entries->stride = 2 * WORD_SIZE;
    }
    entries->first_key =
        keys + layout->keys.indices + index_bytes + entries->stride - 2 * WORD_SIZE;
    return true;
}

/* `values` is that of a split table, or 0. */
WALK_APART(walk_enter_keys, keys, values)
{
    const struct walk_layout *layout = &walk->layout;
    struct entry_search *entries = &walk->run.entries;
    entries->keys = keys;
    entries->values = values;
    entries->memo_key = values ? walk_shared_key(walk, keys) : 0;
    const struct memo *memo = walk_memo(walk, entries->memo_key);
    if (entries->memo_key && memo->key == entries->memo_key) {
        entries->count = memo->value + 1;
        entries->known = entries->count;
    } else if (!walk_read_keys(walk, keys)) {
        return false;
    }
    if (values && layout->version >= 313) {
        /* The shared keys may have outgrown this instance. */
        __u64 capacity = (__u8)walk_word(walk, values);
        entries->count = capacity < entries->count ? capacity : entries->count;
        entries->values += layout->dict.first_value;
    }
    return true;
}

/* In every version the two fields are neighbours: keys and values, or the mask and the table. */
WALK_INLINE void walk_enter_dict(struct walk *walk, __u64 dict)
{
    const struct dict_layout *layout = &walk->layout.dict;
    bool has_mask = layout->mask != FIELD_ABSENT;
    __u64 pair[2];
    if (!dict ||
        !walk_read(walk, pair, sizeof(pair), dict + (has_mask ? layout->mask : layout->keys)))
        return;
    if (has_mask)
        walk->run.entries =
            (struct entry_search){pair[1] + WORD_SIZE, 3 * WORD_SIZE, .count = pair[0] + 1};
    else
        walk_enter_keys(walk, pair[0], pair[1]);
}

/* The byte that says that inline values have not moved to a dict. */
#define VALUES_ARE_VALID 0xff000000

/* Gives the instance's dict, if it has one. Values without a dict are entered. */
WALK_INLINE __u64 walk_enter_instance(struct walk *walk)
{
    const struct walk_layout *layout = &walk->layout;
    struct program_run *run = &walk->run;
    if (layout->version < 311 || !(run->type_flags & PY_TYPE_MANAGED_DICT)) {
        __s64 offset = walk_word(walk, run->type + layout->type.dict_offset);
        return offset > 0 ? walk_word(walk, run->object + offset) : 0;
    }
    __u64 slot = run->object - layout->object.dict_before, dict = walk_word(walk, slot), values = 0;
    if (layout->version == 311) {
        values = walk_word(walk, slot - WORD_SIZE);
    } else if (layout->version == 312) {
        values = dict & 1 ? dict + 1 : 0;
    } else if (!dict && run->type_flags & PY_TYPE_INLINE_VALUES) {
        values = run->object + walk_word(walk, run->type + layout->type.basic_size);
        values = walk_word(walk, values) & VALUES_ARE_VALID ? values : 0;
    }
    if (!values)
        return dict;
    walk_enter_keys(walk, walk_word(walk, run->type + layout->type.shared_keys), values);
    return 0;
}

WALK_INLINE void walk_entries_begin(struct walk *walk, bool is_attribute)
{
    struct program_run *run = &walk->run;
    run->entries.count = run->entries.known = run->entries.memo_key = run->is_unsure = 0;
    __u64 dict = is_attribute                     ? walk_enter_instance(walk)
                 : run->type_flags & PY_TYPE_DICT ? run->object
                                                  : 0;
    walk_enter_dict(walk, dict);
    run->entries.left = run->entries.count;
    if (run->entries.left > KEYS_SEARCHED_MOST)
        run->entries.left = KEYS_SEARCHED_MOST;
    run->index = run->hints[run->op % PROGRAM_OPS_MOST];
    run->stage = STAGE_ENTRIES;
    if (run->entries.known > run->entries.count)
        walk_fail(walk, VALUE_UNSET);
    else if (run->entries.known)
        walk_found(walk, run->entries.values + (run->entries.known - 1) * WORD_SIZE);
}

WALK_INLINE void walk_miss(struct walk *walk)
{
    walk_fail(walk, walk_type_name(walk) == NAME_OF_NONE ? VALUE_UNSET : VALUE_MISSING);
}

WALK_INLINE void walk_entries_end(struct walk *walk)
{
    struct program_run *run = &walk->run;
    if (run->entries.count > KEYS_SEARCHED_MOST)
        run->hints[run->op % PROGRAM_OPS_MOST] = run->index;
    run->member_type = OP_AT(walk).kind == OP_ATTRIBUTE ? run->type : 0;
    run->member = run->index = 0;
    run->stage = STAGE_MEMBERS;
}

WALK_INLINE void walk_entries_step(struct walk *walk)
{
    struct program_run *run = &walk->run;
    struct entry_search *entries = &run->entries;
    if (!entries->left--) {
        walk_entries_end(walk);
        return;
    }
    __u64 index = run->index < entries->count ? run->index : 0;
    __u64 key = entries->first_key + index * entries->stride;
    run->index = index + 1;
    if (!walk_text_is(walk, walk_word(walk, key), OP_AT(walk).operand))
        return;
    run->hints[run->op % PROGRAM_OPS_MOST] = index;
    if (entries->memo_key &&
        walk_word(walk, run->type + walk->layout.type.shared_keys) == entries->keys)
        *walk_memo(walk, entries->memo_key) = (struct memo){entries->memo_key, index};
    walk_found(walk, entries->values ? entries->values + index * WORD_SIZE : key + WORD_SIZE);
}

/* The slots of a class, and the members of a type in C, from the object's own type up. */
WALK_INLINE void walk_members_step(struct walk *walk)
{
    struct program_run *run = &walk->run;
    if (!run->member_type || run->index++ > MEMBERS_SEARCHED_MOST) {
        walk_miss(walk);
        return;
    }
    __u64 at = run->member ?: walk_word(walk, run->member_type + walk->layout.type.members);
    struct member_definition member;
    if (!at || !walk_read(walk, &member, __builtin_offsetof(__typeof__(member), flags), at) ||
        !member.name) {
        run->member_type = walk_word(walk, run->member_type + walk->layout.type.base);
        run->member = 0;
        return;
    }
    run->member = at + sizeof(member);
    __u64 name = OP_AT(walk).operand;
    if ((member.type == MEMBER_OBJECT || member.type == MEMBER_OBJECT_OR_UNSET) &&
        walk_bytes_are(walk, member.name, walk_name_length(walk, name) + 1, HEADER_BYTES, name))
        walk_found(walk, run->object + member.offset);
}

WALK_INLINE void walk_find_index(struct walk *walk)
{
    struct program_run *run = &walk->run;
    bool is_list = run->type_flags & PY_TYPE_LIST;
    __u64 size = is_list || run->type_flags & PY_TYPE_TUPLE ? walk_size_of(walk, run->object) : 0;
    __s64 index = OP_AT(walk).operand;
    index += index < 0 ? size : 0;
    if ((__u64)index >= size) {
        walk_miss(walk);
        return;
    }
    __u64 items = is_list ? walk_word(walk, run->object + walk->layout.object.list_items)
                          : run->object + walk->layout.object.tuple_items;
    walk_found(walk, items + index * WORD_SIZE);
}

WALK_INLINE __u64 walk_reference(struct walk *walk, __u64 slot)
{
    return walk_word(walk, slot) & ~(__u64)walk->layout.reference_tags;
}

#define PY_TYPE_CONTAINER_OR_VALUE (0x7f << 23)

/* A cell stands for its content. */
WALK_INLINE void walk_take_step(struct walk *walk)
{
    struct program_run *run = &walk->run;
    run->object = walk_reference(walk, run->slot);
    if (!run->object) {
        walk_fail(walk, VALUE_UNSET);
        return;
    }
    run->type = walk_word(walk, run->object + walk->layout.object_type);
    run->type_flags = walk_word(walk, run->type + walk->layout.type.flags);
    if (!run->type_flags) {
        walk_fail(walk, VALUE_UNREADABLE);
    } else if (!(run->type_flags & PY_TYPE_CONTAINER_OR_VALUE) &&
               (walk_type_name(walk) & FIVE_BYTES) == NAME_OF_CELL && run->cells_opened++ < 1) {
        run->slot = run->object + walk->layout.object.payload;
    } else {
        run->op++;
        run->stage = STAGE_OP;
    }
}
