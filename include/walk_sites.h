/* Which rules of the copy program start in a frame. A frame that has any is a site.
 *
 * That follows from the names of its code, so it is found out once for each identity. */
#pragma once

#include "walk_names.h"

enum site_verdict {
    SITE_NO,
    SITE_YES,
    SITE_UNKNOWN,
};

WALK_INLINE struct memo *walk_memo(struct walk *walk, __u64 key)
{
    struct memo *memo = &walk->run.memos[key >> (64 - MEMO_BITS)];
    PIN_VALUE(memo);
    return memo;
}

/* Unless the frame has no identity, or a name was unreadable. */
WALK_INLINE void walk_memorise(struct walk *walk, __u64 key, __u64 value)
{
    if (walk->run.identity && !walk->run.is_unsure)
        *walk_memo(walk, key) = (struct memo){key, value};
}

WALK_INLINE enum site_verdict walk_site_verdict(struct walk *walk, __u64 identity)
{
    if (!WALK_USES(walk, OP_LOCAL))
        return SITE_NO;
    const struct memo *memo = walk_memo(walk, identity);
    return memo->key != identity ? SITE_UNKNOWN : memo->value ? SITE_YES : SITE_NO;
}

/* Of the frame that is being copied. The flag depends on what is remembered, so it does not stay.
 */
WALK_INLINE void walk_note_site(struct walk *walk, struct frame_copy *copy)
{
    copy->flags &= ~COPY_IS_SITE;
    __u64 count = walk->run.site_count++;
    PIN_VALUE(count);
    if (count < SNAPSHOT_MAX_FRAMES)
        walk->run.sites[count] = walk->snapshot.frame_count;
}

#define RUN_CODE_FIELD(walk, field) walk_word(walk, (walk)->run.code + (walk)->layout.field)

/* Of the run's frame. */
WALK_INLINE void walk_match_begin(struct walk *walk)
{
    struct program_run *run = &walk->run;
    const struct memo *memo = walk_memo(walk, run->identity);
    if (run->identity && memo->key == run->identity) {
        run->matches = memo->value;
        run->stage = STAGE_RULE;
        return;
    }
    run->object = RUN_CODE_FIELD(walk, code_name);
    __u64 length = walk_word(walk, run->object + walk->layout.text_length);
    run->is_unsure = !length;
    run->matches = run->candidates = 0;
    run->stage = STAGE_MATCH;
    PIN_VALUE(length);
    if (length < NAME_BYTES)
        run->candidates = walk_program(walk)->rules_by_length[length];
}

/* Takes the first rule out of the mask. */
WALK_INLINE __u64 walk_take_rule(const struct walk *walk, __u64 *mask)
{
    __u64 bit = *mask & -*mask;
    *mask ^= bit;
    return walk_program(walk)->rule_by_bit[BIT_HASH(bit)] % PROGRAM_RULES_MOST;
}

#define RULE_AT(walk, index) (walk_program(walk)->rules[(index) % PROGRAM_RULES_MOST])

/* `object` is the name of the code. */
WALK_INLINE void walk_match_step(struct walk *walk)
{
    struct program_run *run = &walk->run;
    if (!run->candidates) {
        walk_memorise(walk, run->identity, run->matches);
        run->stage = STAGE_RULE;
        return;
    }
    __u64 rule = walk_take_rule(walk, &run->candidates);
    if (!walk_text_is(walk, run->object, RULE_AT(walk, rule).function))
        return;
    if (WALK_USES(walk, OP_TEXT_OR_NUMBER)) {
        __u64 file = RULE_AT(walk, rule).file, qualified = RULE_AT(walk, rule).qualified;
        if (file && !walk_text_ends_with(walk, RUN_CODE_FIELD(walk, code_filename), file))
            return;
        if (qualified && (!HAS_FIELD(walk, code_qualname) ||
                          !walk_text_is(walk, RUN_CODE_FIELD(walk, code_qualname), qualified)))
            return;
    }
    run->matches |= 1ULL << rule;
}
