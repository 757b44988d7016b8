#include "store/fleet.h"

#include "base/array.h"
#include "base/hash.h"
#include "base/log.h"
#include "profile/labels.h"
#include "profile/names.h"
#include "store/load.h"
#include "store/repeats.h"
#include "store/summaries.h"
#include "store/walk.h"

#define UNSELECTED UINT64_MAX

static bool walk_location(struct walk *walk, const char *path, struct error *err)
{
    AUTO(store_close) struct store folder;
    return store_open(&folder, path, err) && walk_folder(walk, &folder, err);
}

static bool walk_stores(struct walk *walk, const struct fleet *fleet, struct error *err)
{
    array_each(location, fleet->locations)
        if (!location_is_url(*location) && !walk_location(walk, *location, err))
            return false;
    return true;
}

struct probe {
    struct walk walk;
    bool has_store;
};

static bool probe_store(struct walk *walk, UNUSED const struct store *store,
                        UNUSED const struct window_file *windows, UNUSED struct error *err)
{
    CONTAINER_OF(walk, struct probe, walk)->has_store = true;
    return true;
}

/* Its first window may be yet to come. */
static void probe_folder(struct walk *walk, const struct store *folder)
{
    if (faccessat(folder->directory, RECORD_LOCK, F_OK, 0) == 0)
        CONTAINER_OF(walk, struct probe, walk)->has_store = true;
}

static bool probe_file(UNUSED struct walk *walk, UNUSED const struct store *folder,
                       UNUSED const char *path, UNUSED struct error *err)
{
    return false;
}

static bool holds_only_stores(const char *path)
{
    struct probe probe = {.walk = {probe_store, probe_folder, probe_file, .bounds.until = 1}};
    enum log_level level = log_level();
    log_set_level(LOG_LEVEL_QUIET); /* whatever reads it will warn */
    bool walked = walk_location(&probe.walk, path, &(struct error){0});
    log_set_level(level);
    return walked && probe.has_store;
}

bool locations_are_fleet(const char *const *locations)
{
    array_each(location, locations)
        if (!location_is_url(*location) && !holds_only_stores(*location))
            return false;
    return true;
}

/* One pass over the summaries of the selected windows. It fills `sums` or `keys`. */
struct store_scan {
    struct walk walk;
    const struct selection *selection;
    struct sums *sums;
    struct interner *keys;
    struct summaries summaries;
    struct repeats repeats;
    struct map groups; /* by set of labels and mode: a group of the sums, or UNSELECTED */
};

static void scan_deinit(struct store_scan *scan)
{
    summaries_deinit(&scan->summaries);
    repeats_deinit(&scan->repeats);
    map_free(&scan->groups);
}

static const char *value_of(const char *labels, enum profile_mode mode, const char *key)
{
    return text_equal(key, LABEL_MODE) ? profile_mode_name(mode) : packed_labels_get(labels, key);
}

static uint64_t find_group(struct store_scan *scan, const char *labels, enum profile_mode mode)
{
    const struct condition *where = scan->selection->where;
    array_each(condition, where)
        if (!conditions_allow(where, condition->key, value_of(labels, mode, condition->key)))
            return UNSELECTED;
    if (!scan->sums) {
        for (const char *key = labels; *key; key = packed_labels_next(key))
            interner_add(scan->keys, key, strlen(key));
        return 0;
    }
    AUTO_ARRAY const char **values = NULL;
    array_each(key, sums_query(scan->sums)->keys)
        array_push(values, value_of(labels, mode, *key));
    return sums_find_group(scan->sums, values);
}

static uint64_t group_of(struct store_scan *scan, uint64_t labels, enum profile_mode mode)
{
    const uint64_t *known = map_find(&scan->groups, labels + mode);
    if (known)
        return *known;
    uint64_t group = find_group(scan, summaries_labels(&scan->summaries, labels), mode);
    map_put(&scan->groups, labels + mode, group);
    return group;
}

static bool add_recorded(struct store_scan *scan, const struct window_summary *window,
                         uint64_t step, struct error *err)
{
    const char *labels = summaries_labels(&scan->summaries, window->host_labels);
    struct recorded recorded = {
        .step = step,
        .host = packed_labels_get(labels, LABEL_HOST),
        .mode = window->mode,
        .windows = 1,
        .nanoseconds = window->length,
        .span = {window->start, window->start + window->duration},
        .lost = window->lost,
    };
    const struct condition *where = scan->selection->where;
    return !conditions_allow(where, LABEL_HOST, recorded.host) ||
           !conditions_allow(where, LABEL_MODE, profile_mode_name(window->mode)) ||
           sums_add_recorded(scan->sums, &recorded, err);
}

static bool add_window(struct store_scan *scan, const struct window_summary *window,
                       struct error *err)
{
    uint64_t step = scan->sums ? sums_step_of(sums_query(scan->sums), window->start) : 0;
    for (const struct summary_row *row = window->rows; row < window->rows + window->row_count;
         row++) {
        if (!time_kinds_have(scan->selection->kinds, row->kind))
            continue;
        uint64_t group = group_of(scan, row->labels, window->mode);
        struct sum sum = {step, NULL, window->mode, row->kind, row->nanoseconds};
        if (scan->sums && group != UNSELECTED && !sums_add_to_group(scan->sums, group, &sum, err))
            return false;
    }
    return !scan->sums || add_recorded(scan, window, step, err);
}

static bool is_in_period(const struct selection *selection, uint64_t start)
{
    return start >= selection->since && (!selection->until || start < selection->until);
}

static bool scan_window(struct store_scan *scan, const struct store *store,
                        const struct window_file *file, struct error *err)
{
    const struct window_summary *window = summaries_get(&scan->summaries, store, file, err);
    if (window) {
        repeats_note(&scan->repeats, file->id);
        return !mode_is_time(window->mode) || !is_in_period(scan->selection, window->start) ||
               add_window(scan, window, err);
    }
    AUTO_FREE char *path = xasprintf("%s/%s", store->path, file->name);
    if (err->code != ENOENT) /* retention may have come between */
        walk_skip(&scan->walk, path, err);
    return true;
}

static bool scan_store(struct walk *walk, const struct store *store,
                       const struct window_file *windows, struct error *err)
{
    struct store_scan *scan = CONTAINER_OF(walk, struct store_scan, walk);
    summaries_prepare(&scan->summaries, store, windows);
    array_each(window, windows)
        if (!repeats_has(&scan->repeats, window->id) && !scan_window(scan, store, window, err))
            return false;
    return true;
}

static struct store_scan scan_of(const struct fleet *fleet, const struct selection *selection)
{
    return (struct store_scan){
        .walk = {scan_store, .bounds = {selection->since, selection->until, false}},
        .selection = selection,
        .summaries = {fleet->summaries, .max_memory = selection->max_memory},
    };
}

/* Gives an array. */
static const char **servers_of(const struct fleet *fleet)
{
    const char **urls = NULL;
    array_each(location, fleet->locations)
        if (location_is_url(*location))
            array_push(urls, *location);
    return urls;
}

/* The server leaves out what has been counted. */
static bool sum_server(struct store_scan *scan, const char *url, bool is_alone, struct error *err)
{
    AUTO_ARRAY uint64_t *counted = repeats_list_whole(&scan->repeats);
    AUTO_ARRAY uint64_t *ids = NULL;
    if (!scan->selection->remote->sum(url, scan->sums, counted, is_alone ? NULL : &ids, err))
        return false;
    struct provenance provenance = {ids, array_length(ids) == MAX_LISTED_RECORDINGS};
    return repeats_take_merged(&scan->repeats, &provenance, NULL) == OVERLAP_NONE ||
           location_refuse_overlap(url, err);
}

bool fleet_sum(const struct fleet *fleet, struct sums *sums, struct error *err)
{
    AUTO(scan_deinit) struct store_scan scan = scan_of(fleet, sums_query(sums)->selection);
    AUTO_ARRAY const char **urls = servers_of(fleet);
    scan.sums = sums;
    if (!walk_stores(&scan.walk, fleet, err))
        return false;
    array_each(url, urls)
        if (!sum_server(&scan, *url, array_length(fleet->locations) == 1, err))
            return false;
    return true;
}

bool fleet_list_keys(const struct fleet *fleet, const struct selection *selection,
                     struct interner *keys, struct error *err)
{
    AUTO(scan_deinit) struct store_scan scan = scan_of(fleet, selection);
    AUTO_ARRAY const char **urls = servers_of(fleet);
    scan.keys = keys;
    array_each(url, urls)
        if (!selection->remote->list_keys(*url, selection, keys, err))
            return false;
    return walk_stores(&scan.walk, fleet, err);
}

struct arrivals_walk {
    struct walk walk;
    struct arrivals *arrivals;
};

static bool note_arrivals(struct walk *walk, UNUSED const struct store *store,
                          const struct window_file *windows, UNUSED struct error *err)
{
    struct arrivals *arrivals = CONTAINER_OF(walk, struct arrivals_walk, walk)->arrivals;
    array_each(window, windows) {
        if (walk->bounds.until && window->start >= walk->bounds.until)
            break;
        lifetime_extend(&arrivals->starts, (struct lifetime){window->start, window->start});
        arrivals->mark += window->id;
    }
    return true;
}

bool fleet_find_arrivals(const struct fleet *fleet, const struct selection *selection,
                         struct arrivals *arrivals, struct error *err)
{
    AUTO_ARRAY const char **urls = servers_of(fleet);
    array_each(url, urls) {
        struct arrivals more = {0};
        if (!selection->remote->find_arrivals(*url, selection, &more, err))
            return false;
        lifetime_extend(&arrivals->starts, more.starts);
        arrivals->mark = arrivals->mark * GOLDEN_RATIO + more.mark;
    }
    struct arrivals_walk search = {
        {note_arrivals, .bounds = {selection->since, selection->until, false}}, arrivals};
    return walk_stores(&search.walk, fleet, err);
}
