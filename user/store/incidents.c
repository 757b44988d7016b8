#include "store/incidents.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/clock.h"
#include "profile/copier.h"
#include "profile/labels.h"
#include "profile/names.h"

/* For a file server's clock, and for a stall that began before its window. */
#define SLACK (3600 * SECOND)

static bool is_listing(const struct merge *merge)
{
    return merge->selection->incidents == LIST_INCIDENTS;
}

static bool meets_period(const struct selection *selection, uint64_t first, uint64_t last)
{
    return last >= selection->since && (!selection->until || first < selection->until);
}

/* A window's name does not say how long it is, but it was written after its end. */
bool window_may_add_to_list(const struct store *store, const struct window_file *window,
                            const struct selection *selection)
{
    struct stat status;
    if (!window_may_have_incidents(window))
        return false;
    uint64_t written = fstatat(store->directory, window->name, &status, AT_SYMLINK_NOFOLLOW) == 0
                           ? status.st_mtim.tv_sec * SECOND
                           : 0;
    return meets_period(selection, window->start - MIN(window->start, SLACK),
                        written > window->start ? written + SLACK : UINT64_MAX);
}

static bool labels_are_selected(struct merge *merge, const struct profile *profile,
                                const struct incident *incident)
{
    const struct condition *where = merge->selection->where;
    AUTO(label_set_deinit) struct label_set labels = {0};
    label_set_fill(&labels, profile, &(struct sample){.origin = incident->origin});
    array_push(labels.items, (struct text_label){LABEL_MODE, .value = profile_mode_name(
                                                                 profile_info(profile)->mode)});
    if (is_listing(merge))
        array_push(labels.items, (struct text_label){INCIDENT_KIND_KEY,
                                                     .value = incident_kind_name(incident->kind)});
    array_each(label, labels.items)
        if (is_listing(merge) && !text_equal(label->key, LABEL_MODE))
            merge_note_label_key(merge, label->key);
    array_each(condition, where)
        if (!conditions_allow(where, condition->key, label_set_get(&labels, condition->key)))
            return false;
    return true;
}

static bool list(struct merge *merge, struct incident incident, struct error *err)
{
    array_push(merge->coverage.incidents, incident);
    merge->listed_bytes +=
        sizeof(incident) + array_length(incident.threads) * sizeof(*incident.threads);
    if (merge->listed_bytes <= profile_max_memory(merge->profile))
        return true;
    error_set(err, "the incidents take more than the limit of %.4g MiB of memory",
              (double)profile_max_memory(merge->profile) / MIB);
    return error_remedy(err, "choose fewer with --since or --where, or raise --max-memory");
}

static bool add(struct merge *merge, struct copier *copier, const struct incident *incident,
                struct error *err)
{
    if (is_listing(merge) &&
        !meets_period(merge->selection, incident->time_unix, incident->time_unix))
        return true;
    if (!labels_are_selected(merge, copier->from, incident))
        return true;
    struct incident copy = copier_incident(copier, incident);
    if (!is_listing(merge))
        incident_log_add(profile_edit_incidents(merge->profile), copy);
    else if (!list(merge, copy, err))
        return false;
    return profile_check_room(merge->profile, err);
}

bool merge_add_incidents(struct merge *merge, const struct profile *profile, struct error *err)
{
    const struct incident_log *log = profile_incidents(profile);
    const struct profile_info *info = profile_info(profile);
    if (incident_log_is_empty(log) ||
        !(is_listing(merge) || merge_wants_time(merge, info->start_unix)))
        return true;
    if (!merge->selection->incidents) {
        merge->coverage.has_unshown_incidents = true;
        return true;
    }
    AUTO(copier_deinit) struct copier copier;
    copier_init(&copier, profile, merge->profile);
    array_each(incident, log->incidents)
        if (!add(merge, &copier, incident, err))
            return false;
    if (meets_period(merge->selection, info->start_unix, info->start_unix + info->duration))
        for (size_t kind = 0; kind < INCIDENT_KIND_COUNT; kind++)
            profile_edit_incidents(merge->profile)->left_out[kind] += log->left_out[kind];
    return true;
}

static uint32_t first_tid(const struct incident *incident)
{
    return array_length(incident->threads) ? incident->threads[0].tid : 0;
}

/* 0 for two reports of one incident: no two begin in the same nanosecond, in one thread. */
static int by_identity(const struct incident *a, const struct incident *b)
{
    uint32_t tid_a = first_tid(a), tid_b = first_tid(b);
    return COMPARE(a->time_unix, b->time_unix) ?: COMPARE(a->kind, b->kind) ?: COMPARE(tid_a, tid_b)
               ?: tid_a ? 0 : COMPARE(a->origin, b->origin);
}

static int by_identity_and_fullest_first(const void *left, const void *right)
{
    const struct incident *a = left, *b = right;
    int order = by_identity(a, b);
    if (order || a->kind != INCIDENT_STALL)
        return order;
    return COMPARE(a->stall.is_ongoing, b->stall.is_ongoing)
               ?: COMPARE(b->stall.length, a->stall.length);
}

void incidents_order(struct incident **incidents)
{
    AUTO_ARRAY struct incident *all = TAKE(*incidents);
    array_sort(all, by_identity_and_fullest_first);
    array_each(incident, all) {
        if (*incidents && by_identity(incident, &array_last(*incidents)) == 0)
            incident_deinit(incident);
        else
            array_push(*incidents, *incident);
    }
}
