#include "store/runs.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/util.h"

/* More than two readings of the clock differ by, and less than pybpf takes to start again. */
#define SEAM (10 * MILLISECOND)

void runs_deinit(struct runs *runs)
{
    array_free(runs->series);
    map_free(&runs->series_indexes);
}

static struct series *series_of(struct runs *runs, struct profile_extent extent)
{
    if (!map_find(&runs->series_indexes, extent.series)) {
        map_put(&runs->series_indexes, extent.series, array_length(runs->series));
        array_push(runs->series, (struct series){.extent = extent});
    }
    return &runs->series[*map_find(&runs->series_indexes, extent.series)];
}

void runs_see(struct runs *runs, struct profile_extent extent, uint64_t windows)
{
    if (!extent.series)
        return;
    struct series *series = series_of(runs, extent);
    series->windows_seen += windows;
    if (extent.windows)
        series->extent = extent;
}

/* Windows of no series, as those of --all and of pybpf 0.1.0, belong together if they meet. */
static uint64_t count_lone(struct runs *runs, const struct profile_info *info)
{
    uint64_t start = info->start_unix, end = runs->open_end;
    bool may_join = start && info->duration && info->runs <= 1 && info->extent.kind != EXTENT_RUN;
    runs->lone_kinds |= 1U << info->extent.kind;
    if (!may_join || MAX(start, end) - MIN(start, end) > SEAM)
        runs->count += info->runs ?: 1;
    runs->open_end = may_join ? start + info->duration : 0;
    return info->runs <= 1 ? runs->count : 0;
}

uint64_t runs_count(struct runs *runs, const struct profile_info *info)
{
    if (!info->extent.series)
        return count_lone(runs, info);
    runs->open_end = 0;
    struct series *series = series_of(runs, info->extent);
    series->number = series->number ?: ++runs->count;
    return series->number;
}

/* A part of a run is neither a run nor a fair slice. A part of anything else is a slice. */
static enum extent_kind kind_of(const struct series *series)
{
    struct profile_extent last = series->extent;
    if (!last.windows || series->windows_seen == last.windows)
        return last.kind;
    return last.kind == EXTENT_RUN ? EXTENT_UNKNOWN : EXTENT_SLICE;
}

enum extent_kind runs_kind(const struct runs *runs)
{
    unsigned kinds = runs->lone_kinds;
    array_each(series, runs->series)
        if (series->number)
            kinds |= 1U << kind_of(series);
    if (kinds & 1U << EXTENT_RUN)
        return kinds == 1U << EXTENT_RUN ? EXTENT_RUN : EXTENT_UNKNOWN;
    return kinds & 1U << EXTENT_SLICE ? EXTENT_SLICE : EXTENT_UNKNOWN;
}
