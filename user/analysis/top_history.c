/* The stacks that `top` keeps. */
#include "analysis/top_history.h"

#include "base/array.h"

#define ROOM_FOR_WHOLE_STACKS (TOP_HISTORY_LIMIT * 3 / 8)
#define ROOM_FOR_LEAVES (TOP_HISTORY_LIMIT / 2)

static int compare_weights(const void *left, const void *right)
{
    const struct sample *a = left, *b = right;
    return COMPARE(b->value, a->value);
}

/* The innermost frame of code, and the wait after it. */
static stack_id leaf_of(struct profile *profile, stack_id id)
{
    struct stack whole = profile_stack(profile, id), code = top_code_of(profile, id);
    if (!code.depth)
        return 0;
    const frame_id *leaf = &code.frames[code.depth - 1];
    return profile_intern_stack(profile, leaf, whole.frames + whole.depth - leaf);
}

void top_history_condense(struct profile *from, struct profile *to)
{
    size_t count;
    const struct sample *totals = profile_totals(from, &count);
    AUTO_ARRAY struct sample *sorted = NULL;
    for (size_t i = 0; i < count; i++)
        array_push(sorted, totals[i]);
    array_sort(sorted, compare_weights);

    frame_id marker = profile_intern_named_frame(to, FRAME_MARKER, RARE_STACKS);
    AUTO(copier_deinit) struct copier copier;
    copier_init(&copier, from, to);
    array_each(sample, sorted) {
        bool whole = profile_bytes(to) < ROOM_FOR_WHOLE_STACKS;
        if (!whole)
            sample->stack = profile_bytes(to) < ROOM_FOR_LEAVES ? leaf_of(from, sample->stack) : 0;
        sample->stack = copier_stack(&copier, sample->stack, (struct stack){&marker, !whole});
        profile_add(to, sample);
    }
}

struct profile *top_history_export(struct top_stats *stats)
{
    top_stats_catch_up(stats);
    struct profile *copy = profile_create();
    AUTO(copier_deinit) struct copier copier;
    copier_init(&copier, stats->profile, copy);
    copier_info(&copier);
    profile_edit_info(copy)->mode = stats->scope == SCOPE_ALL ? PROFILE_WALL : PROFILE_CPU;
    size_t count;
    const struct sample *totals = profile_totals(stats->profile, &count);
    for (size_t i = 0; i < count; i++) {
        if (!top_scope_has(stats->scope, totals[i].state))
            continue;
        struct sample sample = totals[i];
        sample.stack = copier_stack(&copier, sample.stack, (struct stack){0});
        profile_add(copy, &sample);
    }
    return copy;
}
