#include "sampler/wall_clock.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/util.h"
#include "proc/procfs.h"
#include "sampler/io_split.h"
#include "sampler/source.h"
#include "sampler/workers.h"

#define SHORTEST_INTERVAL MILLISECOND
/* Between rounds that have nothing to do but count known waits. */
#define IDLE_INTERVAL (100 * MILLISECOND)
#define LONGEST_QUOTA_PERIOD SECOND
#define BRIEF_WAITS_PER_INTERVAL 4
/* /proc has no registers for a thread that waits for a CPU, so copies are preferred this long. */
#define ROUNDS_WITHOUT_REGISTERS 4
/* Of ours and of the scheduler's, that a running thread cannot go without. */
#define TICKS_OF_PROOF 3

struct timed_thread {
    struct thread_clock *clock; /* NULL when there was no room, or BPF has yet to report it */
    uint64_t timed_since;       /* earlier records are of another clock, and were counted by that */
    struct timesheet sheet;
    struct blocked_thread
        *first_wait; /* as /proc showed it when the clock began; until it is read */
    struct thread_counts first_counts; /* of one that was active then */
};

static uint64_t round_interval(const struct recorder *recorder)
{
    return MAX(recorder->period, SHORTEST_INTERVAL);
}

uint32_t wall_clock_brief_wait(const struct recorder *recorder)
{
    return round_interval(recorder) / BRIEF_WAITS_PER_INTERVAL;
}

void wall_clock_init(struct wall_clock *wall, struct clock_table *clocks, struct recorder *recorder)
{
    *wall = (struct wall_clock){
        .clocks = clocks,
        .recorder = recorder,
        .office.recorder = recorder,
        .interval = round_interval(recorder),
    };
}

void wall_clock_deinit(struct wall_clock *wall)
{
    reader_deinit(&wall->reader);
    time_office_deinit(&wall->office);
}

static void alert_for(struct wall_clock *wall, uint64_t length)
{
    uint64_t now = clock_now();
    wall->alert_until = MAX(wall->alert_until, now + length);
    if (wall->round_due > now + 2 * wall->interval)
        wall->round_due = now;
}

void wall_clock_expect_reads(struct wall_clock *wall)
{
    alert_for(wall, 2 * (uint64_t)UNCOPIED_PAUSE);
}

static void timed_thread_destroy(void *attachment)
{
    struct timed_thread *timed = attachment;
    timesheet_deinit(&timed->sheet);
    free(timed->first_wait);
    free(timed);
}

static struct thread *note_thread(struct wall_clock *wall, struct process *process, pid_t tid,
                                  uint64_t now)
{
    struct thread *thread = threads_note(process_threads(process), tid, now);
    struct timed_thread timed = {.sheet.office = &wall->office};
    if (!thread_attachment(thread))
        thread_attach(thread, xmemdup(&timed, sizeof(timed)), timed_thread_destroy);
    return thread;
}

static enum activity first_activity(struct timed_thread *timed, struct process *process, pid_t tid)
{
    struct blocked_thread blocked;
    enum whereabouts where = thread_locate(process_info(process)->pid, tid, &blocked);
    if (where == THREAD_IS_BLOCKED)
        timed->first_wait = xmemdup(&blocked, sizeof(blocked));
    if (where == THREAD_IS_BLOCKED &&
        wait_classify(&blocked.call, process_gils(process), process_memory(process)).kind ==
            WAIT_GIL)
        return ACTIVITY_GIL_WAIT;
    if (where == THREAD_IS_ACTIVE)
        thread_read_counts(process_info(process)->pid, tid, NULL, &timed->first_counts);
    return where == THREAD_IS_ACTIVE ? ACTIVITY_RUNNING : ACTIVITY_ASLEEP;
}

/* The clock comes first, so that no switch is missed. */
static void start_clock(struct wall_clock *wall, struct process *process, pid_t tid)
{
    uint64_t now = clock_now();
    struct timed_thread *timed = thread_attachment(note_thread(wall, process, tid, now));
    if (timed->clock)
        return;
    timed->timed_since = timed->sheet.began = now;
    clock_table_claim(wall->clocks, tid);
    timed->clock = clock_table_add(wall->clocks, tid, ACTIVITY_ASLEEP, now);
    if (!timed->clock && errno != EEXIST && !wall->has_told_of_limit) {
        log_warning("past %d threads, the rest count only while they run", TIMED_THREADS_MOST);
        wall->has_told_of_limit = true;
    }
    enum activity activity = timed->clock ? first_activity(timed, process, tid) : ACTIVITY_ASLEEP;
    if (timed->clock && thread_clock_is_still(timed->clock, &(struct thread_clock){0}))
        timed->clock->activity = activity;
    alert_for(wall, 0);
}

void wall_clock_on_birth(struct wall_clock *wall, struct process *process, pid_t tid,
                         const struct process_event *birth)
{
    struct thread_clock *clock = clock_table_at_birth(wall->clocks, birth);
    if (!process) {
        clock_table_claim(wall->clocks, tid);
        clock_table_remove(wall->clocks, tid, clock);
        return;
    }
    struct thread *thread = note_thread(wall, process, tid, birth->time);
    struct timed_thread *timed = thread_attachment(thread);
    if (clock) {
        /* One that /proc showed first has had the wrong clock. */
        clock_table_remove(wall->clocks, tid, timed->clock);
        timed->clock = clock;
        timed->timed_since = 0;
        timed->sheet.began = timed->sheet.born = birth->time;
    } else if (!timed->clock) {
        /* BPF counts the life of one that ends without a clock. */
        if (clock_table_claim(wall->clocks, tid))
            recorder_lose(wall->recorder, LOSS_FELL_BEHIND, clock_now() - birth->time);
        start_clock(wall, process, tid);
    }
}

void wall_clock_remove_thread(struct wall_clock *wall, struct process *process,
                              struct thread *thread, uint64_t time)
{
    struct timed_thread *timed = thread_attachment(thread);
    pid_t tid = thread_info(thread)->tid;
    if (timed && timed->clock) {
        struct thread_clock clock = thread_clock_read(timed->clock);
        timesheet_close(&timed->sheet, &clock, time);
        if (clock.activity == ACTIVITY_GIL_WAIT)
            clock.gil_wait += time - MIN(time, clock.since);
        recorder_count_gil_wait(wall->recorder, process_info(process)->pid, tid, clock.gil_wait);
        clock_table_remove(wall->clocks, tid, timed->clock);
    }
    thread_remove(thread);
}

void wall_clock_remove_process(struct wall_clock *wall, struct process *process, uint64_t time)
{
    struct threads *threads = process_threads(process);
    while (threads_count(threads))
        wall_clock_remove_thread(wall, process, threads_at(threads, 0), time);
}

void wall_clock_sync_threads(struct wall_clock *wall, struct process *process)
{
    uint64_t start = clock_now();
    AUTO_ARRAY pid_t *tids = procfs_threads(process_info(process)->pid);
    array_each(tid, tids)
        start_clock(wall, process, *tid);
    struct threads *threads = process_threads(process);
    for (size_t i = threads_count(threads); i-- > 0;)
        if (thread_info(threads_at(threads, i))->last_seen < start)
            wall_clock_remove_thread(wall, process, threads_at(threads, i), start);
}

void wall_clock_on_snapshot(struct wall_clock *wall, struct process *process,
                            const struct snapshot *snapshot)
{
    /* A thread's clock stops a moment before the thread does. */
    struct thread *thread = threads_find(process_threads(process), (pid_t)snapshot->tid);
    struct timed_thread *timed = thread ? thread_attachment(thread) : NULL;
    if (!timed || snapshot->time < timed->timed_since)
        return;
    struct observation seen = workers_observe(wall->recorder, process, thread, snapshot);
    seen = io_split_copied(wall->recorder, seen, snapshot);
    enum activity activity = snapshot->activity % ACTIVITY_COUNT;
    if (activity != ACTIVITY_RUNNING && seen.is_provisional)
        alert_for(wall, 0);
    if (activity == ACTIVITY_RUNNING)
        timesheet_on_tick(&timed->sheet, &seen, snapshot);
    else
        timesheet_know_wait(&timed->sheet,
                            &(struct known_wait){seen, activity, snapshot->time,
                                                 .stands_for = snapshot->weight - 1});
}

void wall_clock_on_wait_ended(struct thread *thread, const struct wait_event *ended)
{
    struct timed_thread *timed = thread_attachment(thread);
    if (timed && ended->event.time >= timed->timed_since)
        timesheet_end_wait(&timed->sheet, ended);
}

static enum whereabouts locate(struct process *process, struct thread *thread,
                               const struct thread_clock *clock, struct blocked_thread *blocked)
{
    struct timed_thread *timed = thread_attachment(thread);
    AUTO_FREE struct blocked_thread *first_wait = TAKE(timed->first_wait);
    if (activity_is_queued(clock->activity))
        return THREAD_IS_ACTIVE;
    if (!first_wait || clock->checksum)
        return thread_locate(process_info(process)->pid, thread_info(thread)->tid, blocked);
    *blocked = *first_wait;
    return THREAD_IS_BLOCKED;
}

/* Reads a thread that is off the CPU. Its clock proves that it stayed there meanwhile. */
static bool read_waiter(struct wall_clock *wall, struct process *process, struct thread *thread,
                        const struct thread_clock *clock, uint64_t now)
{
    struct timed_thread *timed = thread_attachment(thread);
    struct blocked_thread blocked;
    enum whereabouts where = locate(process, thread, clock, &blocked);
    if (where == THREAD_IS_ACTIVE && !clock->checksum && !activity_is_queued(clock->activity))
        return false;
    struct observation seen = recorder_miss(wall->recorder, CAPTURE_GONE);
    if (where != THREAD_IS_GONE) {
        thread_find_ident(thread, now);
        struct py_subject subject = recorder_subject(wall->recorder, process, thread);
        struct snapshot *snapshot =
            reader_take_unchecked(&wall->reader, &subject, process_memory(process),
                                  where == THREAD_IS_BLOCKED ? &blocked : NULL);
        if (!thread_clock_is_still(timed->clock, clock))
            return false;
        /* To /proc, a waiter that has been woken but has not run yet is only runnable. */
        if (snapshot)
            snapshot->activity = clock->activity;
        seen = snapshot ? recorder_observe(wall->recorder, process, thread, snapshot)
                        : recorder_miss(wall->recorder, CAPTURE_REFUSED);
        if (snapshot && wall->recorder->io) {
            struct observation split =
                io_split_live(wall->recorder, seen, process, snapshot,
                              clock->checksum ? &clock->awaited_inode : NULL);
            seen = thread_clock_is_still(timed->clock, clock) ? split : seen;
        }
    }
    timesheet_know_wait(&timed->sheet,
                        &(struct known_wait){seen, clock->activity, .start = clock->since});
    return true;
}

/* A search for its thread state can miss, so a sleeper without one is looked at again. */
static bool needs_reading(const struct wall_clock *wall, const struct thread *thread,
                          const struct thread_clock *clock, uint64_t now)
{
    const struct timesheet *sheet = &((struct timed_thread *)thread_attachment(thread))->sheet;
    return !timesheet_knows_wait(sheet, clock) || sheet->wait.seen.is_provisional ||
           !recorder_can_count(wall->recorder, &sheet->wait.seen) ||
           (!thread_info(thread)->ident && !clock->is_copied &&
            now >= thread_info(thread)->ident_due);
}

/* A thread that was asleep when we came has no earlier waits to stand in for this one. */
static bool is_long_wait(const struct wall_clock *wall, const struct thread_clock *clock,
                         uint64_t now)
{
    bool lacks_registers = activity_is_queued(clock->activity) &&
                           recorder_copy_flags(wall->recorder) & (COPY_NATIVE | COPY_KERNEL);
    uint64_t least = lacks_registers ? ROUNDS_WITHOUT_REGISTERS * wall->interval
                                     : wall_clock_brief_wait(wall->recorder);
    return !clock->checksum || now - clock->since >= least;
}

/* Whether a queue was throttled under a thread that was in it shows only when the thread runs. */
static uint64_t unsettled_time(const struct thread_clock *clock)
{
    return clock->queue && clock->activity != ACTIVITY_THROTTLED ? LONGEST_QUOTA_PERIOD : 0;
}

/* Of a thread that was active when we came, and has had neither a tick nor a switch. /proc does not
 * tell running from waiting for a CPU, and a starved thread may wait to the end. */
static void look_for_starvation(struct wall_clock *wall, struct process *process,
                                const struct thread *thread, uint64_t now)
{
    struct timed_thread *timed = thread_attachment(thread);
    struct thread_counts counts;
    if (now < timed->timed_since + TICKS_OF_PROOF * MAX(wall->interval, clock_scheduler_tick()))
        wall->alert_until = MAX(wall->alert_until, now);
    else if (thread_read_counts(process_info(process)->pid, thread_info(thread)->tid, NULL,
                                &counts) &&
             thread_counts_equal(&counts, &timed->first_counts) &&
             thread_clock_is_still(timed->clock, &(struct thread_clock){0}))
        timed->clock->activity = ACTIVITY_RUNNABLE;
}

static void visit(struct wall_clock *wall, struct process *process, struct thread *thread,
                  uint64_t now)
{
    struct timed_thread *timed = thread_attachment(thread);
    if (timed->clock->activity == ACTIVITY_RUNNING && !timed->clock->checksum)
        look_for_starvation(wall, process, thread, now);
    struct thread_clock clock = thread_clock_read(timed->clock);
    /* After a later switch, the ring has news of it that comes first. */
    if (clock.activity == ACTIVITY_RUNNING || !clock.since || clock.since > now)
        return;
    timed->sheet.wait.seen.is_provisional |= thread_has_new_name(thread, now);
    bool is_known = !needs_reading(wall, thread, &clock, now);
    if (!is_known)
        wall->alert_until = MAX(wall->alert_until, now);
    if (is_long_wait(wall, &clock, now) &&
        (is_known || read_waiter(wall, process, thread, &clock, now))) {
        /* Had it not been copied, it would have been read, so it stands for no other. */
        timed->sheet.wait.stands_for = 0;
        timesheet_extend_wait(&timed->sheet, now - unsettled_time(&clock));
    }
    timesheet_catch_up(&timed->sheet, &clock);
}

void wall_clock_round(struct wall_clock *wall, const struct targets *targets, bool flushes,
                      uint64_t now)
{
    for (size_t i = 0; i < targets_count(targets); i++) {
        struct process *process = targets_at(targets, i);
        struct threads *threads = process_threads(process);
        for (size_t j = 0; j < threads_count(threads); j++) {
            struct timed_thread *timed = thread_attachment(threads_at(threads, j));
            if (!timed || !timed->clock)
                continue;
            visit(wall, process, threads_at(threads, j), now);
            (flushes ? wait_batch_flush : wait_batch_release_if_due)(&timed->sheet.batch,
                                                                     wall->recorder, now);
        }
    }
    wait_pools_release(&wall->office.pools, wall->recorder, flushes, now);
    /* After a flush, the tables may be replaced, and every wait has to be read again. */
    bool is_alert = flushes || now <= wall->alert_until;
    wall->round_due = clock_now() + varied_pause(MAX(wall->interval, is_alert ? 0 : IDLE_INTERVAL));
}

void wall_clock_end_at(struct wall_clock *wall, uint64_t time)
{
    wall->office.closing_time = time;
}

void wall_clock_finish(struct wall_clock *wall, const struct targets *targets, uint64_t now)
{
    for (size_t i = 0; i < targets_count(targets); i++)
        wall_clock_remove_process(wall, targets_at(targets, i), now);
    time_office_close(&wall->office, now);
}
