/* When a job sets its process aside, and what becomes of the job. */
#include "proc/worker.h"

#include <stdatomic.h>

#include "base/util.h"
#include "support/test.h"

#define SLOW_PID 5000001
#define OTHER_PID 5000002

static atomic_int runs, destroyed;
static int gate[2];

static void count_destruction(UNUSED struct job *job)
{
    destroyed++;
}

static void wait_at_gate(UNUSED struct job *job)
{
    char byte;
    runs += read(gate[0], &byte, 1) == 1;
}

static void fail_with_efault(UNUSED struct job *job)
{
    errno = EFAULT;
}

static void nap(UNUSED struct job *job)
{
    usleep(50000);
}

static void compute(UNUSED struct job *job)
{
    for (uint64_t end = clock_now() + 600 * MILLISECOND; clock_now() < end;)
        continue;
}

Test(worker, a_job_that_hangs_sets_its_own_process_aside_until_it_ends)
{
    static struct job hanging = {wait_at_gate, count_destruction};
    struct job quick = {fail_with_efault, count_destruction};
    worker_hurry();
    cr_assert(!pipe(gate));
    cr_assert(!worker_run(SLOW_PID, &hanging) && errno == ETIMEDOUT);
    cr_assert(worker_has_set_aside(SLOW_PID) && destroyed == 0);
    cr_assert(!worker_run(SLOW_PID, &quick) && errno == ETIMEDOUT && destroyed == 1);
    cr_assert(worker_run(OTHER_PID, &quick) && errno == EFAULT);

    cr_assert_eq(write(gate[1], "", 1), 1);
    wait_until(!worker_has_set_aside(SLOW_PID));
    cr_assert(runs == 1 && destroyed == 2);
    cr_assert(worker_run(SLOW_PID, &quick));
}

Test(worker, many_short_waits_add_up)
{
    static struct job napping = {nap, count_destruction};
    worker_hurry();
    int finished = 0;
    while (finished < 200 && worker_run(SLOW_PID, &napping))
        finished++;
    assert_between(finished, 3, 199);
    wait_until(destroyed == 1);
}

Test(worker, time_on_a_cpu_does_not_count)
{
    worker_hurry();
    cr_assert(worker_run(SLOW_PID, &(struct job){compute, count_destruction}));
}
