/* Runs the copy program over a snapshot's frames, from the innermost. */
#pragma once

#include "walk_values.h"

/* Once the frames are copied. False when no rule can start in any. */
WALK_INLINE bool walk_program_begin(struct walk *walk)
{
    struct program_run *run = &walk->run;
    if (!WALK_USES(walk, OP_LOCAL) || !run->site_count)
        return false;
    run->stage = STAGE_FRAME;
    run->next_site = run->ended = run->coroutine = run->task = 0;
    walk->snapshot.flags |= SNAPSHOT_VALUES_CUT;
    return true;
}

WALK_INLINE bool walk_next_site(struct walk *walk)
{
    struct program_run *run = &walk->run;
    __u64 site = run->next_site++;
    PIN_VALUE(site);
    __u64 index = site < SNAPSHOT_MAX_FRAMES ? run->sites[site] : SNAPSHOT_MAX_FRAMES;
    PIN_VALUE(index);
    if (site >= run->site_count || index >= SNAPSHOT_MAX_FRAMES) {
        walk->snapshot.flags &= ~SNAPSHOT_VALUES_CUT;
        return false;
    }
    const struct frame_copy *copy = walk_frame_at(walk, index);
    run->anchor = run->frame = copy->address;
    run->code = copy->code;
    run->identity = copy->identity;
    run->depth = 0;
    return true;
}

WALK_INLINE bool walk_frame_step(struct walk *walk)
{
    if (WALK_USES(walk, OP_AWAITER) && walk->run.coroutine) {
        bool is_site = walk_awaiter_step(walk);
        /* If the task has moved, its frames may seem to end too soon. */
        if (!walk->run.coroutine &&
            !(walk_awaiter_stood_still(walk) && walk_task_is_seen_whole(walk)))
            return false;
        if (!is_site)
            return true;
    } else if (WALK_USES(walk, OP_TASK) && walk->run.task) {
        walk_task_step(walk);
        return true;
    } else if (!walk_next_site(walk)) {
        return false;
    }
    walk_match_begin(walk);
    return true;
}

WALK_INLINE void walk_rule_step(struct walk *walk)
{
    struct program_run *run = &walk->run;
    run->matches &= ~run->ended;
    if (!run->matches) {
        run->stage = STAGE_FRAME;
        return;
    }
    run->rule = walk_take_rule(walk, &run->matches);
    run->op = RULE_AT(walk, run->rule).first_op;
    run->value = (struct copied_value){.rule = run->rule, .awaiter = run->depth};
    run->content_size = run->cells_opened = 0;
    walk_locals_begin(walk);
}

WALK_INLINE bool walk_searches_entries(const struct walk *walk)
{
    return walk_program(walk)->op_kinds & (1U << OP_ATTRIBUTE | 1U << OP_KEY);
}

WALK_INLINE void walk_compare(struct walk *walk)
{
    struct program_run *run = &walk->run;
    run->number = true;
    if (run->object != run->earlier)
        walk_fail(walk, VALUE_UNSET);
    else if (OP_AT(walk).operand)
        walk_give(walk, VALUE_BOOLEAN, 0, sizeof(run->number));
    else
        run->op++;
}

WALK_INLINE void walk_next_path(struct walk *walk)
{
    walk->run.earlier = walk->run.object;
    walk_locals_begin(walk);
}

WALK_INLINE void walk_op_step(struct walk *walk)
{
    __u64 kind = OP_AT(walk).kind;
    walk->run.cells_opened = 0;
    if (walk_searches_entries(walk) && (kind == OP_ATTRIBUTE || kind == OP_KEY))
        walk_entries_begin(walk, kind == OP_ATTRIBUTE);
    else if (WALK_USES(walk, OP_INDEX) && kind == OP_INDEX)
        walk_find_index(walk);
    else if (WALK_USES(walk, OP_CALLBACK) && kind == OP_CALLBACK)
        walk_found(walk, walk_callback_slot(walk));
    else if (WALK_USES(walk, OP_AWAITER) && kind == OP_AWAITER)
        walk_awaiter_begin(walk);
    else if (WALK_USES(walk, OP_TASK) && kind == OP_TASK)
        walk_task_begin(walk);
    else if (WALK_USES(walk, OP_IS) && kind == OP_IS)
        walk_compare(walk);
    else if (WALK_USES(walk, OP_IS) && kind == OP_LOCAL)
        walk_next_path(walk);
    else
        walk_give_value(walk);
}

/* False when the run is over. */
WALK_INLINE bool walk_program_step(struct walk *walk)
{
    __u64 stage = walk->run.stage;
    if (stage == STAGE_FRAME)
        return walk_frame_step(walk);
    if (stage == STAGE_REPORT)
        return walk_report_step(walk);
    if (stage == STAGE_TAKE)
        walk_take_step(walk);
    else if (stage == STAGE_OP)
        walk_op_step(walk);
    else if (stage == STAGE_RULE)
        walk_rule_step(walk);
    else if (stage == STAGE_MATCH)
        walk_match_step(walk);
    else if (stage == STAGE_LOCALS)
        walk_locals_step(walk);
    else if (walk_searches_entries(walk) && stage == STAGE_ENTRIES)
        walk_entries_step(walk);
    else if (walk_searches_entries(walk))
        walk_members_step(walk);
    return true;
}
