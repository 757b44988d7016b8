#include "fleet/runs.h"

#include "base/array.h"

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

uint64_t runs_count(struct runs *runs, struct profile_extent extent, uint64_t count)
{
    if (!extent.series) {
        runs->lone_kinds |= 1U << extent.kind;
        runs->count += count;
        return count == 1 ? runs->count : 0;
    }
    struct series *series = series_of(runs, extent);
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
