/* --keep and --max-size, beside servers and wrong clocks. */
#include <inttypes.h>
#include <sys/stat.h>

#include "support/pyroscope.h"
#include "support/test.h"
#include "support/windows.h"

#define STORE scratch_path("store")
#define DAY (1440 * MINUTE)
#define YEAR (365 * DAY)
/* A run that prunes and finds no Python, and so adds no window. */
#define PRUNE_ARGS "record", "--all", "--sampler", "poll", "-q", "--store", STORE
#define PRUNE(...) RUN_PYBPF(PRUNE_ARGS, "-d", "0.01", __VA_ARGS__)

static void add_minutes_ago(int minutes, const char *name)
{
    ADD_WINDOW(STORE, clock_unix() - minutes * MINUTE, textf("%s 1", name),
               ARGS(textf("service=%s", name)));
}

static void assert_silent(const struct process *pybpf)
{
    assert_status(pybpf, 0);
    assert_text(pybpf->err, "");
}

/* A --max-size that all of the store's windows but one fit in. */
static const char *just_too_small(void)
{
    long size = 0;
    struct stat status;
    for (const char **path = window_paths(STORE); *path && stat(*path, &status) == 0; path++)
        size += status.st_size;
    return textf("%ldB", size - 1);
}

/* The server stays outside the namespace, where it is not profiled. */
static struct pyroscope start_server(void)
{
    require_root();
    struct pyroscope server = pyroscope_start(NULL, NULL);
    pid_namespace_enter();
    return server;
}

Test(retention, without_a_server_the_oldest_go_in_silence)
{
    pid_namespace_enter();
    for (int i = 5; i > 0; i--)
        add_minutes_ago(i, textf("w%d", i));
    assert_silent(PRUNE("--max-size", just_too_small()));
    assert_text(REPORT(STORE), "w1 1\nw2 1\nw3 1\nw4 1\n");
    assert_silent(PRUNE("--keep", "170s"));
    assert_text(REPORT(STORE), "w1 1\nw2 1\n");
}

Test(retention, delivered_windows_go_first_and_others_are_an_error)
{
    struct pyroscope server = start_server();
    add_minutes_ago(120, "abandoned");
    add_minutes_ago(4, "refused");
    add_minutes_ago(3, "delivered");
    add_minutes_ago(2, "newest");
    scratch_write("refused", "refused 400\n");
    assert_status(RUN_PYBPF("push", STORE, server.url), 1);

    assert_silent(PRUNE("--max-size", just_too_small()));
    assert_text(REPORT(STORE), "abandoned 1\nnewest 1\nrefused 1\n");
    struct process *pybpf = PRUNE("--max-size", "1B");
    assert_refused(pybpf, 1, "deleted 2 windows");
    assert_contains(pybpf->err, strstr(server.url, "http:"));

    /* The remedy for a retired server. */
    const char *ledger = strrchr(pybpf->err, ' ') + 1;
    cr_assert_eq(unlink(textf("%.*s", (int)strcspn(ledger, "\n"), ledger)), 0);
    add_minutes_ago(9, "unsent");
    assert_silent(PRUNE("--max-size", "1B"));
    assert_text(REPORT(STORE), "newest 1\n");
}

Test(retention, the_push_comes_before_the_deletion)
{
    struct pyroscope server = start_server();
    add_minutes_ago(3, "a");
    assert_silent(PRUNE("--keep", "1m", "--push", server.url));
    add_minutes_ago(3, "b");
    struct process *pybpf =
        START_PYBPF(PRUNE_ARGS, "--every", "0.1", "--keep", "1m", "--push", server.url);
    wait_until(window_count(STORE) == 0);
    assert_silent(process_stop(pybpf, SIGTERM));
    assert_text(pyroscope_received(), "a 1\nb 1\n");
}

Test(retention, an_outage_that_outlasts_keep_is_an_error)
{
    struct pyroscope server = start_server();
    scratch_write("refused", "a 502\n");
    add_minutes_ago(3, "a");
    assert_refused(PRUNE("--keep", "1m", "--push", server.url), 1, "deleted 1 window ");
    add_minutes_ago(3, "a");
    struct process *pybpf =
        START_PYBPF(PRUNE_ARGS, "--every", "0.1", "--keep", "1m", "--push", server.url);
    process_wait_for(pybpf, "error: deleted 1 window ");
    assert_status(process_stop(pybpf, SIGTERM), 1);
}

Test(retention, runs_that_end_by_a_signal_still_keep_the_limits)
{
    struct pyroscope server = start_server();
    add_minutes_ago(3, "a");
    struct process *pybpf =
        START_PYBPF("record", "-v", "--store", STORE, "--keep", "2m", "--push", server.url, "--",
                    python_default()->path, "-c", "import time; time.sleep(3600)");
    process_wait_for(pybpf, "runs Python");
    assert_contains(process_stop(pybpf, SIGTERM)->err, "error: deleted 1 window ");
}

Test(retention, a_running_push_keeps_its_windows)
{
    struct pyroscope server = start_server();
    add_minutes_ago(3, "a");
    scratch_write("plan", "hang");
    struct process *push = START_PYBPF("push", STORE, server.url, "--timeout=1h");
    process_wait_for(server.process, "hanging");
    assert_silent(PRUNE("--keep", "1m"));
    process_stop(push, SIGKILL);
    assert_refused(PRUNE("--keep", "1m"), 1, "deleted 1 window ");
}

static void add_from_the_future(void)
{
    ADD_WINDOW(STORE, clock_unix() + YEAR, "future 1");
}

Test(retention, a_window_from_the_future_ages_from_when_it_is_first_seen)
{
    pid_namespace_enter();
    add_minutes_ago(5, "before");
    add_from_the_future();
    assert_status(RUN("touch", "-d", "next year", window_paths(STORE)[1]), 0);
    assert_silent(PRUNE("--keep", "1h", "--max-size", just_too_small()));
    add_minutes_ago(0, "after");
    assert_text(REPORT(STORE), "after 1\nfuture 1\n");
    assert_silent(PRUNE("--max-size", "1B"));
    assert_text(REPORT(STORE), "after 1\n");

    add_from_the_future();
    assert_status(RUN("touch", "-d", "2 hours ago", window_paths(STORE)[1]), 0);
    assert_silent(PRUNE("--keep", "1h"));
    assert_text(REPORT(STORE), "after 1\n");
}

/* Makes it look as if a time in the store's last reading of the clock had been earlier. */
static void turn_back(size_t field, uint64_t amount)
{
    const char *path = scratch_path("store/.pybpf-clock");
    char *line = file_read(path, NULL), *at = line + 17 * field;
    memcpy(at, textf("%016" PRIx64, (uint64_t)strtoull(at, NULL, 16) - amount), 16);
    file_write(path, line, strlen(line));
}

Test(retention, a_clock_that_leaps_ahead_is_believed_only_once_that_has_lasted)
{
    enum {
        TIME_OF_DAY = 0,
        LEAPT_AT = 4
    };
    pid_namespace_enter();
    assert_silent(PRUNE("--keep", "7d"));
    turn_back(TIME_OF_DAY, YEAR);
    ADD_WINDOW(STORE, clock_unix() - YEAR - 8 * DAY, "expired 1");
    ADD_WINDOW(STORE, clock_unix() - YEAR - DAY, "recent 1");
    for (int run = 0; run < 2; run++) {
        assert_silent(PRUNE("--keep", "7d"));
        assert_text(REPORT(STORE), "recent 1\n");
    }
    turn_back(LEAPT_AT, 7 * DAY);
    assert_silent(PRUNE("--keep", "7d"));
    cr_assert_eq(window_count(STORE), 0);
}

Test(retention, a_clock_that_falls_back_deletes_nothing)
{
    pid_namespace_enter();
    assert_silent(PRUNE("--keep", "7d"));
    turn_back(0, -YEAR);
    for (int i = 0; i < 3; i++)
        add_from_the_future();
    assert_silent(PRUNE("--keep", "7d"));
    cr_assert_eq(window_count(STORE), 3);
}
