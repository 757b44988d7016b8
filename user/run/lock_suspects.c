#include "run/lock_suspects.h"

#include <sys/syscall.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/util.h"
#include "dump/second_look.h"
#include "proc/procfs.h"
#include "proc/thread.h"

void lock_suspects_deinit(struct lock_suspects *suspects)
{
    array_free(suspects->all);
    map_free(&suspects->reported);
}

/* A signal takes a deadlocked thread out of its wait for a moment, in which it runs or wants the
 * GIL. */
static bool may_still_wait(enum whereabouts where, const struct system_call *call)
{
    return where == THREAD_IS_ACTIVE ||
           (where == THREAD_IS_BLOCKED &&
            (call->number == SYS_futex || call->number == NO_SYSCALL || call_waits_for_ever(call)));
}

static int compare_suspects(const void *left, const void *right)
{
    return COMPARE(((const struct lock_suspect *)left)->tid,
                   ((const struct lock_suspect *)right)->tid);
}

static struct lock_suspect recall(const struct lock_suspect *known, struct lock_suspect seen)
{
    const struct lock_suspect *same =
        known ? bsearch(&seen, known, array_length(known), sizeof(seen), compare_suspects) : NULL;
    return same && same->switches == seen.switches ? *same : seen;
}

void lock_suspects_scan(struct lock_suspects *suspects, pid_t pid, uint64_t now)
{
    struct lock_suspects found = {0};
    AUTO_ARRAY pid_t *tids = procfs_threads(pid);
    array_each(tid, tids) {
        struct blocked_thread blocked;
        struct thread_counts counts;
        enum whereabouts where = thread_locate(pid, *tid, &blocked);
        const uint64_t *reported = map_find(&suspects->reported, *tid);
        if (reported && may_still_wait(where, &blocked.call))
            map_put(&found.reported, *tid, *reported);
        if (where == THREAD_IS_BLOCKED && call_waits_for_ever(&blocked.call) &&
            thread_read_counts(pid, *tid, NULL, &counts))
            array_push(found.all, recall(suspects->all, (struct lock_suspect){*tid, counts.switches,
                                                                              .since = now}));
    }
    array_sort(found.all, compare_suspects);
    lock_suspects_deinit(suspects);
    *suspects = found;
}

uint64_t lock_suspects_oldest(const struct lock_suspects *suspects)
{
    uint64_t oldest = NEVER;
    array_each(suspect, suspects->all)
        oldest = suspect->is_examined ? oldest : MIN(oldest, suspect->since);
    return oldest;
}

uint64_t lock_suspects_newest(const struct lock_suspects *suspects)
{
    uint64_t newest = 0;
    array_each(suspect, suspects->all)
        newest = MAX(newest, suspect->since);
    return newest;
}

void lock_suspects_mark_examined(struct lock_suspects *suspects)
{
    array_each(suspect, suspects->all)
        suspect->is_examined = true;
}
