#include "formats/timeline.h"

#include "base/array.h"
#include "base/interner.h"
#include "profile/names.h"

/* Added to a pid to make a tid for its tasks. Linux's own ids stay under 1 << 22. */
#define TASKS_TID (UINT32_C(1) << 29)

static struct timeline_thread thread_of(const struct profile *profile, const struct sample *sample)
{
    const struct origin *origin = profile_origin(profile, sample->origin);
    if (stack_is_of_task(profile, sample->stack))
        return (struct timeline_thread){origin->pid, TASKS_TID + origin->pid, 0, "Suspended tasks",
                                        true};
    return (struct timeline_thread){origin->pid, origin->tid, origin->ident,
                                    profile_string(profile, origin->thread_name), false};
}

static void number_threads(struct timeline *timeline)
{
    AUTO(interner_free) struct interner seen = {0};
    each_total(total, timeline->profile) {
        struct timeline_thread thread = thread_of(timeline->profile, total);
        const uint64_t key[] = {thread.pid, thread.tid, thread.tid ? 0 : thread.ident};
        uint32_t index = interner_add(&seen, key, sizeof(key));
        if (index == array_length(timeline->threads))
            array_push(timeline->threads, thread);
        if (*thread.name)
            timeline->threads[index].name = thread.name;
        timeline->stacks_of_tasks[total->stack] = thread.is_of_tasks;
        timeline->threads_of_origins[thread.is_of_tasks][total->origin] = index;
    }
}

static void number_frames(struct timeline *timeline)
{
    const struct profile *profile = timeline->profile;
    AUTO(interner_free) struct interner seen = {0};
    AUTO_FREE bool *used = xcalloc(profile_frame_count(profile), sizeof(*used));
    each_total(total, profile) {
        struct stack stack = profile_stack(profile, total->stack);
        for (size_t level = 0; level < stack.depth; level++)
            used[stack.frames[level]] = true;
    }
    for (frame_id id = 0; id < profile_frame_count(profile); id++) {
        if (!used[id])
            continue;
        const struct frame *frame = profile_frame(profile, id);
        const uint32_t key[] = {frame->name, frame->file ?: frame->binary, frame->line};
        timeline->numbers_of_frames[id] = interner_add(&seen, key, sizeof(key));
        if (timeline->numbers_of_frames[id] == array_length(timeline->frames))
            array_push(timeline->frames, id);
    }
}

void timeline_init(struct timeline *timeline, const struct profile *profile)
{
    *timeline = (struct timeline){
        .profile = profile,
        .threads_of_origins = {xcalloc(profile_origin_count(profile), sizeof(uint32_t)),
                               xcalloc(profile_origin_count(profile), sizeof(uint32_t))},
        .stacks_of_tasks = xcalloc(profile_stack_count(profile), sizeof(bool)),
        .numbers_of_frames = xcalloc(profile_frame_count(profile), sizeof(uint32_t)),
    };
    number_threads(timeline);
    number_frames(timeline);
}

void timeline_deinit(struct timeline *timeline)
{
    array_free(timeline->threads);
    array_free(timeline->frames);
    free(timeline->threads_of_origins[false]);
    free(timeline->threads_of_origins[true]);
    free(timeline->stacks_of_tasks);
    free(timeline->numbers_of_frames);
}

const char *frame_path(const struct profile *profile, const struct frame *frame)
{
    return profile_string(profile, frame->file ?: frame->binary ?: frame->short_file);
}
