#include "dump/holders_idents.h"

#include "base/array.h"
#include "proc/procfs.h"

static int32_t tid_offset(struct python_locks *locks)
{
    if (locks->has_tid_offset)
        return locks->tid_offset;
    AUTO_ARRAY struct py_thread *states = NULL;
    AUTO_ARRAY struct py_os_thread *os_threads = NULL;
    array_each(thread, locks->search->threads) {
        if (thread->id.state)
            array_push(states, thread->id);
        array_push(os_threads, (struct py_os_thread){thread->id.tid, thread->id.inner_tid});
    }
    py_threads_find_tids(states, locks->search->live, os_threads, &locks->tid_offset);
    locks->has_tid_offset = true;
    return locks->tid_offset;
}

/* It is cleared when the thread ends, and by a fork for all threads but one. */
static pid_t recorded_tid(struct python_locks *locks, uint64_t ident)
{
    pid_t tid;
    return memory_read(locks->search->live, ident + tid_offset(locks), &tid, sizeof(tid)) ? tid : 0;
}

const struct lock_thread *ident_thread(struct python_locks *locks, uint64_t ident,
                                       uint64_t interpreter)
{
    array_each(thread, locks->search->threads) {
        if (thread->id.ident != ident || !thread->id.tid || thread->id.interpreter != interpreter)
            continue;
        bool still_has_it =
            locks->search->is_core ||
            (tid_offset(locks) && recorded_tid(locks, ident) == thread->id.inner_tid);
        return still_has_it ? thread : NULL;
    }
    return NULL;
}

static bool has_new_threads(const struct lock_search *search)
{
    if (search->is_core)
        return false;
    AUTO(map_free) struct map known = {0};
    array_each(thread, search->threads)
        map_put(&known, thread->id.tid, 0);
    AUTO_ARRAY pid_t *tids = procfs_threads(search->pid);
    array_each(tid, tids) {
        if (!map_find(&known, *tid))
            return true;
    }
    return !tids;
}

/* A thread without a state has an ident too. The record's memory may have been put to other use. */
bool ident_is_vacant(struct python_locks *locks, uint64_t ident)
{
    bool has_records = tid_offset(locks);
    pid_t tid = has_records ? recorded_tid(locks, ident) : 0;
    if (has_records && tid <= 0)
        return true;
    array_each(thread, locks->search->threads) {
        if (has_records ? thread->id.inner_tid == tid
                        : !thread->id.state || !thread->id.tid || thread->id.ident == ident)
            return false;
    }
    return !has_new_threads(locks->search);
}

static uint64_t serial_of(struct python_locks *locks, const struct lock_thread *thread)
{
    return memory_word(locks->search->live, thread->id.state + locks->reader.layout.thread_serial);
}

static void find_first_ended(struct python_locks *locks, uint64_t interpreter)
{
    AUTO(map_free) struct map serials = {0};
    array_each(thread, locks->search->threads) {
        if (thread->id.interpreter == interpreter && thread->id.tid)
            map_put(&serials, serial_of(locks, thread), 0);
    }
    locks->counted = interpreter;
    for (locks->first_ended = 1; map_find(&serials, locks->first_ended);)
        locks->first_ended++;
}

bool ident_is_first_hand(struct python_locks *locks, const struct lock_thread *thread)
{
    if (locks->reader.layout.thread_serial == FIELD_ABSENT)
        return false;
    if (locks->counted != thread->id.interpreter)
        find_first_ended(locks, thread->id.interpreter);
    uint64_t serial = serial_of(locks, thread);
    return serial && serial < locks->first_ended;
}
