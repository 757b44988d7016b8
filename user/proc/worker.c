/* Only time for which jobs sleep in the kernel counts against a process, so a busy host sets none
 * aside. It is added up within one turn, so neither do the short waits for a process that forks.
 * A turn that runs out becomes a debt, which is paid off tenfold: one that does so again and again
 * gets a tenth of the caller's time. Each thread that runs jobs has a worker of its own. */
#include "proc/worker.h"

#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/map.h"
#include "base/quiet_thread.h"
#include "base/shortage.h"
#include "base/util.h"
#include "proc/task_stat.h"

#define STACK_SIZE MIB
#define CHECK_INTERVAL (5 * MILLISECOND)
#define PATIENCE_AT_LEISURE (3 * SECOND)
#define PATIENCE_IN_A_HURRY (250 * MILLISECOND)
#define PATIENCE_ALONE SECOND
#define INTEREST 10
#define HANGING_MOST 1024
/* A check that comes later than this was suspended, together with the worker. */
#define LONGEST_CHECK (100 * MILLISECOND)

struct worker {
    pthread_t thread;
    _Atomic pid_t tid;
    bool is_alone; /* it ends with its first job */
    sem_t started, finished;
    struct job *job;
    int error;
    atomic_bool parted;  /* set by whichever of the two is done with the job first */
    atomic_int *hanging; /* counts it from when it is abandoned to its end */
};

struct debt {
    uint64_t paid_at;
    atomic_int hanging;
};

static _Thread_local bool is_worker;
static _Thread_local struct worker *idle_worker;
static _Thread_local struct map debts; /* by pid */
static _Thread_local uint64_t patience = PATIENCE_AT_LEISURE;
static _Thread_local pid_t turn_pid;
static _Thread_local uint64_t turn_slept;

static void *work(void *argument)
{
    struct worker *worker = argument;
    worker_become();
    worker->tid = gettid();
    for (;;) {
        TEMP_FAILURE_RETRY(sem_wait(&worker->started));
        worker->job->run(worker->job);
        worker->error = errno;
        if (atomic_exchange(&worker->parted, true))
            break;
        sem_post(&worker->finished);
        if (worker->is_alone)
            return NULL;
    }
    pthread_detach(pthread_self());
    worker->job->destroy(worker->job);
    --*worker->hanging;
    free(worker);
    return NULL;
}

static struct worker *worker_create(bool is_alone)
{
    AUTO_FREE struct worker *worker = xcalloc(1, sizeof(*worker));
    worker->is_alone = is_alone;
    sem_init(&worker->started, 0, 0);
    sem_init(&worker->finished, 0, 0);
    bool started = quiet_thread_start(&worker->thread, STACK_SIZE, work, worker);
    return started ? TAKE(worker) : NULL;
}

/* pthread_create has one error for a want of memory and for a limit on threads. */
static struct error explain_no_thread(void)
{
    if (!memory_has_room(2 * STACK_SIZE))
        out_of_memory();
    struct error err;
    error_set(&err, "cannot start a thread");
    error_remedy(&err, "raise 'ulimit -u', or the cgroup's pids.max");
    return err;
}

static void start(struct worker *worker, struct job *job)
{
    worker->job = job;
    worker->parted = false;
    sem_post(&worker->started);
}

static bool await(struct worker *worker, uint64_t time)
{
    struct timespec deadline = clock_deadline(clock_now() + time);
    return !TEMP_FAILURE_RETRY(sem_clockwait(&worker->finished, CLOCK_MONOTONIC, &deadline));
}

/* False when it has finished after all. */
static bool abandon(struct worker *worker, atomic_int *hanging)
{
    worker->hanging = hanging;
    if (atomic_exchange(&worker->parted, true)) {
        TEMP_FAILURE_RETRY(sem_wait(&worker->finished));
        return false;
    }
    ++*hanging;
    errno = ETIMEDOUT;
    return true;
}

static bool refuse(struct job *job, int code)
{
    job->destroy(job);
    errno = code;
    return false;
}

/* A command that we launched may take the last thread for a moment, which must not end the run. */
static void warn_of_no_thread(void)
{
    static atomic_bool has_warned;
    struct error err = explain_no_thread();
    if (!atomic_exchange(&has_warned, true))
        log_warning("%s, so some of the targets' files are not found; %s", err.cause, err.remedy);
}

bool worker_run_alone(struct job *job)
{
    static atomic_int hanging;
    if (hanging > 0)
        return refuse(job, ETIMEDOUT);
    struct worker *worker = worker_create(true);
    if (!worker) {
        warn_of_no_thread();
        return refuse(job, EAGAIN);
    }
    start(worker, job);
    if (!await(worker, PATIENCE_ALONE) && abandon(worker, &hanging))
        return false;
    pthread_join(worker->thread, NULL);
    int error = worker->error;
    free(worker);
    errno = error;
    return true;
}

static bool is_asleep(const struct worker *worker)
{
    char path[48];
    snprintf(path, sizeof(path), "/proc/self/task/%d/stat", worker->tid);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct task_stat stat;
    return task_stat_read(fd, &stat) ? stat.state == 'D' || stat.state == 'S' : worker->tid;
}

/* Forgets the debts that are paid, and counts the workers that hang. */
static size_t review_debts(uint64_t now)
{
    size_t hanging = 0;
    for (size_t i = map_length(&debts); i-- > 0;) {
        struct debt *debt = map_pointer_at(&debts, i);
        if (debt->hanging > 0) {
            hanging++;
        } else if (debt->paid_at < now) {
            map_remove(&debts, debts.entries[i].key);
            free(debt);
        }
    }
    return hanging;
}

/* Gives its debt if the turn has run out. Many processes that hang share the patience for one. */
static struct debt *charge(pid_t pid, uint64_t slept)
{
    uint64_t now = clock_now();
    turn_slept = slept + (turn_pid == pid ? turn_slept : 0);
    turn_pid = pid;
    if (turn_slept < patience / (1 + review_debts(now)))
        return NULL;
    struct debt *debt = map_get_pointer(&debts, pid);
    if (!debt) {
        debt = xmemdup(&(struct debt){.paid_at = now}, sizeof(*debt));
        map_put_pointer(&debts, pid, debt);
        /* At leisure, the caller's own error says it. */
        if (patience == PATIENCE_IN_A_HURRY)
            log_warning("process %d is set aside while reads of its memory block; the time that "
                        "cannot be named meanwhile counts as lost or cut",
                        pid);
    }
    debt->paid_at += INTEREST * turn_slept;
    turn_slept = 0;
    return debt;
}

void worker_charge(pid_t pid, uint64_t slept)
{
    if (slept >= CHECK_INTERVAL)
        charge(pid, slept);
}

bool worker_has_set_aside(pid_t pid)
{
    const struct debt *debt = is_worker ? NULL : map_get_pointer(&debts, pid);
    return debt && (debt->hanging > 0 || debt->paid_at > clock_now() + INTEREST * patience);
}

/* A worker may still point to the debt, so it stays, under a key that is no pid. */
void worker_forget(pid_t pid)
{
    struct debt *debt = map_get_pointer(&debts, pid);
    if (!debt)
        return;
    map_remove(&debts, pid);
    map_put_pointer(&debts, (uintptr_t)debt | UINT64_C(1) << 63, debt);
}

/* Gives the debt if it has to be abandoned. */
static struct debt *watch(struct worker *worker, pid_t pid)
{
    for (uint64_t checked = clock_now(); !await(worker, CHECK_INTERVAL);) {
        uint64_t now = clock_now();
        /* One that has finished since the wait sleeps too. */
        bool is_blocked = is_asleep(worker) && !worker->parted;
        struct debt *debt = is_blocked ? charge(pid, MIN(now - checked, LONGEST_CHECK)) : NULL;
        if (debt)
            return debt;
        checked = now;
    }
    return NULL;
}

/* Workers that hang may have used up the threads, and their targets must not be able to end us. */
static struct worker *hire(void)
{
    size_t hanging = review_debts(clock_now());
    if (hanging >= HANGING_MOST)
        return NULL;
    struct worker *worker = worker_create(false);
    if (worker || hanging)
        return worker;
    struct error err = explain_no_thread();
    shortage_end(&err);
}

bool worker_run(pid_t pid, struct job *job)
{
    if (is_worker) {
        job->run(job);
        return true;
    }
    if (worker_has_set_aside(pid))
        return refuse(job, ETIMEDOUT);
    struct worker *worker = TAKE(idle_worker) ?: hire();
    if (!worker)
        return refuse(job, EAGAIN);
    start(worker, job);
    struct debt *debt = watch(worker, pid);
    if (debt && abandon(worker, &debt->hanging))
        return false;
    idle_worker = worker;
    errno = worker->error;
    return true;
}

void worker_begin_turn(void)
{
    patience = PATIENCE_IN_A_HURRY;
    turn_slept = 0;
}

void worker_become(void)
{
    is_worker = true;
}

bool worker_is_this_thread(void)
{
    return is_worker;
}
