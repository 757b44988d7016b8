/* RSS in `ps`, `top`, the store and deaths. */
#include "profile/labels.h"
#include "profile/rss_reading.h"
#include "support/dump.h"
#include "support/windows.h"

/* The kernel's CPUs hand in their counts in batches. */
#define SLACK (MIB + 512 * KIB * sysconf(_SC_NPROCESSORS_ONLN))

static struct process *start_resident(void)
{
    struct process *target = START_TARGET(python_default(), "heap/residents.py");
    process_send(target, "malloc_mapped\n");
    process_wait_for(target, "made malloc_mapped");
    return target;
}

static long rss_of(const struct process *target)
{
    return pid_status_number(target->pid, "VmRSS") * (long)KIB;
}

static long number_at(json_t *object, const char *key)
{
    cr_assert(json_is_integer(json_object_get(object, key)), "no number %s", key);
    return json_integer_value(json_object_get(object, key));
}

static json_t *parse(const struct process *pybpf)
{
    assert_status(pybpf, 0);
    return json_loads(pybpf->out, 0, NULL);
}

Test(rss, ps_shows_it_with_its_peak, .init = pid_namespace_enter)
{
    struct process *target = start_resident();
    json_t *row = json_array_get(parse(RUN_PYBPF("ps", "--json")), 0);
    long before = rss_of(target);
    assert_between(number_at(row, "rss"), before - SLACK, before + SLACK);
    cr_assert_geq(number_at(row, "peak_rss"), number_at(row, "rss"));
    cr_assert_null(json_object_get(row, "rss_change"));
    const char *table = RUN_PYBPF("ps", "-d", "0.01")->out;
    assert_contains(table, "PEAK  CHANGE  COMMAND");
    assert_contains(table, "MiB ");
}

Test(rss, top_shows_it_but_not_as_py_spy)
{
    struct process *target = start_resident();
    const struct process *top = RUN_SCRIPT("pybpf top --batch 1 --delay 0.2 -p %d", target->pid);
    assert_status(top, 0);
    long rss = rss_of(target);
    assert_between(number_after(top->out, "\nRSS: ") * MIB, rss - SLACK, rss + SLACK);
    top = RUN_SCRIPT("py-spy top --batch 1 --delay 0.2 -p %d", target->pid);
    assert_contains(top->out, "GIL: ");
    assert_lacks(top->out, "RSS");
}

Test(rss, a_window_keeps_it_for_a_process_that_has_no_samples)
{
    struct process *idle = start_resident(),
                   *busy = START_TARGET(python_default(), "record/busy.py", "600");
    process_send(busy, "\n");
    const char *store = scratch_path("store");
    struct process *record = START_PYBPF("record", "--store", store, "--every", "1s", "-p",
                                         idle->pid_text, "-p", busy->pid_text);
    wait_until_idle(record);
    wait_for_cpu(busy->pid, 0.1);
    assert_status(process_stop(record, SIGINT), 0);
    json_t *row =
        parse(RUN_PYBPF("report", "--rss", "--json", "--where", "service=residents.py", store));
    cr_assert_eq(number_at(row, "pid"), idle->pid);
    assert_between(number_at(row, "peak"), rss_of(idle) - SLACK, rss_of(idle) + SLACK);
    cr_assert_eq(json_array_size(json_object_get(row, "readings")), window_count(store));
    assert_contains(pprof_raw(window_paths(store)[0]), "busy.py");
}

static void add_reading(struct profile *window, const char *host, uint64_t birth, uint64_t mib)
{
    struct label labels[] = {
        {profile_intern_string(window, "host"), profile_intern_string(window, host)},
        {profile_intern_string(window, "service"), profile_intern_string(window, "web\033")},
        {profile_intern_string(window, "pid"), profile_intern_string(window, "7")},
    };
    struct sample sample = {0};
    sample_set_labels(&sample, window, labels, COUNT_OF(labels));
    profile_add_rss(window, (struct rss_reading){sample.origin, birth, mib * MIB});
}

Test(rss, report_ranks_by_growth_and_tells_the_owners_of_a_pid_apart)
{
    const char *store = scratch_path("store");
    ADD_WINDOW(store, SOME_HOUR - MINUTE, "main 1\n");
    assert_refused(RUN_PYBPF("report", "--rss", store), 1, "found no RSS");
    for (uint64_t i = 0; i < 4; i++) {
        AUTO(profile_destroyp) struct profile *window = window_create(SOME_HOUR + i * MINUTE);
        add_reading(window, "a", i / 3, i < 3 ? 50 - i : 900);
        add_reading(window, "b", 0, 100 + 100 * i);
        window_store(store, window);
    }
    assert_text(RUN_PYBPF("report", "--rss", store)->out,
                "    Change      First       Last       Peak  Trend             From               "
                "   To                    Process\n"
                " +300.0MiB   100.0MiB   400.0MiB   400.0MiB  .-+#              "
                "2026-03-14T15:01:00Z  2026-03-14T15:04:00Z  7 web\\x1b on b\n"
                "         -   900.0MiB   900.0MiB   900.0MiB  .                 "
                "2026-03-14T15:04:00Z  2026-03-14T15:04:00Z  7 web\\x1b on a\n"
                "  -2.00MiB   50.00MiB   48.00MiB   50.00MiB  =:.               "
                "2026-03-14T15:01:00Z  2026-03-14T15:03:00Z  7 web\\x1b on a\n");
    json_t *row = parse(RUN_PYBPF("report", "--rss", "--json", "--where", "host=b", "--since",
                                  "2026-03-14T15:02:00Z", store));
    cr_assert_eq(number_at(row, "change"), 100 * MIB);
    assert_refused(RUN_PYBPF("report", "--rss", "--incidents", store), 2, "--rss lists");
    assert_refused(RUN_PYBPF("report", "--rss", "clickhouse://127.0.0.1:1"), 2, "not pushed");
}

Test(rss, a_death_has_it_also_once_it_is_stored)
{
    require_bpf();
    struct process *target = start_resident();
    const char *store = scratch_path("store");
    struct process *record =
        START_PYBPF("record", "--sampler", "bpf", "--store", store, "-p", target->pid_text);
    wait_until_idle(record);
    long rss = rss_of(target);
    process_stop(target, SIGKILL);
    process_wait(record);
    json_t *death = parse(RUN_PYBPF("report", "--incidents", "--json", store));
    assert_between(number_at(death, "rss"), rss - SLACK, rss + SLACK);
}
