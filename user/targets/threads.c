#include "targets/threads.h"

#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/util.h"
#include "cpython/loans.h"
#include "proc/procfs.h"
#include "proc/thread.h"
#include "targets/origin.h"

#define LONGEST_PAUSE SECOND
/* Names are read all at once, so among thousands of threads a new one has to wait for its own. */
#define PAUSE_PER_NAME (20 * MICROSECOND)

struct threads {
    pid_t pid;
    const struct py_runtime *runtime;
    struct memory *memory;
    struct map by_tid;
    struct map names; /* by ident */
    uint64_t names_time, idents_time;
    int32_t tid_hint;
};

struct thread {
    struct thread_info info;
    struct threads *all;
    pid_t inner_tid; /* 0 until asked for */
    uint64_t first_seen, name_due;
    uint64_t unnamed_at; /* when its name was asked for in vain; 0 once it was looked for again */
    void *attachment;
    void (*destroy_attachment)(void *attachment);
};

struct threads *threads_create(pid_t pid, const struct py_runtime *runtime, struct memory *memory,
                               const struct threads *parent)
{
    struct threads threads = {pid, runtime, memory, .tid_hint = parent ? parent->tid_hint : 0};
    return xmemdup(&threads, sizeof(threads));
}

void threads_destroy(struct threads *threads)
{
    threads_prune(threads, NEVER);
    map_free(&threads->by_tid);
    py_thread_names_free(&threads->names);
    free(threads);
}

struct thread *threads_note(struct threads *threads, pid_t tid, uint64_t now)
{
    struct thread *thread = threads_find(threads, tid);
    if (!thread) {
        thread = xcalloc(1, sizeof(*thread));
        *thread = (struct thread){.info.tid = tid, .all = threads, .first_seen = now};
        map_put_pointer(&threads->by_tid, tid, thread);
    }
    thread->info.last_seen = now;
    return thread;
}

struct thread *threads_find(const struct threads *threads, pid_t tid)
{
    return map_get_pointer(&threads->by_tid, tid);
}

size_t threads_count(const struct threads *threads)
{
    return map_length(&threads->by_tid);
}

struct thread *threads_at(const struct threads *threads, size_t index)
{
    return map_pointer_at(&threads->by_tid, index);
}

void threads_prune(struct threads *threads, uint64_t time)
{
    for (size_t i = threads_count(threads); i-- > 0;)
        if (threads_at(threads, i)->info.last_seen < time)
            thread_remove(threads_at(threads, i));
}

struct states_job {
    pid_t pid; /* 0 unless borrowed states are to go to their threads */
    struct py_runtime runtime;
    struct py_os_thread *os_threads; /* array */
    int32_t tid_hint;
    int attempts;
    bool whole;
    struct py_thread *states;
};

static struct user_registers registers_if_blocked(const void *pid, pid_t tid)
{
    struct blocked_thread blocked;
    bool is_blocked = thread_locate(*(const pid_t *)pid, tid, &blocked) == THREAD_IS_BLOCKED;
    return is_blocked ? blocked.registers : (struct user_registers){0};
}

static void run_states(void *state, struct memory *memory)
{
    struct states_job *job = state;
    for (int i = 0; i < job->attempts && !job->whole; i++) {
        array_free(job->states);
        job->states = py_threads_list(&job->runtime, memory, &job->whole);
    }
    py_threads_find_tids(job->states, memory, job->os_threads, &job->tid_hint);
    py_threads_add_blanks(&job->states, job->os_threads);
    if (job->pid)
        py_loans_settle(job->states, &(struct py_loan_context){&job->runtime, memory, job->pid,
                                                               registers_if_blocked, &job->pid});
}

static void discard_states(void *state)
{
    struct states_job *job = state;
    array_free(job->os_threads);
    array_free(job->states);
}

static struct py_os_thread *list_os_threads(const struct threads *threads)
{
    bool nested = process_has_own_pids(threads->pid);
    struct py_os_thread *list = NULL;
    for (size_t i = 0; i < threads_count(threads); i++) {
        struct thread *thread = threads_at(threads, i);
        struct task_status status = {.inner_tid = thread->info.tid};
        if (!thread->inner_tid && (!nested || procfs_status(thread->info.tid, &status)))
            thread->inner_tid = status.inner_tid;
        array_push(list, (struct py_os_thread){thread->info.tid, thread->inner_tid});
    }
    return list;
}

static struct py_thread *list_states(struct threads *threads, int attempts, bool settle_loans,
                                     bool *whole)
{
    AUTO(discard_states)
    struct states_job job = {settle_loans ? threads->pid : 0, *threads->runtime,
                             list_os_threads(threads), threads->tid_hint, .attempts = attempts};
    if (MEMORY_RUN(threads->memory, run_states, discard_states, &job))
        threads->tid_hint = job.tid_hint;
    *whole = job.whole;
    return TAKE(job.states);
}

struct py_thread *threads_list_states(struct threads *threads, int attempts, bool *whole)
{
    return list_states(threads, attempts, true, whole);
}

struct names_job {
    struct py_runtime runtime;
    struct map names;
};

static void run_names(void *state, struct memory *memory)
{
    struct names_job *job = state;
    py_thread_names_read(&job->names, &job->runtime, memory);
}

static void discard_names(void *state)
{
    py_thread_names_free(&((struct names_job *)state)->names);
}

const struct map *threads_read_names(struct threads *threads)
{
    struct names_job job = {.runtime = *threads->runtime};
    uint64_t start = clock_now();
    if (!MEMORY_RUN(threads->memory, run_names, discard_names, &job))
        return NULL;
    py_thread_names_free(&threads->names);
    threads->names = job.names;
    threads->names_time = start;
    return &threads->names;
}

const struct thread_info *thread_info(const struct thread *thread)
{
    return &thread->info;
}

void thread_remove(struct thread *thread)
{
    map_remove(&thread->all->by_tid, thread->info.tid);
    if (thread->attachment)
        thread->destroy_attachment(thread->attachment);
    free(thread->info.name);
    free(thread);
}

void thread_learn(struct thread *thread, const struct snapshot *snapshot)
{
    if (!snapshot->thread_state)
        return;
    thread->info.ident = snapshot->ident;
    thread->info.state = snapshot->thread_state;
}

void thread_note_gil_use(struct thread *thread)
{
    thread->info.uses_gil = true;
}

/* A new thread is about to introduce itself; an old one that has not is unlikely to. */
static uint64_t next_try(const struct thread *thread, uint64_t now)
{
    return now + MIN((now - MIN(now, thread->first_seen)) / 4, LONGEST_PAUSE);
}

static void read_idents(struct threads *threads)
{
    AUTO_ARRAY struct py_thread *states = list_states(threads, 1, false, &(bool){0});
    array_each(state, states) {
        struct thread *thread = threads_find(threads, state->tid);
        if (thread && !thread->info.ident) {
            thread->info.ident = state->ident;
            thread->info.state = state->state;
        }
    }
}

bool thread_find_ident(struct thread *thread, uint64_t now)
{
    struct threads *threads = thread->all;
    if (thread->info.ident || now < thread->info.ident_due)
        return true;
    if (threads->idents_time < now && !memory_is_set_aside(threads->memory)) {
        read_idents(threads);
        threads->idents_time = now;
    }
    if (memory_is_set_aside(threads->memory))
        return thread->info.ident;
    thread->info.ident_due = next_try(thread, now);
    return true;
}

void thread_hasten_ident(struct thread *thread)
{
    thread->info.ident_due = 0;
}

void thread_hasten_name(struct thread *thread, uint64_t now)
{
    if (!thread->info.name)
        thread->name_due = now;
}

/* From the last reading. The next thread may have been given the ident of one that has ended. */
static void take_name(struct thread *thread, uint64_t now)
{
    struct thread_info *info = &thread->info;
    const char *name = map_get_pointer(&thread->all->names, info->ident);
    if (name && !(info->name && strcmp(name, info->name) == 0) &&
        !procfs_thread_has_ended(thread->all->pid, info->tid)) {
        free(info->name);
        info->name = xstrdup(name);
    }
    thread->name_due = info->name ? now + LONGEST_PAUSE : next_try(thread, now);
}

static bool seek_name(struct thread *thread, uint64_t now)
{
    struct threads *threads = thread->all;
    struct thread_info *info = &thread->info;
    if (!info->ident || now < thread->name_due)
        return true;
    /* One reading serves every thread that was due by then. */
    uint64_t due = thread->name_due ? thread->name_due : thread->first_seen;
    if (threads->names_time < (info->name ? now - LONGEST_PAUSE / 2 : due)) {
        if (clock_now() < threads->names_time + map_length(&threads->names) * PAUSE_PER_NAME ||
            !threads_read_names(threads))
            return info->name;
    }
    take_name(thread, now);
    return true;
}

bool thread_find_name(struct thread *thread, uint64_t now)
{
    bool is_final = seek_name(thread, now);
    thread->unnamed_at = thread->info.ident && !thread->info.name ? now : 0;
    return is_final;
}

/* A reading from before it was asked for may also be from before the thread introduced itself. */
bool thread_has_new_name(struct thread *thread, uint64_t now)
{
    if (!thread->unnamed_at)
        return false;
    if (thread->all->names_time < thread->unnamed_at)
        seek_name(thread, now);
    if (thread->all->names_time < thread->unnamed_at && !thread->info.name)
        return false;
    thread->unnamed_at = 0;
    take_name(thread, now);
    return thread->info.name;
}

void *thread_attachment(const struct thread *thread)
{
    return thread->attachment;
}

void thread_attach(struct thread *thread, void *attachment, void (*destroy)(void *attachment))
{
    thread->attachment = attachment;
    thread->destroy_attachment = destroy;
}
