#include "sampler/poll_threads.h"

#include "base/alloc.h"
#include "sampler/io_split.h"

/* A new thread's first sighting may stand for this much of its past, at any rate. */
#define FIRST_SIGHTING_MOST (10 * MILLISECOND)
#define ON_TIME_TICKS 3
#define ON_TIME_LEAST (500 * MICROSECOND)
#define SLEEP_MEMORY (100 * MILLISECOND)

struct polled_thread {
    struct poller *poller;
    struct process *process;
    struct thread *thread;
    struct thread_watch watch;
    uint64_t looked_at, slept_at;
    uint64_t clock_moved_by;        /* its CPU clock, or it came onto a CPU */
    uint64_t ident_due;             /* by its own CPU time */
    struct ledger_account *account; /* NULL when time is counted by the clock */

    /* By the clock. */
    int64_t paid;
    double run_share; /* carried from look to look */
    struct observation last;
    bool is_still; /* `last` is from where the watch's counts show it to be */
};

bool poller_is_stall(const struct poller *poller, uint64_t gap)
{
    return (int64_t)gap > recorder_oldest_debt(poller->recorder);
}

/* A later look may have waited for the thread to give up its CPU, so it is not at a random place.
 */
static uint64_t longest_fair_gap(const struct poller *poller)
{
    return MAX(ON_TIME_TICKS * poller->recorder->period, ON_TIME_LEAST);
}

/* A thread that had to wait long for its first CPU is old before Python knows it. */
static struct py_subject subject_of(struct polled_thread *polled, uint64_t now)
{
    uint64_t run_time = polled->watch.counts.run_time;
    if (thread_times_are_kept() && run_time >= polled->ident_due) {
        polled->ident_due = run_time + run_time / 4;
        thread_hasten_ident(polled->thread);
    }
    thread_find_ident(polled->thread, now);
    return recorder_subject(polled->poller->recorder, polled->process, polled->thread);
}

static struct observation conclude(const struct polled_thread *polled, enum capture_result result,
                                   const struct snapshot *snapshot)
{
    struct recorder *recorder = polled->poller->recorder;
    if (result != CAPTURE_TAKEN)
        return recorder_miss(recorder, result);
    return recorder_observe(recorder, polled->process, polled->thread, snapshot);
}

static bool may_stop(const struct polled_thread *polled)
{
    return polled->poller->tracer && !memory_is_set_aside(process_memory(polled->process));
}

/* `watch` is as tracer_take_running's. */
static enum capture_result take_stopped(const struct polled_thread *polled,
                                        const struct py_subject *subject,
                                        struct thread_watch *watch, struct snapshot **snapshot)
{
    struct poller *poller = polled->poller;
    enum capture_result result = tracer_take_running(poller->tracer, subject, watch, snapshot);
    /* If the tracer hung on a page, so will this read, which sets the process aside. */
    if (result == CAPTURE_MOVING)
        reader_take_active(&poller->reader, subject, process_memory(polled->process), snapshot);
    return result;
}

static bool has_kept_its_cpu(const struct thread_watch *watch, const struct thread_counts *before)
{
    return watch->turn == TURN_RUNNING && watch->has_stayed_awake &&
           watch->counts.switches == before->switches;
}

/* A look finds a thread that sleeps now and then in proportion to the time that it runs, so the
 * sighting stands for the whole gap before it. Time in the queue for a CPU does not count. */
static uint64_t weigh(const struct thread_watch *watch, const struct thread_counts *before,
                      uint64_t gap)
{
    bool is_running = watch->turn == TURN_RUNNING;
    uint64_t ran = MIN(gap, watch->counts.run_time - before->run_time);
    if (!thread_times_are_kept() || watch->turn == TURN_NONE)
        return gap;
    if (watch->has_stayed_awake)
        return has_kept_its_cpu(watch, before) ? gap : ran;
    /* It has slept too, so it may just as well have been queueing since it woke. */
    double awake = (double)(watch->counts.run_time + watch->counts.queue_time + 1);
    return is_running ? gap : (uint64_t)((double)gap * (double)watch->counts.run_time / awake);
}

/* While the host of a virtual machine has taken its CPU away, a thread seems to run, all in one
 * place. Its clock shows that when it next moves, and then lags by no more than the last gap. */
static void deduct_stolen_time(struct polled_thread *polled, const struct thread_counts *before,
                               uint64_t gap, uint64_t now)
{
    bool has_kept = thread_times_are_kept() && has_kept_its_cpu(&polled->watch, before);
    uint64_t ran = polled->watch.counts.run_time - before->run_time;
    if (has_kept && !ran)
        return;
    uint64_t since = polled->clock_moved_by;
    uint64_t explained = since + ran + MIN(gap, clock_scheduler_tick());
    if (has_kept && now > explained)
        cpu_ledger_deduct(polled->poller->ledger, polled->account, since, now - explained);
    polled->clock_moved_by = clock_now();
}

static void sight(struct polled_thread *polled, uint64_t gap, uint64_t now)
{
    struct poller *poller = polled->poller;
    struct py_subject subject = subject_of(polled, now);
    struct thread_counts before = polled->watch.counts;
    struct snapshot *snapshot = NULL;
    enum capture_result result =
        may_stop(polled)
            ? take_stopped(polled, &subject, &polled->watch, &snapshot)
            : reader_take_running(&poller->reader, &subject, process_memory(polled->process),
                                  &polled->watch, &snapshot);
    if (!polled->watch.has_stayed_awake)
        polled->slept_at = now;
    if (result == CAPTURE_GONE) {
        polled->clock_moved_by = clock_now();
        return;
    }
    uint64_t weight = weigh(&polled->watch, &before, gap);
    /* Threads that take turns are preempted just where they wake each other. */
    if (polled->watch.turn == TURN_PREEMPTED && now - polled->slept_at < SLEEP_MEMORY)
        weight = MIN(weight, longest_fair_gap(poller));
    struct observation seen = conclude(polled, result, snapshot);
    cpu_ledger_sight(poller->ledger, polled->account, &seen, now, weight);
    deduct_stolen_time(polled, &before, gap, now);
}

static void poll_cpu(struct polled_thread *polled, const struct thread_counts *counts, uint64_t now)
{
    struct poller *poller = polled->poller;
    uint64_t gap = now - MIN(now, polled->looked_at + polled->watch.held);
    polled->watch.held = 0;
    cpu_ledger_advance(poller->ledger, polled->account, counts->run_time,
                       poller_is_stall(poller, gap));
    if (polled->watch.turn == TURN_RUNNING || !thread_times_are_kept() ||
        !thread_counts_equal(counts, &polled->watch.counts))
        sight(polled, poller_is_stall(poller, gap) ? poller->recorder->period : gap, now);
}

static enum capture_result take_any(struct polled_thread *polled, const struct py_subject *subject,
                                    struct snapshot **snapshot)
{
    struct reader *reader = &polled->poller->reader;
    struct memory *memory = process_memory(polled->process);
    struct thread_watch *watch = &polled->watch;
    if (!may_stop(polled))
        return reader_take_any(reader, subject, memory, watch, snapshot);
    enum capture_result result =
        reader_take_blocked(reader, subject, memory, &watch->counts, &watch->counts_fd, snapshot);
    return result == CAPTURE_MOVING ? take_stopped(polled, subject, NULL, snapshot) : result;
}

/* On our own CPU, this very look may have put it in the queue. There it is taken to be running for
 * its share of such looks. */
static bool waits_for_cpu(struct polled_thread *polled, uint64_t gap)
{
    struct thread_watch *watch = &polled->watch;
    struct thread_counts before = watch->counts;
    pid_t pid = process_info(polled->process)->pid, tid = thread_info(polled->thread)->tid;
    thread_watch_look(watch, pid, tid);
    if (!watch->status.is_active || watch->turn == TURN_RUNNING)
        return false;
    if (watch->turn == TURN_NONE || !thread_is_on_our_cpu(pid, tid))
        return true;
    uint64_t ran = watch->counts.run_time - before.run_time;
    uint64_t awake =
        watch->has_stayed_awake ? gap : ran + watch->counts.queue_time - before.queue_time;
    polled->run_share += MIN((double)ran / (double)MAX(awake, 1), 1);
    bool runs = polled->run_share >= 0.5;
    polled->run_share -= runs;
    return !runs;
}

/* Without times, the counts change only when a thread leaves the CPU. */
static void split_io(struct polled_thread *polled, const struct snapshot *snapshot)
{
    struct observation split =
        io_split_live(polled->poller->recorder, polled->last, polled->process, snapshot, NULL);
    pid_t pid = (pid_t)snapshot->pid, tid = (pid_t)snapshot->tid;
    struct blocked_thread blocked;
    struct thread_counts counts;
    if (split.stack == polled->last.stack ||
        ((thread_times_are_kept() || thread_locate(pid, tid, &blocked) == THREAD_IS_BLOCKED) &&
         thread_read_counts(pid, tid, &polled->watch.counts_fd, &counts) &&
         thread_counts_equal(&counts, &polled->watch.counts)))
        polled->last = split;
}

static void observe_any(struct polled_thread *polled, uint64_t now)
{
    struct py_subject subject = subject_of(polled, now);
    struct snapshot *snapshot = NULL;
    bool is_queued = waits_for_cpu(polled, now - polled->looked_at);
    enum capture_result result = take_any(polled, &subject, &snapshot);
    bool is_asleep = result == CAPTURE_TAKEN && snapshot->activity == ACTIVITY_ASLEEP;
    if (result == CAPTURE_TAKEN && !is_asleep && is_queued)
        snapshot->activity = ACTIVITY_RUNNABLE;
    polled->last = conclude(polled, result, snapshot);
    if (is_asleep)
        split_io(polled, snapshot);
    polled->is_still = is_asleep && !polled->last.is_provisional;
}

/* A thread that slept without an ident may only have been looked up too early. */
static bool has_new_ident(struct thread *thread, uint64_t now)
{
    return !thread_info(thread)->ident &&
           (!thread_find_ident(thread, now) || thread_info(thread)->ident);
}

/* How many of the `ticks` of a thread that has run its new stack may stand for. */
static uint64_t count_explained(const struct polled_thread *polled,
                                const struct thread_counts *before, uint64_t ticks, uint64_t gap)
{
    const struct thread_counts *after = &polled->watch.counts;
    if (poller_is_stall(polled->poller, gap))
        return 1;
    if (!polled->is_still || gap <= longest_fair_gap(polled->poller))
        return ticks;
    uint64_t awake = after->run_time - before->run_time + after->queue_time - before->queue_time;
    return ticks - MIN(ticks - 1, awake / polled->poller->recorder->period);
}

static void poll_wall(struct polled_thread *polled, const struct thread_counts *counts,
                      uint64_t now)
{
    struct recorder *recorder = polled->poller->recorder;
    uint64_t ticks = recorder_ticks_in(recorder, (int64_t)now - polled->paid);
    if (!ticks)
        return;
    polled->paid += (int64_t)(ticks * recorder->period);
    struct thread_counts before = polled->watch.counts;
    bool has_run = !thread_counts_equal(counts, &before);
    if (has_run || !polled->is_still || !recorder_can_count(recorder, &polled->last) ||
        has_new_ident(polled->thread, now) || thread_has_new_name(polled->thread, now))
        observe_any(polled, now);
    uint64_t kept =
        has_run ? count_explained(polled, &before, ticks, now - polled->looked_at) : ticks;
    recorder_count(recorder, &polled->last, polled->paid - kept * recorder->period, kept);
    if (polled->last.outcome != OUTCOME_IGNORED)
        recorder_lose(recorder, LOSS_FELL_BEHIND, (ticks - kept) * recorder->period);
}

static void polled_thread_destroy(void *attachment)
{
    struct polled_thread *polled = attachment;
    struct poller *poller = polled->poller;
    uint64_t now = clock_now();
    poller->last_turnover = now;
    if (polled->account)
        ledger_account_close(polled->account);
    else
        poller->leftover += (int64_t)polled->looked_at - polled->paid;
    /* It ended at some time in the stall. */
    if (!polled->account && polled->last.outcome > OUTCOME_IGNORED &&
        poller_is_stall(poller, now - polled->looked_at))
        recorder_lose(poller->recorder, LOSS_FELL_BEHIND, (now - polled->looked_at) / 2);
    thread_watch_deinit(&polled->watch);
    free(polled);
}

/* A new thread stands for the whole gap since the last tick, and so for those that came and went
 * in such gaps. By the clock, it also takes on the part of a tick that one of them has left. */
static void begin(struct polled_thread *polled, const struct thread_counts *counts, uint64_t now)
{
    struct poller *poller = polled->poller;
    int64_t half = (int64_t)poller->recorder->period / 2;
    uint64_t gap = poller->last_tick ? now - poller->last_tick : 0;
    if (poller_is_stall(poller, gap))
        gap = poller->recorder->period;
    if (gap)
        poller->last_turnover = now;
    if (poller->ledger) {
        gap = gap ? MAX(gap, MIN(counts->run_time, FIRST_SIGHTING_MOST)) : 0;
        polled->looked_at = now - gap;
        polled->account =
            cpu_ledger_open(poller->ledger, counts->run_time <= gap ? 0 : counts->run_time);
        return;
    }
    int64_t inherited = MAX(-half, MIN(poller->leftover, half));
    poller->leftover -= inherited;
    polled->looked_at = now;
    polled->paid = (int64_t)(now - gap) - inherited;
    polled->watch.counts = *counts;
}

bool poll_thread(struct poller *poller, struct process *process, struct thread *thread)
{
    struct polled_thread *polled = thread_attachment(thread);
    struct thread_watch watch = THREAD_WATCH;
    struct thread_counts counts;
    if (!thread_read_counts(process_info(process)->pid, thread_info(thread)->tid,
                            polled ? &polled->watch.counts_fd : &watch.counts_fd, &counts)) {
        thread_remove(thread);
        return false;
    }
    /* Not the tick's time: we may have been suspended since, and the counts would be news. */
    uint64_t now = clock_now();
    if (!polled) {
        polled = xmemdup(&(struct polled_thread){poller, process, thread, .watch = watch},
                         sizeof(*polled));
        thread_attach(thread, polled, polled_thread_destroy);
        begin(polled, &counts, now);
    }
    poller->has_run |= counts.run_time != polled->watch.counts.run_time;
    (poller->ledger ? poll_cpu : poll_wall)(polled, &counts, now);
    polled->looked_at = now;
    return true;
}
