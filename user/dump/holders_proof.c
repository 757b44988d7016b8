/* Some locks record their owner's ident. For the others the holder is
 * the one thread that is inside a `with` on the lock. */
#include "dump/holders_proof.h"

#include <sys/syscall.h>

#include "base/array.h"
#include "cpython/lock_reach.h"
#include "dump/holders_idents.h"

/* In all, since thousands of threads may queue for one lock. */
#define QUEUE_CHECKS_MOST 20000
#define LOOKS 2

struct queued_thread {
    pid_t tid;
    struct sighting sighting; /* without frames */
};

/* A release wakes the thread that has waited longest. So while none of a lock's waiters wakes, it
 * does not change hands. */
struct queue {
    struct queued_thread *members; /* array */
    bool has_waiter;               /* the one that is asked about */
};

static void queue_deinit(struct queue *queue)
{
    array_free(queue->members);
}

static bool sleeps_on(struct python_locks *locks, const struct system_call *call,
                      struct py_lock_clue clue)
{
    uint64_t futex = call->arguments[0];
    return call->number == SYS_futex &&
           (futex == clue.futex ||
            (clue.parked && py_lock_clue_read(&locks->reader, futex).parked == clue.parked));
}

static bool is_queued(struct python_locks *locks, pid_t tid, struct py_lock_clue clue)
{
    struct blocked_thread blocked;
    return thread_locate(locks->search->pid, tid, &blocked) == THREAD_IS_BLOCKED &&
           sleeps_on(locks, &blocked.call, clue);
}

static struct queue queue_note(struct python_locks *locks, const struct python_wait *wait)
{
    const struct lock_search *search = locks->search;
    struct queue queue = {0};
    if (search->is_core || locks->queue_checks >= QUEUE_CHECKS_MOST)
        return queue;
    locks->queue_checks += array_length(search->threads);
    array_each(thread, search->threads) {
        struct queued_thread queued = {thread->id.tid, .sighting.has_counts = true};
        if (!sleeps_on(locks, &thread->sighting.call, wait->clue) ||
            !thread_read_counts(search->pid, queued.tid, NULL, &queued.sighting.counts) ||
            !is_queued(locks, queued.tid, wait->clue))
            continue;
        array_push(queue.members, queued);
        queue.has_waiter |= thread == wait->waiter;
    }
    return queue;
}

static bool queue_has_stood(struct python_locks *locks, const struct python_wait *wait,
                            const struct queue *queue)
{
    array_each(queued, queue->members) {
        if (!is_queued(locks, queued->tid, wait->clue) ||
            !sighting_holds(&queued->sighting, locks->search->pid, queued->tid))
            return false;
    }
    return queue->has_waiter || locks->search->is_core;
}

/* Of a thread that runs, so they may be torn. */
static struct py_claims glance_at_claims(struct python_locks *locks,
                                         const struct lock_thread *thread)
{
    py_lock_reader_refresh(&locks->reader);
    AUTO(sighting_deinit) struct sighting now = {0};
    lock_search_walk(locks->search, thread, locks->reader.objects, &now);
    return py_claims_read(&locks->reader, now.frames);
}

static struct py_claims claims_as_sighted(struct python_locks *locks,
                                          const struct lock_thread *thread)
{
    py_lock_reader_refresh(&locks->reader);
    return py_claims_read(&locks->reader, thread->sighting.frames);
}

static bool is_sure_of(const struct py_claims *claims, const struct python_wait *wait)
{
    const struct py_claim *claim = py_claims_find(claims, wait->lock.object);
    return claim && claim->is_sure;
}

static bool is_inside_with(struct python_locks *locks, const struct python_wait *wait,
                           const struct lock_thread *thread)
{
    AUTO(py_claims_deinit) struct py_claims sighted = claims_as_sighted(locks, thread);
    if (lock_search_is_still(locks->search, thread))
        return is_sure_of(&sighted, wait);
    AUTO(queue_deinit) struct queue queue = queue_note(locks, wait);
    for (int i = 0; i < LOOKS; i++) {
        AUTO(py_claims_deinit) struct py_claims claims = glance_at_claims(locks, thread);
        if (!is_sure_of(&claims, wait))
            return false;
    }
    return queue_has_stood(locks, wait, &queue);
}

static const struct py_claims *hints_of(struct python_locks *locks)
{
    if (locks->hints)
        return locks->hints;
    array_each(thread, locks->search->threads)
        array_push(locks->hints, claims_as_sighted(locks, thread));
    return locks->hints;
}

static uint64_t *const *reaches_of(struct python_locks *locks)
{
    if (locks->reaches)
        return locks->reaches;
    array_each(thread, locks->search->threads) {
        uint64_t *reach = NULL;
        py_lock_reader_refresh(&locks->reader);
        array_each(frame, thread->sighting.frames)
            py_locks_in_reach(&locks->reader, frame, &reach);
        array_push(locks->reaches, reach);
    }
    return locks->reaches;
}

/* Any thread may release a plain lock, and then take it by a call. Its waiters have not. */
static bool has_rival(struct python_locks *locks, const struct python_wait *wait, pid_t holder)
{
    uint64_t *const *reach = reaches_of(locks);
    array_each(thread, locks->search->threads) {
        array_each(lock, *reach) {
            if (*lock == wait->lock.object && thread->id.tid != holder &&
                !sleeps_on(locks, &thread->sighting.call, wait->clue))
                return true;
        }
        reach++;
    }
    return false;
}

static struct holder find_by_with(struct python_locks *locks, const struct python_wait *wait)
{
    const struct py_claims *hint = hints_of(locks);
    struct holder holder = {0};
    array_each(thread, locks->search->threads) {
        if (!is_sure_of(hint++, wait) || !thread->id.tid || !is_inside_with(locks, wait, thread))
            continue;
        if (holder.tid)
            return (struct holder){0};
        holder = (struct holder){thread->id.tid, .is_by_with = true};
    }
    return holder.tid && !has_rival(locks, wait, holder.tid) ? holder : (struct holder){0};
}

static bool is_in_call_on(const struct lock_thread *thread, int fd)
{
    const struct system_call *call = &thread->sighting.call;
    return (call->number == SYS_read || call->number == SYS_write) && fd >= 0 &&
           (int)call->arguments[0] == fd;
}

/* For a thread that may have its ident from one that ended with the lock in its hands. */
static bool shows_that_it_took(struct python_locks *locks, const struct python_wait *wait,
                               const struct lock_thread *thread)
{
    if (wait->lock.kind == PY_LOCK_BUFFER)
        return is_in_call_on(thread, py_lock_descriptor(&locks->reader, &wait->lock));
    AUTO(py_claims_deinit)
    struct py_claims claims =
        locks->search->is_core ? claims_as_sighted(locks, thread) : glance_at_claims(locks, thread);
    return py_claims_find(&claims, wait->lock.object);
}

static uint64_t read_owner(struct python_locks *locks, const struct python_wait *wait)
{
    py_lock_reader_refresh(&locks->reader);
    return py_lock_owner(&locks->reader, &wait->lock);
}

/* An owner may also release the lock and end between two reads. */
static bool is_orphaned(struct python_locks *locks, const struct python_wait *wait, uint64_t owner)
{
    if (!ident_is_vacant(locks, owner))
        return false;
    AUTO(queue_deinit) struct queue queue = queue_note(locks, wait);
    for (int i = 0; i < LOOKS; i++) {
        if (read_owner(locks, wait) != owner || !ident_is_vacant(locks, owner))
            return false;
    }
    return read_owner(locks, wait) == owner && queue_has_stood(locks, wait, &queue);
}

static struct holder find_by_owner(struct python_locks *locks, const struct python_wait *wait)
{
    uint64_t owner = read_owner(locks, wait);
    if (!owner)
        return (struct holder){0};
    const struct lock_thread *thread = ident_thread(locks, owner, wait->waiter->id.interpreter);
    if (!thread)
        return (struct holder){.is_gone = is_orphaned(locks, wait, owner)};
    bool took_it = ident_is_first_hand(locks, thread) || shows_that_it_took(locks, wait, thread);
    return (struct holder){thread->id.tid, .may_be_heir = !took_it};
}

/* An answer serves every waiter that has stood still since before it was found. */
struct holder python_holder_find(struct python_locks *locks, const struct python_wait *wait)
{
    uint64_t key = wait->lock.owner ?: wait->lock.object;
    const uint64_t *index = map_find(&locks->holders, key);
    if (index && !wait->waiter->is_sighted_again)
        return locks->found[*index];
    bool has_owner = wait->lock.owner || wait->lock.kind == PY_LOCK_MODULE;
    struct holder holder = has_owner ? find_by_owner(locks, wait) : find_by_with(locks, wait);
    map_put(&locks->holders, key, array_length(locks->found));
    array_push(locks->found, holder);
    return holder;
}
