/* `dump --group` of a gunicorn in which one request hangs. */
#include "support/dump.h"
#include "support/test.h"

/* Each worker also has a thread of the application's that sleeps, and has for longer. */
#define APPLICATION                                                                                \
    "import os, socket, threading, time\n"                                                         \
    "def heartbeat():\n"                                                                           \
    "    while True: time.sleep(1000)\n"                                                           \
    "def query():\n"                                                                               \
    "    ours, theirs = socket.socketpair()\n"                                                     \
    "    os.write(2, b'querying\\n')\n"                                                            \
    "    ours.recv(1)\n"                                                                           \
    "def app(environ, start_response): query()\n"                                                  \
    "threading.Thread(target=heartbeat, daemon=True).start()\n"                                    \
    "os.write(2, b'loaded\\n')\n"
#define CLIENT                                                                                     \
    "import socket, sys\n"                                                                         \
    "peer = socket.socket(socket.AF_UNIX)\n"                                                       \
    "peer.connect(sys.argv[1])\n"                                                                  \
    "peer.sendall(b'GET / HTTP/1.0\\r\\n\\r\\n')\n"                                                \
    "peer.recv(1)\n"

static struct process *start_stuck(const char *worker_class, const char *threads)
{
    scratch_write("shop.py", APPLICATION);
    const char *socket = scratch_path("socket");
    struct process *master =
        START(python_require("web-3.12")->path, "-m", "gunicorn", "-w", "2", "-k", worker_class,
              "--threads", threads, "-t", "600", "-b", textf("unix:%s", socket), "--chdir",
              scratch_folder(), "--no-control-socket", "shop:app");
    wait_until(process_is_alive(master) && count_occurrences(master->err, "loaded\n") == 2);
    START(python_default()->path, "-c", CLIENT, socket);
    process_wait_for(master, "querying\n");
    clock_sleep(2 * SECOND); /* a wait is long after one */
    return master;
}

static void assert_order(const struct process *master, const char *sampler, bool is_timed)
{
    json_t *dump = DUMP("-s", "--group", "--sampler", sampler, "-p", master->pid_text);
    json_t *first = json_array_get(dump, 0);
    cr_assert(text_ends_with(dump_stack(first), ";app;query"), "%s", dump_stack(first));
    cr_assert_eq(json_is_real(json_object_get(json_object_get(first, "wait"), "seconds")),
                 is_timed);
    const char *text =
        RUN_PYBPF("dump", "-s", "--group", "--sampler", sampler, "-p", master->pid_text)->out;
    assert_contains(text, "First because it stays in one wait, in your own code, inside a request");

    /* A master that has just woken for its round is not idle. */
    json_t *last;
    wait_until((dump = DUMP("-s", "--group", "--sampler", sampler, "-p", master->pid_text),
                last = json_array_get(dump, json_array_size(dump) - 1),
                json_integer_value(json_object_get(last, "pid")) == master->pid));
}

static void assert_stuck_worker_is_first(const char *worker_class, const char *threads)
{
    require_bpf();
    struct process *master = start_stuck(worker_class, threads);
    assert_order(master, "bpf", true);
    assert_order(master, "poll", false);
}

Test(stuck_worker, of_sync_gunicorn_is_first)
{
    assert_stuck_worker_is_first("sync", "1");
}

Test(stuck_worker, of_threaded_gunicorn_is_first)
{
    assert_stuck_worker_is_first("gthread", "4");
}
