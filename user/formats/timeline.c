#include "formats/timeline.h"

#include "base/array.h"
#include "base/interner.h"

static void number_threads(struct timeline *timeline)
{
    AUTO(interner_free) struct interner seen = {0};
    each_total(total, timeline->profile) {
        const struct origin *origin = profile_origin(timeline->profile, total->origin);
        const uint64_t key[] = {origin->pid, origin->tid, origin->tid ? 0 : origin->ident};
        uint32_t index = interner_add(&seen, key, sizeof(key));
        if (index == array_length(timeline->threads))
            array_push(timeline->threads,
                       (struct timeline_thread){origin->pid, origin->tid, origin->ident, ""});
        if (origin->thread_name)
            timeline->threads[index].name = profile_string(timeline->profile, origin->thread_name);
        timeline->threads_of_origins[total->origin] = index;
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
        .threads_of_origins = xcalloc(profile_origin_count(profile), sizeof(uint32_t)),
        .numbers_of_frames = xcalloc(profile_frame_count(profile), sizeof(uint32_t)),
    };
    number_threads(timeline);
    number_frames(timeline);
}

void timeline_deinit(struct timeline *timeline)
{
    array_free(timeline->threads);
    array_free(timeline->frames);
    free(timeline->threads_of_origins);
    free(timeline->numbers_of_frames);
}

const char *frame_path(const struct profile *profile, const struct frame *frame)
{
    return profile_string(profile, frame->file ?: frame->binary ?: frame->short_file);
}
