/* The routes that `serve --from` has for stores and servers. */
#include <glob.h>

#include <sys/stat.h>

#include "formats/skim_pprof.h"
#include "support/clickhouse.h"
#include "support/made_incidents.h"
#include "support/test.h"

TestSuite(explore);

/* SOME_HOUR, and one and two minutes later. */
#define T0 "1773500400000"
#define T1 "1773500460000"
#define T2 "1773500520000"
#define TICK (10 * MILLISECOND)
#define SERVE(...) served_by(START_PYBPF("serve", __VA_ARGS__))

struct served {
    struct process *pybpf;
    const char *url;
};

static struct served served_by(struct process *pybpf)
{
    wait_until(!process_is_alive(pybpf) || strchr(pybpf->out, '\n'));
    cr_assert(!pybpf->ended, "%s", pybpf->err);
    return (struct served){pybpf, textf("%.*s", (int)strcspn(pybpf->out, "\n"), pybpf->out)};
}

/* Its output is the body, and its errors the status. */
static struct process *ask(struct served server, const char *query)
{
    return START("curl", "--silent", "--noproxy", "*", "--globoff", "--write-out",
                 "%{stderr}%{http_code}", textf("%s%s", server.url, query));
}

static const char *expect(struct process *curl, const char *status)
{
    process_wait(curl);
    cr_assert_str_eq(curl->err, status, "`%s` gave %s: %s", curl->command, curl->err, curl->out);
    return curl->out;
}

static const char *get(struct served server, const char *query)
{
    return expect(ask(server, query), "200");
}

/* The JSON at its start. */
static const char *get_profile(struct served server, const char *query)
{
    const char *script = "curl -s --fail --noproxy '*' \"$0\" | gzip -d | tr -d '\\0'";
    return RUN("sh", "-c", script, textf("%sprofile?%s", server.url, query))->out;
}

static uint64_t total_of_rows(const char *sums)
{
    uint64_t total = 0;
    const char *end = strstr(sums, "\"steps\":");
    for (const char *at = strstr(sums, "\"rows\":"); (at = strstr(at + 1, "\",")) && at < end;)
        total += strtoull(at + 2, NULL, 10);
    return total;
}

static uint64_t total_of_report(const char *folded)
{
    uint64_t ticks = 0;
    for (const char *end = folded; (end = strchr(end + 1, '\n'));)
        ticks += strtoull((const char *)memrchr(folded, ' ', end - folded), NULL, 10);
    return ticks * TICK;
}

static origin_id origin_of(struct profile *window, const char *host, const char *service)
{
    const struct label labels[] = {
        {profile_intern_string(window, "host"), profile_intern_string(window, host)},
        {profile_intern_string(window, "service"), profile_intern_string(window, service)}};
    return profile_intern_origin(
        window, &(struct origin){.labels = profile_intern_labels(window, labels, 2)});
}

/* `web` runs for `ticks`, and `cron` runs for 1 but waits for longer than anything. */
static void add_minute(const char *store, int minute, const char *host, uint64_t ticks)
{
    struct profile *window = window_create(SOME_HOUR + minute * MINUTE);
    profile_edit_info(window)->mode = PROFILE_WALL;
    profile_edit_info(window)->extent.kind = EXTENT_SLICE;
    origin_id web = origin_of(window, host, "web"), cron = origin_of(window, host, "cron");
    made_add(window, made_stack(window, "main:1 a:2"), web, THREAD_HOLDING_GIL, 0, ticks - 1);
    made_add(window, made_stack(window, "main:1 b:3"), web, THREAD_HOLDING_GIL, 0, 1);
    made_add(window, made_stack(window, "main:1 [lock]"), web, THREAD_WAITING, 0, 2);
    made_add(window, made_stack(window, "job:1"), cron, THREAD_RUNNING, 0, 1);
    made_add(window, made_stack(window, "job:2 [sleep]"), cron, THREAD_WAITING, 0, 500);
    made_add(window, made_stack(window, "job:3"), cron, THREAD_WAITING, 0, 7);
    made_add(window, made_stack(window, "job:1 [runnable] [throttled]"), cron, THREAD_RUNNABLE, 0,
             4);
    store_and_destroy(store, window);
}

/* Host a has minutes 0, 1 and 3, and host b has 0. */
static const char *make_fleet(void)
{
    add_minute(scratch_path("fleet/a"), 0, "a", 10);
    add_minute(scratch_path("fleet/a"), 1, "a", 20);
    add_minute(scratch_path("fleet/a"), 3, "a", 40);
    add_minute(scratch_path("fleet/deeper/b"), 0, "b", 80);
    return scratch_path("fleet");
}

Test(explore, sums_equal_the_report_of_the_same_selection)
{
    const char *fleet = make_fleet(), *copy = scratch_path("copy");
    assert_status(RUN("cp", "-r", scratch_path("fleet/a"), copy), 0);
    struct served server = SERVE("--from", fleet, "--from", copy);
    const struct {
        const char *query, *const *options;
    } cases[] = {
        {"", ARGS("-q")},
        {"by=service&by=host&limit=1", ARGS("-q")},
        {"since=" T1 "&step=60000&until=1773500700000", ARGS("--since", "1773500460")},
        {"until=" T1, ARGS("--until", "1773500460")},
        {"where=host=a&where=service!%3Dcron", ARGS("--where=host=a", "--where=service!=cron")},
        {"where=thread_state=", ARGS("--where", "thread_state=")},
        {"activity=lock&activity=sleep", ARGS("--focus", "\\[(lock|sleep)")},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *const *report = ARGS(pybpf_path(), "report", "-f", "raw", fleet);
        struct process *pybpf = process_start(words_join(report, cases[i].options), NULL);
        uint64_t expected = total_of_report(report_raw(process_wait(pybpf)));
        cr_assert_gt(expected, 0);
        cr_assert_eq(total_of_rows(get(server, textf("sums?%s", cases[i].query))), expected, "%s",
                     cases[i].query);
    }
}

Test(explore, sums_rank_by_cpu_and_tell_waits_and_gaps_apart)
{
    struct served server = SERVE("--from", make_fleet());
    assert_text(
        get(server, "sums?by=service&limit=1&since=" T0 "&until=" T1),
        "{\"since\":" T0 ",\"step\":0,\"keys\":[\"service\"],\"groups\":[[\"web\"],null],"
        "\"rows\":[[" T0 ",0,\"wall\",\"cpu\",900000000],[" T0 ",0,\"wall\",\"lock\",40000000],"
        "[" T0 ",1,\"wall\",\"cpu\",20000000],[" T0 ",1,\"wall\",\"sleep\",10000000000],"
        "[" T0 ",1,\"wall\",\"throttled\",80000000],[" T0 ",1,\"wall\",\"waiting\",140000000]],"
        "\"steps\":[{\"time\":" T0 ",\"mode\":\"wall\",\"windows\":2,\"hosts\":2,"
        "\"recorded\":120000000000,\"covered\":60000000000,\"lost\":60000000}],"
        "\"warnings\":[]}\n");
    const char *period = "step=60000&until=1773500700000&since=" T0;
    const char *idle = get(server, textf("sums?where=service=absent&%s", period));
    cr_assert_eq(count_occurrences(idle, "\"time\":"), 3);
    assert_lacks(idle, T2);
    cr_assert_eq(count_occurrences(get(server, textf("sums?where=host=b&%s", period)), "\"time\":"),
                 1);
    assert_contains(get(server, "labels"), "[\"host\",\"service\",\"thread_state\"]");
    assert_contains(get(server, "labels?activity=cpu&where=service=cron"),
                    "[\"host\",\"service\"]");
}

Test(explore, the_command_line_bounds_every_query)
{
    struct served server = SERVE("--from", make_fleet(), "--where", "host=a", "--until",
                                 "1773500520", "--group-by", "service");
    cr_assert_eq(total_of_rows(get(server, "sums?activity=cpu&until=1773600000000")), 32 * TICK);
    cr_assert_eq(total_of_rows(get(server, "sums?activity=cpu&where=host=a&where=host=b")),
                 32 * TICK);
    assert_contains(get(server, "sums?where=host=b"), "\"rows\":[],\"steps\":[]");
    assert_contains(get(server, "arrivals"), "\"first\":" T0 ",\"last\":" T1);
    const char *profile = get_profile(server, "activity=lock");
    assert_contains(profile, "\"2 windows from");
    assert_contains(profile, "\"service=web\"");
    assert_lacks(profile, "[sleep]");
    assert_contains(expect(ask(server, "profile?activity=io"), "422"), "kinds of time");
}

Test(explore, only_new_windows_are_read)
{
    const char *store = scratch_path("store");
    cr_assert_eq(mkdir(store, 0700), 0);
    scratch_write("store/.pybpf-lock", "");
    struct served server = SERVE("--from", store);
    assert_contains(get(server, "arrivals"), "\"first\":0,\"last\":0");
    for (int minute = 1; minute <= 40; minute++) /* enough for several readers */
        add_minute(store, minute, "a", 9);
    double mark = number_after(get(server, "arrivals"), "\"last\":");
    cr_assert_eq(mark, 1773500400000. + 40 * 60000);
    const char *before = strstr(get(server, "arrivals"), "\"mark\"");
    cr_assert_eq(total_of_rows(get(server, "sums?activity=cpu")), 400 * TICK);

    for (const char **path = window_paths(store); *path; path++)
        file_write(*path, "\1", 1);
    add_minute(store, 0, "late", 99);
    cr_assert(strncmp(strstr(get(server, "arrivals"), "\"mark\""), before, strcspn(before, ",")));
    cr_assert_eq(total_of_rows(get(server, "sums?activity=cpu")), 500 * TICK);
    const char *afresh = get(SERVE("--from", store, "-q"), "sums?activity=cpu");
    cr_assert_eq(total_of_rows(afresh), 100 * TICK);
    assert_contains(afresh, "\"warnings\":[\"skipped ");
    assert_contains(afresh, "\"and 30 more\"]");
}

/* Were it not, sums would be as right, and several times as slow. */
Test(explore, what_we_write_can_be_skimmed)
{
    add_minute(scratch_path("store"), 0, "a", 2);
    const struct process *gzip = RUN("gzip", "-dc", *window_paths(scratch_path("store")));
    AUTO_ARRAY char *skimmed = skim_pprof(gzip->out, gzip->out_size);
    assert_between(array_length(skimmed), 1, gzip->out_size - 1);
}

Test(explore, lists_incidents_by_their_own_time)
{
    struct served server = SERVE("--from", store_with_incidents());
    const char *all = get(server, "incidents");
    cr_assert_eq(count_occurrences(all, "\"headline\""), 3);
    assert_contains(all, "\"length\":3000,");
    assert_contains(all, "\"stack\":[\"main (app.py:1)\",\"wait (app.py:9)\"]");
    assert_contains(all, "\"leftOut\":4");
    const char *some = get(server, "incidents?where=kind=death&since=1773500525000");
    cr_assert_eq(count_occurrences(some, "\"headline\""), 1);
    assert_contains(some, "\"host\":\"b\"");
}

Test(explore, compares_by_rate_and_refuses_what_would_mislead)
{
    const char *fleet = make_fleet();
    ADD_WINDOW(scratch_path("fleet/c"), SOME_HOUR, "main 5", ARGS("host=c"));
    struct served server = SERVE("--from", fleet);
    const char *hosts = get_profile(server, "where=host=a&base_where=host=b");
    assert_contains(hosts, "\"names\":[\"host=b\",\"host=a\"],\"scales\":[3,1]");
    const char *times = get_profile(server, "where=host=a&since=" T1 "&base_until=" T1);
    assert_contains(times, "\"scales\":[2,1]");
    assert_contains(expect(ask(server, "profile?where=host=a&base_where=host=c"), "422"),
                    "cpu time cannot be compared with wall time");
    assert_contains(expect(ask(server, "profile?since=" T1 "&base_since=" T1), "422"), "same");
    assert_contains(expect(ask(server, "profile"), "422"), "cannot be added");
}

Test(explore, serves_only_sources_that_a_profile_named_and_that_ran)
{
    require_root();
    const char *store = scratch_path("store"), *kept = scratch_write("kept.py", "kept = 1\n");
    const char *edited = scratch_write("edited.py", "edited = 1\n");
    assert_status(RUN("touch", "-d", "2020-01-01", kept), 0);
    char host[256] = "";
    gethostname(host, sizeof(host) - 1);
    struct profile *window = window_create(SOME_HOUR);
    for (const char *const *path = ARGS(kept, edited); *path; path++)
        window_add_frame(window,
                         &(struct frame){.name = profile_intern_string(window, "<module>"),
                                         .file = profile_intern_string(window, *path),
                                         .line = 1},
                         ARGS(textf("host=%s", host)));
    store_and_destroy(store, window);
    assert_status(RUN("chmod", "-R", "a+rX", store, kept, edited), 0);
    struct served server =
        served_by(process_start(ARGS(scratch_copy(pybpf_path()), "serve", "--from", store),
                                &(struct process_options){.as_nobody = true}));
    expect(ask(server, textf("source?file=%s", kept)), "204");
    assert_lacks(get_profile(server, ""), "kept = 1");
    assert_text(get(server, textf("source?file=%s", kept)), "kept = 1\n");
    expect(ask(server, textf("source?file=%s", edited)), "204");

    struct served as_root = SERVE("--from", store);
    assert_contains(get_profile(as_root, ""), "as an ordinary user");
    expect(ask(as_root, textf("source?file=%s", kept)), "204");
}

Test(explore, refuses_bad_queries_and_says_why)
{
    static const char *const cases[][2] = {
        {"sums?since=yesterday", "since: 'yesterday' is not a whole number"},
        {"sums?until=99999999999999999", "until: '99999999999999999' is not"},
        {"sums?since=5&until=5", "since is not before until"},
        {"sums?step=1000", "step needs since"},
        {"sums?step=1&since=1&until=2002", "more than 2000 steps"},
        {"sums?where=host", "where: 'host' is not a condition"},
        {"sums?activity=nap", "'nap' is neither cpu nor a kind of wait"},
        {"sums?by=a&by=b&by=c&by=d&by=e", "more than 4 labels"},
        {"sums?limit=0", "limit: '0' is not from 1"},
        {"labels?step=1", "no parameter 'step'"},
        {"profile?base_since=2&base_until=1", "base_since is not before"},
        {"sums?by", "NAME=VALUE"},
        {"sums?by=%ff", "UTF-8"},
        {"sums?by=a%00b", "UTF-8"},
    };
    struct served server = SERVE("--from", make_fleet());
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *reason = expect(ask(server, cases[i][0]), "400");
        assert_contains(reason, cases[i][1]);
    }
    expect(ask(server, "absent"), "404");
    struct served small = SERVE("--from", scratch_path("fleet"), "--max-memory", "4K");
    for (int minute = 4; minute < 10; minute++)
        add_minute(scratch_path("fleet/a"), minute, "a", 2);
    assert_contains(
        expect(ask(small, "sums?by=service&step=60000&until=1773501000000&since=" T0), "422"),
        "the sums take more than the limit");
}

Test(explore, other_profiles_still_open_the_viewer)
{
    const char *fleet = make_fleet();
    scratch_write("fleet/a/saved.folded", "main 1\n");
    get(SERVE("--from", fleet), "sums");
    struct profile *loose = made_profile();
    profile_edit_info(loose)->mode = PROFILE_WALL;
    made_add(loose, made_stack(loose, "loose:1"), 0, THREAD_RUNNING, 0, 1);
    cr_assert_eq(rename(made_file(loose, "pprof"), scratch_path("fleet/loose.pb.gz")), 0);
    struct served server = SERVE("--from", fleet);
    expect(ask(server, "sums"), "404");
    assert_contains(get_profile(server, ""), "\"loose\"");
}

/* The ids of all its threads' children, each followed by a space. */
static const char *children_of(pid_t pid)
{
    glob_t found = {0};
    glob(textf("/proc/%d/task/*/children", pid), 0, NULL, &found);
    const char *children = "";
    for (size_t i = 0; i < found.gl_pathc; i++)
        children = textf("%s%s", children, file_read(found.gl_pathv[i], NULL));
    globfree(&found);
    return children;
}

static pid_t child_of(pid_t pid)
{
    return (pid_t)strtol(children_of(pid), NULL, 10);
}

/* A query's other child is the one that cancels it on the server. */
static pid_t curl_of(pid_t query)
{
    char *rest = (char *)children_of(query);
    for (pid_t child; (child = (pid_t)strtol(rest, &rest, 10));)
        if (text_equal(file_read(textf("/proc/%d/comm", child), NULL), "curl\n"))
            return child;
    return 0;
}

struct stuck {
    struct process *browser;
    pid_t query, curl;
};

static struct stuck get_stuck(struct served server)
{
    struct stuck stuck = {.browser = ask(server, "sums")};
    wait_until((stuck.query = child_of(server.pybpf->pid)));
    wait_until((stuck.curl = curl_of(stuck.query)));
    return stuck;
}

static bool is_gone(pid_t pid)
{
    char state = pid_state(pid);
    return !state || state == 'Z';
}

/* Its frozen server would never let it end by itself. */
static void await_end(struct stuck stuck)
{
    wait_until(!pid_state(stuck.query) && is_gone(stuck.curl));
}

static void assert_queries_are_bounded(struct served server)
{
    struct process *browser =
        START("curl", "--silent", "--noproxy", "*", "--no-buffer", "--parallel",
              "--parallel-immediate", textf("%ssums?limit=[1-25]", server.url));
    process_wait_for(browser, "too many queries are waiting");
    cr_assert_eq(count_occurrences(children_of(server.pybpf->pid), " "), 8);
    process_stop(browser, SIGKILL);
    wait_until(!child_of(server.pybpf->pid));
}

static void assert_stuck_queries_end(struct served server, struct served other)
{
    struct stuck stuck = get_stuck(server);
    expect(ask(server, "sums?limit=0"), "400");
    cr_assert(process_is_alive(stuck.browser));
    process_stop(stuck.browser, SIGKILL);
    await_end(stuck);

    stuck = get_stuck(server);
    cr_assert_eq(kill(stuck.query, SIGKILL), 0);
    assert_contains(expect(stuck.browser, "422"), "ended by SIGKILL");
    await_end(stuck);

    stuck = get_stuck(server);
    assert_status(process_stop(server.pybpf, SIGTERM), 0);
    await_end(stuck);

    stuck = get_stuck(other);
    process_stop(other.pybpf, SIGKILL);
    wait_until(is_gone(stuck.query) && is_gone(stuck.curl));
}

Test(explore, a_server_adds_to_a_store_and_its_queries_can_be_ended)
{
    struct clickhouse clickhouse = clickhouse_start(0);
    const char *fleet = make_fleet(), *url = clickhouse_url(clickhouse, "profiles");
    const char *query = "sums?by=service&by=host&step=60000&until=1773500700000&since=" T0;
    const char *expected = get(SERVE("--from", fleet), query);
    assert_status(RUN_PYBPF("push", scratch_path("fleet/a"), url), 0);
    assert_status(RUN_PYBPF("push", scratch_path("fleet/deeper/b"), url), 0);
    const char *credentials =
        scratch_write("credentials", "PYBPF_USER=writer\nPYBPF_PASSWORD=" CLICKHOUSE_PASSWORD "\n");
    struct served server =
        served_by(START_SCRIPT("exec 5< <(cat %s); wait $!; exec pybpf serve --from %s --from "
                               "fleet/a --credentials /dev/fd/5",
                               credentials, url));
    assert_text(get(server, query), expected);
    assert_refused(RUN_PYBPF("serve", "--from", clickhouse_url(clickhouse, "absent")), 1, "absent");
    clickhouse_sql(clickhouse, "DROP TABLE profiles.pybpf_incidents"); /* as pybpf 0.1.0 left it */
    assert_text(get(server, "incidents"),
                "{\"incidents\":[],\"leftOut\":0,\"warnings\":[\"incidents are not marked: the "
                "database profiles has no table of them\"]}\n");

    cr_assert_eq(chmod(credentials, 0600), 0);
    struct served other = SERVE("--from", url, "--credentials", credentials);
    assert_text(get(other, query), expected);
    scratch_write("credentials", "PYBPF_USER=writer\nPYBPF_PASSWORD=expired-secret\n");
    const char *refusal = expect(ask(other, query), "422");
    assert_contains(refusal, "check PYBPF_USER");
    assert_lacks(refusal, "expired-secret");

    cr_assert_eq(kill(clickhouse.process->pid, SIGSTOP), 0);
    assert_queries_are_bounded(server);
    assert_stuck_queries_end(server, other);
}
