/* Which answers count as a server's success, and how curl is asked for them. */
#include <sys/stat.h>

#include "support/test.h"
#include "support/windows.h"

#define STORE scratch_path("store")
#define OK "HTTP/1.0 200 OK\r\n"
#define SIGNED OK "x-clickhouse-server-display-name: a\r\n"
#define EXCEPTION "Code: 241. DB::Exception: Memory limit exceeded\n"

struct bad_answer {
    const char *bytes;
    const char *complaint;
};

static const struct bad_answer strangers[] = {
    {OK "Content-Type: text/html\r\n\r\n<html>Sign in", "answered 200: <html>Sign in"},
    {OK "\r\n\x9c\x1b[2J\x07\xff", "\\x1b[2J"},
    {OK "\r\n", "this is not what"},
    {"HTTP/1.1 100 Continue\r\nX-ClickHouse-Summary: {}\r\nContent-Type: application/proto\r\n"
     "\r\n" OK "\r\n",
     "this is not what"},
};

static const struct bad_answer exceptions[] = {
    {SIGNED "\r\n" EXCEPTION, "Memory limit"},
    {SIGNED "X-ClickHouse-Exception-Code: 241\r\n\r\n", "exception 241"},
    /* These are as long as whole rows of a report's sums. */
    {SIGNED "\r\n0123456789abcdef" EXCEPTION, "Memory limit"},
    {SIGNED "\r\n\r\n__exception__\r\ntag-567890\r\n" EXCEPTION "48 \r\n__exception__\r\n",
     "Memory limit"},
};

/* Gives the URL of a server that sends the file "answer", and makes a store of one window. */
static const char *start_canned(const char *scheme)
{
    ADD_WINDOW(STORE, clock_unix() - MINUTE, "main 1");
    setenv("no_proxy", "*", true);
    struct process *server = START_TARGET(python_default(), "canned_server.py", scratch_folder());
    long port = strtol(process_wait_for(server, "port "), NULL, 10);
    return textf("%s+http://127.0.0.1:%ld/p", scheme, port);
}

Test(server_answers, what_a_proxy_refuses_is_offered_again_however_old)
{
    const char *url = start_canned("pyroscope");
    ADD_WINDOW(STORE, SOME_HOUR, "old 1");
    scratch_write("answer", "HTTP/1.1 400 Bad\r\nContent-Type: text/html\r\n\r\n<html>");
    assert_refused(RUN_PYBPF("push", STORE, url), 1, "answered 400");
    scratch_write("answer", OK "Content-Type: application/proto\r\n\r\n");
    assert_refused(RUN_PYBPF("push", STORE, url), 0, "sent 2 windows");
}

static void assert_failures(const char *const *command, const struct bad_answer *answers,
                            size_t count)
{
    for (size_t i = 0; i < count; i++) {
        scratch_write("answer", answers[i].bytes);
        assert_refused(process_wait(process_start(command, NULL)), 1, answers[i].complaint);
    }
}

Test(server_answers, only_clickhouse_itself_takes_an_insert)
{
    const char *url = start_canned("clickhouse");
    const char *const *push = ARGS(pybpf_path(), "push", STORE, url);
    assert_failures(push, strangers, COUNT_OF(strangers));
    assert_failures(push, exceptions, COUNT_OF(exceptions));
    assert_failures(push, &(struct bad_answer){SIGNED "\r\nOk.\n", "this is not what"}, 1);
    scratch_write("answer", SIGNED "\r\n");
    assert_refused(RUN_PYBPF("push", STORE, url), 0, "sent 1 window ");
}

Test(server_answers, only_clickhouse_itself_answers_a_report)
{
    const char *const *report = ARGS(pybpf_path(), "report", start_canned("clickhouse"));
    assert_failures(report, strangers, COUNT_OF(strangers));
    assert_failures(report, exceptions, COUNT_OF(exceptions));
}

Test(server_answers, only_clickhouse_itself_creates_tables)
{
    const char *url = start_canned("clickhouse");
    scratch_write("answer.1", "HTTP/1.0 404 Not Found\r\n\r\nCode: 60. DB::Exception: no table\n");
    scratch_write("answer", OK "\r\n");
    assert_refused(RUN_PYBPF("push", STORE, url), 1, "cannot create the tables: this is not");
}

Test(server_answers, only_pyroscope_itself_takes_a_push)
{
    static const struct bad_answer near_misses[] = {
        {OK "Content-Type: application/proto\r\n\r\nnoise", "this is not what Pyroscope"},
        {OK "Content-Type: application/protobuf\r\n\r\n", "this is not what Pyroscope"},
    };
    const char *url = start_canned("pyroscope");
    const char *const *push = ARGS(pybpf_path(), "push", STORE, url);
    assert_failures(push, strangers, COUNT_OF(strangers));
    assert_failures(push, near_misses, COUNT_OF(near_misses));
    scratch_write("answer", OK "content-type: application/proto\r\n\r\n");
    assert_refused(RUN_PYBPF("push", STORE, url), 0, "sent 1 window ");
}

Test(server_answers, an_echo_of_the_password_is_masked)
{
    const char *url = start_canned("clickhouse");
    setenv("PYBPF_USER", "me", true);
    setenv("PYBPF_PASSWORD", "hunter2", true);
    scratch_write("answer", OK "\r\nhunter2 in Basic bWU6aHVudGVyMg== is wrong");
    assert_refused(RUN_PYBPF("push", STORE, url), 1, ": ******* in Basic **************** is");
}

Test(server_answers, curl_reads_its_numbers_in_the_c_locale)
{
    ADD_WINDOW(STORE, SOME_HOUR, "main 1");
    const char *given = scratch_path("given");
    const char *spy = "#!/bin/sh\n{ tr '\\0' '\\n' </proc/$$/environ; cat; } >\"$GIVEN\"; exit 7\n";
    chmod(scratch_write("curl", spy), 0700);
    setenv("GIVEN", given, true);
    setenv("PATH", textf("%s:%s", scratch_folder(), getenv("PATH")), true);
    setenv("LC_ALL", "de_DE.UTF-8", true);
    assert_status(RUN_PYBPF("push", STORE, "clickhouse+http://127.0.0.1/p", "--timeout=1.05"), 1);
    const char *text = file_read(given, NULL);
    assert_contains(text, "\nLC_ALL=C\n");
    assert_lacks(text, "LC_ALL=de");
    assert_contains(text, "\nmax-time = 1.050\n");
}
