/* Selects, groups and sums samples. */
#include "store/merge.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/map.h"
#include "base/text.h"
#include "profile/copier.h"
#include "profile/labels.h"
#include "profile/names.h"
#include "store/dates.h"
#include "store/repeats.h"

/* For counting the time of a file that has times and no rate, beside others. */
#define NOMINAL_RATE 100
/* Enough to measure their spread, and each costs as much memory as a profile. */
#define MAX_RUNS_APART 256
#define MAX_KEYS_SHOWN 40

/* What becomes of the samples that have one origin and state. */
struct route {
    bool selected;
    origin_id origin;
    stack_id roots;
};

/* The adding of one profile. */
struct pass {
    struct merge *merge;
    const struct condition *where; /* array */
    time_kinds kinds;
    uint64_t windows;
    const struct lifetime *lifetimes; /* array, by stack; empty when the profile is one window */
    origin_id run;                    /* under keep_runs */
    struct copier copier;
    struct label_set labels;
    struct route *routes; /* array */
    struct map route_indexes;
    uint64_t *members; /* array: the presence_member of each route that is selected */
};

bool merge_init(struct merge *merge, const struct selection *selection, struct error *err)
{
    *merge = (struct merge){.selection = selection, .profile = profile_create()};
    profile_set_max_memory(merge->profile, selection->max_memory);
    merge->coverage.continuous = true;
    merge->coverage.stated_mode = PROFILE_UNKNOWN;
    return !selection->keep_times || profile_keep_timeline(merge->profile, err);
}

void coverage_deinit(struct coverage *coverage)
{
    array_free(coverage->windows);
    presence_deinit(&coverage->presence);
    array_free(coverage->lifetimes);
    incidents_free(&coverage->incidents);
    array_free(coverage->provenance.recordings);
    map_free(&coverage->folders);
}

void merge_deinit(struct merge *merge)
{
    profile_destroy(merge->profile);
    coverage_deinit(&merge->coverage);
    runs_deinit(&merge->runs);
    interner_free(&merge->label_keys);
}

bool merge_wants_time(struct merge *merge, uint64_t start)
{
    const struct selection *selection = merge->selection;
    if (!start) {
        merge->saw_undated = true;
        return !selection->since && !selection->until;
    }
    merge->first_seen = MIN(merge->first_seen ?: start, start);
    merge->last_seen = MAX(merge->last_seen, start);
    return start >= selection->since && (!selection->until || start < selection->until);
}

static bool keeps_apart(const struct merge *merge, struct profile_extent extent)
{
    bool may_be_run =
        extent.kind == EXTENT_RUN || (!extent.kind && (extent.series || merge->saw_loose_file));
    return merge->selection->keep_runs >= (may_be_run ? KEEP_WHOLE_RUNS : KEEP_ALL_RUNS);
}

void merge_note_label_key(struct merge *merge, const char *key)
{
    interner_add(&merge->label_keys, key, strlen(key));
}

static const char *value_of(const struct pass *pass, const char *key)
{
    if (text_equal(key, LABEL_MODE))
        return profile_mode_name(profile_info(pass->copier.from)->mode);
    return label_set_get(&pass->labels, key);
}

static bool labels_are_selected(const struct pass *pass)
{
    array_each(condition, pass->where)
        if (!conditions_allow(pass->where, condition->key, value_of(pass, condition->key)))
            return false;
    return true;
}

static stack_id group_frames(const struct pass *pass)
{
    struct profile *profile = pass->merge->profile;
    AUTO_ARRAY frame_id *frames = NULL;
    array_each(key, pass->merge->selection->group_by) {
        const char *value = value_of(pass, *key);
        array_push(frames, frame_intern_group(profile, *key, *value ? value : LABEL_NO_VALUE));
    }
    return profile_intern_stack(profile, frames, array_length(frames));
}

static struct route route_of(struct pass *pass, const struct sample *sample)
{
    uint64_t key = (uint64_t)sample->origin << 32 | sample->state;
    const uint64_t *index = map_find(&pass->route_indexes, key);
    if (index)
        return pass->routes[*index];

    label_set_fill(&pass->labels, pass->copier.from, sample);
    array_each(label, pass->labels.items)
        merge_note_label_key(pass->merge, label->key);
    struct route route = {.selected = labels_are_selected(pass)};
    if (route.selected)
        route.roots = group_frames(pass);
    if (route.selected && pass->merge->selection->keep_labels)
        route.origin = copier_origin(&pass->copier, sample->origin);
    if (route.selected)
        array_push(pass->members, presence_member(route.origin, sample->state));
    pass->merge->saw_unselected_labels |= !route.selected;
    map_put(&pass->route_indexes, key, array_length(pass->routes));
    array_push(pass->routes, route);
    return route;
}

/* A window without samples is time in which the targets were idle, and has no labels. */
static bool is_selected(struct pass *pass)
{
    const struct profile *profile = pass->copier.from;
    each_total(total, profile)
        if (route_of(pass, total).selected)
            return true;
    return !pass->routes && profile_info_length(profile_info(profile)) && labels_are_selected(pass);
}

static struct lifetime lifetime_of(const struct pass *pass, stack_id stack)
{
    if (stack < array_length(pass->lifetimes) && pass->lifetimes[stack].first)
        return pass->lifetimes[stack];
    uint64_t time =
        profile_info(pass->copier.from)->start_unix ?: pass->merge->coverage.window_count;
    return (struct lifetime){time, time};
}

/* 0 when unknown, and for what is not time. */
static uint32_t rate_of(const struct merge *merge, const struct profile_info *info)
{
    return mode_is_time(info->mode) ? info->rate ?: merge->selection->assumed_rate : 0;
}

static bool is_of_wanted_kind(const struct pass *pass, const struct sample *sample)
{
    time_kinds kinds = pass->kinds;
    return !kinds || time_kinds_have(kinds, sample_time_kind(pass->copier.from, sample));
}

static bool add_sample(struct pass *pass, const struct sample *from, struct error *err)
{
    struct route route = route_of(pass, from);
    struct merge *merge = pass->merge;
    if (!route.selected || !is_of_wanted_kind(pass, from))
        return true;
    const struct profile_info *info = profile_info(pass->copier.from);
    uint32_t rate = rate_of(merge, info);
    struct sample sample = *from;
    if (!sample.value && rate &&
        __builtin_mul_overflow(sample.count, MAX(SECOND / rate, 1), &sample.value))
        sample.value = UINT64_MAX;
    if (!weight_accumulate(&merge->count, sample.count, err) ||
        !weight_accumulate(&merge->value, sample.value, err))
        return false;
    sample.time = info->start_unix;
    sample.origin = pass->run ?: route.origin;
    sample.stack =
        copier_stack(&pass->copier, sample.stack, profile_stack(merge->profile, route.roots));
    profile_add(merge->profile, &sample);
    lifetimes_extend(&merge->coverage.lifetimes, sample.stack, lifetime_of(pass, from->stack));
    return profile_check_room(merge->profile, err);
}

/* An unknown kind of time goes with any other. */
static bool check_mode(const struct merge *merge, enum profile_mode more, struct error *err)
{
    enum profile_mode stated = merge->coverage.stated_mode;
    bool is_time = mode_is_time(stated) && mode_is_time(more);
    if (!merge->count || more == stated ||
        (is_time && (more == PROFILE_UNKNOWN || stated == PROFILE_UNKNOWN)))
        return true;
    if (is_time)
        error_set(err, "%s time cannot be added to %s time", profile_mode_name(more),
                  profile_mode_name(stated));
    else
        error_set(err, "%s cannot be added to %s", measure_of(more)->description,
                  measure_of(stated)->description);
    return error_remedy(err, "choose one, as with --where mode=%s", profile_mode_name(stated));
}

static bool add_mode(struct merge *merge, const struct profile *more, struct error *err)
{
    const struct profile_info *info = profile_info(more);
    if (!check_mode(merge, info->mode, err))
        return false;
    bool timed = profile_has_values(more) || rate_of(merge, info);
    if (merge->count && mode_is_time(info->mode) && timed != (merge->value > 0)) {
        error_set(err, "%s no rate, and counts cannot be added to times",
                  timed ? "a source before it states" : "it states");
        return error_remedy(err, "give the rate with --rate HZ");
    }
    enum profile_mode *mode = &profile_edit_info(merge->profile)->mode;
    *mode = !merge->count || *mode == info->mode ? info->mode : PROFILE_UNKNOWN;
    if (info->mode != PROFILE_UNKNOWN)
        merge->coverage.stated_mode = info->mode;
    return true;
}

static void add_span(struct merge *merge, uint64_t start, uint64_t duration)
{
    struct profile_info *info = profile_edit_info(merge->profile);
    if (merge->selection->keep_times)
        array_push(merge->coverage.windows, (struct window){start, start + duration, NULL});
    if (!start || !info->start_unix) {
        info->duration = MAX(info->duration, duration);
        info->start = info->start_unix = info->start_unix ?: start;
        return;
    }
    uint64_t end = MAX(info->start_unix + info->duration, start + duration);
    info->start = info->start_unix = MIN(info->start_unix, start);
    info->duration = end - info->start_unix;
}

static void add_info(struct pass *pass)
{
    struct merge *merge = pass->merge;
    struct profile_info *info = profile_edit_info(merge->profile);
    const struct profile_info *more = profile_info(pass->copier.from);
    uint32_t rate = rate_of(merge, more);
    string_id sampler = copier_string(&pass->copier, more->sampler);
    bool is_first = !merge->coverage.window_count;
    merge->coverage.highest_rate = MAX(merge->coverage.highest_rate, rate ?: NOMINAL_RATE);
    merge->coverage.lowest_rate =
        MIN(merge->coverage.lowest_rate ?: UINT32_MAX, rate ?: NOMINAL_RATE);
    merge->coverage.mixed_rates |= !is_first && rate != info->rate;
    info->rate = merge->coverage.mixed_rates ? 0 : rate;
    info->sampler = is_first || sampler == info->sampler ? sampler : 0;
    losses_add(&info->losses, &more->losses);
    info->sweeps += more->sweeps;
    add_span(merge, more->start_unix, more->duration);
    merge->coverage.window_count += pass->windows;
    merge->lacks_a_length |= !profile_info_length(more);
}

static void add_run(struct pass *pass)
{
    struct merge *merge = pass->merge;
    const struct profile_info *more = profile_info(pass->copier.from);
    uint64_t number = runs_count(&merge->runs, more);
    if (number <= MAX_RUNS_APART && keeps_apart(merge, more->extent))
        pass->run = profile_intern_origin(merge->profile, &(struct origin){.pid = number});
}

static void pass_deinit(struct pass *pass)
{
    copier_deinit(&pass->copier);
    label_set_deinit(&pass->labels);
    array_free(pass->routes);
    array_free(pass->members);
    map_free(&pass->route_indexes);
}

/* A window counts only where it is selected, as it does on a server. */
static bool run_pass(struct pass *pass, const struct profile *profile, struct error *err)
{
    struct merge *merge = pass->merge;
    const struct profile_info *more = profile_info(profile);
    copier_init(&pass->copier, profile, merge->profile);
    runs_see(&merge->runs, more->extent, pass->windows);
    if (!is_selected(pass))
        return true;
    if (profile_ticks(profile) && !add_mode(merge, profile, err))
        return false;
    if (!weight_accumulate(&profile_edit_info(merge->profile)->recorded, profile_info_length(more),
                           err))
        return false;
    add_info(pass);
    add_run(pass);
    each_total(total, profile)
        if (!add_sample(pass, total, err))
            return false;
    if (merge->selection->keep_times)
        presence_add(&merge->coverage.presence, more, pass->members);
    return true;
}

void merge_note_period(struct merge *merge, struct lifetime span, uint64_t recorded)
{
    lifetime_extend(&merge->coverage.period, span);
    merge->coverage.period_recorded += recorded;
}

bool merge_add(struct merge *merge, const struct input *input, struct error *err)
{
    const struct profile_info *info = profile_info(input->profile);
    if (!merge_wants_time(merge, info->start_unix))
        return true;
    merge_note_period(merge, (struct lifetime){info->start_unix, info->start_unix + info->duration},
                      profile_info_length(info));
    AUTO(pass_deinit)
    struct pass pass = {merge, merge->selection->where, merge->selection->kinds, .windows = 1,
                        .lifetimes = input->lifetimes};
    return run_pass(&pass, input->profile, err);
}

bool merge_add_selected(struct merge *merge, const struct input *input, struct error *err)
{
    uint64_t windows = profile_info(input->profile)->runs;
    AUTO(pass_deinit) struct pass pass = {merge, .windows = windows, .lifetimes = input->lifetimes};
    return run_pass(&pass, input->profile, err);
}

void merge_note_provenance(struct merge *merge, const struct provenance *provenance)
{
    struct provenance *all = &merge->coverage.provenance;
    if (!merge->selection->keep_provenance)
        return;
    all->partial |= provenance->partial || merge->saw_unselected_labels;
    array_each(id, provenance->recordings)
        array_push(all->recordings, *id);
}

static int compare_ids(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static void bound_provenance(struct provenance *provenance)
{
    if (array_length(provenance->recordings) < MAX_LISTED_RECORDINGS)
        return;
    array_sort(provenance->recordings, compare_ids);
    array_resize(provenance->recordings, MAX_LISTED_RECORDINGS);
    provenance->partial = true;
}

/* An array of the keys that the selection names and no sample has. */
static const char **missing_keys(const struct merge *merge)
{
    AUTO_ARRAY const char **named = NULL;
    /* The explorer names a row by all of its keys, also by those that it lacks, and has one set of
     * filters for samples and incidents. */
    bool is_explored = merge->selection->only_windows;
    if (is_explored && merge->selection->incidents == LIST_INCIDENTS)
        return NULL;
    array_each(condition, merge->selection->where)
        if (*condition->value || !is_explored)
            array_push(named, condition->key);
    array_each(key, merge->selection->group_by)
        array_push(named, *key);
    const char **missing = NULL;
    uint32_t id;
    array_each(key, named)
        if (!text_equal(*key, LABEL_MODE) &&
            !interner_find(&merge->label_keys, *key, strlen(*key), &id))
            array_push(missing, *key);
    return missing;
}

bool merge_lacks_a_label(const struct merge *merge)
{
    AUTO_ARRAY const char **missing = missing_keys(merge);
    return missing;
}

static int compare_keys(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static void warn_of_missing_keys(const struct merge *merge)
{
    AUTO_ARRAY const char **missing = missing_keys(merge);
    AUTO_ARRAY const char **keys = NULL;
    if (!missing || (!merge->count && !merge->label_keys.items))
        return;
    array_push(keys, LABEL_MODE);
    array_each(key, merge->label_keys.items)
        array_push(keys, key->data);
    array_sort(keys, compare_keys);

    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    for (size_t i = 0; i < MIN(array_length(keys), MAX_KEYS_SHOWN + 1); i++)
        fprintf(out, "%s%s", i ? ", " : "", i < MAX_KEYS_SHOWN ? keys[i] : CUT_MARK);
    AUTO_FREE char *list = text_buffer_close(&buffer);
    array_each(key, missing)
        log_warning("no %s has the label '%s'; the labels are %s",
                    merge->selection->incidents == LIST_INCIDENTS ? "incident" : "sample", *key,
                    list);
}

static bool explain_emptiness(const struct merge *merge, struct error *err)
{
    const struct selection *selection = merge->selection;
    bool bounded = selection->since || selection->until;
    char first[DATE_TEXT_SIZE], last[DATE_TEXT_SIZE];
    if (selection->kinds && merge->coverage.window_count)
        return error_set(err, "no sample of the selection is of the chosen kinds of time");
    if (merge->saw_unselected_labels) {
        error_set(err, "no sample has the labels that --where asks for");
        return error_remedy(err, "list a label's values with --group-by %s",
                            selection->where[0].key);
    }
    if (bounded && merge->first_seen)
        return error_set(err, "no window starts in the chosen period; they start from %s to %s",
                         date_format(merge->first_seen, first),
                         date_format(merge->last_seen, last));
    if (bounded && merge->saw_undated) {
        error_set(err, "the profile does not say when it was taken");
        return error_remedy(err, "leave out --since and --until");
    }
    error_set(err, "found no samples%s", bounded || selection->where ? " in the selection" : "");
    return merge->coverage.has_unshown_incidents &&
           error_remedy(err, "there are incidents, which `pybpf report --incidents` lists");
}

bool merge_finish(struct merge *merge, struct error *err)
{
    struct profile_info *info = profile_edit_info(merge->profile);
    info->extent.kind = runs_kind(&merge->runs);
    info->runs = merge->runs.count;
    info->recorded = merge->lacks_a_length ? 0 : info->recorded;
    bound_provenance(&merge->coverage.provenance);
    warn_of_missing_keys(merge);
    if (merge->selection->incidents == LIST_INCIDENTS || merge->selection->visitor.visit)
        return true;
    /* A page can show incidents alone. */
    bool has_marks = merge->selection->keep_times && merge->coverage.window_count &&
                     profile_incidents(merge->profile)->incidents;
    return merge->count || has_marks ? profile_check_timeline(merge->profile, err)
                                     : explain_emptiness(merge, err);
}
