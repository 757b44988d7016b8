/* A real event loop's stall, through a store. */
#include "support/namespace.h"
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

/* The line in docs/fleet.md, with shorter windows and in another directory. */
static struct process *start_gapless_line(const char *store)
{
    const char *page = PROJECT_ROOT "/docs/fleet.md";
    const char *script = "PATH=${0%/*}:$PATH; eval exec \"$(sed -n \"/--every/!d; s/60s/0.2s/; "
                         "s|/var/lib/pybpf|$2|; s/^[* ]*root //p\" $1)\"";
    return START("sh", "-c", script, pybpf_path(), page, store);
}

static size_t stalls_in(const char *store)
{
    return count_occurrences(RUN_PYBPF("report", "--incidents", "--json", store)->out,
                             "block (stalls.py:");
}

Test(stored_stalls, cron_keeps_one_run_without_a_gap)
{
    require_bpf();
    pid_namespace_enter();
    const char *store = scratch_path("store");
    ADD_WINDOW(store, clock_unix() - 2 * MINUTE, "earlier 1"); /* so that idle ones follow */
    for (size_t round = 1; round <= 2; round++) {
        size_t windows = window_count(store);
        struct process *target = START_TARGET(python_default(), "stalls.py", "asyncio", "block");
        struct process *first = start_gapless_line(store);
        wait_until(process_is_alive(first) && window_count(store) > windows + 1);
        struct process *next = start_gapless_line(store);
        process_send(target, "\n");
        assert_status(process_wait(next), 0);
        assert_text(next->err, "");
        process_wait(target);
        wait_until(stalls_in(store) >= round);
        process_stop(first, SIGKILL);
        assert_text(first->err, "");
        cr_assert_eq(stalls_in(store), round);
    }
}
