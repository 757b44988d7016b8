#include "targets/roster.h"

#include <fcntl.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/util.h"
#include "cpython/threads.h"
#include "proc/procfs.h"

#define LONGEST_PAUSE SECOND
/* Names are read all at once, so among thousands of threads a new one has to wait for its own. */
#define PAUSE_PER_NAME (20 * MICROSECOND)

/* A new thread is about to introduce itself; an old one that has not is unlikely to. */
static uint64_t next_try(const struct thread *thread, uint64_t now)
{
    return now + MIN((now - MIN(now, thread->first_seen)) / 4, LONGEST_PAUSE);
}

static pid_t inner_tid(struct thread *thread, bool nested)
{
    struct task_status status;
    if (!thread->inner_tid)
        thread->inner_tid =
            nested && procfs_status(thread->tid, &status) ? status.inner_tid : thread->tid;
    return thread->inner_tid;
}

static void read_idents(struct process *process)
{
    struct task_status status;
    bool nested = procfs_status(process->pid, &status) && status.inner_tid != process->pid;
    AUTO(map_free) struct map by_inner_tid = {0};
    AUTO_ARRAY pid_t *inner_tids = NULL;
    for (size_t i = 0; i < map_length(&process->threads); i++) {
        struct thread *thread = map_pointer_at(&process->threads, i);
        array_push(inner_tids, inner_tid(thread, nested));
        map_put_pointer(&by_inner_tid, thread->inner_tid, thread);
    }
    bool whole;
    struct memory *memory = process_memory(process);
    AUTO_ARRAY struct py_thread *states = py_threads_list(&process->runtime, memory, &whole);
    py_threads_find_tids(states, memory, inner_tids, &process->tid_hint);
    array_each(state, states) {
        struct thread *thread = map_get_pointer(&by_inner_tid, state->inner_tid);
        if (thread && !thread->ident) {
            thread->ident = state->ident;
            thread->state = state->state;
        }
    }
}

void roster_find_ident(struct process *process, struct thread *thread, uint64_t now)
{
    if (thread->ident || now < thread->ident_due)
        return;
    if (process->idents_time < now) {
        read_idents(process);
        process->idents_time = now;
    }
    thread->ident_due = next_try(thread, now);
}

static bool is_alive(const struct process *process, const struct thread *thread)
{
    char name[32];
    snprintf(name, sizeof(name), "task/%d", thread->tid);
    AUTO_CLOSE int fd = procfs_open(process->pid, name, O_PATH);
    return fd >= 0;
}

void roster_find_name(struct process *process, struct thread *thread, uint64_t now)
{
    if (!thread->ident || now < thread->name_due)
        return;
    /* One reading serves every thread that was due by then. */
    uint64_t due = thread->name_due ? thread->name_due : thread->first_seen;
    if (process->names_time < (thread->name ? now - LONGEST_PAUSE / 2 : due)) {
        if (clock_now() < process->names_time + map_length(&process->names) * PAUSE_PER_NAME)
            return;
        process->names_time = clock_now();
        py_thread_names_free(&process->names);
        py_thread_names_read(&process->names, &process->runtime, process_memory(process));
    }
    /* The next thread may have been given the ident of one that has ended. */
    const char *name = map_get_pointer(&process->names, thread->ident);
    if (name && !(thread->name && strcmp(name, thread->name) == 0) && is_alive(process, thread)) {
        free(thread->name);
        thread->name = xstrdup(name);
    }
    thread->name_due = thread->name ? now + LONGEST_PAUSE : next_try(thread, now);
}

void roster_prune(struct process *process, uint64_t time)
{
    for (size_t i = map_length(&process->threads); i-- > 0;) {
        struct thread *thread = map_pointer_at(&process->threads, i);
        if (thread->last_seen < time)
            process_remove_thread(process, thread);
    }
}
