/* Copies what a threading.Thread is called, for a thread that will be gone before it can be asked.
 * Its outermost frame is a method of that object, which userspace checks. */
#pragma once

#include "snapshot_current.h"

#define OUTER_SHIMS_MOST 2
#define THREAD_ATTRIBUTES_MOST 128
#define SIX_BYTES 0xffffffffffffULL
#define NAME_ATTRIBUTE 0x656d616e5fULL /* "_name" and its NUL */
#define NAME_ATTRIBUTE_LENGTH 5
#define MANGLING_LENGTH 8 /* Python 2 has "_Thread_" before it */

WALK_INLINE __u64 outermost_self(struct walk *walk)
{
    for (__u64 outside = 0; outside <= OUTER_SHIMS_MOST; outside++) {
        __u64 index = walk->snapshot.frame_count - outside - 1;
        PIN_VALUE(index);
        if (index >= SNAPSHOT_MAX_FRAMES)
            return 0;
        const struct frame_copy *copy = walk_frame_at(walk, index);
        if (copy->owner < OWNER_SHIM)
            return walk_reference(walk, copy->address + walk->layout.frame_locals);
    }
    return 0;
}

/* Gives the number of its attributes. */
__noinline __u64 enter_attributes(__u32 index, __u64 object)
{
    struct walk *walk = walk_at(index);
    if (!walk)
        return 0;
    struct program_run *run = &walk->run;
    run->object = object;
    run->type = walk_word(walk, object + walk->layout.object_type);
    run->type_flags = walk_word(walk, run->type + walk->layout.type.flags);
    run->entries.count = walk->epoch = 0; /* what copy programs remember is of other keys */
    walk_enter_dict(walk, walk_enter_instance(walk));
    return run->entries.count;
}

/* 0 unless that attribute is the name. */
WALK_APART(name_at, entry, mangling)
{
    const struct entry_search *entries = &walk->run.entries;
    __u64 slot = entries->first_key + entry * entries->stride, key = walk_word(walk, slot);
    if (walk_word(walk, key + walk->layout.text_length) != mangling + NAME_ATTRIBUTE_LENGTH ||
        (walk_word(walk, key + walk->layout.text_ascii_data + mangling) & SIX_BYTES) !=
            NAME_ATTRIBUTE)
        return 0;
    return walk_word(walk,
                     entries->values ? entries->values + entry * WORD_SIZE : slot + WORD_SIZE);
}

/* Gives the address of the string, or 0. */
WALK_APART(copy_name_of, object, mangling)
{
    __u64 count = object ? enter_attributes(walk->index, object) : 0;
#pragma clang loop unroll(disable)
    for (__u64 entry = 0; entry < THREAD_ATTRIBUTES_MOST && entry < count; entry++) {
        __u64 name = name_at(walk, entry, mangling);
        if (name)
            return copy_text(walk, name, true) ? name : 0;
    }
    return 0;
}

WALK_INLINE __u64 copy_thread_name(struct walk *walk)
{
    return copy_name_of(walk, outermost_self(walk),
                        walk->layout.version < 300 ? MANGLING_LENGTH : 0);
}
