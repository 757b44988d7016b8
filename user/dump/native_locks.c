#include "dump/native_locks.h"

#include "base/array.h"
#include "proc/mutex.h"
#include "proc/procfs.h"
#include "proc/space.h"
#include "targets/origin.h"

static void name_holder(struct dump_lock *lock, pid_t pid, pid_t tid)
{
    lock->holder_pid = pid;
    lock->holder = tid;
}

/* The GIL changes hands all the time, so a thread that the dump shows without it is not named. */
bool find_gil_holder(struct lock_search *search, const struct lock_thread *waiter,
                     struct dump_lock *lock)
{
    if (!waiter->waits_for_gil)
        return false;
    const struct py_gil_range *gil = py_gil_range_at(search->gils, lock->address);
    /* It wakes only to ask for the GIL again. */
    *lock = (struct dump_lock){LOCK_KIND_GIL, .address = gil ? gil->start : 0};
    array_each(thread, search->threads) {
        if (thread->id.tid && thread->id.tid != waiter->id.tid && thread->may_hold_gil &&
            py_holds_gil(&search->runtime, search->live, &thread->id, search->gils, lock->address))
            name_holder(lock, search->pid, thread->id.tid);
    }
    return true;
}

/* A debugger outside a container records other ids in a core than the C library has. */
static pid_t inner_tid_of(const struct lock_search *search, const struct lock_thread *thread)
{
    return search->is_core ? py_thread_glibc_id(search->fixed, thread->id.ident)
                           : thread->id.inner_tid;
}

/* Threads may have started since the search listed them. */
static bool may_have_thread(pid_t pid, pid_t inner_tid)
{
    AUTO_ARRAY pid_t *tids = procfs_threads(pid);
    array_each(tid, tids) {
        struct task_status status;
        if (!procfs_status(*tid, &status) || status.inner_tid == inner_tid)
            return true;
    }
    return !tids;
}

/* The owner may have released the mutex and then ended, so it is read once more afterwards. */
static bool owner_is_gone(const struct lock_search *search, const struct lock_thread *waiter,
                          pid_t owner)
{
    struct mutex_state again;
    array_each(thread, search->threads) {
        if (search->is_core && thread->id.tid && !inner_tid_of(search, thread))
            return false;
    }
    return search->is_core ||
           (!may_have_thread(search->pid, owner) &&
            mutex_read(search->live, &waiter->sighting.call, &again) && again.owner == owner);
}

static void find_private_owner(const struct lock_search *search, const struct lock_thread *waiter,
                               pid_t owner, struct dump_lock *lock)
{
    array_each(thread, search->threads) {
        if (thread->id.tid && inner_tid_of(search, thread) == owner) {
            name_holder(lock, search->pid, thread->id.tid);
            return;
        }
    }
    lock->holder_is_gone = owner_is_gone(search, waiter, owner);
}

static void live_space_deinit(struct live_space *live)
{
    space_deinit(&live->space);
}

static bool read_mappings(struct live_space *live, pid_t pid)
{
    live_space_init(live, pid);
    return live->space.refresh(&live->space, &(struct error){0});
}

static bool shares_memory(pid_t pid, uint64_t address, pid_t other)
{
    AUTO(live_space_deinit) struct live_space ours = {0}, theirs = {0};
    if (!read_mappings(&ours, pid) || !read_mappings(&theirs, other))
        return false;
    const struct mapping *place = space_mapping_at(&ours.space, address);
    array_each(mapping, theirs.space.mappings) {
        if (place && place->inode && mapping_same_file(mapping, place))
            return true;
    }
    return false;
}

/* The owner could be in any PID namespace. Its id counts if here it is that of another thread which
 * has this memory. */
static void find_shared_owner(const struct lock_search *search, const struct lock_thread *waiter,
                              pid_t owner, struct dump_lock *lock)
{
    struct task_status status;
    if (!search->is_core && owner != waiter->id.tid && !process_has_own_pids(search->pid) &&
        procfs_status(owner, &status) && status.inner_tid == owner &&
        (status.pid == search->pid || shares_memory(search->pid, lock->address, status.pid)))
        name_holder(lock, status.pid, owner);
}

bool find_mutex_holder(struct lock_search *search, const struct lock_thread *waiter,
                       struct dump_lock *lock)
{
    struct mutex_state mutex;
    if (!mutex_read(search->live, &waiter->sighting.call, &mutex))
        return false;
    lock->kind = LOCK_KIND_MUTEX;
    (mutex.is_shared ? find_shared_owner : find_private_owner)(search, waiter, mutex.owner, lock);
    return true;
}

bool find_file_lock_holder(struct lock_search *search, const struct lock_thread *waiter,
                           struct dump_lock *lock)
{
    const struct system_call *call = &waiter->sighting.call;
    const char *kind = file_lock_kind(call);
    if (!kind || search->is_core)
        return false;
    struct file_lock_holder holder =
        file_locks_find_holder(&search->file_locks, search->pid, waiter->id.tid, call);
    *lock = (struct dump_lock){kind, .holder_pid = holder.pid, .other_holders = holder.others,
                               .is_inherited = holder.is_inherited,
                               .has_other_keys = holder.has_other_keys};
    return true;
}
