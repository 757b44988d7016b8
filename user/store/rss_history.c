#include "store/rss_history.h"

#include "base/array.h"
#include "base/hash.h"
#include "profile/copier.h"
#include "profile/labels.h"
#include "profile/names.h"
#include "profile/rss_reading.h"
#include "store/load.h"

static bool is_selected(const struct condition *where, const struct profile *window,
                        const struct label_set *labels)
{
    array_each(condition, where) {
        const char *value = text_equal(condition->key, LABEL_MODE)
                                ? profile_mode_name(profile_info(window)->mode)
                                : label_set_get(labels, condition->key);
        if (!conditions_allow(where, condition->key, value))
            return false;
    }
    return true;
}

/* Its other labels may change as it runs. */
static struct rss_series *series_of(struct rss_history *history, const char *host, uint32_t pid,
                                    uint64_t birth)
{
    const uint64_t key[] = {hash_bytes(host, strlen(host)), pid, birth};
    uint32_t index = interner_add(&history->processes, key, sizeof(key));
    if (index == array_length(history->series))
        array_push(history->series, (struct rss_series){0});
    return &history->series[index];
}

static bool add_window(void *context, const struct profile *window, struct error *err)
{
    struct rss_history *history = context;
    const struct selection *selection = history->selection;
    const struct profile_info *info = profile_info(window);
    if (info->start_unix < selection->since ||
        (selection->until && info->start_unix >= selection->until))
        return true;
    AUTO(copier_deinit) struct copier copier;
    copier_init(&copier, window, history->tables);
    AUTO(label_set_deinit) struct label_set labels = {0};
    array_each(reading, profile_rss(window)) {
        label_set_fill(&labels, window, &(struct sample){.origin = reading->origin});
        if (!is_selected(selection->where, window, &labels))
            continue;
        struct rss_series *series =
            series_of(history, label_set_get(&labels, "host"),
                      profile_origin(window, reading->origin)->pid, reading->birth);
        struct rss_point point = {info->start_unix + info->duration, reading->bytes};
        array_push(series->points, point);
        history->points++;
        if (point.time >= series->latest)
            series->origin = copier_origin(&copier, reading->origin);
        series->latest = MAX(series->latest, point.time);
    }
    if (history->points * sizeof(struct rss_point) <= profile_max_memory(history->tables))
        return profile_check_room(history->tables, err);
    error_set(err, "there are too many readings of RSS to hold");
    return error_remedy(err, "choose fewer with --since or --where, or raise --max-memory");
}

int64_t rss_series_change(const struct rss_series *series)
{
    return (int64_t)(array_last(series->points).bytes - series->points[0].bytes);
}

uint64_t rss_series_peak(const struct rss_series *series)
{
    uint64_t peak = 0;
    array_each(point, series->points)
        peak = MAX(peak, point->bytes);
    return peak;
}

static int oldest_first(const void *left, const void *right)
{
    const struct rss_point *a = left, *b = right;
    return COMPARE(a->time, b->time);
}

static int greatest_growth_first(const void *left, const void *right)
{
    const struct rss_series *a = left, *b = right;
    return COMPARE(rss_series_change(b), rss_series_change(a))
               ?: COMPARE(b->points[0].bytes, a->points[0].bytes) ?: COMPARE(a->origin, b->origin);
}

bool rss_history_load(struct rss_history *history, const char *const *locations,
                      const struct selection *selection, struct error *err)
{
    history->tables = profile_create();
    profile_set_max_memory(history->tables, selection->max_memory);
    history->selection = selection;
    struct selection visiting = *selection;
    visiting.visitor = (struct profile_visitor){add_window, history};
    AUTO(stored_deinit) struct stored stored = {0};
    if (!stored_load(&stored, locations, &visiting, err))
        return false;
    array_each(series, history->series)
        array_sort(series->points, oldest_first);
    array_sort(history->series, greatest_growth_first);
    if (history->series)
        return true;
    bool is_narrowed = selection->since || selection->until || selection->where;
    error_set(err, "found no RSS%s", is_narrowed ? " in the selection" : "");
    return error_remedy(err, "it is kept only in the windows that `record --store` writes");
}

void rss_history_deinit(struct rss_history *history)
{
    profile_destroy(history->tables);
    array_each(series, history->series)
        array_free(series->points);
    array_free(history->series);
    interner_free(&history->processes);
}
