#include "support/foremost.h"

#include <sched.h>

#include "support/turns.h"

static void outrank_other_work(int priority)
{
    if (sched_setscheduler(0, SCHED_RR, &(struct sched_param){priority}))
        setpriority(PRIO_PROCESS, 0, PRIO_MIN);
}

static void prepare_target(void)
{
    outrank_other_work(1);
}

static void prepare_pybpf(void)
{
    outrank_other_work(2);
}

const struct process_options *foremost_pybpf(void)
{
    static const struct process_options options = {.prepare = prepare_pybpf};
    turn_alone();
    return &options;
}

const struct process_options *foremost_target(void)
{
    static const char *const with_gil[] = {"PYTHON_GIL=1", NULL};
    static const struct process_options options = {.environment = with_gil,
                                                   .prepare = prepare_target};
    turn_alone();
    return &options;
}
