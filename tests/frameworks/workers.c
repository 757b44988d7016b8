/* The pools of Polars, DuckDB, OpenBLAS and PyTorch, against the process's own clock. */
#include "support/recording.h"
#include "support/test.h"

#define RATE 1000
#define SCRIPT "record/real_pools.py"

static const struct python *pools(void)
{
    return python_require("pools-3.12");
}

static double ticks_of(const struct process *target, const char *function)
{
    return RATE * number_after(target->out, textf("%s took ", function));
}

static long count_below(const struct recording *recording, const char *function)
{
    return folded_count(recording->folded, textf(";%s (", function));
}

static void assert_one_caller(const struct python *python, const char *job, const char *library)
{
    struct process *target = START_TARGET(python, SCRIPT, "one_caller", job);
    struct recording *recording = RECORD(target);
    for (const char *const *name = ARGS("heavy", "light"); *name; name++) {
        double ticks = ticks_of(target, *name);
        assert_between(count_below(recording, *name), 0.9 * ticks, 1.1 * ticks);
        assert_sampled(recording, textf(";%s;.*\\[workers: %s[^;]*$", *name, library), ticks / 3);
    }
    assert_sampled(recording, ";bystander", 30);
    assert_never_sampled(recording, ";bystander;.*\\[workers");
}

Test(workers, polars)
{
    assert_one_caller(pools(), "polars", "_polars");
}

Test(workers, duckdb)
{
    assert_one_caller(pools(), "duckdb", "_duckdb");
}

Test(workers, openblas)
{
    assert_one_caller(pools(), "openblas", "libscipy_openblas");
}

Test(workers, pytorch)
{
    assert_one_caller(python_require("pytorch"), "pytorch", "lib(torch|openblas)");
}

static void assert_two_callers(const char *one, const char *other)
{
    struct process *target = START_TARGET(pools(), SCRIPT, "two_callers", one, other);
    struct recording *recording = RECORD(target);
    cr_assert_geq(count_below(recording, "first") + count_below(recording, "second"),
                  0.9 * ticks_of(target, "first"), "%.3000s", recording->folded->text);
    assert_sampled(recording, textf(";first;.*\\[workers: [^;]*%s", one), 100);
    assert_sampled(recording, textf(";second;.*\\[workers: [^;]*%s", other), 100);
    assert_never_sampled(recording, textf(";first;.*\\[workers: [^;]*%s", other));
    assert_never_sampled(recording, textf(";second;.*\\[workers: [^;]*%s", one));
}

Test(workers, polars_beside_duckdb)
{
    assert_two_callers("polars", "duckdb");
}

Test(workers, openblas_beside_polars)
{
    assert_two_callers("openblas", "polars");
}

Test(workers, two_callers_of_polars_leave_its_pool_by_itself)
{
    struct process *target = START_TARGET(pools(), SCRIPT, "two_callers", "polars", "polars");
    struct recording *recording = RECORD(target);
    assert_sampled(recording, "^\\[native thread: ", 0.6 * ticks_of(target, "first"));
}

Test(workers, pytorchs_idle_team_is_not_charged_to_another_threads_call)
{
    struct process_options spinning = {.environment = ARGS("KMP_BLOCKTIME=infinite")};
    struct process *target = python_start_target(
        python_require("pytorch"), ARGS(SCRIPT, "beside_an_idle_team", "pytorch"), &spinning);
    struct recording *recording = RECORD(target, "--threads");
    assert_sampled(recording, ";heavy;.*\\[workers: ", 100);
    assert_sampled(recording, "\\[native thread: other_team\\]", 5);
    assert_never_sampled(recording, "other_team;.*;heavy;");
}
