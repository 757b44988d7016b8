/* When a job sets its process aside, and what becomes of the job. */
#include "proc/worker.h"

#include <stdatomic.h>

#include "base/util.h"
#include "support/recording.h"
#include "support/test.h"
#include "targets/targets.h"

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
    worker_begin_turn();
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

Test(worker, short_waits_add_up_within_a_turn_and_not_across_turns)
{
    static struct job napping = {nap, count_destruction};
    for (int turn = 0; turn < 20; turn++) {
        worker_begin_turn();
        cr_assert(worker_run(SLOW_PID, &napping), "at turn %d", turn);
    }
    worker_begin_turn();
    int finished = 0;
    while (finished < 200 && worker_run(SLOW_PID, &napping))
        finished++;
    assert_between(finished, 3, 199);
    wait_until(destroyed == 1);
}

Test(worker, a_long_wait_elsewhere_sets_aside_but_not_in_the_tracer)
{
    worker_begin_turn();
    worker_charge(SLOW_PID, 60 * SECOND);
    cr_assert(worker_has_set_aside(SLOW_PID));
    worker_become();
    cr_assert_not(worker_has_set_aside(SLOW_PID));
}

Test(worker, time_before_a_process_can_be_searched_is_tallied)
{
    struct process *target = start_spinning();
    AUTO_ARRAY pid_t *pids = NULL;
    array_push(pids, target->pid);
    struct target_spec spec = {.pids = pids};
    struct error err;
    AUTO(targets_destroyp) struct targets *targets = targets_create(&spec, false, &err);
    worker_begin_turn();
    worker_charge(target->pid, 60 * SECOND);
    cr_assert(targets_check(targets, &err));
    targets_attach(targets, &(struct target_hooks){.probing = PROBE_ON_REQUEST});
    const struct targets_tally *tally = targets_tally(targets);
    cr_assert(tally->skipped == 1 && !targets_count(targets));

    wait_for_cpu(target->pid, 0.2);
    worker_forget(target->pid);
    targets_run_probes(targets, clock_now());
    cr_assert(tally->skipped == 0 && targets_count(targets) == 1);
    assert_between((double)tally->unseen_cpu_time / SECOND, 0.19, pid_cpu_seconds(target->pid));
    cr_assert_geq(tally->unseen_time, 190 * MILLISECOND);
}

Test(worker, time_on_a_cpu_does_not_count)
{
    worker_begin_turn();
    cr_assert(worker_run(SLOW_PID, &(struct job){compute, count_destruction}));
}
