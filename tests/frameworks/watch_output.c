/* What `pybpf watch` prints in a storm, and to an output that fails. */
#include <sys/stat.h>

#include "support/watching.h"

#define STALL_ROW "  stall (blocking) in troubled.py\n"

static size_t count_kind(json_t *lines, const char *kind)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(lines); i++)
        count += text_equal(text_at(json_array_get(lines, i), "kind"), kind);
    return count;
}

/* Gives the start of the row of the table whose stack begins with `function`. */
static const char *stall_row(const char *out, const char *function)
{
    const char *row = strstr(out, textf(STALL_ROW "%31s%s (", "", function));
    cr_assert(row, "no row for %s in:\n%s", function, out);
    return (const char *)memrchr(out, '\n', row - out) + 1;
}

Test(watch_output, the_table_sums_what_json_lists)
{
    struct process *target = start_troubled();
    struct process *text = START_WATCH("-p", target->pid_text);
    struct process *json = START_WATCH("--json", "-p", target->pid_text);
    worker_do(target, "stall fetch 8 0.3");
    worker_do(target, "stall query 1 0.6");
    process_wait(target);
    assert_status(process_wait(text), 0);
    json_t *lines = parse_lines(process_wait(json)->out);
    cr_assert_eq(count_occurrences(json->out, "\"fetch (troubled.py:"), 8, "%s", json->out);
    double sum = 0;
    for (size_t i = 0; i < json_array_size(lines); i++)
        if (strstr(keep(json_dumps(json_array_get(lines, i), 0)), "\"fetch ("))
            sum += json_number_value(json_object_get(json_array_get(lines, i), "seconds"));

    char *at;
    cr_assert_eq(strtol(stall_row(text->out, "fetch"), &at, 10), 8, "%s", text->out);
    double longest = strtod(at, &at), total = strtod(at + 1, NULL);
    assert_between(total, 0.9 * sum, 1.1 * sum);
    assert_between(longest, 0.27, total / 2);
    cr_assert_eq(strtol(stall_row(text->out, "query"), NULL, 10), 1);
    cr_assert_eq(count_occurrences(text->out, "\n    fetch (troubled.py:"), 1, "%s", text->out);
    assert_contains(text->out, "not shown, of up to ");
}

Test(watch_output, a_storm_is_short_and_hides_nothing_new)
{
    struct process *target = start_troubled();
    struct process *text = START_WATCH("-s", "-p", target->pid_text);
    struct process *json = START_WATCH("--json", "-s", "-p", target->pid_text);
    worker_do(target, "die often 100 9");
    worker_do(target, "die seldom 1 9");
    worker_do(target, "die unique_* 50 9");
    worker_do(target, "die otherwise 1 15");
    process_wait_for(text, "\n    otherwise (troubled.py:");
    process_wait(target);
    assert_status(process_wait(text), 0);
    cr_assert_eq(count_kind(parse_lines(process_wait(json)->out), "death"), 152);
    assert_contains(text->out, "\n    seldom (troubled.py:");
    assert_contains(text->out, "In all, 152 deaths\n");
    size_t shown = count_occurrences(text->out, " death: "), folded = 0;
    assert_between(shown, 15, 60);
    for (const char *at = text->out; (at = strstr(at, " more death")); at++)
        folded += strtol(memrchr(text->out, ' ', at - text->out), NULL, 10);
    cr_assert_eq(shown + folded, 152, "%s", text->out);
}

Test(watch_output, hostile_names_stay_text_in_json_and_in_a_page)
{
    struct process *target = start_troubled();
    struct process *watch = START_WATCH("--json", "--last", "1m", "-o", scratch_path("\x1b\"\n"),
                                        "-p", target->pid_text);
    worker_do(target, "stall hostile 1 0.3");
    json_t *stall = await_line(watch, "\\u001b[31m\\\"\\u003c/script");
    assert_lacks(watch->out, "\x1b");
    const char *path = text_at(stall, "page");
    cr_assert_gt(page_seconds(page_read(path), "\x1b[31m\"</script>\n\u202e\u202c"), 0);
    assert_lacks(file_read(path, NULL), "\x1b");
}

/* Each round brings 50 MB of names, and the first fills the caches. */
Test(watch_output, memory_stays_flat_while_new_stacks_keep_dying)
{
    struct process *target = start_troubled();
    struct process *watch = START_WATCH("-s", "-p", target->pid_text);
    worker_do(target, "die huge 500 9");
    long early = pid_status_number(watch->pid, "VmHWM");
    worker_do(target, "die huge 500 9");
    long late = pid_status_number(watch->pid, "VmHWM");
    process_wait(target);
    assert_status(process_wait(watch), 0);
    assert_contains(watch->out, "In all, 1,000 deaths\n");
    assert_contains(watch->out, "more; see --limit\n");
    cr_assert(pybpf_is_sanitized() || late - early < 20000, "%ld KiB, then %ld", early, late);
}

static struct process *start_unread_watch(const struct process *target, const char *options)
{
    cr_assert(mkfifo(scratch_path("pipe"), 0600) == 0);
    return watch_when_ready(
        START_SCRIPT("exec pybpf watch --json -s -p %d %s 1<>pipe", target->pid, options));
}

Test(watch_output, a_reader_that_never_reads_holds_up_neither_sampling_nor_a_signal)
{
    struct process *target = start_troubled();
    struct process *watch = start_unread_watch(target, "--last 1m -o pages");
    worker_do(target, "die huge 20 9");
    worker_do(target, "burn later 1 0.2");
    cr_assert_gt(page_seconds(page_read(scratch_path(demand_page(watch))), "later"), 0);
    assert_status(process_stop(watch, SIGTERM), 1);
    assert_contains(watch->err, "could not be written in time");
}

Test(watch_output, a_late_reader_is_told_how_many_are_missing)
{
    struct process *target = start_troubled();
    struct process *watch = start_unread_watch(target, "");
    worker_do(target, "die huge 150 9");
    process_wait(target);
    struct process *reader = START("cat", scratch_path("pipe"));
    assert_status(process_wait(watch), 1);
    size_t count = json_array_size(parse_lines(process_wait(reader)->out));
    cr_assert_lt(count, 150);
    for (const char *at = watch->err; (at = strstr(at, "not read in time, so ")); at++)
        count += number_after(at, "so ");
    cr_assert_eq(count, 150, "%s", watch->err);
}

Test(watch_output, a_full_disk_costs_only_what_did_not_fit)
{
    struct process *target = start_troubled();
    const char *script = "mkdir $0 && mount -t tmpfs -o size=512k none $0 && cd $0 && "
                         "exec \"$@\" >out";
    struct process *watch = watch_when_ready(
        START("unshare", "--mount", "sh", "-c", script, scratch_path("disk"), pybpf_path(), "watch",
              "--json", "--last", "5s", "-o", "pages", "-s", "-p", target->pid_text));
    const char *disk = textf("/proc/%d/cwd", watch->pid);
    cr_assert_neq(RUN("cp", "/dev/zero", textf("%s/filler", disk))->status, 0);
    worker_do(target, "die lost 3 9");
    process_wait_for(watch, "cannot write to standard output: No space");
    assert_contains(watch->err, ".html: No space");

    unlink(textf("%s/filler", disk));
    worker_do(target, "die kept 1 15");
    wait_until(strstr(file_read(textf("%s/out", disk), NULL), "SIGTERM"));
    json_t *lines = parse_lines(file_read(textf("%s/out", disk), NULL));
    const char *page = text_at(json_array_get(lines, json_array_size(lines) - 1), "page");
    cr_assert(*page && file_exists(textf("%s/%s", disk, page)));
    assert_status(process_stop(watch, SIGINT), 1);
    cr_assert_eq(count_occurrences(watch->err, "No space"), 2, "%s", watch->err);
}
