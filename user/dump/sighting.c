#include "dump/sighting.h"

#include "base/array.h"
#include "proc/copied.h"

static struct frame_copy *copy_frames(const struct frame_copy *from, size_t count)
{
    struct frame_copy *frames = NULL;
    if (count)
        memcpy(array_extend(frames, count), from, count * sizeof(*from));
    return frames;
}

void sighting_note(struct sighting *sighting, const struct snapshot *snapshot)
{
    sighting_deinit(sighting);
    bool is_in_call =
        snapshot->activity == ACTIVITY_ASLEEP && snapshot->flags & SNAPSHOT_IN_SYSCALL;
    *sighting = (struct sighting){
        .call = is_in_call ? snapshot->call : (struct system_call){.number = NO_SYSCALL},
        .frames = copy_frames(snapshot_frames(snapshot), snapshot->frame_count),
    };
}

struct sighting sighting_copy(const struct sighting *sighting)
{
    struct sighting copy = *sighting;
    copy.frames = copy_frames(sighting->frames, array_length(sighting->frames));
    return copy;
}

void sighting_deinit(struct sighting *sighting)
{
    array_free(sighting->frames);
}

/* Without times, the counts change only when a thread leaves the CPU. */
bool sighting_holds(const struct sighting *sighting, pid_t pid, pid_t tid)
{
    struct blocked_thread blocked;
    struct thread_counts now;
    return sighting->has_counts &&
           (sighting->counts.run_time || thread_locate(pid, tid, &blocked) == THREAD_IS_BLOCKED) &&
           thread_read_counts(pid, tid, NULL, &now) && thread_counts_equal(&sighting->counts, &now);
}
