/* Pushes to the Collector's otlpreceiver, and compares what it decoded with `report`. */
#include "servers/auth.h"
#include "support/test.h"
#include "support/windows.h"

#define STORE scratch_path("store")
#define PUSH(url) RUN_PYBPF("push", STORE, url)
#define SET(option, value) setenv(OTLP_VARIABLE_PREFIX option, value, true)
#define RECEIVED(...) received(ARGS(__VA_ARGS__))

static struct process *receiver;

/* The receiver does not say which port it picked, so each test takes a loopback address. */
static const char *host(void)
{
    return textf("127.%d.%d.%d", 128 + (getpid() >> 16), getpid() >> 8 & 255, getpid() & 255);
}

/* `settings` are more members of its JSON, each after a comma. Gives the URL without TLS. */
static const char *start_receiver(const char *busy, const char *settings)
{
    setenv("no_proxy", "*", true);
    const char *program = BUILD_FOLDER "/otlp-receiver";
    receiver =
        START(program, "-busy", busy, textf("{\"endpoint\": \"%s:14318\"%s}", host(), settings));
    process_wait_for(receiver, "ready\n");
    return textf("otlp+http://%s:14318", host());
}

/* What received.py prints. */
static const char *received(const char *const *options)
{
    cr_assert(process_is_alive(receiver), "%s", receiver->err);
    const char *const *command =
        ARGS(python_default()->path, PROJECT_ROOT "/tests/collector/received.py",
             scratch_write("received", receiver->out));
    const struct process *check = process_wait(process_start(words_join(command, options), NULL));
    assert_status(check, 0);
    return check->out;
}

/* Its lines are sorted as received.py's are. */
static const char *sorted(const char *lines)
{
    cr_assert(*lines);
    return RUN("env", "LC_ALL=C", "sort", scratch_write("unsorted", lines))->out;
}

Test(collector, a_recording_keeps_every_stack_and_count)
{
    require_bpf();
    const char *url = start_receiver("0", "");
    scratch_write("job.py", "import json, os, time\n"
                            "def größe():\n"
                            "    while time.process_time() < 1.5: json.dumps([list(range(99))])\n"
                            "child = os.fork()\n"
                            "größe()\n"
                            "if child: os.wait()\n");
    const struct process *record = RUN_SCRIPT(
        "pybpf record --sampler bpf -s -t -r 500 --every 1s --store store --push %s $PY job.py",
        url);
    assert_status(record, 0);
    cr_assert_geq(window_count(STORE), 2);
    const char *folded = RECEIVED("pid=process.pid", "host=host.name");
    assert_contains(folded, "größe (job.py:3)");
    assert_text(folded, sorted(REPORT(STORE, "--group-by", "pid", "--group-by", "host")));
    const char *described = RECEIVED("--describe");
    assert_contains(described, "sample thread.id=");
    assert_contains(described, " thread_state='holding_gil' tid=");
}

Test(collector, a_store_of_the_first_release_arrives_whole)
{
    const char *url = start_receiver("0", "");
    const char *released = PROJECT_ROOT "/tests/data/store-v1";
    assert_status(RUN("cp", "-r", released, STORE), 0);
    assert_status(PUSH(url), 0);
    assert_text(RECEIVED("service=service.name"), sorted(REPORT(STORE, "--group-by", "service")));
}

Test(collector, a_large_window_goes_in_parts_once)
{
    const char *url = start_receiver("0", "");
    struct text_buffer buffer;
    FILE *folded = text_buffer_open(&buffer);
    for (int i = 0; i < 23000; i++)
        fprintf(folded, "main (a.py:%d);f%0100d (b.py:2) %d\n", i % 7 + 1, i, i % 5 + 1);
    ADD_WINDOW(STORE, SOME_HOUR, keep(text_buffer_close(&buffer)));
    SET("COMPRESSION", "none");
    assert_status(PUSH(url), 0);
    assert_status(PUSH(url), 0);
    assert_text(RECEIVED(NULL), sorted(REPORT(STORE)));
    cr_assert_gt(count_occurrences(receiver->out, "\"dictionary\""), 2);
}

Test(collector, labels_become_the_conventions_attributes)
{
    const char *url = start_receiver("0", "");
    ADD_WINDOW(STORE, SOME_HOUR, "main (a.py:1) 2",
               ARGS("service=gunicorn", "app=shop.wsgi", "host=web-1", "comm=python3",
                    "python=3.13.1", "container=3f2a9c1d0b7e", "pod=shop-0", "namespace=prod",
                    "container_name=web", "endpoint=/users/<id>", "tid=7", "thread_ident=8",
                    "thread_name=worker", "test=a.py::b", "service.version=2", "team=名",
                    "__name__=x", "service_name=y"));
    ADD_WINDOW(STORE, SOME_HOUR + MINUTE, "main (a.py:1) 2", ARGS("service.name=mine", "app=a"));
    ADD_WINDOW(STORE, SOME_HOUR + 2 * MINUTE, "main (a.py:1) 2");
    assert_status(PUSH(url), 0);
    assert_contains(
        RECEIVED("--describe"),
        "\nresource container.id='3f2a9c1d0b7e' host.name='web-1' k8s.container.name='web' "
        "k8s.namespace.name='prod' k8s.pod.name='shop-0' process.pid=4242 "
        "process.runtime.version='3.13.1' process.title='python3' service.name='shop.wsgi' "
        "service.version='2'\n"
        "resource process.pid=4242 service.name='mine'\n"
        "resource process.pid=4242 service.name='python'\n"
        "sample\n"
        "sample app='a'\n"
        "sample endpoint='/users/<id>' label___name__='x' label_service_name='y' "
        "service='gunicorn' team='名' test.case.name='a.py::b' thread.id=8 thread.name='worker' "
        "tid='7'\n");
}

Test(collector, too_many_labels_and_frames_leave_the_service_and_the_innermost)
{
    const char *url = start_receiver("0", "");
    const char *labels[33] = {"host=web-1", textf("service=%03000d", 1)};
    for (int i = 2; i < 32; i++)
        labels[i] = textf("a%d=b", i);
    const char *stack = "innermost 1";
    for (int i = 0; i < 1100; i++)
        stack = textf("f;%s", stack);
    ADD_WINDOW(STORE, SOME_HOUR, stack, labels);
    assert_status(PUSH(url), 0);
    const char *folded = RECEIVED("host=host.name");
    cr_assert(text_starts_with(folded, "host=web-1;[truncated];f;"), "%s", folded);
    cr_assert(text_ends_with(folded, ";f;innermost 1\n"), "%s", folded);
}

Test(collector, each_mode_has_the_type_that_pyroscope_expects)
{
    const char *url = start_receiver("0", "");
    ADD_WINDOW(STORE, SOME_HOUR, "on_cpu 3", .rate = 50);
    ADD_WINDOW(STORE, SOME_HOUR + MINUTE, "waits 3", .mode = PROFILE_WALL);
    ADD_WINDOW(STORE, SOME_HOUR + 2 * MINUTE, "awaits 4", .mode = PROFILE_TASKS, .overrun = 2);
    assert_status(PUSH(url), 0);
    assert_text(RECEIVED(NULL), "awaits 40000000\non_cpu 3\nwaits 30000000\n");
    assert_contains(RECEIVED("--describe"),
                    "\nprofile samples/count each 20000000 cpu/nanoseconds "
                    "at 1773500400000000000 for 60000000000 pybpf.samples.lost=3\n"
                    "profile task_wall/nanoseconds each 10000000 task_wall/nanoseconds "
                    "at 1773500520000000000 for 60000000000 pybpf.samples.lost=5\n"
                    "profile wall/nanoseconds each 10000000 wall/nanoseconds "
                    "at 1773500460000000000 for 60000000000 pybpf.samples.lost=3\n");
}

Test(collector, frames_keep_their_file_kind_and_binary)
{
    const char *url = start_receiver("0", "");
    AUTO(profile_destroyp) struct profile *window = window_create(SOME_HOUR);
#define TEXT(text) profile_intern_string(window, text)
    const struct frame frames[] = {
        {FRAME_PYTHON, .name = TEXT("f"), .file = TEXT("/srv/a.py"), .short_file = TEXT("a.py"),
         .line = 9, .first_line = 7},
        {FRAME_NATIVE, .name = TEXT("memcpy"), .short_file = TEXT("libc.so"),
         .binary = TEXT("/lib/libc.so"), .build_id = TEXT("ab12")},
        {FRAME_GC, .name = TEXT("[gc]")},
    };
    for (size_t i = 0; i < COUNT_OF(frames); i++)
        window_add_frame(window, &frames[i], NULL);
    window_store(STORE, window);
    assert_status(PUSH(url), 0);
    assert_contains(RECEIVED("--describe"),
                    "location [gc] :0\n"
                    "location f (a.py) /srv/a.py:7  profile.frame.type='cpython'\n"
                    "location memcpy (libc.so) /lib/libc.so:0 /lib/libc.so "
                    "process.executable.build_id.gnu='ab12' profile.frame.type='native'\n");
}

Test(collector, a_throttled_push_waits_as_told)
{
    const char *url = start_receiver("1", "");
    ADD_WINDOW(STORE, SOME_HOUR, "main 1");
    uint64_t began = clock_now();
    assert_status(PUSH(url), 0);
    cr_assert_geq(clock_now() - began, 2 * SECOND);
    assert_text(RECEIVED(NULL), "main 1\n");
}

Test(collector, its_refusals_are_explained)
{
    const char *url = start_receiver("0", ", \"max_request_body_size\": 20");
    ADD_WINDOW(STORE, SOME_HOUR, "main 1");
    assert_refused(PUSH(textf("%s/elsewhere", url)), 1, "a Collector needs a profiles pipeline");
    assert_refused(PUSH(url), 1, "answered 400: http: request body too large; it must not be sent");
}

static void make_certificate(const char *name)
{
    assert_status(RUN(require_tool("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes",
                      "-subj", textf("/CN=%s", name), "-addext",
                      textf("subjectAltName=IP:%s", host()), "-out", scratch_path(name), "-keyout",
                      scratch_path(textf("%s.key", name))),
                  0);
}

Test(collector, both_sides_show_certificates)
{
    make_certificate("server");
    make_certificate("client:1"); /* curl gives a colon a meaning */
    start_receiver("0", textf(", \"tls\": {\"cert_file\": \"%s\", \"key_file\": \"%s\", "
                              "\"client_ca_file\": \"%s\"}",
                              scratch_path("server"), scratch_path("server.key"),
                              scratch_path("client:1")));
    ADD_WINDOW(STORE, SOME_HOUR, "main 1");
    SET("ENDPOINT", textf("https://%s:14318", host()));
    assert_refused(PUSH("otlp"), 1, "the certificate of the server's authority");
    SET("CERTIFICATE", scratch_path("server"));
    assert_refused(PUSH("otlp"), 1, "no answer from");
    SET("PROFILES_CLIENT_KEY", scratch_path("client:1.key"));
    assert_refused(PUSH("otlp"), 2, "a key and no certificate");
    SET("CLIENT_CERTIFICATE", scratch_path("absent"));
    assert_refused(PUSH("otlp"), 1, "as PEM files");
    SET("CLIENT_CERTIFICATE", scratch_path("client:1"));
    assert_status(PUSH("otlp"), 0);
    assert_text(RECEIVED(NULL), "main 1\n");
}
