#include "profile/excerpt.h"

#include "base/array.h"
#include "base/clock.h"
#include "profile/copier.h"

/* In `origins`: of a process that is not kept. */
#define ORIGIN_DROPPED UINT32_MAX

/* Windows repeat each other, so each stack and origin is copied once. */
struct excerpt_cutter {
    struct copier copier;
    const uint32_t *pids;
    stack_id *stacks;   /* by the old id; 0 until copied */
    origin_id *origins; /* likewise */
};

static void cutter_deinit(struct excerpt_cutter *cutter)
{
    copier_deinit(&cutter->copier);
    free(cutter->stacks);
    free(cutter->origins);
}

static bool is_kept(const struct excerpt_cutter *cutter, origin_id origin)
{
    array_each(pid, cutter->pids)
        if (*pid == profile_origin(cutter->copier.from, origin)->pid)
            return true;
    return !cutter->pids;
}

static struct window cut_window(struct excerpt_cutter *cutter, const struct window *window)
{
    struct window copy = {window->start, window->end, NULL};
    array_each(sample, window->samples) {
        origin_id *origin = &cutter->origins[sample->origin];
        stack_id *stack = &cutter->stacks[sample->stack];
        if (!*origin)
            *origin = is_kept(cutter, sample->origin)
                          ? copier_origin(&cutter->copier, sample->origin)
                          : ORIGIN_DROPPED;
        if (*origin == ORIGIN_DROPPED)
            continue;
        *stack = *stack ?: copier_stack(&cutter->copier, sample->stack, (struct stack){0});
        array_push(copy.samples, *sample);
        array_last(copy.samples).stack = *stack;
        array_last(copy.samples).origin = *origin;
    }
    return copy;
}

static void cut_incidents(struct excerpt_cutter *cutter, uint64_t start)
{
    struct incident_log *log = profile_edit_incidents(cutter->copier.to);
    array_each(incident, profile_incidents(cutter->copier.from)->incidents) {
        uint64_t length = incident->kind == INCIDENT_STALL ? incident->stall.length : 0;
        if (incident->time + length >= start && is_kept(cutter, incident->origin))
            incident_log_add(log, copier_incident(&cutter->copier, incident));
    }
}

void excerpt_init(struct excerpt *excerpt, const struct window_ring *ring, uint64_t since,
                  const uint32_t *pids)
{
    *excerpt = (struct excerpt){.tables = profile_create()};
    AUTO(cutter_deinit)
    struct excerpt_cutter cutter = {
        .pids = pids,
        .stacks = xcalloc(profile_stack_count(ring->open), sizeof(stack_id)),
        .origins = xcalloc(profile_origin_count(ring->open), sizeof(origin_id)),
    };
    copier_init(&cutter.copier, ring->open, excerpt->tables);
    const struct window *last = &array_last(ring->closed), *first = last;
    while (first > ring->closed && first[-1].end > since)
        first--;
    for (const struct window *window = first; window <= last; window++)
        array_push(excerpt->windows, cut_window(&cutter, window));
    cut_incidents(&cutter, first->start);
    copier_info(&cutter.copier);
    struct profile_info *info = profile_edit_info(excerpt->tables);
    info->start = first->start;
    info->start_unix = clock_to_unix(first->start);
    info->duration = last->end - first->start;
    info->extent = (struct profile_extent){.kind = EXTENT_SLICE};
}

void excerpt_deinit(struct excerpt *excerpt)
{
    profile_destroy(excerpt->tables);
    windows_free(&excerpt->windows);
}
