/* `pybpf ps`, and the filters that it shares with `dump`. */
#include "support/dump.h"
#include "support/host.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define PS(...) parse_listing(RUN_PYBPF("ps", "--json", __VA_ARGS__))

TestSuite(ps, .init = pid_namespace_enter, .fini = cgroups_remove);

static json_t *parse_listing(const struct process *ps)
{
    assert_status(ps, 0);
    json_t *listing = json_loads(ps->out, 0, NULL);
    cr_assert(json_is_array(listing), "not a JSON array:\n%s", ps->out);
    return listing;
}

static long number_at(json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static const char *pids_in(json_t *listing)
{
    const char *pids = "";
    for (size_t i = 0; i < json_array_size(listing); i++)
        pids = textf("%s%s%ld", pids, i ? " " : "", number_at(json_array_get(listing, i), "pid"));
    return pids;
}

static void assert_selects(const char *option, const char *value, const char *pids)
{
    const char *listed = pids_in(PS(option, value));
    cr_assert_str_eq(listed, pids, "ps %s %s gave %s, not %s", option, value, listed, pids);
    if (*pids)
        cr_assert_str_eq(pids_in(DUMP(option, value)), pids, "dump %s %s", option, value);
    else
        assert_refused(RUN_PYBPF("dump", option, value), 1, "runs Python");
}

Test(ps, lists_every_version_and_nothing_else)
{
    static const char *const names[] = {"2.7", "3.6", "3.10", "3.13", "3.15"};
    cr_assert_str_eq(RUN_PYBPF("ps", "--json")->out, "[]\n");
    START("cat");
    const struct process *workers[COUNT_OF(names)];
    for (size_t i = 0; i < COUNT_OF(names); i++)
        workers[i] = START_TARGET(python_require(names[i]), "worker.py");
    json_t *listing = PS("--all");
    cr_assert_eq(json_array_size(listing), COUNT_OF(names));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        json_t *row = json_array_get(listing, i);
        cr_assert_str_eq(textf("%ld", number_at(row, "pid")), workers[i]->pid_text);
        cr_assert(text_starts_with(text_at(row, "python_version"), textf("%s.", names[i])));
        cr_assert_str_eq(text_at(row, "user"), "root");
        assert_contains(text_at(row, "command_line"), "worker.py");
    }
    cr_assert_str_eq(pids_in(DUMP("--all")), pids_in(listing));
}

Test(ps, keeps_a_command_line_on_one_harmless_line)
{
    START_TARGET(python_default(), "worker.py", "\033[2J\n\"\xff");
    const struct process *ps = RUN_PYBPF("ps");
    cr_assert(text_starts_with(ps->out, "PID  NSPID  PYTHON"), "%s", ps->out);
    cr_assert_eq(count_occurrences(ps->out, "\n"), 2);
    assert_contains(ps->out, "worker.py \\x1b[2J\\n\"\xef\xbf\xbd\n");
    assert_contains(text_at(json_array_get(PS("--all"), 0), "command_line"), "\033[2J\n\"");
}

Test(ps, matches_command_lines_but_not_those_of_its_ancestors)
{
    const struct process *red = START_TARGET(python_default(), "worker.py", "--queue", "red");
    START_TARGET(python_default(), "worker.py", "--queue", "blue");
    assert_selects("--match", "queue (red|green)$", red->pid_text);
    assert_selects("--match", "queue green", "");
    json_t *listing = parse_listing(RUN(python_default()->path, "-c",
                                        "import subprocess, sys; subprocess.run(sys.argv[1:])",
                                        pybpf_path(), "ps", "--json", "--match", "queue red"));
    cr_assert_str_eq(pids_in(listing), red->pid_text);
}

Test(ps, selects_a_cgroup_and_what_is_below_it)
{
    const char *web = cgroup_make("web");
    const struct process *outer = worker_start_in_cgroup(web);
    const struct process *inner = worker_start_in_cgroup(cgroup_make("web/shop.service"));
    worker_start_in_cgroup(cgroup_make("website"));
    const char *both = textf("%s %s", outer->pid_text, inner->pid_text);
    assert_selects("--cgroup", web, both);
    assert_selects("--cgroup", textf("%s/", strstr(web, "/pybpf-test-")), both);
    json_t *listing = PS("--cgroup", textf("%s/shop.service", web));
    cr_assert_str_eq(pids_in(listing), inner->pid_text);
    cr_assert_str_eq(text_at(json_array_get(listing, 0), "service"), "shop.service");
    cr_assert_eq(json_array_size(PS("--cgroup", web, "--match", "absent")), 0);
}

Test(ps, selects_a_container_by_the_start_of_its_id)
{
    const struct process *worker = worker_start_in_cgroup(cgroup_make("docker-" ID ".scope"));
    START_TARGET(python_default(), "worker.py");
    assert_selects("--container", "0123", worker->pid_text);
    assert_selects("--container", ID, worker->pid_text);
    assert_selects("--container", "123", "");
    assert_contains(RUN_PYBPF("ps")->out, "  0123456789ab  ");
}

Test(ps, tells_containers_of_bare_namespaces_apart)
{
    worker_start_in_container(python_require("3.12"), true);
    worker_start_in_container(python_require("3.9"), false);
    json_t *listing = PS("--container", "ns-");
    cr_assert_eq(json_array_size(listing), 2);
    json_t *nested = json_array_get(listing, 0), *rooted = json_array_get(listing, 1);
    cr_assert_eq(number_at(nested, "namespace_pid"), 1);
    cr_assert_eq(number_at(rooted, "namespace_pid"), number_at(rooted, "pid"));
    cr_assert_str_eq(text_at(nested, "service"), "app.py");
    const char *pid = textf("%ld", number_at(nested, "pid"));
    assert_selects("--container", text_at(nested, "container"), pid);
    assert_contains(RUN_PYBPF("ps")->out, textf("%s      1  3.12.", pid));
}

Test(ps, counts_and_skips_what_it_may_not_read)
{
    struct process_options nobody = {.as_nobody = true};
    const char *pybpf = scratch_copy(pybpf_path());
    START_TARGET(python_default(), "worker.py");
    struct process *own = process_start(
        ARGS(python_default()->path, scratch_copy(target_path("worker.py"))), &nobody);
    process_wait_for(own, "ready\n");
    const char *const *const commands[] = {
        ARGS(pybpf, "ps", "--json", "--match", "worker"),
        ARGS(pybpf, "dump", "--json", "--match", "worker"),
    };
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        const struct process *run = process_wait(process_start(commands[i], &nobody));
        cr_assert_str_eq(pids_in(parse_listing(run)), own->pid_text);
        assert_contains(run->err, "skipped 1 process: ");
    }
    const struct process *record = process_wait(process_start(
        ARGS(pybpf, "record", "--match", "worker", "-d", "0.1", "-o", scratch_path("out.svg")),
        &nobody));
    assert_status(record, 0);
    assert_contains(record->err, "skipped 1 process");
}

Test(ps, refuses_bad_filters)
{
    static const char *const commands[] = {"ps", "dump", "record"};
    struct process_options options = {.folder = scratch_folder()};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        assert_refused(RUN_PYBPF(commands[i], "--match", "a("), 2, "regular expression");
        const char *const *argv = ARGS(pybpf_path(), commands[i], "--cgroup", "/no/such");
        assert_refused(process_wait(process_start(argv, &options)), 1, "no cgroup /no/such");
    }
    assert_refused(RUN_PYBPF("ps", "celery"), 2, "--match");
    assert_refused(RUN_PYBPF("dump", "--all", "-p", "1"), 2, "two kinds of target");
}
