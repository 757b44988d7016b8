/* The deaths of real programs. */
#include "support/deaths.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "proc/hierarchy.h"
#include "support/native.h"
#include "support/tmux.h"

#define MEMORY_LIMIT "67108864"

static const char *cgroup;
static struct process *member;

static void remove_cgroup(void)
{
    if (member)
        process_stop(member, SIGKILL);
    if (cgroup)
        rmdir(cgroup);
}

static bool control(const char *name, const char *text)
{
    AUTO_CLOSE int fd = open(textf("%s/%s", cgroup, name), O_WRONLY | O_CLOEXEC);
    return write(fd, text, strlen(text)) >= 0;
}

/* In version 2, a group that has processes can give its children no limit. */
static struct process *start_confined(const char *way)
{
    require_bpf();
    AUTO(cgroup_hierarchy_deinit) struct cgroup_hierarchy memory = {0};
    cgroup_hierarchy_find(&memory, "memory");
    const char *parent =
        memory.is_unified ? memory.folder : keep(cgroup_folder_of(&memory, getpid()));
    cgroup = textf("%s/%s", parent, text_base_name(scratch_folder()));
    if (!*parent || mkdir(cgroup, 0755) ||
        !control(memory.is_unified ? "memory.max" : "memory.limit_in_bytes", MEMORY_LIMIT))
        missing("a writable cgroup with the memory controller");
    control(memory.is_unified ? "memory.swap.max" : "memory.swappiness", "0");
    member = START_VICTIM(python_default(), way);
    cr_assert(control("cgroup.procs", member->pid_text));
    return member;
}

Test(deaths, the_oom_killer_is_named, .fini = remove_cgroup)
{
    struct process *victim = start_confined("hoard");
    struct process *watch = WATCH_DEATHS(victim), *poller = POLL_DEATHS(victim);
    long before = (pid_status_number(victim->pid, "VmRSS") + 4 * KIB) * KIB;
    process_send(victim, "\n");
    json_t *death = only_death(watch);
    assert_text(death_cause(death), "SIGKILL, oom");
    assert_text(death_thread(death, 0), "*MainThread: <module>;hoard");
    assert_contains(death_thread(death, 1), "dozer: ");
    /* Beside the limit, it has what it had before it joined the group. */
    long limit = strtol(MEMORY_LIMIT, NULL, 10);
    assert_between(json_integer_value(json_object_get(death, "rss")), limit * 0.9, limit + before);
    json_t *polled = only_death(poller);
    assert_text(death_cause(polled), "SIGKILL, oom");
    assert_contains(text_at(polled, "missing"), "; its RSS was ");
}

static json_t *crash_extension(const char *handler)
{
    require_bpf();
    const struct python *python = python_require("3.12");
    extension_build(python, target_path("deaths/crasher.c"), "crasher", NULL);
    struct process *victim = START_VICTIM(python, "extension", scratch_folder(), handler);
    struct process *watch = WATCH_DEATHS(victim, "--native");
    process_wait(victim);
    cr_assert_eq(strstr(victim->err, "Fatal Python error") != NULL, *handler != '\0');
    json_t *death = only_death(watch);
    assert_text(death_cause(death), "SIGSEGV");
    assert_contains(death_thread(death, 1), "dozer: ");
    return death;
}

Test(deaths, a_fault_in_an_extension)
{
    assert_text(death_thread(crash_extension(""), 0), "*MainThread: <module>;extension;crash");
}

/* Not in the handler's `raise`, and not sent by the process itself. */
Test(deaths, faulthandler_does_not_hide_the_fault)
{
    assert_text(death_thread(crash_extension("faulthandler"), 0),
                "*MainThread: <module>;extension;crash");
}

TestEachPython(deaths, threads_have_their_names)
{
    require_bpf();
    struct process *victim = START_VICTIM(python, "wait");
    wait_until_asleep(victim->pid);
    struct process *watch = WATCH_DEATHS(victim);
    process_stop(victim, SIGKILL);
    json_t *death = only_death(watch);
    assert_text(death_thread(death, 0), "MainThread: <module>;wait;await_line");
    assert_contains(death_thread(death, 1), "dozer: _");
    assert_contains(death_thread(death, 1), "bootstrap_inner;run;doze");
}

Test(deaths, threads_past_the_limit_are_counted)
{
    require_bpf();
    struct process *victim = START_VICTIM(python_default(), "crowd", "1500");
    struct process *watch = WATCH_DEATHS(victim);
    process_stop(victim, SIGKILL);
    json_t *death = only_death(watch);
    size_t lacking = number_after(text_at(death, "missing"), "the stacks of ");
    cr_assert_eq(death_thread_count(death) + lacking, 1502);
    assert_text(death_thread(death, 0), "MainThread: <module>;crowd;await_line");
}

static struct process *start_gunicorn(const char *app, const char *const flags[])
{
    require_bpf();
    const char *const *command =
        ARGS(python_require("frameworks-3.12")->path, "-m", "gunicorn", "--no-control-socket", "-b",
             textf("unix:%s", scratch_path("socket")), "--pythonpath", target_path("deaths"), app);
    struct process *master = process_start(words_join(command, flags), NULL);
    process_wait_for(master, "Booting worker");
    return master;
}

static struct process *ask(const char *path)
{
    return RUN("curl", "-s", "--unix-socket", scratch_path("socket"),
               textf("http://localhost%s", path));
}

/* Has its worker recycled, and then replaced by a reload. */
static void renew_workers(struct process *master)
{
    assert_text(ask("/")->out, "served");
    wait_until(process_is_alive(master) && count_occurrences(master->err, "Booting worker") == 2);
    kill(master->pid, SIGHUP);
    wait_until(process_is_alive(master) && count_occurrences(master->err, "Booting worker") == 3);
}

Test(deaths, gunicorn_kills_a_worker_at_its_timeout_and_recycles_others)
{
    struct process *master = start_gunicorn(
        "site_app:flask_app", ARGS("--preload", "--timeout", "3", "--max-requests", "1"));
    struct process *watch = WATCH_DEATHS(master, "-s", "--endpoints");
    renew_workers(master);
    wait_until(process_is_alive(master) && count_occurrences(master->err, "Worker exiting") == 2);
    ask("/report/7");
    process_wait_for(watch, "\"death\"");
    process_stop(master, SIGTERM);
    json_t *death = only_death(watch);
    assert_contains(death_cause(death), textf("SIGABRT from %d, exit ", master->pid));
    assert_contains(death_thread(death, 0), ";dispatch_request;slow_report");
    assert_text(text_at(json_object_get(death, "labels"), "endpoint"), "/report/<int:number>");
}

Test(deaths, uvicorn_shuts_down_in_order_though_it_ends_by_sigterm)
{
    require_bpf();
    struct process *server =
        START(python_require("frameworks-3.12")->path, "-m", "uvicorn", "--uds",
              scratch_path("socket"), "--app-dir", target_path("deaths"), "site_app:asgi_app");
    process_wait_for(server, "Uvicorn running");
    struct process *watch = WATCH_DEATHS(server);
    assert_status(process_stop(server, SIGTERM), 128 + SIGTERM);
    cr_assert_eq(json_array_size(deaths_seen(watch)), 0, "%s", watch->out);
}

Test(deaths, celery_kills_a_task_at_its_hard_time_limit)
{
    require_bpf();
    struct process *worker =
        START_TARGET(python_require("frameworks-3.12"), "deaths/time_limit.py");
    struct process *watch = WATCH_DEATHS(worker, "-s", "--endpoints");
    process_send(worker, "\n");
    process_wait_for(watch, "\"death\"");
    kill(watch->pid, SIGINT);
    json_t *death = only_death(watch);
    assert_contains(death_cause(death), textf(" from %d", worker->pid));
    assert_contains(death_thread(death, 0), ";__protected_call__;export");
    assert_text(text_at(json_object_get(death, "labels"), "endpoint"), "shop.export");
}

Test(deaths, a_data_loader_loses_a_worker)
{
    require_bpf();
    struct process *trainer = START_TARGET(python_require("pytorch"), "deaths/loader.py");
    struct process *watch = WATCH_DEATHS(trainer, "-s");
    assert_contains(process_wait(trainer)->out, "DataLoader worker");
    json_t *death = only_death(watch);
    assert_text(death_cause(death), "SIGSEGV");
    assert_contains(death_thread(death, 0), ";__getitem__;decode;string_at");
}

Test(deaths, top_tells_of_one_when_it_has_left_the_screen)
{
    require_bpf();
    struct process *victim = START_VICTIM(python_default(), "wait");
    wait_until_asleep(victim->pid);
    tmux_start(textf("sh -c 'pybpf top -p %d; sleep 600'", victim->pid), 120, 50);
    screen_wait_for("victim.py");
    process_stop(victim, SIGKILL);
    assert_contains(screen_wait_for("doze \\(victim.py:[0-9]+\\)"), "was killed by SIGKILL");
}
