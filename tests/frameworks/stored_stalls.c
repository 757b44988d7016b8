/* A real event loop's stall, through a store. */
#include "support/test.h"
#include "support/windows.h"

/* It is long enough to be reported while it lasts, in one window, and at its end, in another. */
Test(stored_stalls, one_that_spans_windows_is_listed_once)
{
    require_bpf();
    const char *store = scratch_path("store");
    struct process *target =
        python_start_target(python_default(), ARGS("stalls.py", "asyncio", "block"),
                            &(struct process_options){.environment = ARGS("LENGTH=3")});
    struct process *pybpf =
        START_PYBPF("record", "-v", "--sampler", "bpf", "--idle", "--stall", "1s", "--every", "0.2",
                    "--store", store, "-p", target->pid_text);
    process_wait_for(pybpf, "stored ");
    process_send(target, "\n");
    assert_status(process_wait(pybpf), 0);

    const char *json = report_raw(RUN_PYBPF("report", "--incidents", "--json", store));
    cr_assert_eq(count_occurrences(json, "block (stalls.py:"), 1, "%s", json);
    assert_lacks(json, "\"ongoing\": true");
    cr_assert_geq(number_after(json, "\"seconds\": "), 2.7);
}
