#include "sampler/cpu_clock.h"

#include <sys/syscall.h>

#include "base/array.h"
#include "proc/cpu_time.h"
#include "proc/procfs.h"
#include "sampler/workers.h"

#define SHORTEST_BATCH (200 * MILLISECOND)
#define LONGEST_BATCH SECOND
#define READ_INTERVAL (50 * MILLISECOND)
#define SLOWEST_READ (2 * MILLISECOND)
/* How long the final count may take once a process is gone. It comes after an RCU grace period. */
#define EXIT_PATIENCE SECOND

struct cpu_account {
    pid_t pid;
    uint64_t opened_at; /* earlier ticks count as they are; NEVER when its clock was gone */
    struct tick_batch batch;
    uint64_t cpu_time;  /* what its clock showed when it was last entered in the gap */
    uint64_t unentered; /* the weight of the ticks since then */
    uint64_t in_exec;   /* the weight of those that fell in an exec */
    struct {
        uint64_t time, cpu_time; /* 0 unless ticks up to then are awaited */
    } reading;
    uint64_t exit_seen; /* when it was last known to be exiting; 0 before */
    bool is_zombie;
    struct observation exit;
    struct process_event exit_event;
    uint64_t exit_ticked; /* the weight of the ticks since that */
};

void cpu_clock_init(struct cpu_clock *clock, struct recorder *recorder)
{
    *clock = (struct cpu_clock){.recorder = recorder};
}

static void account_destroy(struct cpu_account *account)
{
    array_free(account->batch.ticks);
    free(account);
}

void cpu_clock_deinit(struct cpu_clock *clock)
{
    map_free_with(&clock->accounts, account_destroy);
    array_free(clock->leftovers.ticks);
}

static void write_off(struct cpu_clock *clock, struct tick_batch *batch)
{
    uint64_t excused = MIN((uint64_t)MAX(batch->gap, 0), clock->excused);
    clock->excused -= excused;
    batch->gap -= (int64_t)excused;
    tick_batch_write_off(batch, clock->recorder);
}

static bool is_due(const struct tick_batch *batch, uint64_t now)
{
    bool is_fair = array_length(batch->ticks) >= FAIR_BATCH;
    return now >= batch->balanced_at + (is_fair ? SHORTEST_BATCH : LONGEST_BATCH);
}

/* A clock that is unknown is taken to agree with the ticks. */
static void enter_clock(struct cpu_clock *clock, struct cpu_account *account, uint64_t cpu_time)
{
    if (!cpu_time || account->opened_at == NEVER)
        cpu_time = account->cpu_time + account->unentered;
    cpu_time = MAX(cpu_time, account->cpu_time);
    account->batch.gap += (int64_t)(cpu_time - account->cpu_time - account->unentered);
    account->cpu_time = cpu_time;
    account->unentered = 0;
    account->reading.time = 0;
    write_off(clock, &account->batch);
}

static void hold(struct cpu_clock *clock, struct cpu_account *account, struct held_tick tick)
{
    if (account->reading.time && tick.time > account->reading.time)
        enter_clock(clock, account, account->reading.cpu_time);
    tick_batch_add(&account->batch, tick);
    account->unentered += tick.time >= account->opened_at ? tick.weight : 0;
}

static void close_account(struct cpu_clock *clock, struct cpu_account *account, uint64_t cpu_time)
{
    if (account->reading.time && !cpu_time)
        enter_clock(clock, account, account->reading.cpu_time);
    enter_clock(clock, account, cpu_time);
    struct tick_batch *batch = &account->batch, *leftovers = &clock->leftovers;
    if (array_length(batch->ticks) >= FAIR_BATCH)
        tick_batch_release(batch, clock->recorder, false);
    array_each(tick, batch->ticks)
        array_push(leftovers->ticks, *tick);
    leftovers->gap += batch->gap;
    leftovers->count += batch->count;
    leftovers->weight += batch->weight;
    clock->exiting -= account->exit_seen != 0;
    map_remove(&clock->accounts, account->pid);
    account_destroy(account);
}

void cpu_clock_open(struct cpu_clock *clock, pid_t pid, bool from_birth)
{
    struct cpu_account *account = map_get_pointer(&clock->accounts, pid);
    if (account)
        close_account(clock, account, 0);
    account = xcalloc(1, sizeof(*account));
    uint64_t cpu_time = from_birth ? 0 : process_cpu_time(pid), now = clock_now();
    *account = (struct cpu_account){pid, .batch.balanced_at = now, .cpu_time = cpu_time};
    if (!from_birth)
        account->opened_at = cpu_time ? now : NEVER;
    map_put_pointer(&clock->accounts, pid, account);
}

void cpu_clock_close(struct cpu_clock *clock, pid_t pid, uint64_t cpu_time)
{
    struct cpu_account *account = map_get_pointer(&clock->accounts, pid);
    if (account && !account->exit_seen)
        close_account(clock, account, cpu_time);
}

/* The exec of a large process takes long, as it frees the copy of its parent's memory. */
bool cpu_clock_hand_over(struct cpu_clock *clock, pid_t pid, uint64_t cpu_time)
{
    struct cpu_account *account = map_get_pointer(&clock->accounts, pid);
    if (!account || account->exit_seen || account->opened_at || account->batch.released.count ||
        account->cpu_time > CLOCK_LAG || cpu_time > CLOCK_LAG + 2 * account->in_exec)
        return false;
    map_remove(&clock->accounts, pid);
    account_destroy(account);
    return true;
}

void cpu_clock_on_tick(struct cpu_clock *clock, struct process *process,
                       const struct snapshot *snapshot)
{
    struct recorder *recorder = clock->recorder;
    struct thread *thread =
        recorder_tells_threads_apart(recorder)
            ? threads_note(process_threads(process), (pid_t)snapshot->tid, snapshot->time)
            : NULL;
    struct observation seen = workers_observe(recorder, process, thread, snapshot);
    struct cpu_account *account = map_get_pointer(&clock->accounts, snapshot->pid);
    if (!account)
        return;
    account->in_exec += snapshot->call.number == SYS_execve ? snapshot->weight : 0;
    hold(clock, account, (struct held_tick){seen, snapshot->weight, snapshot->time});
}

void cpu_clock_on_exit(struct cpu_clock *clock, struct process *process,
                       const struct process_event *event)
{
    struct cpu_account *account = map_get_pointer(&clock->accounts, process_info(process)->pid);
    if (!account || account->exit_seen)
        return;
    account->exit = recorder_observe_phase(clock->recorder, process, PHASE_ENDING);
    account->exit_event = *event;
    account->exit_seen = event->time;
    clock->exiting++;
}

static void hold_exit(struct cpu_clock *clock, struct cpu_account *account, uint64_t weight,
                      uint64_t time)
{
    if (!recorder_can_count(clock->recorder, &account->exit))
        account->exit = recorder_miss(clock->recorder, CAPTURE_REFUSED);
    account->exit_ticked += weight;
    hold(clock, account, (struct held_tick){account->exit, weight, time});
}

/* A thread's own timers end before its memory is freed, and shared ones may leave its cgroup. There
 * is only one thing that it can have been doing since, so the clock will do. At the exit, that was
 * as of the last scheduler tick, and may have lacked other threads. */
static void time_exit(struct cpu_clock *clock, struct cpu_account *account, uint64_t cpu_time)
{
    const struct process_event *event = &account->exit_event;
    uint64_t chance = DEVIATIONS * clock->recorder->period;
    uint64_t ticked = account->cpu_time + account->unentered;
    uint64_t known = event->value + event->time % clock_scheduler_tick() + account->exit_ticked;
    if (known + chance < ticked)
        known = ticked;
    if (account->opened_at == NEVER || cpu_time <= known + (event->other ? 0 : chance + CLOCK_LAG))
        return;
    for (uint64_t left = cpu_time - known, part; left; left -= part) {
        part = MIN(left, LONGEST_BATCH);
        hold_exit(clock, account, part, event->time + cpu_time - known - left);
    }
}

void cpu_clock_after_exit(struct cpu_clock *clock, const struct process_event *event)
{
    struct cpu_account *account = map_get_pointer(&clock->accounts, event->pid);
    if (!account || !account->exit_seen)
        return;
    if (event->kind == RECORD_REAPED) {
        time_exit(clock, account, event->value);
        close_account(clock, account, event->value);
        return;
    }
    account->exit_seen = event->time;
    hold_exit(clock, account, event->value, event->time);
}

void cpu_clock_on_dropped(struct cpu_clock *clock, uint64_t dropped)
{
    recorder_lose(clock->recorder, LOSS_RING_FULL, dropped - clock->dropped);
    clock->excused += dropped - clock->dropped;
    clock->dropped = dropped;
}

/* One that is not reaped at once has its final count in its clock. */
static void look_at_exit(struct cpu_account *account, uint64_t now)
{
    struct task_status status;
    if (!procfs_status(account->pid, &status))
        return;
    account->is_zombie = procfs_is_zombie(account->pid, status.state);
    if (!account->is_zombie && !procfs_is_alive(account->pid))
        account->exit_seen = now;
}

/* A reading that was interrupted is of no known time. With nohz_full, a clock moves once a second.
 */
static void read_clock(struct cpu_account *account)
{
    uint64_t before = clock_now(), cpu_time = process_cpu_time(account->pid), after = clock_now();
    bool is_stale = cpu_time == account->cpu_time && account->unentered;
    /* One that was reaped since the look has its final count in the report of that. */
    account->is_zombie &= cpu_time != 0;
    if (cpu_time && (account->is_zombie || (after - before <= SLOWEST_READ && !is_stale))) {
        account->reading.time = after;
        account->reading.cpu_time = cpu_time;
    }
}

void cpu_clock_read(struct cpu_clock *clock, bool at_once)
{
    uint64_t now = clock_now();
    bool only_exits = clock->exiting == map_length(&clock->accounts);
    if (!at_once && !only_exits && now < clock->read_at + READ_INTERVAL)
        return;
    clock->read_at = now;
    for (size_t i = 0; i < map_length(&clock->accounts); i++) {
        struct cpu_account *account = map_pointer_at(&clock->accounts, i);
        if (account->exit_seen)
            look_at_exit(account, now);
        if (account->is_zombie ||
            (!account->exit_seen && (at_once || is_due(&account->batch, now))))
            read_clock(account);
    }
}

static void balance_account(struct cpu_clock *clock, struct cpu_account *account, bool at_once)
{
    uint64_t now = clock->read_at;
    if (account->reading.time && account->is_zombie)
        time_exit(clock, account, account->reading.cpu_time);
    if (account->reading.time)
        enter_clock(clock, account, account->reading.cpu_time);
    if (account->is_zombie || (account->exit_seen && now > account->exit_seen + EXIT_PATIENCE)) {
        close_account(clock, account, 0);
    } else if (at_once || (!account->exit_seen && is_due(&account->batch, now))) {
        tick_batch_release(&account->batch, clock->recorder, false);
        account->batch.balanced_at = now;
    }
}

void cpu_clock_balance(struct cpu_clock *clock, bool at_once)
{
    if (clock->balanced_at == clock->read_at)
        return;
    clock->balanced_at = clock->read_at;
    for (size_t i = map_length(&clock->accounts); i-- > 0;)
        balance_account(clock, map_pointer_at(&clock->accounts, i), at_once);
    struct tick_batch *leftovers = &clock->leftovers;
    if (!at_once && !is_due(leftovers, clock->read_at))
        return;
    write_off(clock, leftovers);
    tick_batch_release(leftovers, clock->recorder, false);
    leftovers->balanced_at = clock->read_at;
}

void cpu_clock_finish(struct cpu_clock *clock)
{
    while (map_length(&clock->accounts))
        close_account(clock, map_pointer_at(&clock->accounts, 0), 0);
    write_off(clock, &clock->leftovers);
    tick_batch_release(&clock->leftovers, clock->recorder, true);
    recorder_lose(clock->recorder, LOSS_UNSEEN, MAX(clock->leftovers.gap, 0));
}
