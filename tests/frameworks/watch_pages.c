/* `pybpf watch --last`. */
#include <glob.h>

#include "support/watching.h"

#define START_KEEPING(last, ...)                                                                   \
    START_WATCH("--last", last, "-o", scratch_path("pages"), __VA_ARGS__)

static size_t count_pages(const char *kind)
{
    glob_t found = {0};
    glob(scratch_path(textf("pages/*-%s*.html", kind)), 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static double number_at(json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

Test(watch_pages, the_time_before_a_stall_agrees_with_the_targets_clock)
{
    struct process *target = start_troubled();
    struct process *watch =
        START_KEEPING("1m", "--json", "--stall", "400ms", "-p", target->pid_text);
    worker_do(target, "rest napping 1 1");
    worker_do(target, "burn working 1 0.5");
    worker_do(target, "stall fetch 1 0.6");
    json_t *stall = await_line(watch, "\"fetch (");
    json_t *page = page_read(text_at(stall, "page"));
    const char *const names[] = {"napping", "working"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        double took = number_after(target->out, textf("%s took ", names[i]));
        assert_between(page_seconds(page, names[i]), 0.85 * took, 1.15 * took);
    }
    assert_between(page_seconds(page, "fetch"), 0.5, 1.15 * number_at(stall, "seconds"));
    cr_assert_gt(page_seconds(page, "[sleep]"), 1.4);
    cr_assert_geq(json_array_size(json_object_get(page, "incidents")), 1);
    double start = number_at(page, "start") / 1000;
    assert_between(number_at(stall, "time"), start + 1.5, start + number_at(page, "length"));
}

Test(watch_pages, what_is_older_than_asked_for_is_left_out)
{
    struct process *target = start_troubled();
    struct process *watch = START_KEEPING("1s", "-p", target->pid_text);
    worker_do(target, "burn long_ago 1 0.1");
    process_send(target, "rest lately 1 600\n");
    json_t *page;
    wait_until((page = page_read(demand_page(watch))) && page_seconds(page, "lately") >= 1 &&
               !page_seconds(page, "long_ago"));
    cr_assert_geq(number_at(page, "length"), 1);
    cr_assert_lt(number_at(page, "length"), 15, "the ring's reserve is no part of a page");
}

Test(watch_pages, each_stall_has_a_page_until_its_ration_is_used_up)
{
    struct process *target = start_troubled();
    struct process *watch = START_KEEPING("2s", "--stall", "400ms", "-p", target->pid_text);
    worker_do(target, "stall fetch 7 0.5");
    worker_do(target, "stall query 1 0.5");
    process_stop(target, SIGKILL);
    assert_status(process_wait(watch), 0);
    assert_between(count_pages("stall"), 4, 6); /* a slow disk makes some share one */
    const char *named = strstr(strstr(watch->out, "\n    query (") ?: "", "  Page: ");
    cr_assert(named, "%s", watch->out);
    named += strlen("  Page: ");
    json_t *page = page_read(textf("%.*s", (int)strcspn(named, "\n"), named));
    cr_assert_gt(page_seconds(page, "query"), 0);
    cr_assert_eq(count_occurrences(watch->out, "  Page: "), 7, "%s", watch->out);
}

Test(watch_pages, past_the_size_only_requests_get_one)
{
    struct process *target = start_troubled();
    struct process *watch =
        START_KEEPING("2s", "--json", "--max-size", "1K", "-s", "-p", target->pid_text);
    worker_do(target, "die first 1 9");
    cr_assert(file_exists(text_at(await_line(watch, "SIGKILL"), "page")));
    worker_do(target, "die second 1 15");
    cr_assert_str_empty(text_at(await_line(watch, "SIGTERM"), "page"));
    assert_contains(watch->err, "reached --max-size");
    cr_assert(file_exists(demand_page(watch)));
}

Test(watch_pages, no_file_is_replaced)
{
    struct process *target = start_troubled();
    struct process *watch = START_KEEPING("2s", "-p", target->pid_text);
    for (time_t now = time(NULL), at = now; at < now + (time_t)(WAIT_LIMIT / SECOND); at++) {
        char name[64];
        strftime(name, sizeof(name), "pages/%Y%m%d-%H%M%S-request.html", localtime(&at));
        scratch_write(name, "precious");
    }
    const char *path = demand_page(watch);
    cr_assert(text_ends_with(path, "-request-2.html"), "%s", path);
    const char *taken = textf("%.*s.html", (int)(strlen(path) - strlen("-2.html")), path);
    cr_assert_str_eq(file_read(taken, NULL), "precious");
}

Test(watch_pages, under_all_an_incidents_page_leaves_out_the_bystanders)
{
    pid_namespace_enter();
    struct process *bystander = start_troubled(), *victim = start_troubled();
    struct process *watch = START_KEEPING("1m", "--json", "--all");
    worker_do(bystander, "burn elsewhere 1 0.2");
    worker_do(victim, "burn doomed 1 0.2");
    process_stop(victim, SIGKILL);
    json_t *death = await_line(watch, "SIGKILL"), *page = page_read(text_at(death, "page"));
    cr_assert_eq(number_at(death, "pid"), strtol(victim->pid_text, NULL, 10));
    cr_assert_gt(page_seconds(page, "doomed"), 0);
    cr_assert_eq(page_seconds(page, "elsewhere"), 0);
    cr_assert_eq(json_array_size(json_object_get(page, "pids")), 1);

    page = page_read(demand_page(watch));
    cr_assert(page_seconds(page, "doomed") > 0 && page_seconds(page, "elsewhere") > 0);
    assert_status(process_stop(watch, SIGINT), 0);
}

/* Each round brings 50 MB of names, and the first fills the caches. */
Test(watch_pages, memory_stays_flat_while_new_stacks_keep_coming)
{
    struct process *target = start_troubled();
    struct process *watch = START_KEEPING("1h", "--rate", "1000", "-p", target->pid_text);
    worker_do(target, "burn huge 500 0.002");
    long early = pid_status_number(watch->pid, "VmHWM");
    worker_do(target, "burn huge 500 0.002");
    long late = pid_status_number(watch->pid, "VmHWM");
    worker_do(target, "burn last 1 0.2");
    cr_assert(pybpf_is_sanitized() || late - early < 20000, "%ld KiB, then %ld", early, late);
    cr_assert_gt(page_seconds(page_read(demand_page(watch)), "last"), 0);
}
