/* `record` over a whole host, which is a PID namespace of the test's own. */
#include <bpf/bpf.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "base/cleanup.h"
#include "support/host.h"

#define RECORD(sampler, ...)                                                                       \
    await_sampling(START_PYBPF("record", "-v", "-r", "500", "--sampler", sampler, "-o",            \
                               profile_path(), __VA_ARGS__))

#define TestBothSamplers(name)                                                                     \
    static void name(const char *sampler);                                                         \
    Test(host, name##_bpf)                                                                         \
    {                                                                                              \
        name("bpf");                                                                               \
    }                                                                                              \
    Test(host, name##_poll)                                                                        \
    {                                                                                              \
        name("poll");                                                                              \
    }                                                                                              \
    static void name(const char *sampler)

static void enter_host(void)
{
    require_bpf();
    pid_namespace_enter();
}

TestSuite(host, .init = enter_host, .fini = cgroups_remove);

static const char *profile_path(void)
{
    return scratch_path("host.pb.gz");
}

static struct process *await_sampling(struct process *pybpf)
{
    process_wait_for(pybpf, "times a second");
    return pybpf;
}

static struct process *await_found(struct process *pybpf, struct process *worker)
{
    process_wait_for(pybpf, textf("process %s runs Python", worker->pid_text));
    return worker;
}

static void finish(struct process *pybpf, const char *sampler)
{
    assert_status(process_stop(pybpf, SIGINT), 0);
    cr_assert_str_eq(summary_parse(pybpf->err).sampler, sampler);
}

/* Each stack starts with "KEY=VALUE;". */
static const struct folded *stacks_by(const char *key)
{
    const struct process *report =
        RUN_PYBPF("report", profile_path(), "--group-by", key, "-f", "raw", "-o", "-");
    assert_status(report, 0);
    return folded_parse(report->out);
}

static void assert_burnt(const char *key, const char *value)
{
    const struct folded *stacks = stacks_by(key);
    cr_assert(folded_count_matching(stacks, textf("^%s=%s;.*;burn$", key, value)) > 0,
              "%s=%s did not burn:\n%.4000s", key, value, stacks->text);
}

static void assert_all_are(const char *key, const char *value)
{
    const struct folded *stacks = stacks_by(key);
    cr_assert(stacks->total > 0);
    array_each(stack, stacks->stacks)
        cr_assert(text_starts_with(stack->text, textf("%s=%s;", key, value)), "not %s: %s", value,
                  stack->text);
}

TestBothSamplers(finds_old_and_new_processes_of_mixed_versions)
{
    static const char *const names[] = {"2.7", "3.11", "3.15", "3.7", "3.12", "3.14t"};
    struct process *workers[COUNT_OF(names)];
    struct process *pybpf = NULL;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (i == COUNT_OF(names) / 2)
            pybpf = RECORD(sampler, "--all");
        workers[i] = START_TARGET(python_require(names[i]), "worker.py");
    }
    for (size_t i = 0; i < COUNT_OF(names); i++)
        worker_do(await_found(pybpf, workers[i]), "burn 0.2");
    finish(pybpf, sampler);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_burnt("pid", workers[i]->pid_text);
        assert_burnt("python", textf("%.*s\\.[^;]*", (int)strcspn(names[i], "t"), names[i]));
    }
}

TestBothSamplers(sees_into_containers_and_not_out_of_its_namespace)
{
    pid_namespace_leave();
    struct process *outside = START_TARGET(python_default(), "worker.py");
    pid_namespace_enter();
    struct process *old = worker_start_in_container(python_require("3.9"), true);
    const struct python *python = python_require("3.13"); /* which runs it once */
    struct process *pybpf = RECORD(sampler, "--all");
    struct process *new = worker_start_in_container(python, true);
    process_wait_for(pybpf, "(1 in its own namespace) runs Python 3.13");
    worker_do(outside, "burn 0.2");
    worker_do(old, "burn 0.2");
    worker_do(new, "burn 0.2");
    finish(pybpf, sampler);
    assert_all_are("service", "app.py");
    assert_burnt("container", "ns-[0-9]+");
    assert_burnt("python", "3\\.9\\.[0-9]+");
    assert_burnt("python", "3\\.13\\.[0-9]+");
}

TestBothSamplers(keeps_to_a_cgroup)
{
    const char *shop = cgroup_make("shop.service");
    struct process *old = worker_start_in_cgroup(shop);
    struct process *pybpf = RECORD(sampler, "--cgroup", shop);
    struct process *other = worker_start_in_cgroup(cgroup_make("other.service"));
    struct process *new = await_found(pybpf, worker_start_in_cgroup(shop));
    struct process *joiner = worker_start_in_cgroup(cgroup_make("lobby"));
    const char *pid = textf("%d", joiner->pid);
    file_write(textf("%s/cgroup.procs", shop), pid, strlen(pid));
    struct process *const workers[] = {old, new, await_found(pybpf, joiner), other};
    for (size_t i = 0; i < COUNT_OF(workers); i++)
        worker_do(workers[i], "burn 0.2");
    finish(pybpf, sampler);
    assert_all_are("service", "shop.service");
    for (size_t i = 0; workers[i] != other; i++)
        assert_burnt("pid", workers[i]->pid_text);
    cr_assert_eq(folded_count(stacks_by("pid"), textf("pid=%s;", other->pid_text)), 0);
}

static void assert_holds_no_argument(const struct process *content)
{
    cr_assert(memmem(content->out, content->out_size, "worker.py", strlen("worker.py")));
    cr_assert_not(memmem(content->out, content->out_size, "hunter2", strlen("hunter2")));
}

Test(host, labels_samples_and_keeps_no_argument)
{
    struct process *worker = START_TARGET(python_default(), "worker.py", "--key=hunter2", "red");
    struct process *other = START_TARGET(python_default(), "worker.py", "blue");
    struct process *pybpf = RECORD("bpf", "--match", "red$", "--label", "zone=eu-1");
    worker_do(worker, "burn 0.1");
    worker_do(other, "burn 0.1");
    finish(pybpf, "bpf");
    struct utsname host;
    uname(&host);
    assert_all_are("host", host.nodename);
    assert_all_are("pid", worker->pid_text);
    assert_all_are("comm", "python3");
    assert_all_are("zone", "eu-1");
    assert_holds_no_argument(RUN("gzip", "-dc", profile_path()));
}

TestBothSamplers(counts_sleepers_that_start_later)
{
    struct process *pybpf = RECORD(sampler, "--all", "--idle");
    struct process *sleeper = await_found(pybpf, START_TARGET(python_default(), "worker.py"));
    worker_do(await_found(pybpf, START_TARGET(python_default(), "worker.py")), "burn 0.2");
    finish(pybpf, sampler);
    const char *asleep = textf("^pid=%s;<module>;main$", sleeper->pid_text);
    cr_assert(folded_count_matching(stacks_by("pid"), asleep) > 0, "%s", pybpf->err);
}

Test(host, a_store_holds_no_argument)
{
    const char *store = scratch_path("store");
    struct process *worker = START_TARGET(python_default(), "worker.py", "--key=hunter2");
    struct process *pybpf =
        START_PYBPF("record", "-v", "-s", "--match", "hunter2", "--store", store);
    await_found(pybpf, worker);
    wait_until_idle(pybpf);
    worker_do(worker, "burn 0.2");
    worker_do(worker, "fork 2 0.1");
    finish(pybpf, "bpf");
    assert_holds_no_argument(RUN("find", store, "-type", "f", "-exec", "gzip", "-dcf", "{}", "+"));
}

Test(host, names_the_samples_of_children_that_are_gone)
{
    struct process *parent = START_TARGET(python_require("3.12"), "worker.py");
    struct process *pybpf = RECORD("bpf", "--all");
    process_wait_for(pybpf, "runs Python");
    kill(pybpf->pid, SIGSTOP);
    worker_do(parent, "fork 20 0.05");
    kill(pybpf->pid, SIGCONT);
    finish(pybpf, "bpf");
    const struct folded *stacks = stacks_by("comm");
    long named = folded_count_matching(stacks, ";<module>;main;fork;child;burn$");
    cr_assert(named > 20 * 25 / 2 && folded_count(stacks, "[unknown]") * 20 <= named, "%s",
              stacks->text);
}

/* One worker is older than the recording. The other is killed, and the server forks a new one. */
static void profile_server(struct process *server, const char *before_port, const char *sampler)
{
    const char *port = textf("%ld", strtol(process_wait_for(server, before_port), NULL, 10));
    const char *const *load = ARGS(python_default()->path, target_path("shop.py"), port, "2");
    const struct process *warm_up = process_wait(process_start(load, NULL));
    assert_status(warm_up, 0);
    struct process *pybpf = RECORD(sampler, "--match", "gunicorn|uwsgi");
    const char *doomed = textf("%ld", strtol(warm_up->out, NULL, 10));
    assert_status(RUN("kill", "-KILL", doomed), 0);
    wait_until(RUN("kill", "-0", doomed)->status != 0);
    const struct process *answered = process_wait(process_start(load, NULL));
    assert_status(answered, 0);
    char *rest = answered->out;
    const char *workers[2];
    for (size_t i = 0; i < COUNT_OF(workers); i++)
        workers[i] = textf("%ld", strtol(rest, &rest, 10));
    if (text_equal(sampler, "poll")) {
        for (size_t i = 0; i < COUNT_OF(workers); i++)
            process_wait_for(pybpf, textf("process %s runs Python", workers[i]));
        assert_status(process_wait(process_start(load, NULL)), 0);
    }
    finish(pybpf, sampler);
    for (size_t i = 0; i < COUNT_OF(workers); i++)
        assert_burnt("pid", workers[i]);
    cr_assert(folded_count_matching(stacks_by("pid"), ";application;checkout;burn$") > 0);
}

TestBothSamplers(follows_gunicorn_workers)
{
    profile_server(START(require_tool("gunicorn"), "--bind", "127.0.0.1:0", "--workers", "2",
                         "--chdir", target_path(""), "shop"),
                   "Listening at: http://127.0.0.1:", sampler);
}

TestBothSamplers(follows_uwsgi_workers)
{
    profile_server(START(require_tool("uwsgi"), "--plugin", "python3", "--http-socket",
                         "127.0.0.1:0", "--master", "--processes", "2", "--disable-logging",
                         "--pythonpath", target_path(""), "--module", "shop"),
                   "bound to TCP address 127.0.0.1:", sampler);
}

static void run_often(int times, const char *command)
{
    assert_status(RUN("sh", "-c", textf("for i in $(seq %d); do %s; done", times, command)), 0);
}

/* Events arrive in order, so all before a new Python's have been read once that is found. */
static void await_events(struct process *pybpf)
{
    process_wait(await_found(pybpf, START_TARGET(python_default(), "worker.py")));
}

static size_t count_keys(int map)
{
    size_t count = 0;
    for (uint32_t key; bpf_map_get_next_key(map, count ? &key : NULL, &key) == 0;)
        count++;
    return count;
}

static size_t processes_watched_in_kernel(const struct process *pybpf)
{
    AUTO_CLOSE int owner = (int)syscall(SYS_pidfd_open, pybpf->pid, 0);
    for (int number = 0; number < 256; number++) {
        AUTO_CLOSE int fd = (int)syscall(SYS_pidfd_getfd, owner, number, 0);
        struct bpf_map_info info = {0};
        if (bpf_obj_get_info_by_fd(fd, &info, &(uint32_t){sizeof(info)}) == 0 &&
            text_equal(info.name, "targets"))
            return count_keys(fd);
    }
    cr_assert_fail("pybpf has no map of targets");
    return 0;
}

Test(host, a_storm_of_other_programs_is_neither_probed_nor_remembered)
{
    const char *trace = scratch_path("trace");
    struct process *pybpf =
        await_sampling(START(require_tool("strace"), "-f", "-D", "-e", "trace=openat", "-o", trace,
                             pybpf_path(), "record", "--all", "-v", "-o", profile_path()));
    size_t watched = processes_watched_in_kernel(pybpf);
    run_often(20, "/bin/true");
    await_events(pybpf);
    size_t probes = count_occurrences(file_read(trace, NULL), "/maps\"");
    run_often(1000, "/bin/true");
    await_events(pybpf);
    probes = count_occurrences(file_read(trace, NULL), "/maps\"") - probes;
    assert_between(probes, 1, 200);
    cr_assert_leq(processes_watched_in_kernel(pybpf), watched);
    finish(pybpf, "bpf");
}

Test(host, finds_python_in_a_program_that_had_shown_none)
{
    const struct python *python = python_require("3.12");
    struct process *pybpf = RECORD("bpf", "--all");
    kill(pybpf->pid, SIGSTOP);
    run_often(10, textf("%s -V", python->path));
    kill(pybpf->pid, SIGCONT);
    await_events(pybpf);
    struct process *worker = await_found(pybpf, START_TARGET(python, "worker.py"));
    worker_do(worker, "burn 0.1");
    finish(pybpf, "bpf");
    assert_burnt("pid", worker->pid_text);
}
