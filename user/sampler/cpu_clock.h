/* CPU accounting under BPF. Ticks say where a process's time went, and its own clock says how much
 * there was. Ticks are held until there are enough to share that time out fairly; what they cannot
 * explain is lost. */
#pragma once

#include "base/map.h"
#include "protocol.h"
#include "sampler/tick_batch.h"

struct cpu_clock {
    struct recorder *recorder;
    struct map accounts; /* by pid */
    size_t exiting;      /* how many of them are of processes that have exited */
    /* What processes leave behind. A brief one has too few ticks to balance by itself. */
    struct tick_batch leftovers;
    uint64_t dropped; /* by BPF, so far */
    uint64_t excused; /* how much of that has yet to show in a gap */
    uint64_t read_at, balanced_at;
};

void cpu_clock_init(struct cpu_clock *clock, struct recorder *recorder);
void cpu_clock_deinit(struct cpu_clock *clock);

/* Counts a process's time from its birth, or else from now. */
void cpu_clock_open(struct cpu_clock *clock, pid_t pid, bool from_birth);
/* `cpu_time` is 0 when unknown. Does nothing after cpu_clock_on_exit. */
void cpu_clock_close(struct cpu_clock *clock, pid_t pid, uint64_t cpu_time);

/* In place of that, at an exec. A fork that did little else was only the new program's start. Then
 * nothing of it is counted, and this is true. */
bool cpu_clock_hand_over(struct cpu_clock *clock, pid_t pid, uint64_t cpu_time);

void cpu_clock_on_tick(struct cpu_clock *clock, struct process *process,
                       const struct snapshot *snapshot);
/* Keeps its account open until the kernel has taken it apart. */
void cpu_clock_on_exit(struct cpu_clock *clock, struct process *process,
                       const struct process_event *event);
/* Takes a RECORD_EXIT_TICK or a RECORD_REAPED. */
void cpu_clock_after_exit(struct cpu_clock *clock, const struct process_event *event);
/* `dropped` is the total of capture_counters.dropped_time. */
void cpu_clock_on_dropped(struct cpu_clock *clock, uint64_t dropped);

/* Call the first before the ring is drained and the second after, so that ticks and clocks are of
 * the same time. With `at_once`, no tick is held afterwards. */
void cpu_clock_read(struct cpu_clock *clock, bool at_once);
void cpu_clock_balance(struct cpu_clock *clock, bool at_once);
/* In place of the last cpu_clock_balance. */
void cpu_clock_finish(struct cpu_clock *clock);

static inline bool cpu_clock_awaits_exits(const struct cpu_clock *clock)
{
    return clock->exiting;
}
