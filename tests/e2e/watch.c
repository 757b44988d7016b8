/* `pybpf watch` as a command. tests/frameworks/watch_*.c have its storms and its pages. */
#include <sys/stat.h>

#include "support/watching.h"

Test(watch, refuses_half_a_request_for_pages)
{
    assert_refused(RUN_PYBPF("watch"), 2, "there is no target");
    assert_refused(RUN_PYBPF("watch", "--stall", "100", "true"), 2, "has no unit");
    assert_refused(RUN_PYBPF("watch", "--last", "5s", "true"), 2, "need both --last and");
    assert_refused(RUN_PYBPF("watch", "-o", scratch_folder(), "true"), 2, "need both --last and");
    assert_refused(RUN_PYBPF("watch", "--last", "2h", "-o", scratch_folder(), "true"), 2, "1h");
    assert_refused(RUN_PYBPF("watch", "--last", "5s", "-o", scratch_write("file", ""), "true"), 1,
                   "Not a directory");
    assert_refused(RUN_SCRIPT("pybpf watch true >&-"), 1, "cannot write standard output");
}

Test(watch, is_silent_until_its_target_has_gone)
{
    struct process *target = start_troubled();
    struct process *watch = START_WATCH("-p", target->pid_text);
    worker_do(target, "burn healthy 1 0.02");
    assert_status(process_wait(target), 0);
    assert_status(process_wait(watch), 0);
    cr_assert_str_empty(watch->out);
    assert_contains(watch->err, "sampler bpf, no incidents in ");
}

Test(watch, folds_repeats_and_ends_with_a_table)
{
    struct process *target = start_troubled();
    struct process *watch = START_WATCH("-s", "-p", target->pid_text);
    worker_do(target, "die hostile 1 15");
    process_wait_for(watch, "killed by SIGTERM");
    worker_do(target, "die often 3 9");
    wait_until(process_is_alive(watch) && count_occurrences(watch->out, "by SIGKILL") == 3);
    assert_status(process_stop(watch, SIGHUP), 0);

    cr_assert_eq(count_occurrences(watch->out, "\n    often (troubled.py:"), 1, "%s", watch->out);
    cr_assert_eq(count_occurrences(watch->out, "  As before, in "), 2, "%s", watch->out);
    const char *table = strstr(watch->out, "\nIn all, 4 deaths\n");
    cr_assert(table, "%s", watch->out);
    assert_contains(table, "\n      3         -         -  death (SIGKILL) in troubled.py\n");
    cr_assert_eq(count_occurrences(watch->out, "\\x1b[31m\"</script>\\n\\u202e\\u202c ("), 2);
    assert_lacks(watch->out, "\x1b");
}

Test(watch, json_names_a_private_page_that_is_there)
{
    struct process *target = start_troubled();
    struct process *watch = watch_when_ready(process_start(
        ARGS(pybpf_path(), "watch", "--sampler=bpf", "--json", "--last", "10m", "-o",
             scratch_path("new/pages"), "--label", "team=a", "-p", target->pid_text),
        &(struct process_options){.environment = ARGS("SUDO_UID=65534", "SUDO_GID=65534")}));
    worker_do(target, "burn earlier 1 0.1");
    process_stop(target, SIGKILL);
    assert_status(process_wait(watch), 0);

    json_t *lines = parse_lines(watch->out), *death = json_array_get(lines, 0);
    cr_assert_eq(json_array_size(lines), 1);
    cr_assert_str_eq(text_at(death, "signal"), "SIGKILL");
    cr_assert_eq(json_integer_value(json_object_get(death, "pid")), target->pid);
    cr_assert_str_eq(text_at(json_object_get(death, "labels"), "team"), "a");
    struct stat status;
    cr_assert(stat(text_at(death, "page"), &status) == 0, "%s", watch->out);
    cr_assert(status.st_uid == NOBODY && (status.st_mode & ACCESSPERMS) == 0600);
    json_t *page = page_read(text_at(death, "page"));
    cr_assert_str_eq(text_at(page, "mode"), "wall");
    assert_contains(text_at(page, "title"), "was killed by SIGKILL");
    cr_assert_gt(page_seconds(page, "earlier"), 0);
    cr_assert_eq(json_array_size(json_object_get(page, "incidents")), 1);
}

/* SIGUSR2 would end that command, and what it prints would spoil the JSON. */
Test(watch, a_request_for_a_page_does_not_reach_a_launched_command)
{
    require_bpf();
    struct process *watch = START_WATCH("--json", "--last", "10m", "-o", scratch_folder(), "--",
                                        python_default()->path, target_path("watch/troubled.py"));
    process_send(watch, "burn earlier 1 0.1\n");
    process_wait_for(watch, "done 1");
    cr_assert_gt(page_seconds(page_read(demand_page(watch)), "earlier"), 0);
    assert_status(process_wait(watch), 0);
    cr_assert_str_empty(watch->out);
}

Test(watch, ends_when_its_reader_has_gone)
{
    struct process *target = start_troubled();
    assert_status(RUN_SCRIPT("pybpf watch -p %d | true", target->pid), 0);
    cr_assert(process_is_alive(target));
}
