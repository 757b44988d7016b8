#include "support/foremost.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/file.h>

#include "support/test.h"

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

const struct process_options foremost_pybpf = {.prepare = prepare_pybpf};

const struct process_options *foremost_target(void)
{
    static const char *const with_gil[] = {"PYTHON_GIL=1", NULL};
    static const struct process_options options = {.environment = with_gil,
                                                   .prepare = prepare_target};
    cr_assert_eq(flock(open(target_path("."), O_RDONLY | O_CLOEXEC), LOCK_EX), 0);
    return &options;
}
