/* What BPF remembers of code objects.
 *
 * `seen_code` tells all CPUs whose names have been sent. Each workspace has a small table in front
 * of it, which stays in the CPU's caches. While the code epoch (walk_layout.h) stands still, that
 * also gives an identity without a read.
 *
 * Both have several places for each key. With one, every other deep stack would have two functions
 * that evict each other at each tick.
 */
#pragma once

#include "walk_sites.h"
#include "workspace.h"

#define NEW_CODE_PER_SNAPSHOT 128

/* True if it was not there. */
static __always_inline bool see_code(const struct walk *walk, __u64 identity)
{
    __u32 set = identity & (settings.seen_code_sets - 1);
    __u32 *marks = bpf_map_lookup_elem(&seen_code, &set);
    __u32 mark = seen_code_mark(identity, unsent_names);
    if (!marks || marks[0] == mark || marks[1] == mark || marks[2] == mark || marks[3] == mark)
        return false;
    __u64 way = !marks[0] ? 0 : !marks[1] ? 1 : walk->round + walk->cursor;
    marks[way % SEEN_CODE_WAYS] = mark;
    return true;
}

/* For when the ring has refused some that are marked as sent. */
static __always_inline void void_sent_names(void)
{
    __sync_fetch_and_add(&unsent_names, 1);
    __sync_fetch_and_add(&seen_code_clearings, 1);
}

/* Two, the newer first. */
static __always_inline struct known_code *known_slots(struct walk *walk, __u64 key)
{
    struct known_code *slots = workspace_of(walk)->known[key >> (64 - KNOWN_CODE_BITS)];
    PIN_VALUE(slots);
    return slots;
}

static __always_inline __u64 known_key(const struct walk *walk, __u64 code)
{
    return (walk->epoch ^ code) * GOLDEN_FACTOR;
}

/* NULL when it is not there. */
static __always_inline const struct known_code *known_find(struct walk *walk, __u64 key)
{
    const struct known_code *known = known_slots(walk, key);
    key |= COPY_IS_SITE;
    if ((known[0].key | COPY_IS_SITE) == key)
        return known;
    return (known[1].key | COPY_IS_SITE) == key ? known + 1 : 0;
}

WALK_INLINE void walk_recall_code(struct walk *walk, struct frame_copy *copy)
{
    const struct known_code *known =
        walk->epoch ? known_find(walk, known_key(walk, copy->code)) : 0;
    if (!known)
        return;
    copy->identity = known->identity;
    copy->flags |= known->key & COPY_IS_SITE;
}

/* `cursor` counts the frames whose code is new. Code is not known before the copy program has said
 * whether it is a site. */
WALK_INLINE void walk_note_code(struct walk *walk, struct frame_copy *copy)
{
    __u64 identity = copy->identity;
    __u64 key =
        walk->epoch ? known_key(walk, copy->code) : identity + seen_code_clearings * GOLDEN_FACTOR;
    const struct known_code *found = known_find(walk, key);
    if (found) {
        copy->flags |= found->key & COPY_IS_SITE;
        return;
    }
    enum site_verdict verdict = walk_site_verdict(walk, identity);
    __u64 site = verdict == SITE_NO ? 0 : COPY_IS_SITE;
    copy->flags |= site;
    /* After last words, no later snapshot can bring the rest. */
    if (walk->cursor >= NEW_CODE_PER_SNAPSHOT && walk->snapshot.kind != RECORD_LAST_WORDS)
        return;
    if (see_code(walk, identity)) {
        copy->flags |= COPY_CODE_IS_NEW;
        walk->last_new = walk->snapshot.frame_count;
        walk->cursor++;
    }
    if (verdict == SITE_UNKNOWN)
        return;
    struct known_code *known = known_slots(walk, key);
    known[1] = known[0];
    known[0] = (struct known_code){(key & ~(__u64)COPY_IS_SITE) | site, identity};
}
