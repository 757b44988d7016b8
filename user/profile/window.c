/* Sums samples by span of time. */
#include "profile/window.h"

#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/util.h"

#define MOST_SLICES 500
#define MOST_SAMPLES 2000000
/* Shorter slices show mostly which of them a tick happened to fall in. */
#define FEWEST_TICKS 5

struct cutter {
    struct slice *slices;
    bool spread; /* a sample lasts for its value, and may cover several slices */
    size_t until_tidy;
};

void slices_free(struct slice **slices)
{
    array_each(slice, *slices)
        array_free(slice->samples);
    array_free(*slices);
}

size_t slices_sample_count(const struct slice *slices)
{
    size_t count = 0;
    array_each(slice, slices)
        count += array_length(slice->samples);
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
    return COMPARE(((const struct slice *)a)->start, ((const struct slice *)b)->start);
}

/* Into a new array, so that the room of the samples that were summed is given back. */
static void sum_equal_samples(struct slice *slice)
{
    AUTO_ARRAY struct sample *samples = TAKE(slice->samples);
    array_sort(samples, by_identity);
    array_each(sample, samples) {
        if (slice->samples && by_identity(sample, &array_last(slice->samples)) == 0) {
            array_last(slice->samples).count += sample->count;
            array_last(slice->samples).value += sample->value;
        } else {
            array_push(slice->samples, *sample);
        }
    }
}

void slices_join(struct slice *slices, size_t index)
{
    struct slice *slice = &slices[index];
    slice->end = MAX(slice->end, slice[1].end);
    array_each(sample, slice[1].samples)
        array_push(slice->samples, *sample);
    array_free(slice[1].samples);
    sum_equal_samples(slice);
    stbds_arrdel(slices, index + 1);
}

static void tidy(struct cutter *cutter)
{
    struct slice *slices = cutter->slices;
    array_each(slice, slices)
        sum_equal_samples(slice);
    while (slices_sample_count(slices) > MOST_SAMPLES && array_length(slices) > 1)
        for (size_t i = 0; i + 1 < array_length(slices); i++)
            slices_join(slices, i);
    cutter->until_tidy = MAX(MOST_SAMPLES, slices_sample_count(slices));
}

/* The last that starts by `time`, else the first. */
static struct slice *slice_at(struct slice *slices, uint64_t time)
{
    size_t low = 0;
    for (size_t high = array_length(slices); high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        if (slices[middle].start <= time)
            low = middle;
        else
            high = middle;
    }
    return &slices[low];
}

/* Takes the whole ticks that start before `end` off the front of `sample`. */
static struct sample take_until(struct sample *sample, uint64_t end)
{
    uint64_t tick = sample->value / sample->count;
    struct sample part = *sample;
    uint64_t count = tick && end > part.time ? (end - part.time + tick - 1) / tick : part.count;
    if (count < part.count) {
        part.count = count;
        part.value = count * tick;
    }
    sample->time += part.value;
    sample->value -= part.value;
    sample->count -= part.count;
    return part;
}

static void add_sample(void *context, const struct sample *sample)
{
    struct cutter *cutter = context;
    struct sample rest = *sample;
    do {
        struct slice *slice = slice_at(cutter->slices, rest.time);
        bool divisible = cutter->spread && rest.count > 1 && slice != &array_last(cutter->slices);
        struct sample part = rest;
        if (divisible)
            part = take_until(&rest, slice->end);
        else
            rest.count = 0;
        array_push(slice->samples, part);
        if (--cutter->until_tidy == 0)
            tidy(cutter);
    } while (rest.count);
}

static struct slice *even_slices(const struct profile_info *info)
{
    uint64_t shortest = info->rate ? FEWEST_TICKS * SECOND / info->rate : MILLISECOND;
    uint64_t count = MAX(1, MIN(MOST_SLICES, info->duration / MAX(shortest, MILLISECOND)));
    struct slice *slices = NULL;
    for (uint64_t i = 0; i < count; i++)
        array_push(slices, (struct slice){.start = info->start + info->duration / count * i,
                                          .end = info->start + info->duration / count * (i + 1)});
    array_last(slices).end = info->start + info->duration;
    return slices;
}

/* Windows share a slice when they mostly overlap, or are too many to tell apart. */
static struct slice *window_slices(const struct profile_info *info, const struct slice *windows)
{
    AUTO_ARRAY struct slice *sorted = NULL;
    array_each(window, windows)
        if (window->start)
            array_push(sorted, (struct slice){.start = window->start, .end = window->end});
    array_sort(sorted, by_start);

    struct slice *slices = NULL;
    uint64_t next_start = 0;
    array_each(window, sorted) {
        if (slices && window->start <= next_start) {
            array_last(slices).end = MAX(array_last(slices).end, window->end);
            continue;
        }
        array_push(slices, *window);
        next_start =
            window->start + MAX(info->duration / MOST_SLICES, (window->end - window->start) / 2);
    }
    return slices;
}

struct slice slice_of_totals(const struct profile *profile)
{
    const struct profile_info *info = profile_info(profile);
    struct slice slice = {.start = info->start, .end = info->start + info->duration};
    size_t count;
    const struct sample *totals = profile_totals(profile, &count);
    for (size_t i = 0; i < count; i++)
        array_push(slice.samples, totals[i]);
    return slice;
}

void slice_translate(struct slice *slice, struct copier *copier)
{
    array_each(sample, slice->samples) {
        sample->stack = copier_stack(copier, sample->stack, (struct stack){0});
        sample->origin = copier_origin(copier, sample->origin);
    }
}

static struct slice *one_slice(const struct profile *profile)
{
    struct slice *slices = NULL;
    array_push(slices, slice_of_totals(profile));
    return slices;
}

struct slice *slices_cut(const struct profile *profile, const struct slice *windows,
                         struct error *err)
{
    if (!profile_has_timeline(profile))
        return one_slice(profile);
    const struct profile_info *info = profile_info(profile);
    AUTO_SLICES struct slice *slices = windows ? window_slices(info, windows) : even_slices(info);
    if (array_length(slices) < 2)
        return one_slice(profile);
    struct cutter cutter = {.slices = slices, .spread = !windows, .until_tidy = MOST_SAMPLES};
    if (!profile_replay(profile, add_sample, &cutter, err))
        return NULL;
    tidy(&cutter);
    return TAKE(slices);
}
