#include "heap/tally_profile.h"

#include "base/array.h"
#include "base/util.h"
#include "profile/names.h"

/* A path that holds less is added to its parent. Most paths are such, and none would be seen. */
#define LEAST_BYTES KIB

static bool is_incomplete(const struct heap_tally *tally)
{
    array_each(process, tally->processes)
        if (process->is_cut)
            return true;
    return tally->cut_short && !tally->intervals && array_length(tally->processes) > 1;
}

static void set_info(struct profile *profile, const struct heap_tally *tally)
{
    size_t count = array_length(tally->processes);
    AUTO_FREE char *title =
        count == 1
            ? xasprintf("Heap of %s, process %d", tally->processes->title, tally->processes->pid)
            : xasprintf("Heap of %s, %zu processes", tally->processes->title, count);
    struct profile_info *info = profile_edit_info(profile);
    info->mode = PROFILE_HEAP;
    info->title = profile_intern_string(profile, title);
    info->sampler =
        profile_intern_string(profile, is_incomplete(tally) ? PARTIAL_CENSUS_NAME : CENSUS_NAME);
    info->start = info->start_unix = tally->start_unix + tally->elapsed;
}

static stack_id stack_of(struct profile *profile, const struct heap_tally *tally,
                         const frame_id *frames, uint32_t index)
{
    AUTO_ARRAY uint32_t *steps = heap_path_steps(tally, index);
    array_each(step, steps)
        *step = frames[*step];
    return profile_intern_stack(profile, steps, array_length(steps));
}

static bool has_frame(const struct heap_path *path)
{
    return path->held.bytes >= (path->parent ? LEAST_BYTES : 1);
}

struct profile *heap_tally_profile(const struct heap_tally *tally)
{
    struct profile *profile = profile_create();
    set_info(profile, tally);
    size_t count = array_length(tally->paths);
    AUTO_FREE frame_id *frames = xcalloc(count, sizeof(*frames));
    AUTO_FREE struct census_sum *own = xcalloc(count, sizeof(*own));
    for (uint32_t i = 1; i < count; i++) {
        const struct heap_path *path = &tally->paths[i];
        if (!has_frame(path))
            continue;
        AUTO_FREE char *name = heap_path_spell(tally, i);
        frames[i] = profile_intern_named_frame(profile, FRAME_PYTHON, name);
        own[i] = path->held;
        own[path->parent].count -= path->held.count;
        own[path->parent].bytes -= path->held.bytes;
    }
    for (uint32_t i = 1; i < count; i++)
        if (own[i].bytes)
            profile_add(profile, &(struct sample){.value = own[i].bytes,
                                                  .count = MAX(own[i].count, 1),
                                                  .stack = stack_of(profile, tally, frames, i)});
    return profile;
}
