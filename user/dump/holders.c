/* One pass over the threads that wait, which asks each kind of lock in turn. The process runs on
 * meanwhile, so a holder counts only if the waiter did not run while it was read. */
#include "dump/holders.h"

#include <sys/syscall.h>

#include "base/array.h"
#include "base/text.h"
#include "base/util.h"
#include "dump/holders_python.h"
#include "dump/holders_search.h"
#include "dump/native_locks.h"
#include "proc/page_cache.h"

#define ATTEMPTS 3

/* The first that knows the lock has the word. */
static lock_finder *const finders[] = {
    find_python_lock, find_gil_holder, find_mutex_holder, find_file_lock_holder, NULL,
};

static struct dump_lock ask_finders(struct lock_search *search, const struct lock_thread *waiter)
{
    const struct system_call *call = &waiter->sighting.call;
    struct dump_lock blank = {0};
    if (call->number == SYS_futex)
        blank =
            (struct dump_lock){.address = call->arguments[0], .has_timeout = call->arguments[3]};
    for (lock_finder *const *find = finders; *find; find++) {
        struct dump_lock lock = blank;
        if ((*find)(search, waiter, &lock))
            return lock;
    }
    return blank;
}

static bool has_same_frames(struct lock_search *search, const struct lock_thread *thread)
{
    AUTO(page_cache_destroyp) struct page_cache *pages = page_cache_create();
    AUTO(sighting_deinit) struct sighting now = {0};
    lock_search_walk(search, thread, page_cache_reset(pages, search->live), &now);
    if (array_length(now.frames) != array_length(thread->sighting.frames))
        return false;
    const struct frame_copy *copy = now.frames;
    array_each(frame, thread->sighting.frames) {
        if (frame->address != copy->address || frame->code != copy->code ||
            frame->position != copy->position)
            return false;
        copy++;
    }
    return true;
}

/* One that has woken is as good if it sleeps again in the same place, as after a timeout. */
static bool sight_again(struct lock_search *search, struct lock_thread *thread)
{
    struct sighting *sighting = &thread->sighting;
    struct blocked_thread blocked;
    thread->is_sighted_again = true;
    sighting->has_counts =
        thread_read_counts(search->pid, thread->id.tid, NULL, &sighting->counts) &&
        thread_locate(search->pid, thread->id.tid, &blocked) == THREAD_IS_BLOCKED &&
        blocked.call.number == sighting->call.number &&
        blocked.call.arguments[0] == sighting->call.arguments[0] && has_same_frames(search, thread);
    return sighting->has_counts;
}

/* A thread that awaits work or a result says so by its frames, or its finder has made sure. */
static bool needs_proof(const struct lock_thread *waiter, const struct dump_lock *lock)
{
    if (lock->holder_pid || lock->holder_is_gone || lock->joined)
        return true;
    return !waiter->waits_for_gil && !lock->is_for_work && !lock->is_for_result;
}

static struct dump_lock find_lock(struct lock_search *search, struct lock_thread *waiter)
{
    for (int i = 1;; i++) {
        struct dump_lock lock = ask_finders(search, waiter);
        if (!needs_proof(waiter, &lock) || lock_search_is_still(search, waiter))
            return lock;
        if (i < ATTEMPTS && sight_again(search, waiter))
            continue;
        /* It may have gone on to another lock, of which the futex then told. */
        return (struct dump_lock){waiter->waits_for_gil ? lock.kind : NULL,
                                  .has_timeout = lock.has_timeout};
    }
}

static void run_search(void *state, struct memory *live)
{
    struct lock_search *search = state;
    AUTO(page_cache_destroyp) struct page_cache *pages = page_cache_create();
    search->live = live;
    search->fixed = page_cache_reset(pages, live);
    array_each(thread, search->threads) {
        if (thread->waits)
            thread->lock = find_lock(search, thread);
    }
    python_locks_destroy(TAKE(search->python));
}

static void discard_search(void *state)
{
    struct lock_search *search = state;
    array_each(thread, search->threads)
        sighting_deinit(&thread->sighting);
    array_free(search->threads);
    array_free(search->gils);
    file_locks_deinit(&search->file_locks);
    strings_free(&search->texts);
}

static bool is_in_wait(const struct dump_thread *thread, enum wait_kind kind)
{
    return thread->wait.state && text_equal(thread->wait.state, wait_kind_name(kind));
}

static bool waits(const struct dump_thread *thread)
{
    return is_in_wait(thread, WAIT_LOCK) || is_in_wait(thread, WAIT_GIL);
}

static bool has_waiters(const struct dumpee *dumpee)
{
    for (size_t i = 0; i < array_length(dumpee->states); i++) {
        if (waits(dumpee_thread(dumpee, i)))
            return true;
    }
    return false;
}

static struct lock_thread *list_threads(const struct dumpee *dumpee)
{
    struct lock_thread *threads = NULL;
    for (size_t i = 0; i < array_length(dumpee->states); i++) {
        const struct dump_thread *shown = dumpee_thread(dumpee, i);
        struct lock_thread thread = {dumpee->states[i], sighting_copy(dumpee_sighting(dumpee, i)),
                                     .waits = waits(shown),
                                     .waits_for_gil = is_in_wait(shown, WAIT_GIL),
                                     .may_hold_gil = dumpee_may_hold_gil(dumpee, i)};
        array_push(threads, thread);
    }
    return threads;
}

void holders_find(struct dump *dump, struct dumpee *dumpee)
{
    if (!has_waiters(dumpee))
        return;
    const struct process_info *info = process_info(dumpee->process);
    AUTO(discard_search)
    struct lock_search search = {info->pid, dump->core, info->runtime,
                                 .threads = list_threads(dumpee)};
    array_each(gil, process_gils(dumpee->process))
        array_push(search.gils, *gil);
    if (!MEMORY_RUN(process_memory(dumpee->process), run_search, discard_search, &search))
        return;
    array_each(found, search.threads) {
        struct dump_thread *thread = dumpee_thread(dumpee, found - search.threads);
        thread->wait.lock = found->lock;
        thread->wait.lock.role = dump_keep(dump, thread->wait.lock.role);
    }
}
