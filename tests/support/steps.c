#include "support/steps.h"

#include "support/test.h"

void run_step(struct process *target, int number, const struct recording *recording)
{
    process_send(target, "\n");
    process_wait_for(target, textf("step %d\n", number));
    /* New code wakes its event loop, which sleeps again only when the ring is empty. */
    wait_until_idle(recording->pybpf);
}

void finish_unseen(struct process *target, const struct recording *recording)
{
    const struct process *pybpf = recording->pybpf;
    wait_until_idle(pybpf);
    cr_assert_eq(kill(pybpf->pid, SIGSTOP), 0);
    wait_until(pid_state(pybpf->pid) == 'T');
    assert_status(process_wait(target), 0);
    cr_assert_eq(kill(pybpf->pid, SIGCONT), 0);
}
