#include "profile/window.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/util.h"
#include "profile/names.h"

#define MOST_WINDOWS 500
#define MOST_SUMS 2000000
/* Shorter windows show mostly which of them a tick happened to fall in. */
#define FEWEST_TICKS 5
/* About this much of the recent past keeps its full detail. */
#define RECENT (60 * SECOND)

struct cutter {
    const struct profile *profile;
    struct window *windows;
    bool spread; /* a sample lasts for its value, and may cover several windows */
    size_t until_tidy;
};

void windows_free(struct window **windows)
{
    array_each(window, *windows)
        array_free(window->samples);
    array_free(*windows);
}

size_t windows_sum_count(const struct window *windows)
{
    size_t count = 0;
    array_each(window, windows)
        count += array_length(window->samples);
    return count;
}

static int by_identity(const void *left, const void *right)
{
    const struct sample *a = left, *b = right;
    return COMPARE(a->stack, b->stack)
               ?: COMPARE(a->origin, b->origin) ?: COMPARE(a->state, b->state);
}

static int by_start(const void *a, const void *b)
{
    return COMPARE(((const struct window *)a)->start, ((const struct window *)b)->start);
}

/* Into a new array, so that the room of the samples that were summed is given back. */
static void sum_equal_samples(struct window *window)
{
    AUTO_ARRAY struct sample *samples = TAKE(window->samples);
    array_sort(samples, by_identity);
    array_each(sample, samples) {
        if (window->samples && by_identity(sample, &array_last(window->samples)) == 0) {
            array_last(window->samples).count += sample->count;
            array_last(window->samples).value += sample->value;
        } else {
            array_push(window->samples, *sample);
        }
    }
}

static double cost_of_joining(const struct window *pair, uint64_t now)
{
    return (double)(pair[1].end - pair[0].start) / (double)(now - MIN(now, pair[1].end) + RECENT);
}

void windows_coarsen(struct window *windows)
{
    uint64_t now = array_last(windows).end;
    struct window *best = windows;
    for (struct window *pair = windows; pair < &array_last(windows); pair++)
        best = cost_of_joining(pair, now) < cost_of_joining(best, now) ? pair : best;
    best->end = MAX(best->end, best[1].end);
    array_each(sample, best[1].samples)
        array_push(best->samples, *sample);
    array_free(best[1].samples);
    sum_equal_samples(best);
    stbds_arrdel(windows, best + 1 - windows);
}

static void tidy(struct cutter *cutter)
{
    struct window *windows = cutter->windows;
    array_each(window, windows)
        sum_equal_samples(window);
    while (windows_sum_count(windows) > MOST_SUMS && array_length(windows) > 1)
        windows_coarsen(windows);
    cutter->until_tidy = MAX(MOST_SUMS, windows_sum_count(windows));
}

size_t windows_index_at(const struct window *windows, uint64_t time)
{
    size_t low = 0;
    for (size_t high = array_length(windows); high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        if (windows[middle].start <= time)
            low = middle;
        else
            high = middle;
    }
    return low;
}

/* Takes the whole ticks that start before `end` off the front of `sample`, which is of that many
 * threads or tasks side by side. */
static struct sample take_until(struct sample *sample, uint64_t end, uint64_t abreast)
{
    uint64_t tick = sample->value / sample->count;
    struct sample part = *sample;
    uint64_t count =
        tick && end > part.time ? ((end - part.time) * abreast + tick - 1) / tick : part.count;
    if (count < part.count) {
        part.count = count;
        part.value = count * tick;
    }
    sample->time += part.value / abreast;
    sample->value -= part.value;
    sample->count -= part.count;
    return part;
}

static void add_sample(void *context, const struct sample *sample)
{
    struct cutter *cutter = context;
    struct sample rest = *sample;
    uint64_t abreast = stack_is_of_task(cutter->profile, sample->stack) ? MAX(sample->tasks, 1) : 1;
    do {
        struct window *window = &cutter->windows[windows_index_at(cutter->windows, rest.time)];
        bool divisible = cutter->spread && rest.count > 1 && window != &array_last(cutter->windows);
        struct sample part = rest;
        if (divisible)
            part = take_until(&rest, window->end, abreast);
        else
            rest.count = 0;
        array_push(window->samples, part);
        if (--cutter->until_tidy == 0)
            tidy(cutter);
    } while (rest.count);
}

static struct window *even_windows(const struct profile_info *info)
{
    uint64_t shortest = info->rate ? FEWEST_TICKS * SECOND / info->rate : MILLISECOND;
    uint64_t count = MAX(1, MIN(MOST_WINDOWS, info->duration / MAX(shortest, MILLISECOND)));
    struct window *windows = NULL;
    for (uint64_t i = 0; i < count; i++)
        array_push(windows, (struct window){.start = info->start + info->duration / count * i,
                                            .end = info->start + info->duration / count * (i + 1)});
    array_last(windows).end = info->start + info->duration;
    return windows;
}

/* Stored windows are joined when they mostly overlap, or are too many to tell apart. */
static struct window *joined_windows(const struct profile_info *info, const struct window *stored)
{
    AUTO_ARRAY struct window *sorted = NULL;
    array_each(window, stored)
        if (window->start)
            array_push(sorted, *window);
    array_sort(sorted, by_start);

    struct window *windows = NULL;
    uint64_t next_start = 0;
    array_each(window, sorted) {
        if (windows && window->start <= next_start) {
            array_last(windows).end = MAX(array_last(windows).end, window->end);
            continue;
        }
        array_push(windows, *window);
        next_start =
            window->start + MAX(info->duration / MOST_WINDOWS, (window->end - window->start) / 2);
    }
    return windows;
}

struct window window_of_totals(const struct profile *profile)
{
    const struct profile_info *info = profile_info(profile);
    struct window window = {.start = info->start, .end = info->start + info->duration};
    each_total(total, profile)
        array_push(window.samples, *total);
    return window;
}

struct window *windows_cut(const struct profile *profile, const struct window *stored,
                           struct error *err)
{
    const struct profile_info *info = profile_info(profile);
    AUTO_WINDOWS struct window *windows = NULL;
    if (profile_has_timeline(profile))
        windows = stored ? joined_windows(info, stored) : even_windows(info);
    if (array_length(windows) < 2) {
        array_clear(windows);
        array_push(windows, window_of_totals(profile));
        return TAKE(windows);
    }
    struct cutter cutter = {profile, windows, .spread = !stored, .until_tidy = MOST_SUMS};
    if (!profile_replay(profile, add_sample, &cutter, err))
        return NULL;
    tidy(&cutter);
    return TAKE(windows);
}
