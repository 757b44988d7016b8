/* Under any limit on descriptors, memory or threads, the result is right or the limit is named. */
#include "support/recording.h"
#include "support/test.h"
#include "support/tmux.h"

#define ENOUGH_DESCRIPTORS (88 + 2 * sysconf(_SC_NPROCESSORS_CONF))
#define STATUS_NOT_LOADED 127

struct command {
    const char *const *words;
    const char *result; /* part of its output when all went well */
};

static void prepare(void)
{
    require_bpf();
    pid_namespace_enter();
}

TestSuite(shortage, .init = prepare);

/* The memory of a sanitized pybpf cannot be limited. */
static void require_plain_binary(void)
{
    if (pybpf_is_sanitized())
        cr_skip_test("it is sanitized");
}

static struct process *start_sleeper(void)
{
    return START_TARGET(python_default(), "record/busy.py", "0");
}

static struct process *run_under(const char *limit, const char *const words[])
{
    const char *const *pybpf = ARGS(require_tool("prlimit"), limit, "--core=0", pybpf_path());
    return process_wait(process_start(words_join(pybpf, words), NULL));
}

/* Says whether the limit was no hindrance at all. */
static bool check_under(const char *limit, const struct command *command, const char *remedy)
{
    struct process *pybpf = run_under(limit, command->words);
    if (pybpf->status == STATUS_NOT_LOADED)
        return false;
    const char *said = textf("%s%s", pybpf->out, pybpf->err);
    if (pybpf->status) {
        assert_status(pybpf, 1);
        const char *error = strstr(said, "pybpf: error: ");
        cr_assert(error && strstr(error, remedy), "`%s` said:\n%s", pybpf->command, said);
        return false;
    }
    cr_assert(strstr(pybpf->out, command->result), "`%s` said:\n%s", pybpf->command, said);
    if (strstr(said, "cannot") || strstr(said, "warning"))
        assert_contains(said, remedy);
    return !strstr(said, remedy);
}

/* Raises the limit until each command works in full. */
static void sweep(const char *resource, size_t least, size_t step, size_t most, const char *remedy)
{
    const char *pid = start_sleeper()->pid_text;
    const struct command commands[] = {
        {ARGS("record", "--idle", "-r1000", "-d0.02", "-fraw", "-o-", "-p", pid), "busy.py:"},
        {ARGS("top", "--idle", "-r1000", "--batch=1", "--delay=0.02", "-p", pid), "busy.py"},
        {ARGS("gil", "-d0.02", "-p", pid), "100.0%"},
        {ARGS("dump", "-p", pid), "busy.py:"},
        {ARGS("ps"), "busy.py"},
        {ARGS("doctor", "-p", pid), "ok    python"},
    };
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        size_t limit = least;
        while (!check_under(textf("--%s=%zu", resource, limit), &commands[i], remedy))
            cr_assert((limit += step) <= most, "%s never works", commands[i].words[0]);
        cr_assert_gt(limit, least);
    }
}

Test(shortage, of_descriptors_is_named_by_every_command)
{
    sweep("nofile", 4, 3, ENOUGH_DESCRIPTORS, "raise 'ulimit -n'");
}

Test(shortage, of_memory_is_named_by_every_command)
{
    require_plain_binary();
    sweep("as", 12 * MIB, 1536 * KIB, 512 * MIB, "raise 'ulimit -v'");
}

Test(shortage, a_ring_that_does_not_fit_is_named_and_polling_takes_over)
{
    require_plain_binary();
    struct process *pybpf =
        run_under(textf("--as=%zu", 120 * MIB), ARGS("record", "--native", "-r50000", "-d0.01",
                                                     "-o-", "-p", start_sleeper()->pid_text));
    assert_status(pybpf, 0);
    assert_contains(pybpf->err, "Cannot allocate memory (raise 'ulimit -v'), so polling");
}

Test(shortage, a_low_soft_limit_on_descriptors_is_raised_but_not_for_the_command)
{
    const char *code = "import resource; print(resource.getrlimit(resource.RLIMIT_NOFILE)[0])";
    struct process *pybpf =
        run_under("--nofile=12:", ARGS("record", "-o/dev/null", "--", python_default()->path, "-c",
                                       textf("%s\n%s", code, CODE_THAT_WORKS(0.1))));
    assert_status(pybpf, 0);
    assert_contains(pybpf->err, "sampler bpf");
    cr_assert_str_eq(pybpf->out, "12\n");
}

Test(shortage, polling_sees_more_threads_than_there_are_descriptors)
{
    const char *code = "import _thread, os\n"
                       "def parked(started):\n"
                       "    started.release()\n"
                       "    os.read(0, 1)\n"
                       "for _ in range(60):\n"
                       "    started = _thread.allocate_lock()\n"
                       "    started.acquire()\n"
                       "    _thread.start_new_thread(parked, (started,))\n"
                       "    started.acquire()\n"
                       "print('ready', flush=True)\n"
                       "os.read(0, 1)\n";
    struct process *target = START(python_default()->path, "-c", code);
    process_wait_for(target, "ready");
    struct process *pybpf =
        run_under("--nofile=40", ARGS("record", "--sampler=poll", "--idle", "--threads", "-d0.2",
                                      "--nolineno", "-fraw", "-o-", "-p", target->pid_text));
    assert_status(pybpf, 0);
    cr_assert_eq(count_occurrences(pybpf->out, ";parked "), 60, "%s", pybpf->out);
}

Test(shortage, polling_sees_more_processes_than_there_are_descriptors)
{
    const char *code = "import os\n"
                       "def parked():\n"
                       "    os.read(0, 1)\n"
                       "    os._exit(0)\n"
                       "for _ in range(40):\n"
                       "    os.fork() or parked()\n"
                       "print('ready', flush=True)\n"
                       "parked()\n";
    struct process *target = START(python_default()->path, "-c", code);
    process_wait_for(target, "ready");
    struct process *pybpf =
        run_under("--nofile=40", ARGS("record", "--sampler=poll", "--idle", "-s", "-d0.2", "-v",
                                      "-o/dev/null", "-p", target->pid_text));
    assert_status(pybpf, 0);
    cr_assert_eq(count_occurrences(pybpf->err, " runs Python "), 41, "%s", pybpf->err);
}

Test(shortage, of_threads_is_named)
{
    require_plain_binary();
    const char *const *argv = ARGS(require_tool("prlimit"), "--nproc=1", scratch_copy(pybpf_path()),
                                   "dump", "-p", start_sleeper()->pid_text);
    assert_refused(process_wait(process_start(argv, &(struct process_options){.as_nobody = true})),
                   1, "cannot start a thread; raise 'ulimit -u'");
}

Test(shortage, top_gives_the_terminal_back_when_memory_runs_out)
{
    require_plain_binary();
    pid_namespace_leave();
    scratch_write("grows.py", "import itertools\n"
                              "print('ready', flush=True)\n"
                              "for n in itertools.count():\n"
                              "    name = 'f%d' % n + 'x' * 200\n"
                              "    exec('def %s(): sum(range(9999))\\n%s()' % (name, name), {})\n");
    struct process *target = START(python_default()->path, scratch_path("grows.py"));
    process_wait_for(target, "ready");
    scratch_write("run.sh", "sh -c 'echo $$ > pid; exec pybpf top -r 5000 -p $0' $1\n"
                            "echo status $?; read _\n");
    tmux_start(textf("sh run.sh %s", target->pid_text), 100, 24);
    screen_wait_for("grows.py");
    pid_t pybpf = (pid_t)strtol(file_read(scratch_path("pid"), NULL), NULL, 10);
    cr_assert(pybpf > 1 && prlimit(pybpf, RLIMIT_AS, &(struct rlimit){MIB, MIB}, NULL) == 0);
    const char *screen = screen_wait_for("status [0-9]");
    assert_contains(screen, "pybpf: error: out of memory; raise 'ulimit -v'\nstatus 1\n");
    assert_lacks(screen, "grows.py");
}
