/* tests/frameworks/greenlets.c has the other releases, and the libraries. */
#include "support/greenlets.h"

Test(greenlets, a_dump_has_what_gr_frame_has)
{
    struct process *target = START_TARGET(python_require("greenlets_alone-3.12"), QUIET_GREENLETS);
    wait_until_asleep(target->pid);
    assert_greenlets_expected(target, DUMP("--tasks", "-p", target->pid_text));
    cr_assert_str_empty(RUN_PYBPF("dump", "-p", target->pid_text)->err);
}
