#include "sampler/wall_clock.h"

#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/util.h"
#include "proc/procfs.h"

#define SHORTEST_INTERVAL MILLISECOND
/* By chance alone, time goes unpaid for a round or two. Beyond this many the thread is too quick
 * for us, and BPF is asked for its stack. */
#define ROUNDS_BEFORE_ASKING 4
#define YOUTH_ROUNDS 4
#define CLOCK_READS 64

/* What is kept for each thread. */
struct time_account {
    struct thread_clock *clock; /* NULL when there was no room */
    uint64_t born;              /* 0 unless it started during the recording */
    uint64_t first_seen;
    int64_t paid[ACTIVITY_COUNT]; /* how much of each activity's time has been counted */
    struct observation last[ACTIVITY_COUNT];
    uint64_t last_paid[ACTIVITY_COUNT]; /* when each of those was last known to hold */
    bool is_still;                      /* it was last read where `still_checksum` shows it to be */
    uint32_t still_checksum;
};

struct clock_reading {
    uint32_t checksum;
    enum activity activity;
    uint64_t stay; /* how long it has been in that activity */
    int64_t owed[ACTIVITY_COUNT];
    uint64_t gil_wait; /* the length of a wait for a GIL that has not been reported */
};

void wall_clock_init(struct wall_clock *wall, struct bpf_capture *capture,
                     struct recorder *recorder)
{
    *wall = (struct wall_clock){
        .capture = capture,
        .recorder = recorder,
        .interval = MAX(recorder->period, SHORTEST_INTERVAL),
    };
}

void wall_clock_deinit(struct wall_clock *wall)
{
    reader_deinit(&wall->reader);
}

static uint32_t checksum_of(const struct time_account *account)
{
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return __atomic_load_n(&account->clock->checksum, __ATOMIC_ACQUIRE);
}

static bool is_whole(const struct thread_clock *copy)
{
    static const uint64_t nothing[ACTIVITY_COUNT];
    return copy->checksum ? copy->checksum == thread_clock_checksum(copy)
                          : memcmp(copy->spent, nothing, sizeof(nothing)) == 0;
}

static struct clock_reading read_clock(const struct time_account *account, uint64_t now)
{
    struct thread_clock copy;
    int reads = 0;
    do
        copy = *(const volatile struct thread_clock *)account->clock;
    while (!is_whole(&copy) && ++reads < CLOCK_READS);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);

    struct clock_reading reading = {copy.checksum,
                                    copy.activity % ACTIVITY_COUNT,
                                    now - MIN(now, copy.since),
                                    {0},
                                    copy.gil_wait};
    for (int i = 0; i < ACTIVITY_COUNT; i++)
        reading.owed[i] = (int64_t)copy.spent[i] - account->paid[i];
    reading.owed[reading.activity] += (int64_t)reading.stay;
    reading.gil_wait += reading.activity == ACTIVITY_GIL_WAIT ? reading.stay : 0;
    return reading;
}

static bool is_young(const struct wall_clock *wall, const struct time_account *account,
                     uint64_t now)
{
    return account->born && now < account->born + YOUTH_ROUNDS * wall->interval;
}

/* Most brief threads are never seen. One that is stands for the others too, so its first sighting
 * is worth the whole gap between two chances, unless it turns out to live long. */
static int64_t advance(const struct wall_clock *wall, const struct time_account *account,
                       enum activity activity, uint64_t now)
{
    if (!is_young(wall, account, now) || account->last[activity].outcome != OUTCOME_NONE)
        return 0;
    return (int64_t)(activity == ACTIVITY_RUNNING ? wall->recorder->period : wall->gap);
}

/* Pays `owed`, which ends at `time`, to the last stack of that activity. Of the time before `stay`,
 * only a little can be that stack's. Gives the ticks that had to be written off. */
static uint64_t pay(struct wall_clock *wall, struct time_account *account, enum activity activity,
                    int64_t owed, uint64_t stay, uint64_t time)
{
    struct recorder *recorder = wall->recorder;
    uint64_t ticks = recorder_ticks_in(recorder, owed);
    uint64_t sure =
        MIN(ticks, recorder_ticks_in(recorder, (int64_t)stay + recorder_oldest_debt(recorder)));
    account->paid[activity] += (int64_t)(ticks * recorder->period);
    account->last_paid[activity] = time;
    recorder_count(recorder, &account->last[activity], time - sure * recorder->period, sure);
    return account->last[activity].outcome == OUTCOME_IGNORED ? 0 : ticks - sure;
}

/* Running time that found no stack was not spent in Python, unless BPF dropped its ticks. */
static void write_off(struct wall_clock *wall, enum activity activity, uint64_t ticks)
{
    if (ticks && activity == ACTIVITY_RUNNING) {
        ticks = MIN(ticks, bpf_capture_counters(wall->capture).overrun - wall->dropped);
        wall->dropped += ticks;
    }
    wall->recorder->losses.overrun += ticks;
}

/* The last stack of that activity, or failing that of any. */
static const struct observation *likeliest(const struct wall_clock *wall,
                                           const struct time_account *account, int activity)
{
    for (int i = 0; i < ACTIVITY_COUNT; i++) {
        const struct observation *seen = &account->last[(activity + i) % ACTIVITY_COUNT];
        if (recorder_can_count(wall->recorder, seen))
            return seen;
    }
    return NULL;
}

/* Pays whatever is left to the stacks that were seen last, and dates it to when they were. */
static void settle(struct wall_clock *wall, struct time_account *account,
                   const struct clock_reading *reading)
{
    struct recorder *recorder = wall->recorder;
    int64_t carried = 0;
    for (int i = 0; i < ACTIVITY_COUNT; i++)
        carried += MIN(reading->owed[i], 0);
    for (int i = 0; i < ACTIVITY_COUNT; i++) {
        const struct observation *seen = likeliest(wall, account, i);
        if (!seen || reading->owed[i] <= 0)
            continue;
        int64_t owed = MIN(reading->owed[i], recorder_oldest_debt(recorder));
        uint64_t ticks = recorder_ticks_in(recorder, owed + carried);
        carried += owed - (int64_t)(ticks * recorder->period);
        recorder_count(recorder, seen, account->last_paid[seen - account->last], ticks);
        if (seen->outcome != OUTCOME_IGNORED)
            write_off(wall, i, recorder_ticks_in(recorder, reading->owed[i] - owed));
    }
}

/* What a brief thread was never seen doing is made up for by the advances to others. */
static void settle_brief(struct wall_clock *wall, struct time_account *account,
                         const struct clock_reading *reading, uint64_t now)
{
    for (int i = 0; i < ACTIVITY_COUNT; i++)
        if (recorder_can_count(wall->recorder, &account->last[i]))
            pay(wall, account, i, reading->owed[i], 0, now);
}

static void close_account(struct wall_clock *wall, struct time_account *account,
                          const struct clock_reading *reading, uint64_t now)
{
    int64_t life = (int64_t)(now - account->born);
    if (is_young(wall, account, now))
        settle_brief(wall, account, reading, now);
    else if (account->born && account->first_seen > now) /* it ended before we heard of it */
        write_off(
            wall, ACTIVITY_ASLEEP,
            recorder_ticks_in(wall->recorder, life - MAX(account->paid[ACTIVITY_RUNNING], 0)));
    else
        settle(wall, account, reading);
}

static void count_past(struct time_account *account, pid_t pid, pid_t tid, uint64_t age,
                       uint64_t period)
{
    /* Or threads that are alike would all be rounded the same way. */
    int64_t offset = (int64_t)((drand48() - 0.5) * (double)period);
    account->paid[ACTIVITY_RUNNING] += offset;
    account->paid[ACTIVITY_ASLEEP] -= offset;

    struct thread_counts counts;
    if (!thread_read_counts(pid, tid, NULL, &counts))
        return;
    uint64_t ran = MIN(counts.run_time, age);
    uint64_t queued = MIN(counts.queue_time, age - ran);
    account->paid[ACTIVITY_RUNNING] -= (int64_t)ran;
    account->paid[ACTIVITY_RUNNABLE] -= (int64_t)queued;
    account->paid[ACTIVITY_ASLEEP] -= (int64_t)(age - ran - queued);
}

static enum activity activity_now(struct process *process, pid_t tid)
{
    struct blocked_thread blocked;
    enum whereabouts where = thread_locate(process_info(process)->pid, tid, &blocked);
    if (where == THREAD_IS_BLOCKED &&
        wait_classify(&blocked.call, process_gils(process), process_memory(process)).kind ==
            WAIT_GIL)
        return ACTIVITY_GIL_WAIT;
    return where == THREAD_IS_ACTIVE ? ACTIVITY_RUNNING : ACTIVITY_ASLEEP;
}

static struct thread *note_thread(struct process *process, pid_t tid, uint64_t now)
{
    struct thread *thread = threads_note(process_threads(process), tid, now);
    if (!thread_attachment(thread))
        thread_attach(
            thread, xmemdup(&(struct time_account){.first_seen = now}, sizeof(struct time_account)),
            free);
    return thread;
}

void wall_clock_add_thread(struct wall_clock *wall, struct process *process, pid_t tid,
                           uint64_t born)
{
    uint64_t now = clock_now();
    struct time_account *account = thread_attachment(note_thread(process, tid, now));
    if (account->clock)
        return;
    account->clock = bpf_capture_add_clock(wall->capture, tid, ACTIVITY_ASLEEP, now);
    if (!account->clock) {
        if (!wall->threads_without_clock++)
            log_warning("past %d threads, the rest count only while they run", THREAD_CLOCK_SLOTS);
        return;
    }
    enum activity activity = activity_now(process, tid);
    if (!checksum_of(account))
        account->clock->activity = activity;
    account->born = born;
    if (born && born < now)
        count_past(account, process_info(process)->pid, tid, now - born, wall->recorder->period);
}

void wall_clock_remove_thread(struct wall_clock *wall, struct process *process,
                              struct thread *thread, uint64_t time)
{
    struct time_account *account = thread_attachment(thread);
    pid_t tid = thread_info(thread)->tid;
    if (account->clock) {
        struct clock_reading reading = read_clock(account, time);
        close_account(wall, account, &reading, time);
        recorder_count_gil_wait(wall->recorder, process_info(process)->pid, tid, reading.gil_wait);
        bpf_capture_remove_clock(wall->capture, tid, account->clock);
    }
    thread_remove(thread);
}

void wall_clock_sync_threads(struct wall_clock *wall, struct process *process)
{
    uint64_t start = clock_now();
    AUTO_ARRAY pid_t *tids = procfs_threads(process_info(process)->pid);
    array_each(tid, tids)
        wall_clock_add_thread(wall, process, *tid, 0);
    struct threads *threads = process_threads(process);
    for (size_t i = threads_count(threads); i-- > 0;)
        if (thread_info(threads_at(threads, i))->last_seen < start)
            wall_clock_remove_thread(wall, process, threads_at(threads, i), start);
}

void wall_clock_on_snapshot(struct wall_clock *wall, struct process *process,
                            const struct snapshot *snapshot)
{
    struct recorder *recorder = wall->recorder;
    struct thread *thread = note_thread(process, snapshot->tid, snapshot->time);
    struct time_account *account = thread_attachment(thread);
    enum activity activity = snapshot->activity % ACTIVITY_COUNT;
    int64_t owed = (int64_t)recorder->period; /* of a tick that came before the clock was set */
    if (account->clock && activity != ACTIVITY_RUNNING) {
        struct clock_reading reading = read_clock(account, snapshot->time);
        owed = reading.owed[activity];
        /* If it has not come back since, this stack stands for the rest of its absence too. */
        account->is_still = account->clock->since == snapshot->time;
        account->still_checksum = reading.checksum;
    } else if (account->clock && snapshot->run_time) {
        owed = MAX((int64_t)snapshot->run_time - account->paid[activity],
                   advance(wall, account, activity, snapshot->time));
    }

    struct observation seen = recorder_observe(recorder, process, thread, snapshot);
    account->is_still &= !seen.is_provisional;
    if (seen.outcome == OUTCOME_TORN && owed < ROUNDS_BEFORE_ASKING * (int64_t)recorder->period) {
        account->is_still = false;
        return;
    }
    account->last[activity] = seen;
    write_off(wall, activity, pay(wall, account, activity, owed, 0, snapshot->time));
}

/* Reads a thread that is off the CPU. Its clock proves that it stayed there meanwhile. */
static bool observe_still(struct wall_clock *wall, struct process *process, struct thread *thread,
                          const struct clock_reading *reading, uint64_t now)
{
    struct time_account *account = thread_attachment(thread);
    uint32_t copy = recorder_copy_flags(wall->recorder);
    struct blocked_thread blocked;
    enum whereabouts where =
        reading->activity == ACTIVITY_RUNNABLE
            ? THREAD_IS_ACTIVE
            : thread_locate(process_info(process)->pid, thread_info(thread)->tid, &blocked);
    /* /proc has no registers for a thread that waits for a CPU, so BPF gets the first chance. */
    bool needs_bpf =
        copy & (COPY_NATIVE | COPY_KERNEL) && reading->stay < ROUNDS_BEFORE_ASKING * wall->interval;
    if (where == THREAD_IS_ACTIVE && (needs_bpf || !reading->checksum))
        return false;
    struct observation seen = recorder_miss(wall->recorder, CAPTURE_GONE);
    bool may_be_python = !thread_find_ident(thread, now) || thread_info(thread)->ident;
    if (where != THREAD_IS_GONE && (may_be_python || copy & COPY_ALL_THREADS)) {
        struct py_subject subject = process_subject(process, thread, copy);
        struct snapshot *snapshot =
            reader_take_unchecked(&wall->reader, &subject, process_memory(process),
                                  where == THREAD_IS_BLOCKED ? &blocked : NULL);
        if (checksum_of(account) != reading->checksum)
            return false;
        /* To /proc, a waiter that has been woken but has not run yet is only runnable. */
        if (snapshot && reading->activity == ACTIVITY_GIL_WAIT)
            snapshot->activity = ACTIVITY_GIL_WAIT;
        seen = snapshot ? recorder_observe(wall->recorder, process, thread, snapshot)
                        : recorder_miss(wall->recorder, CAPTURE_REFUSED);
    }
    account->last[reading->activity] = seen;
    account->still_checksum = reading->checksum;
    account->is_still = !seen.is_provisional;
    return true;
}

/* A search for its thread state can miss, so a sleeper without one is looked at again. */
static bool is_known_still(const struct wall_clock *wall, const struct thread *thread,
                           const struct clock_reading *reading, uint64_t now)
{
    const struct time_account *account = thread_attachment(thread);
    return account->is_still && account->still_checksum == reading->checksum &&
           (thread_info(thread)->ident || now < thread_info(thread)->ident_due) &&
           recorder_can_count(wall->recorder, &account->last[reading->activity]);
}

static void visit(struct wall_clock *wall, struct process *process, struct thread *thread,
                  uint64_t now)
{
    struct time_account *account = thread_attachment(thread);
    if (!account->clock)
        return;
    struct clock_reading reading = read_clock(account, now);
    enum activity activity = reading.activity;
    uint16_t wanted = 0;
    int64_t owed = MAX(reading.owed[activity], advance(wall, account, activity, now));
    if (activity != ACTIVITY_RUNNING && recorder_ticks_in(wall->recorder, owed)) {
        if (is_known_still(wall, thread, &reading, now) ||
            observe_still(wall, process, thread, &reading, now)) {
            write_off(wall, activity, pay(wall, account, activity, owed, reading.stay, now));
            reading.owed[activity] = 0;
        } else {
            wanted = 1 << activity;
        }
    }
    for (int i = ACTIVITY_RUNNABLE; i < ACTIVITY_COUNT; i++)
        if (reading.owed[i] >= ROUNDS_BEFORE_ASKING * (int64_t)wall->interval)
            wanted |= 1 << i;
    if (wanted)
        account->clock->wanted |= wanted;
}

void wall_clock_round(struct wall_clock *wall, const struct targets *targets, uint64_t now)
{
    wall->gap = MIN(now - wall->last_round, YOUTH_ROUNDS * wall->interval);
    wall->last_round = now;
    for (size_t i = 0; i < targets_count(targets); i++) {
        struct process *process = targets_at(targets, i);
        struct threads *threads = process_threads(process);
        for (size_t j = 0; j < threads_count(threads); j++)
            visit(wall, process, threads_at(threads, j), now);
    }
}
