/* Selects, groups and sums samples. */
#include "fleet/merge.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "fleet/dates.h"
#include "fleet/labels.h"
#include "profile/copier.h"
#include "profile/names.h"

#define DEFAULT_RATE 100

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
    struct copier copier;
    struct label_set labels;
    struct route *routes; /* array */
    struct map route_indexes;
};

bool merge_init(struct merge *merge, const struct selection *selection, struct error *err)
{
    *merge = (struct merge){.selection = selection, .profile = profile_create()};
    merge->coverage.continuous = true;
    return !selection->keep_times || profile_keep_timeline(merge->profile, err);
}

void merge_deinit(struct merge *merge)
{
    profile_destroy(merge->profile);
    array_free(merge->coverage.windows);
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

static const char *value_of(const struct pass *pass, const char *key)
{
    if (text_equal(key, LABEL_MODE))
        return profile_mode_name(profile_info(pass->copier.from)->mode);
    return label_set_get(&pass->labels, key);
}

static bool is_wanted(const struct condition *where, const char *key, const char *value)
{
    array_each(condition, where)
        if (!condition->negated && text_equal(condition->key, key) &&
            text_equal(condition->value, value))
            return true;
    return false;
}

static bool labels_are_selected(const struct pass *pass)
{
    array_each(condition, pass->where) {
        const char *value = value_of(pass, condition->key);
        if (condition->negated ? text_equal(value, condition->value)
                               : !is_wanted(pass->where, condition->key, value))
            return false;
    }
    return true;
}

static stack_id group_frames(const struct pass *pass)
{
    struct profile *profile = pass->merge->profile;
    AUTO_ARRAY frame_id *frames = NULL;
    array_each(key, pass->merge->selection->group_by) {
        const char *value = value_of(pass, *key);
        AUTO_FREE char *name = xasprintf("%s=%s", *key, *value ? value : "(none)");
        array_push(frames, profile_intern_named_frame(profile, FRAME_PROCESS, name));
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
    struct route route = {.selected = labels_are_selected(pass)};
    if (route.selected)
        route.roots = group_frames(pass);
    if (route.selected && pass->merge->selection->keep_labels)
        route.origin = copier_origin(&pass->copier, sample->origin);
    pass->merge->saw_unselected_labels |= !route.selected;
    map_put(&pass->route_indexes, key, array_length(pass->routes));
    array_push(pass->routes, route);
    return route;
}

static bool add_sample(struct pass *pass, struct sample sample, struct route route,
                       struct error *err)
{
    struct merge *merge = pass->merge;
    uint64_t tick = SECOND / (merge->selection->assumed_rate ?: DEFAULT_RATE);
    if (sample.nanoseconds || merge->selection->assumed_rate)
        merge->coverage.timed = true;
    if (!sample.nanoseconds && __builtin_mul_overflow(sample.count, tick, &sample.nanoseconds))
        sample.nanoseconds = UINT64_MAX;
    if (!weight_accumulate(&merge->count, sample.count, err) ||
        !weight_accumulate(&merge->nanoseconds, sample.nanoseconds, err))
        return false;
    sample.time = profile_info(pass->copier.from)->start_unix;
    sample.origin = route.origin;
    sample.stack =
        copier_stack(&pass->copier, sample.stack, profile_stack(merge->profile, route.roots));
    profile_add(merge->profile, &sample);
    return profile_check_room(merge->profile, err);
}

static bool add_samples(struct pass *pass, struct error *err)
{
    size_t count;
    const struct sample *totals = profile_totals(pass->copier.from, &count);
    for (size_t i = 0; i < count; i++) {
        struct route route = route_of(pass, &totals[i]);
        if (route.selected && !add_sample(pass, totals[i], route, err))
            return false;
    }
    return true;
}

static bool add_mode(struct merge *merge, const struct input *input, struct error *err)
{
    enum profile_mode *mode = &profile_edit_info(merge->profile)->mode;
    enum profile_mode other = profile_info(input->profile)->mode;
    if (!input->states_mode)
        return true;
    if (merge->coverage.states_mode && *mode != other) {
        error_set(err, "%s time cannot be added to %s time", profile_mode_name(other),
                  profile_mode_name(*mode));
        return error_remedy(err, "choose one, as with --where mode=%s", profile_mode_name(*mode));
    }
    merge->coverage.states_mode = true;
    *mode = other;
    return true;
}

static void add_span(struct merge *merge, struct span span)
{
    struct profile_info *info = profile_edit_info(merge->profile);
    if (merge->selection->keep_times)
        array_push(merge->coverage.windows, span);
    if (!span.start || !info->start_unix) {
        info->duration = MAX(info->duration, span.duration);
        info->start = info->start_unix = info->start_unix ?: span.start;
        return;
    }
    uint64_t end = MAX(info->start_unix + info->duration, span.start + span.duration);
    info->start = info->start_unix = MIN(info->start_unix, span.start);
    info->duration = end - info->start_unix;
}

static void add_info(struct pass *pass)
{
    struct merge *merge = pass->merge;
    struct profile_info *info = profile_edit_info(merge->profile);
    const struct profile_info *more = profile_info(pass->copier.from);
    uint32_t rate = more->rate ?: merge->selection->assumed_rate;
    string_id sampler = copier_string(&pass->copier, more->sampler);
    bool is_first = !merge->coverage.window_count;
    merge->coverage.highest_rate = MAX(merge->coverage.highest_rate, rate ?: DEFAULT_RATE);
    merge->coverage.mixed_rates |= !is_first && rate != info->rate;
    info->rate = merge->coverage.mixed_rates ? 0 : rate;
    info->sampler = is_first || sampler == info->sampler ? sampler : 0;
    losses_add(&info->losses, &more->losses);
    add_span(merge, (struct span){more->start_unix, more->duration});
}

static void pass_deinit(struct pass *pass)
{
    copier_deinit(&pass->copier);
    label_set_deinit(&pass->labels);
    array_free(pass->routes);
    map_free(&pass->route_indexes);
}

/* A window counts only where it has a selected sample, as it does on a server. */
static bool run_pass(struct pass *pass, const struct input *input, uint64_t windows,
                     uint64_t recorded, struct error *err)
{
    struct merge *merge = pass->merge;
    uint64_t count_before = merge->count;
    copier_init(&pass->copier, input->profile, merge->profile);
    if (!add_samples(pass, err))
        return false;
    if (merge->count == count_before)
        return true;
    add_info(pass);
    merge->coverage.window_count += windows;
    return weight_accumulate(&merge->coverage.recorded, recorded, err) &&
           add_mode(merge, input, err);
}

bool merge_add(struct merge *merge, const struct input *input, struct error *err)
{
    const struct profile_info *info = profile_info(input->profile);
    if (!merge_wants_time(merge, info->start_unix))
        return true;
    AUTO(pass_deinit) struct pass pass = {.merge = merge, .where = merge->selection->where};
    return run_pass(&pass, input, 1, info->duration, err);
}

bool merge_add_selected(struct merge *merge, const struct input *input, uint64_t windows,
                        uint64_t recorded, struct error *err)
{
    AUTO(pass_deinit) struct pass pass = {.merge = merge};
    return run_pass(&pass, input, windows, recorded, err);
}

bool merge_check(const struct merge *merge, struct error *err)
{
    const struct selection *selection = merge->selection;
    bool bounded = selection->since || selection->until;
    char first[DATE_TEXT_SIZE], last[DATE_TEXT_SIZE];
    if (merge->count)
        return profile_check_timeline(merge->profile, err);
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
    return error_set(err, "found no samples%s",
                     bounded || selection->where ? " in the selection" : "");
}
