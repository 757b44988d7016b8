/* OTLP's answers and variables, against canned answers. tests/collector/ has the real receiver. */
#include <sys/stat.h>

#include "base/log.h"
#include "servers/server.h"
#include "support/test.h"
#include "support/windows.h"

#define STORE scratch_path("store")
#define PUSH(...) RUN_PYBPF("push", STORE, __VA_ARGS__)
#define SET(option, value) setenv(OTLP_VARIABLE_PREFIX option, value, true)
#define ANSWER(status) "HTTP/1.0 " #status " -\r\nContent-Type: application/x-protobuf\r\n"
#define TAKEN ANSWER(200) "\r\n"

/* Gives the URL of a server that takes everything, and makes a store of one window. */
static const char *start_canned(void)
{
    ADD_WINDOW(STORE, SOME_HOUR, "main 1");
    setenv("no_proxy", "*", true);
    scratch_write("answer", TAKEN);
    struct process *server = START_TARGET(python_default(), "canned_server.py", scratch_folder());
    return textf("otlp+http://127.0.0.1:%ld", strtol(process_wait_for(server, "port "), NULL, 10));
}

/* "" when it was not made. */
static const char *request(int number)
{
    const char *path = scratch_path(textf("request.%d", number));
    return file_exists(path) ? file_read(path, NULL) : "";
}

static bool body_has(int number, const char *text)
{
    size_t size;
    const char *body = file_read(scratch_path(textf("body.%d", number)), &size);
    return memmem(body, size, text, strlen(text));
}

Test(otlp, only_a_receiver_takes_a_push)
{
    static const char *const strangers[] = {
        "HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n<html>Sign in",
        "HTTP/1.0 200 OK\r\n\r\n", TAKEN "<html>", TAKEN "hi", /* parses, as an unknown field */
    };
    const char *url = start_canned();
    for (size_t i = 0; i < COUNT_OF(strangers); i++) {
        scratch_write("answer", strangers[i]);
        assert_refused(PUSH(url), 1, "this is not what an OTLP receiver answers");
    }
    scratch_write("answer", "\x01\x06\x04 has no status line, as a gRPC server's greeting");
    assert_refused(PUSH(url), 1, "give the server's HTTP port");
    scratch_write("answer", ANSWER(202) "\r\n");
    assert_refused(PUSH(url), 1, "answered 202");
    scratch_write("answer", "HTTP/1.0 400 Bad\r\nContent-Type: text/html\r\n\r\n<html>");
    assert_refused(PUSH(url), 1, "answered 400");
    scratch_write("answer", "HTTP/1.0 500 -\r\n\r\noops");
    assert_refused(PUSH(url), 1, "answered 500: oops; the next push will send");
    scratch_write("answer", TAKEN);
    assert_refused(PUSH(url), 0, "sent 1 window ");
}

Test(otlp, a_warning_is_shown_and_the_window_delivered)
{
    const char *url = start_canned();
    scratch_write("answer", TAKEN "\n\x06\x12\x04slow");
    const struct process *push = PUSH(url);
    assert_status(push, 0);
    assert_contains(push->err, "sent 1 window ");
    assert_contains(push->err, "answered 200: slow");
}

Test(otlp, what_is_rejected_is_neither_delivered_nor_sent_again)
{
    const char *url = start_canned();
    struct profile *window = window_create(SOME_HOUR + MINUTE);
    struct frame frame = {.name = profile_intern_string(window, "main")};
    window_add_frame(window, &frame, ARGS("service=first"));
    window_add_frame(window, &frame, ARGS("service=second"));
    window_store(STORE, window);
    profile_destroy(window);
    SET("COMPRESSION", "none");
    scratch_write("answer.2", TAKEN "\n\x07\x08\x01\x12\x03old");
    scratch_write("answer.3", ANSWER(502) "\r\n");
    assert_refused(PUSH(url), 1, "was refused: 1 of its profiles: http://127.0.0.1:");

    ADD_WINDOW(STORE, SOME_HOUR + 2 * MINUTE, "main 1");
    scratch_write("answer.5", ANSWER(400) "\r\n\x08\x03\x12\x05wrong");
    assert_refused(PUSH(url), 1, "answered 400: wrong; it must not be sent again");
    cr_assert(body_has(2, "first") && body_has(4, "second"));
    ADD_WINDOW(STORE, SOME_HOUR + 3 * MINUTE, "main 1");
    scratch_write("answer.6", ANSWER(500) "\r\n\x08\x0d\x12\x04oops");
    assert_refused(PUSH(url), 1, "answered 500: oops; it must not be sent again");
    const struct process *push = PUSH(url);
    assert_status(push, 0);
    assert_contains(push->err, "still lacks 3 windows");
    assert_text(request(7), "");
}

Test(otlp, a_short_retry_after_is_waited_for)
{
    const char *url = start_canned();
    scratch_write("answer.1", ANSWER(503) "Retry-After: 1\r\n\r\n");
    assert_refused(PUSH(url), 0, "sent 1 window ");
    cr_assert_geq(number_after(request(2), "at ") - number_after(request(1), "at "), 1);
    assert_status(RUN("cmp", scratch_path("body.1"), scratch_path("body.2")), 0);
}

Test(otlp, a_long_retry_after_holds_later_pushes_too)
{
    static const char *const delays[] = {"3000", "Fri, 31 Dec 2100 23:59:59 GMT"};
    const char *url = start_canned();
    ADD_WINDOW(STORE, SOME_HOUR + MINUTE, "main 1");
    for (int i = 0; i < (int)COUNT_OF(delays); i++) {
        const char *own = textf("%s/%d", url, i);
        scratch_write("answer", textf(ANSWER(429) "Retry-After: %s\r\n\r\n", delays[i]));
        assert_refused(PUSH(own), 1, "answered 429");
        assert_refused(PUSH(own), 1, "has asked for no request before");
        assert_text(request(i + 2), "");
    }
}

Test(otlp, headers_reach_the_server_and_no_message)
{
    const char *url = start_canned();
    SET("HEADERS", "other=1");
    SET("PROFILES_HEADERS", " Authorization = Bearer%20hunter2 ,key=a%2Cb=\"c\",,empty=,"
                            "content-type=text/plain,x-scope-orgid=team");
    scratch_write("answer", ANSWER(401) "\r\n\x08\x10\x12\x0ahunter2 no");
    assert_refused(PUSH(url), 1, "401: ******* no; check OTEL_EXPORTER_OTLP_HEADERS");
    assert_contains(request(1), "\nPOST /v1development/profiles ");
    assert_contains(request(1), "\nContent-Encoding: gzip\nX-Scope-OrgID: team\n"
                                "Authorization: Bearer hunter2\nkey: a,b=\"c\"\nempty: \n");
    assert_lacks(request(1), "other");
    assert_lacks(request(1), "text/plain");

    setenv("PYBPF_TOKEN", "ours", true);
    assert_status(PUSH(url), 1);
    assert_contains(request(2), "Bearer ours\n");
    assert_lacks(request(2), "hunter2");

    static const char *const wrong[] = {"hunter2", "a=hunter2%0d%0aB: c", "a=hunter2%00",
                                        "@hunter2=a"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        SET("PROFILES_HEADERS", wrong[i]);
        const struct process *push = PUSH(url);
        assert_refused(push, 2, "OTEL_EXPORTER_OTLP_PROFILES_HEADERS");
        assert_lacks(push->err, "hunter2");
    }
}

/* Contacts nobody. `file` is the text of the credentials. */
static bool gets_headers(const char *url, const char *file)
{
    const char *path = scratch_write("secrets", file);
    chmod(path, 0600);
    struct error err;
    AUTO(server_destroyp) struct server *server = server_create(url, path, &err);
    cr_assert(server, "%s", err.cause);
    return server->auth.headers;
}

Test(otlp, headers_for_another_endpoint_stay_behind)
{
    const char *url = start_canned();
    SET("ENDPOINT", "https://vendor.invalid:4317");
    SET("HEADERS", "key=hunter2");
    const struct process *push = PUSH(url);
    assert_status(push, 0);
    assert_contains(push->err, "not sending OTEL_EXPORTER_OTLP_HEADERS to http://127.0.0.1:");
    assert_contains(request(1), "POST");
    assert_lacks(request(1), "hunter2");

    log_set_level(LOG_LEVEL_QUIET);
    cr_assert(gets_headers("otlp", ""));
    cr_assert(gets_headers("otlp+https://Vendor.invalid", ""));
    cr_assert_not(gets_headers("otlp+http://vendor.invalid", ""));
    cr_assert_not(gets_headers("otlp+https://vendor.invalid.other", ""));
    cr_assert_not(gets_headers("otlp", OTLP_VARIABLE_PREFIX "ENDPOINT=https://other"));
    cr_assert(gets_headers("otlp+https://other", OTLP_VARIABLE_PREFIX "HEADERS=key=own"));
    SET("ENDPOINT", "[::1]:4317");
    cr_assert(gets_headers("otlp+http://[::1]", ""));
    cr_assert_not(gets_headers("otlp+http://[::2]", ""));
    SET("PROFILES_ENDPOINT", "https://other");
    cr_assert(gets_headers("otlp", ""));
    SET("PROFILES_HEADERS", "key=own");
    cr_assert_not(gets_headers("otlp+https://third", ""));
    SET("PROFILES_ENDPOINT", "");
    cr_assert(gets_headers("otlp+https://third", ""));
}

Test(otlp, a_launched_command_keeps_the_variables_but_gets_none_of_the_file)
{
    const char *url = start_canned();
    SET("HEADERS", "key=shared");
    SET("ENDPOINT", url + strlen("otlp+"));
    const char *file = scratch_write("secrets", OTLP_VARIABLE_PREFIX "PROFILES_HEADERS=key=own\n");
    chmod(file, 0600);
    const struct process *record =
        RUN_PYBPF("record", "--store", STORE, "--push", "otlp", "--credentials", file, "--",
                  python_default()->path, "-c", "import os; print(os.environ)");
    assert_status(record, 0);
    assert_contains(record->out, "key=shared");
    assert_lacks(record->out, "key=own");
    assert_contains(request(1), "\nkey: own\n");
}

/* Contacts nobody. Gives where it would send, or why not. */
static const char *address_of(const char *url)
{
    struct error err;
    AUTO(server_destroyp) struct server *server = server_create(url, NULL, &err);
    return textf("%s", server ? server->destination.address : err.cause);
}

Test(otlp, the_url_or_else_the_variables_give_the_address)
{
    assert_text(address_of("otlp"), "http://localhost:4318/v1development/profiles");
    SET("ENDPOINT", "http://a/base/");
    SET("PROFILES_ENDPOINT", "");
    assert_text(address_of("otlp"), "http://a/base/v1development/profiles");
    SET("PROFILES_ENDPOINT", "https://b:1/as/is/");
    assert_text(address_of("otlp"), "https://b:1/as/is/");
    SET("PROFILES_ENDPOINT", "https://b");
    assert_text(address_of("otlp"), "https://b/");
    SET("PROFILES_ENDPOINT", "https://me:hunter2@b");
    assert_text(address_of("otlp"),
                "OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT is not a plain http or https URL");
    SET("PROTOCOL", "gRPC");
    assert_contains(address_of("otlp"), "OTEL_EXPORTER_OTLP_PROTOCOL asks for gRPC");
    assert_text(address_of("otlp+http://c"), "http://c:4318/v1development/profiles");
    assert_text(address_of("otlp+https://c/p/v1development/profiles"),
                "https://c/p/v1development/profiles");
    assert_contains(address_of("pyroscope"), "unknown scheme");
}

Test(otlp, curl_gets_the_timeout_and_no_secret_in_its_arguments)
{
    const char *url = start_canned(), *given = scratch_path("given");
    chmod(scratch_write("curl", "#!/bin/sh\n{ echo \"$*\"; cat; } >\"$GIVEN\"; exit 7\n"), 0700);
    setenv("GIVEN", given, true);
    setenv("PATH", textf("%s:%s", scratch_folder(), getenv("PATH")), true);
    SET("HEADERS", "key=hunter2");
    SET("TIMEOUT", "1500");
    assert_status(PUSH(url), 1);
    cr_assert(text_starts_with(file_read(given, NULL), "-q --config -\n"));
    assert_contains(file_read(given, NULL), "\nmax-time = 1.500\n");
    assert_status(PUSH(url, "--timeout=2s"), 1);
    assert_contains(file_read(given, NULL), "\nmax-time = 2.000\n");
    SET("TIMEOUT", "5s");
    const struct process *push = PUSH(url);
    assert_contains(push->err, "ignoring OTEL_EXPORTER_OTLP_TIMEOUT");
    assert_contains(file_read(given, NULL), "\nmax-time = 30.000\n");
}
