/* Through a link named py-spy, `record` behaves as scripts written for py-spy expect. */
#include "support/recording.h"
#include "support/test.h"

TestSuite(py_spy_link, .init = require_bpf);

static const char *make_link(void)
{
    const char *link = scratch_path("py-spy");
    cr_assert(symlink(pybpf_path(), link) == 0);
    return link;
}

Test(py_spy_link, names_are_bare_and_status_lines_go_to_standard_output)
{
    struct process *target = START_TARGET(python_default(), "record/places.py");
    const char *path = scratch_path("profile");
    struct process *spy = START(make_link(), "record", "--pid", target->pid_text, "--rate", "1000",
                                "--format", "raw", "--output", path, "--nonblocking");
    process_wait_for(spy, "py-spy> Sampling process 1000 times a second");
    process_wait(target);
    assert_status(process_wait(spy), 0);
    assert_contains(spy->out, textf("py-spy> Wrote raw flamegraph data to '%s'. Samples: ", path));
    cr_assert_str_empty(spy->err, "%s", spy->err);
    cr_assert_gt(folded_count_matching(folded_parse(file_read(path, NULL)), ";main;handle;burn$"),
                 0);
}

Test(py_spy_link, a_failing_command_gives_status_zero)
{
    assert_status(RUN(make_link(), "record", "-o", scratch_path("profile.svg"), "--",
                      python_default()->path, target_path("record/busy.py"), "0.1", "7"),
                  0);
}

Test(py_spy_link, a_command_is_ended_at_the_duration)
{
    const char *path = scratch_path("profile.svg");
    struct process *spy = RUN(make_link(), "record", "-d", "1", "-o", path, "--",
                              python_default()->path, target_path("record/busy.py"), "600");
    assert_status(spy, 0);
    assert_lacks(spy->out, "done");
    assert_contains(file_read(path, NULL), "<svg");
}
