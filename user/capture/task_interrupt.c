#include "capture/task_interrupt.h"

#include <pthread.h>

#include "base/array.h"
#include "capture/instant.h"
#include "instant_copy.h"
#include "proc/procfs.h"

_Static_assert(SET_PAGE_SIZE == INSTANT_PAGE_SIZE, "pages are passed from one to the other");

/* One program serves every process. Nothing that is done under the lock waits for a target. */
static struct instant instant = {.is_for_pages = true};
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void task_interrupter_deinit(struct task_interrupter *interrupter)
{
    array_free(interrupter->os_threads);
    array_free(interrupter->threads);
}

static bool is_available(bool allow_unsafe_kernel)
{
    pthread_mutex_lock(&lock);
    instant.allow_unsafe_kernel = allow_unsafe_kernel;
    bool is_loaded = instant_load(&instant);
    pthread_mutex_unlock(&lock);
    return is_loaded;
}

static void list_os_threads(struct task_interrupter *interrupter, pid_t pid)
{
    AUTO_ARRAY pid_t *tids = procfs_threads(pid);
    array_clear(interrupter->os_threads);
    array_each(tid, tids) {
        struct task_status status;
        if (procfs_status(*tid, &status))
            array_push(interrupter->os_threads, (struct py_os_thread){*tid, status.inner_tid});
    }
}

static const struct py_thread *known_thread(const struct task_interrupter *interrupter,
                                            uint64_t state)
{
    array_each(thread, interrupter->threads) {
        if (thread->state == state && thread->tid)
            return thread;
    }
    return NULL;
}

/* A state of another interpreter than the main one may run on any thread that borrows it. */
static const struct py_thread *find_thread(struct task_interrupter *interrupter,
                                           const struct interrupt_request *request)
{
    for (int i = 0; i < 2 && !interrupter->has_threads; i++) {
        if (i || !interrupter->os_threads)
            list_os_threads(interrupter, request->subject->pid);
        array_free(interrupter->threads);
        interrupter->threads =
            py_threads_list(request->subject->runtime, request->memory, &(bool){false});
        py_threads_find_tids(interrupter->threads, request->memory, interrupter->os_threads,
                             &interrupter->tid_hint);
        interrupter->has_threads = i || known_thread(interrupter, request->thread_state);
    }
    const struct py_thread *thread = known_thread(interrupter, request->thread_state);
    return thread && !thread->interpreter_id ? thread : NULL;
}

static bool copy_pages(const struct py_thread *thread, int cpu, struct page_set *set)
{
    struct instant_copy *copy = instant.copy;
    if (!instant_aim(&instant, thread->tid, thread->inner_tid))
        return false;
    array_each(page, set->pages)
        copy->addresses[copy->count++] = page->address;
    if (!instant_interrupt(&instant, cpu) || memchr(copy->is_readable, false, copy->count))
        return false;
    memcpy(set->bytes, copy->pages, (size_t)copy->count * SET_PAGE_SIZE);
    return true;
}

bool task_interrupter_copy(struct task_interrupter *interrupter,
                           const struct interrupt_request *request, struct page_set *set)
{
    if (!request->thread_state || array_length(set->pages) > INSTANT_PAGES ||
        !is_available(request->allow_unsafe_kernel))
        return false;
    const struct py_thread *thread = find_thread(interrupter, request);
    if (thread && interrupter->last_state != thread->state)
        interrupter->cpu = instant_cpu_of(request->subject->pid, thread->tid);
    pthread_mutex_lock(&lock);
    bool is_copied = thread && interrupter->cpu >= 0 && copy_pages(thread, interrupter->cpu, set);
    pthread_mutex_unlock(&lock);
    interrupter->last_state = is_copied ? thread->state : 0;
    return is_copied;
}
