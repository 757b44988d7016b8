#include "targets/place.h"

bool place_binds(const struct targets *targets, const struct candidate *candidate)
{
    return targets->filter && process_filter_minds_place(targets->filter) && !candidate->is_heir;
}

bool place_admits(const struct targets *targets, const struct candidate *candidate,
                  const struct process_origin *origin)
{
    return !place_binds(targets, candidate) ||
           process_filter_admits_origin(targets->filter, origin);
}

bool place_is_same(const struct targets *targets, const struct candidate *candidate,
                   const char *cgroups)
{
    const struct process_origin *before = &process_info(candidate->python)->origin;
    AUTO(process_origin_deinit) struct process_origin after;
    process_origin_copy(&after, before);
    process_origin_move(&after, cgroups);
    return process_origin_has_same_labels(before, &after) &&
           place_admits(targets, candidate, &after) == candidate->is_selected;
}

void place_relabel(struct targets *targets, struct candidate *candidate,
                   struct process_origin origin, uint64_t time)
{
    candidate_stop_sampling(targets, candidate, time);
    AUTO(process_destroyp) struct process *old = candidate->python;
    const struct process_info *before = process_info(old);
    struct process_info info = {
        .image = before->image, .runtime = before->runtime, .origin = origin};
    candidate->is_selected = place_admits(targets, candidate, &info.origin);
    candidate_give_python(targets, candidate, info, old);
    if (candidate->is_selected)
        targets->hooks.found(targets->hooks.context, candidate->python, time, false);
    else
        candidate_revise(targets, candidate->pid);
}

void place_change(struct targets *targets, struct candidate *candidate, const char *cgroups,
                  uint64_t time)
{
    if (place_is_same(targets, candidate, cgroups)) {
        process_note_cgroups(candidate->python, cgroups);
        return;
    }
    struct process_origin origin;
    process_origin_copy(&origin, &process_info(candidate->python)->origin);
    process_origin_move(&origin, cgroups);
    place_relabel(targets, candidate, origin, time);
}

void place_change_rank(struct targets *targets, struct candidate *candidate, struct rank rank,
                       uint64_t time)
{
    struct process_origin origin;
    process_origin_copy(&origin, &process_info(candidate->python)->origin);
    origin.rank = rank;
    place_relabel(targets, candidate, origin, time);
}

void place_check(struct targets *targets, struct candidate *candidate)
{
    if (!candidate->python && candidate->is_selected && place_binds(targets, candidate))
        candidate->is_selected = process_filter_admits_place(targets->filter, candidate->pid);
}
