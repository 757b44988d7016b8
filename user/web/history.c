/* Keeps a live profile's slices within their limits. */
#include "web/history.h"

#include "base/array.h"
#include "base/clock.h"

/* About this much of the recent past keeps its full detail. */
#define RECENT (60 * SECOND)
/* Rather than be joined into fewer than this, slices are forgotten. */
#define FEWEST_SLICES 30

void history_init(struct history *history, struct history_limits limits)
{
    *history = (struct history){.profile = profile_create(), .limits = limits};
}

void history_deinit(struct history *history)
{
    profile_destroy(history->profile);
    slices_free(&history->slices);
}

static void copy_info_and_title(struct copier *copier)
{
    copier_info(copier);
    profile_edit_info(copier->to)->title = copier_string(copier, profile_info(copier->from)->title);
}

static void add_info(struct copier *copier, bool is_first)
{
    struct profile_info *info = profile_edit_info(copier->to);
    struct profile_info past = *info;
    copy_info_and_title(copier);
    if (is_first)
        return;
    info->duration += info->start - past.start;
    info->start = past.start;
    info->start_unix = past.start_unix;
    losses_add(&info->losses, &past.losses);
}

static void add_slice(struct history *history, const struct profile *next)
{
    AUTO(copier_deinit) struct copier copier;
    copier_init(&copier, next, history->profile);
    add_info(&copier, !history->slices);
    struct slice slice = slice_of_totals(next);
    slice_translate(&slice, &copier);
    array_push(history->slices, slice);
}

/* Joins the two neighbours that are shortest for their age. */
static void coarsen(struct slice *slices)
{
    uint64_t now = array_last(slices).end;
    size_t best = 0;
    double best_cost = 0;
    for (size_t i = 0; i + 1 < array_length(slices); i++) {
        uint64_t end = slices[i + 1].end;
        double cost = (double)(end - slices[i].start) / (double)(now - end + RECENT);
        if (i == 0 || cost < best_cost) {
            best = i;
            best_cost = cost;
        }
    }
    slices_join(slices, best);
}

/* Drops a third of the samples or more, and the names and stacks that only they used. */
static void forget_oldest(struct history *history)
{
    size_t keep = slices_sample_count(history->slices) / 3 * 2;
    do {
        array_free(history->slices[0].samples);
        stbds_arrdel(history->slices, 0);
    } while (array_length(history->slices) > 1 && slices_sample_count(history->slices) > keep);

    AUTO(profile_destroyp) struct profile *old = history->profile;
    history->profile = profile_create();
    AUTO(copier_deinit) struct copier copier;
    copier_init(&copier, old, history->profile);
    copy_info_and_title(&copier);
    array_each(slice, history->slices)
        slice_translate(slice, &copier);
}

static bool has_too_many_samples(const struct history *history)
{
    return slices_sample_count(history->slices) > history->limits.samples;
}

void history_append(struct history *history, const struct profile *next)
{
    add_slice(history, next);
    while (array_length(history->slices) > history->limits.slices ||
           (array_length(history->slices) > FEWEST_SLICES && has_too_many_samples(history)))
        coarsen(history->slices);
    while (array_length(history->slices) > 1 &&
           (has_too_many_samples(history) ||
            profile_bytes(history->profile) > history->limits.table_bytes))
        forget_oldest(history);
}
