/* Three steps, each dearer and rarer than the one before. A process's CPU clock is read. If that
 * has moved, its threads are scanned for lock waits without a timeout. If a new one lasts, the
 * process is examined as by `dump`. A cycle is closed by a new wait, so none is missed. */
#include "run/deadlock_watch.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/util.h"
#include "dump/dump.h"
#include "formats/dump_deadlock_text.h"
#include "proc/worker.h"
#include "run/lock_suspects.h"

#define ROUND SECOND
#define CLOCKS_IN_A_ROUND 125
#define ROUNDS_TO_A_PURGE 64
#define LASTING (ROUND / 2)
#define EXAMINATION_INTERVAL (5 * ROUND / 2)
#define CIRCLE_MOST 16 /* processes that are examined together */
/* One that has come to rest overtakes the busy ones in the queue, but less so each time that it has
 * woken again. */
#define HEAD_STARTS 4
#define HEAD_START (60 * SECOND)

/* CPU time for scans and examinations. A round's allowance shrinks as the processes get many. */
#define ALLOWANCE_MOST (5 * MILLISECOND)
#define ALLOWANCE_LEAST (250 * MICROSECOND)
#define ALLOWANCE_TIMES_PROCESSES (125 * MILLISECOND)
#define SAVINGS_MOST (20 * MILLISECOND)
/* Of the loop's time: it works for this long, and then leaves it alone for as long. */
#define TURN (10 * MILLISECOND)

struct watched {
    pid_t pid;
    clockid_t clock;
    uint64_t cpu_time;         /* at its last round */
    uint64_t scanned_cpu_time; /* before its last scan */
    bool is_veteran; /* it was there at the start, and its first look, which is free, is to come */
    bool is_resting;
    uint8_t wakings; /* from rest, up to HEAD_STARTS */
    /* When it was examined, a thread waited for a known holder. That one can come to want the GIL,
     * or end, without any new wait that a scan would see. */
    bool is_contended;
    bool needs_recheck; /* it is contended, and has run since */
    uint64_t examined_at;
    uint64_t place; /* in the queue, the lowest first; 0 outside it */
    struct lock_suspects suspects;
};

struct deadlock_watch {
    struct sampler *sampler;
    const struct targets *targets;
    struct map by_pid;
    struct watched **queue; /* array */
    size_t next_clock;      /* an index into the targets */
    uint64_t rounds, round_due, turn_due;
    int64_t savings;
};

static void watched_destroy(struct watched *watched)
{
    lock_suspects_deinit(&watched->suspects);
    free(watched);
}

static void enqueue(struct deadlock_watch *watch, struct watched *watched, uint64_t place)
{
    if (!watched->place)
        array_push(watch->queue, watched);
    watched->place = MIN(watched->place ?: NEVER, place);
}

static struct watched *watched_of(struct deadlock_watch *watch, const struct process *process)
{
    pid_t pid = process_info(process)->pid;
    struct watched *watched = map_get_pointer(&watch->by_pid, pid);
    if (!watched) {
        watched = xcalloc(1, sizeof(*watched));
        watched->pid = pid;
        clock_getcpuclockid(pid, &watched->clock);
        map_put_pointer(&watch->by_pid, pid, watched);
    }
    return watched;
}

struct deadlock_watch *deadlock_watch_create(struct sampler *sampler)
{
    struct deadlock_watch *watch = xcalloc(1, sizeof(*watch));
    uint64_t now = clock_now();
    *watch = (struct deadlock_watch){sampler, sampler_targets(sampler), .round_due = now + ROUND,
                                     .turn_due = now, .savings = SAVINGS_MOST};
    for (size_t i = 0; i < targets_count(watch->targets); i++) {
        struct watched *watched = watched_of(watch, targets_at(watch->targets, i));
        watched->is_veteran = true;
        enqueue(watch, watched, 1);
    }
    return watch;
}

void deadlock_watch_destroy(struct deadlock_watch *watch)
{
    if (!watch)
        return;
    map_free_with(&watch->by_pid, watched_destroy);
    array_free(watch->queue);
    free(watch);
}

uint64_t deadlock_watch_due(const struct deadlock_watch *watch)
{
    return MIN(watch->round_due, watch->turn_due);
}

static uint64_t place_for(const struct watched *watched, uint64_t now)
{
    return now + (watched->is_resting ? watched->wakings : HEAD_STARTS) * HEAD_START;
}

static void read_clocks(struct deadlock_watch *watch, uint64_t now)
{
    size_t count = targets_count(watch->targets);
    for (size_t i = 0; i < MIN(count, CLOCKS_IN_A_ROUND); i++) {
        watch->next_clock = (watch->next_clock + 1) % count;
        struct watched *watched = watched_of(watch, targets_at(watch->targets, watch->next_clock));
        uint64_t cpu_time = clock_read(watched->clock);
        bool has_moved = cpu_time != watched->cpu_time;
        watched->cpu_time = cpu_time;
        watched->wakings += has_moved && watched->is_resting && watched->wakings < HEAD_STARTS;
        watched->is_resting = !has_moved;
        if (cpu_time != watched->scanned_cpu_time)
            enqueue(watch, watched, place_for(watched, now));
    }
}

static void purge(struct deadlock_watch *watch)
{
    for (size_t i = map_length(&watch->by_pid); i-- > 0;) {
        struct watched *watched = map_pointer_at(&watch->by_pid, i);
        if (watched->place || targets_find(watch->targets, watched->pid))
            continue;
        map_remove(&watch->by_pid, watched->pid);
        watched_destroy(watched);
    }
}

static void begin_round(struct deadlock_watch *watch, uint64_t now)
{
    uint64_t allowance = ALLOWANCE_TIMES_PROCESSES / (targets_count(watch->targets) + 1);
    watch->savings += (int64_t)MAX(ALLOWANCE_LEAST, MIN(allowance, ALLOWANCE_MOST));
    watch->savings = MIN(watch->savings, (int64_t)SAVINGS_MOST);
    if (++watch->rounds % ROUNDS_TO_A_PURGE == 0)
        purge(watch);
    read_clocks(watch, now);
    watch->round_due = now + ROUND;
}

/* Whether any of its threads has been reported before. From now on all have. */
static bool note_reported(struct deadlock_watch *watch, const struct dump_deadlock *deadlock)
{
    bool is_known = false;
    array_each(link, deadlock->links) {
        struct map *reported =
            &watched_of(watch, targets_find(watch->targets, link->pid))->suspects.reported;
        const uint64_t *address = map_find(reported, link->tid);
        is_known |= address && *address == link->lock.address;
        map_put(reported, link->tid, link->lock.address);
    }
    return is_known;
}

static void report(struct deadlock_watch *watch, const struct dump_deadlock *deadlock,
                   uint64_t time)
{
    AUTO_STRINGS char **locks = NULL;
    AUTO_ARRAY struct stuck_thread *threads = NULL;
    const struct dump_link *links = deadlock->links;
    array_each(link, links) {
        const struct dump_link *next = link == &array_last(links) ? links : link + 1;
        array_push(locks, spell_obstacle(link));
        array_push(threads, (struct stuck_thread){link->pid, link->tid, link->ident, link->state,
                                                  array_last(locks),
                                                  dump_lock_is_lost(&link->lock) ? 0 : next->tid});
    }
    sampler_report_deadlock(watch->sampler, threads, time);
}

static bool is_among(struct process *const *processes, const struct process *process)
{
    array_each(known, processes) {
        if (*known == process)
            return true;
    }
    return false;
}

/* Adds the targets that hold what those wait for, and says whether there were any. */
static bool widen(const struct deadlock_watch *watch, const struct dump *dump,
                  struct process ***circle)
{
    size_t before = array_length(*circle);
    array_each(process, dump->processes) {
        array_each(thread, process->threads) {
            struct process *holder = targets_find(watch->targets, thread->wait.lock.holder_pid);
            if (holder && !is_among(*circle, holder) && array_length(*circle) < CIRCLE_MOST)
                array_push(*circle, holder);
        }
    }
    return array_length(*circle) > before;
}

static bool is_contended(const struct dump_process *process)
{
    array_each(thread, process->threads) {
        const struct dump_lock *lock = &thread->wait.lock;
        if (lock->holder_pid && !lock->has_timeout && !thread->is_deadlocked &&
            !thread->is_behind_deadlock)
            return true;
    }
    return false;
}

static void examine(struct deadlock_watch *watch, struct watched *watched, struct process *process)
{
    AUTO_ARRAY struct process **circle = NULL;
    array_push(circle, process);
    AUTO(dump_deinit) struct dump dump = {0};
    do {
        dump_deinit(&dump);
        dump = (struct dump){0};
        dump_take_locks(&dump, circle);
    } while (widen(watch, &dump, &circle));
    if (memory_is_set_aside(process_memory(process)))
        return;
    lock_suspects_mark_examined(&watched->suspects);
    watched->examined_at = clock_now();
    watched->needs_recheck = false;
    watched->is_contended = array_length(dump.processes) && is_contended(dump.processes);
    array_each(deadlock, dump.deadlocks) {
        if (!note_reported(watch, deadlock))
            report(watch, deadlock, lock_suspects_newest(&watched->suspects) ?: clock_now());
    }
}

/* Says whether it is to come again, even if it does not run meanwhile. */
static bool attend(struct deadlock_watch *watch, struct watched *watched, uint64_t now)
{
    struct process *process = targets_find(watch->targets, watched->pid);
    if (!process)
        return false;
    uint64_t cpu_time = clock_read(watched->clock);
    if (cpu_time != watched->scanned_cpu_time) {
        lock_suspects_scan(&watched->suspects, watched->pid, now);
        watched->needs_recheck = watched->is_contended && watched->suspects.all;
    }
    watched->scanned_cpu_time = cpu_time;
    uint64_t oldest = lock_suspects_oldest(&watched->suspects);
    bool has_lasted = oldest != NEVER && (watched->is_veteran || now - oldest >= LASTING);
    if ((has_lasted || watched->needs_recheck) &&
        (!watched->examined_at || now - watched->examined_at >= EXAMINATION_INTERVAL))
        examine(watch, watched, process);
    return watched->needs_recheck || lock_suspects_oldest(&watched->suspects) != NEVER;
}

static int compare_places(const void *left, const void *right)
{
    return COMPARE((*(struct watched *const *)right)->place,
                   (*(struct watched *const *)left)->place);
}

/* The busy would spend all that there is, so one that rests for the first time may borrow. */
static bool can_afford_next(const struct deadlock_watch *watch)
{
    if (!array_length(watch->queue))
        return false;
    const struct watched *next = array_last(watch->queue);
    return next->is_veteran ||
           watch->savings > (next->is_resting && !next->wakings ? -(int64_t)SAVINGS_MOST : 0);
}

static void take_turn(struct deadlock_watch *watch)
{
    AUTO_ARRAY struct watched **again = NULL;
    array_sort(watch->queue, compare_places);
    uint64_t began = clock_now(), now = began;
    for (; can_afford_next(watch) && now - began < TURN; now = clock_now()) {
        struct watched *watched = array_pop(watch->queue);
        uint64_t cpu_time = clock_read(CLOCK_PROCESS_CPUTIME_ID);
        if (attend(watch, watched, now))
            array_push(again, watched);
        if (!watched->is_veteran)
            watch->savings -= (int64_t)(clock_read(CLOCK_PROCESS_CPUTIME_ID) - cpu_time);
        watched->is_veteran = false;
        watched->place = 0;
    }
    watch->turn_due = can_afford_next(watch) ? now + TURN : NEVER;
    array_each(watched, again)
        enqueue(watch, *watched, place_for(*watched, now));
}

void deadlock_watch_work(struct deadlock_watch *watch)
{
    uint64_t now = clock_now();
    if (now < deadlock_watch_due(watch))
        return;
    worker_begin_turn();
    if (now >= watch->round_due)
        begin_round(watch, now);
    take_turn(watch);
}
