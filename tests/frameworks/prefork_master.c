/* Recording only the master of a prefork server. */
#include "support/recording.h"
#include "support/test.h"

Test(prefork_master, gunicorn_is_advised_its_workers)
{
    struct process *master = START(python_require("web-3.12")->path, "-m", "gunicorn", "-w", "2",
                                   "-b", textf("unix:%s", scratch_path("socket")),
                                   "--no-control-socket", "wsgiref.simple_server:demo_app");
    wait_until(process_is_alive(master) && count_occurrences(master->err, "Booting worker") == 2);
    struct process *pybpf =
        RUN_PYBPF("record", "-d", "0.2", "-r", "10", "-o", "-", "-p", master->pid_text);
    assert_contains(pybpf->err, "add -s");
    assert_lacks(pybpf->err, "--idle");
}
