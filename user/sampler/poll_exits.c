#include "sampler/poll_exits.h"

#include "base/array.h"
#include "base/util.h"
#include "proc/procfs.h"

/* How long an exit may go without using a CPU, or waiting for one. */
#define EXIT_PATIENCE (100 * MILLISECOND)

struct polled_exit {
    pid_t pid;
    struct observation seen;
    struct ledger_account *account;
    uint64_t cpu_time, moved_at;
};

void poll_exits_deinit(struct poll_exits *exits)
{
    array_free(exits->exits);
}

void poll_exits_add(struct poll_exits *exits, struct process *process, uint64_t now)
{
    pid_t pid = process_info(process)->pid;
    uint64_t cpu_time = tree_clock_await_end(exits->clock, pid);
    array_push(exits->exits,
               (struct polled_exit){pid,
                                    recorder_observe_phase(exits->recorder, process, PHASE_ENDING),
                                    cpu_ledger_open(exits->ledger, cpu_time), cpu_time, now});
}

/* Says whether it goes on. */
static bool follow(struct poll_exits *exits, struct polled_exit *exit, uint64_t gap, uint64_t now)
{
    struct task_stat stat;
    if (!procfs_stat(exit->pid, &stat) || !stat.is_exiting)
        return false;
    uint64_t cpu_time = tree_clock_look(exits->clock, exit->pid);
    if (!recorder_can_count(exits->recorder, &exit->seen))
        exit->seen = recorder_miss(exits->recorder, CAPTURE_REFUSED);
    if (cpu_time > exit->cpu_time) {
        cpu_ledger_advance(exits->ledger, exit->account, cpu_time, false);
        /* Seen from another CPU, the clock moves only at the scheduler's ticks. */
        cpu_ledger_sight(exits->ledger, exit->account, &exit->seen, now,
                         MAX(gap, cpu_time - exit->cpu_time));
    }
    if (cpu_time > exit->cpu_time || stat.state == 'R')
        exit->moved_at = now;
    exit->cpu_time = MAX(exit->cpu_time, cpu_time);
    return !procfs_is_zombie(exit->pid, stat.state) && now < exit->moved_at + EXIT_PATIENCE;
}

void poll_exits_tick(struct poll_exits *exits, uint64_t gap, uint64_t now)
{
    size_t going_on = 0;
    array_each(exit, exits->exits) {
        if (follow(exits, exit, gap, now))
            exits->exits[going_on++] = *exit;
        else
            ledger_account_close(exit->account);
    }
    array_resize(exits->exits, going_on);
}

bool poll_exits_are_awaited(const struct poll_exits *exits)
{
    return array_length(exits->exits);
}
