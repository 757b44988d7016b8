#include "profile/window_ring.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/util.h"
#include "profile/names.h"

/* Rather than be joined into fewer than this, windows are forgotten. */
#define FEWEST_WINDOWS 30
/* The names and stacks of past windows may take one part in this many of --max-memory. */
#define PARTS_OF_MAX_MEMORY 8
/* Shares of the limits, in compacted tables. */
#define ROOM_FOR_INCIDENTS 0.25
#define ROOM_FOR_WHOLE_STACKS 0.5
#define ROOM_FOR_LEAVES 0.625

void window_ring_init(struct window_ring *ring, struct window_limits limits)
{
    *ring = (struct window_ring){.open = profile_create(), .limits = limits};
}

void window_ring_deinit(struct window_ring *ring)
{
    profile_destroy(ring->open);
    windows_free(&ring->closed);
}

static void add_sample(void *ring, const struct sample *sample)
{
    profile_add(((struct window_ring *)ring)->open, sample);
}

static void add_incident(void *ring, const struct incident *incident)
{
    profile_add_incident(((struct window_ring *)ring)->open, incident);
}

struct sink window_ring_sink(struct window_ring *ring)
{
    return (struct sink){ring, .add_sample = add_sample, .add_incident = add_incident};
}

void window_ring_close(struct window_ring *ring)
{
    struct profile_info *info = profile_edit_info(ring->open);
    uint64_t end = info->start + info->duration;
    ring->was_full |= profile_is_full(ring->open);
    array_push(ring->closed, (struct window){info->start, end, profile_take_totals(ring->open)});
    info->start = end;
    info->start_unix = clock_to_unix(end);
    info->duration = 0;
    info->losses = (struct losses){0};
    info->sweeps = 0;
    if (!ring->limits.windows) {
        windows_free(&ring->closed);
        incident_log_clear(profile_edit_incidents(ring->open));
    }
    while (array_length(ring->closed) > ring->limits.windows ||
           (array_length(ring->closed) > FEWEST_WINDOWS &&
            windows_sum_count(ring->closed) > ring->limits.sums))
        windows_coarsen(ring->closed);
}

void window_ring_forget(struct window_ring *ring, uint64_t time)
{
    while (array_length(ring->closed) > 1 && ring->closed[0].end <= time) {
        array_free(ring->closed[0].samples);
        stbds_arrdel(ring->closed, 0);
    }
    incident_log_forget(profile_edit_incidents(ring->open), time);
}

/* The greatest share of a limit that `tables` and that many sums in closed windows take. */
static double fullness(const struct window_ring *ring, const struct profile *tables, size_t sums)
{
    double of_tables = MAX((double)profile_bytes(tables) / (double)ring->limits.bytes,
                           profile_fullness(tables) * PARTS_OF_MAX_MEMORY);
    return MAX(of_tables, ring->limits.sums ? (double)sums / (double)ring->limits.sums : 0);
}

/* The innermost frame of code, and the wait after it. */
static stack_id leaf_of(struct profile *tables, stack_id id)
{
    struct stack stack = profile_stack(tables, id);
    for (size_t i = stack.depth; i-- > 0;) {
        enum frame_kind kind = profile_frame(tables, stack.frames[i])->kind;
        if (kind != FRAME_WAIT && kind != FRAME_THREAD && kind != FRAME_PROCESS)
            return profile_intern_stack(tables, stack.frames + i, stack.depth - i);
    }
    return 0;
}

/* Without it, a task's time would pass for a thread's. */
static stack_id await_of(struct profile *tables, stack_id id)
{
    struct stack stack = profile_stack(tables, id);
    return stack_is_of_task(tables, id)
               ? profile_intern_stack(tables, stack.frames + stack.depth - 1, 1)
               : 0;
}

static int heaviest_first(const void *a, const void *b)
{
    return COMPARE(((const struct sample *)b)->value, ((const struct sample *)a)->value);
}

/* Puts `samples` in the new tables' ids. `sums` is how many have been carried before them.
 * Says whether there is room for more. */
static bool carry(struct window_ring *ring, struct copier *copier, struct sample **samples,
                  size_t sums)
{
    AUTO_ARRAY struct sample *old = *samples;
    array_sort(old, heaviest_first);
    array_each(sample, old) {
        double full = fullness(ring, copier->to, sums++);
        struct stack roots = {0};
        frame_id marker;
        if (full >= ROOM_FOR_WHOLE_STACKS) {
            marker = profile_intern_named_frame(copier->to, FRAME_MARKER, RARE_STACKS);
            roots = (struct stack){&marker, 1};
            sample->stack =
                (full < ROOM_FOR_LEAVES ? leaf_of : await_of)(ring->open, sample->stack);
        }
        sample->stack = copier_stack(copier, sample->stack, roots);
        sample->origin = full < ROOM_FOR_LEAVES ? copier_origin(copier, sample->origin) : 0;
        profile_add(copier->to, sample);
    }
    bool has_room = fullness(ring, copier->to, sums) < ROOM_FOR_WHOLE_STACKS;
    *samples = profile_take_totals(copier->to);
    return has_room;
}

/* The latest, as many as their stacks have room for. */
static void carry_incidents(const struct window_ring *ring, struct copier *copier)
{
    const struct incident_log *from = profile_incidents(ring->open);
    struct incident_log *to = profile_edit_incidents(copier->to);
    AUTO_ARRAY struct incident *carried = NULL;
    memcpy(to->left_out, from->left_out, sizeof(to->left_out));
    for (size_t i = array_length(from->incidents); i-- > 0;) {
        if (!carried || fullness(ring, copier->to, 0) < ROOM_FOR_INCIDENTS)
            array_push(carried, copier_incident(copier, &from->incidents[i]));
        else
            to->left_out[from->incidents[i].kind]++;
    }
    while (array_length(carried))
        incident_log_add(to, array_pop(carried));
}

static void compact(struct window_ring *ring, struct sink users)
{
    AUTO(copier_deinit) struct copier copier;
    copier_init(&copier, ring->open, profile_create());
    copier_info(&copier);
    if (users.move)
        users.move(users.context, &copier);
    carry_incidents(ring, &copier);
    AUTO_ARRAY struct sample *open = profile_take_totals(ring->open);
    bool has_room = carry(ring, &copier, &open, 0);
    size_t first = array_length(ring->closed), sums = 0;
    while (first && has_room) {
        has_room = carry(ring, &copier, &ring->closed[--first].samples, sums);
        sums += array_length(ring->closed[first].samples);
    }
    if (first)
        incident_log_forget(profile_edit_incidents(copier.to), ring->closed[first - 1].end);
    for (; first; first--) {
        array_free(ring->closed[0].samples);
        stbds_arrdel(ring->closed, 0);
    }
    array_each(sample, open)
        profile_add(copier.to, sample);
    profile_destroy(ring->open);
    ring->open = copier.to;
    ring->was_full = false;
}

bool window_ring_is_full(const struct window_ring *ring)
{
    return ring->was_full || fullness(ring, ring->open, windows_sum_count(ring->closed)) > 1;
}

bool window_ring_make_room(struct window_ring *ring, struct sink users)
{
    bool is_empty =
        !profile_ticks(ring->open) && incident_log_is_empty(profile_incidents(ring->open));
    if (!window_ring_is_full(ring) || (ring->limits.is_exact && !is_empty))
        return false;
    compact(ring, users);
    return true;
}

void window_ring_append(struct window_ring *ring, const struct profile *next)
{
    const struct profile_info *more = profile_info(next);
    struct profile_info all = ring->closed ? *profile_info(ring->open) : *more;
    if (ring->closed) {
        losses_add(&all.losses, &more->losses);
        all.sweeps += more->sweeps;
    }
    all.duration = more->start + more->duration - all.start;

    AUTO(copier_deinit) struct copier copier;
    copier_init(&copier, next, ring->open);
    profile_set_max_memory(copier_finish(&copier), 0); /* that of `next` is for one window */
    window_ring_close(ring);
    window_ring_make_room(ring, (struct sink){0});
    all.sampler = profile_info(ring->open)->sampler;
    all.title = profile_intern_string(ring->open, profile_string(next, more->title));
    *profile_edit_info(ring->open) = all;
}
