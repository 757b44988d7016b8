/* The command `heap`: its report, its verdict and its files. The targets are idle at each look. */
#include "profile/names.h"
#include "support/heap.h"
#include "support/tmux.h"

#define SECRET "hunter2"

static struct process *start_leaker(const char *kind)
{
    struct process *target = START_TARGET(python_default(), "heap/leaks.py", kind, "1000");
    wait_until_asleep(target->pid);
    return target;
}

/* A thousand times, of a kilobyte each. */
static void leak(struct process *target)
{
    process_send(target, "\n");
    process_wait_for(target, "leaked");
    wait_until_asleep(target->pid);
}

static void assert_descending(json_t *rows, const char *key)
{
    cr_assert_gt(json_array_size(rows), 10);
    for (size_t i = 1; i < json_array_size(rows); i++)
        cr_assert_geq(integer_at(json_array_get(rows, i - 1), key),
                      integer_at(json_array_get(rows, i), key));
}

Test(heap_command, one_look_shows_what_holds_the_memory_and_no_value)
{
    struct process *target = start_leaker("dict");
    leak(target);
    const struct process *run = RUN_PYBPF("heap", "-p", target->pid_text, "--json");
    json_t *heap = heap_parse(run, 0);
    assert_lacks(run->out, SECRET);
    cr_assert_eq(integer_at(heap, "pid"), target->pid);
    cr_assert(json_is_null(json_object_get(heap, "partial")));
    assert_descending(json_object_get(heap, "types"), "bytes");
    assert_descending(json_object_get(heap, "paths"), "bytes");
    cr_assert_eq(integer_at(heap_row(heap, "__main__.DICT[…].cart"), "count"), 1000);

    const char *page = scratch_path("heap.svg");
    run = RUN_PYBPF("heap", "-p", target->pid_text, "-o", page);
    assert_status(run, 0);
    assert_contains(run->out, "  Python objects\n");
    assert_contains(run->out, " __main__.DICT (dict)\n");
    assert_contains(run->out, " __main__.DICT[…] (1,000 __main__.Session)\n");
    cr_assert_leq(count_occurrences(run->out, "\n"), 45);
    assert_lacks(run->out, SECRET);
    assert_lacks(file_read(page, NULL), SECRET);
    assert_contains(file_read(page, NULL), "<title>__main__.DICT[…].cart (");
    assert_contains(file_read(page, NULL), "\">.cart</text>");
}

Test(heap_command, two_looks_name_the_container_that_grew)
{
    struct process *target = start_leaker("nested");
    struct process *json = START_FIRST_LOOK("-p", target->pid_text, "--json");
    struct process *text = START_FIRST_LOOK("-p", target->pid_text);
    leak(target);
    json_t *heap = heap_parse(process_stop(json, SIGINT), 0);
    assert_first_holder(heap, "__main__.TENANTS[…].history");
    assert_descending(json_object_get(heap, "types"), "growth");
    assert_descending(json_object_get(heap, "paths"), "growth");
    json_t *carts = heap_row(heap, "__main__.TENANTS[…].history[…].cart");
    cr_assert_eq(integer_at(carts, "count_growth"), 1000);
    cr_assert_eq(integer_at(carts, "growth"), integer_at(carts, "bytes"));
    cr_assert_eq(json_array_size(json_object_get(heap, "holders")), 1);

    assert_status(process_stop(text, SIGINT), 0);
    assert_contains(text->out, "PARTIAL: Ctrl-C ended the wait early.\n");
    assert_contains(text->out, "\nLook at __main__.TENANTS[…].history first. It grew by ");
    assert_contains(text->out, ", with 1,000 more __main__.Session objects");
}

/* Before 3.11 each instance has a dict, which is at the same step. */
Test(heap_command, a_count_beside_a_type_is_of_that_type_alone)
{
    struct process *target = START_TARGET(python_require("3.9"), "heap/leaks.py", "list", "0");
    wait_until_asleep(target->pid);
    struct process *run = START_FIRST_LOOK("-p", target->pid_text);
    leak(target);
    assert_status(process_stop(run, SIGINT), 0);
    assert_contains(run->out, " __main__.LIST[…] (1,000 __main__.Session)\n");
    assert_contains(run->out, ", with 1,000 more __main__.Session objects");
}

Test(heap_command, growth_in_the_c_heap_is_not_blamed_on_objects)
{
    struct process *target = start_leaker("malloc");
    struct process *run = START_FIRST_LOOK("-p", target->pid_text, "--json");
    leak(target);
    json_t *heap = heap_parse(process_stop(run, SIGINT), 0);
    assert_contains(text_at(heap, "verdict_text"), "The growth is not in Python objects.");
    assert_contains(text_at(heap, "verdict_text"), "C heap, in use");
    assert_between(integer_at(json_object_get(heap, "rss_parts_growth"), "c_heap"), 8192000,
                   8192000 * 1.1);
}

Test(heap_command, an_idle_target_has_no_growth)
{
    json_t *heap = HEAP_JSON("-p", start_leaker("nothing")->pid_text, "-d", "1ms");
    cr_assert_str_eq(text_at(heap, "verdict"), "none");
    cr_assert_eq(integer_at(heap, "growth"), 0);
    cr_assert(json_is_null(json_object_get(heap, "partial")));
}

Test(heap_command, a_target_that_dies_leaves_its_last_look)
{
    struct process *target = start_leaker("nothing");
    struct process *run = START_FIRST_LOOK("-p", target->pid_text, "--json");
    process_stop(target, SIGKILL);
    json_t *heap = heap_parse(process_wait(run), 1);
    assert_contains(run->err, "exited or called exec before the last look");
    assert_contains(text_at(heap, "partial"), "the target ended early");
    cr_assert_str_eq(text_at(heap, "verdict"), "unknown");
    cr_assert_eq(integer_at(heap_row(heap, "__main__.STEADY[…]"), "own_count"), 1000);
}

Test(heap_command, another_program_is_no_growth)
{
    const char *code = "import os, sys; print('ready', flush=True); input();"
                       "os.execv(sys.executable, [sys.executable, sys.argv[1], 'nothing', '1000'])";
    struct process *target =
        START(python_default()->path, "-c", code, target_path("heap/leaks.py"));
    process_wait_for(target, "ready");
    struct process *run = START_FIRST_LOOK("-p", target->pid_text, "--json");
    process_send(target, "\n");
    process_wait_for(target, "ready\nready");
    json_t *heap = heap_parse(process_stop(run, SIGINT), 1);
    cr_assert_str_eq(text_at(heap, "verdict"), "unknown");
    assert_contains(run->err, "called exec");
}

Test(heap_command, a_pool_counts_what_it_shares_once)
{
    struct process *master = START_TARGET(python_default(), "heap/pool.py");
    struct process *run = START_FIRST_LOOK("-s", "-p", master->pid_text, "--json");
    process_send(master, "\n");
    process_wait_for(master, "leaked by");
    json_t *heap = heap_parse(process_stop(run, SIGINT), 0);
    assert_first_holder(heap, "__main__.CACHE");
    cr_assert_eq(integer_at(heap_row(heap, "__main__.PRELOADED[…]"), "count"), 2000);
    json_t *processes = json_object_get(heap, "processes");
    cr_assert_eq(json_array_size(processes), 4);
    long long apart = 0;
    for (size_t i = 0; i < 4; i++) {
        json_t *process = json_array_get(processes, i);
        apart += integer_at(process, "rss");
        cr_assert_eq(integer_at(process, "growth") > 2000000,
                     integer_at(process, "pid") == number_after(master->out, "leaked by"));
    }
    assert_between(integer_at(heap, "rss"), 22000000, apart - 3 * 20000000);
}

static const char *save(const struct process *target, const char *name)
{
    assert_status(RUN_PYBPF("heap", "-p", target->pid_text, "-o", scratch_path(name)), 0);
    return scratch_path(name);
}

Test(heap_command, saved_heaps_are_reported_and_compared_in_bytes)
{
    struct process *target = start_leaker("list");
    const char *before = save(target, "before.pb.gz"), *same = save(target, "same.pb.gz");
    leak(target);
    const char *after = save(target, "after.pb.gz");
    json_t *heap = HEAP_JSON("-p", target->pid_text);
    const char *folded = RUN_PYBPF("report", "-f", "raw", "-o", "-", after)->out;
    cr_assert_eq(number_after(folded, ";__main__.LIST[…].cart "),
                 integer_at(heap_row(heap, "__main__.LIST[…].cart"), "bytes"));
    const char *table = RUN_PYBPF("report", after)->out;
    assert_contains(table, textf(" in %s objects\n", spell_count(integer_at(heap, "count")).text));
    assert_lacks(table, " sample");

    const struct process *diff = RUN_PYBPF("diff", before, after, "--fail-above", "5");
    assert_status(diff, 3);
    assert_contains(diff->err, "__main__.LIST[…].cart grew by ");
    assert_lacks(diff->out, " sample");
    assert_lacks(diff->out, " time ");
    assert_contains(RUN_PYBPF("diff", before, same)->out, "No path changed by more than noise.");
    assert_refused(RUN_PYBPF("diff", before, after, "--per", "second"), 1, "of one moment");
    assert_refused(RUN_PYBPF("diff", before, scratch_write("cpu.folded", "main 1\n")), 1,
                   "BEFORE holds memory in use, which cannot be compared with time");
}

Test(heap_command, a_terminal_shows_how_long_is_left)
{
    tmux_start("bash --norc", 80, 50);
    PRESS(textf("pybpf heap -d 1h -p %d", start_leaker("nothing")->pid), "Enter");
    screen_wait_for("^[0-9]+ s to the last look$");
    PRESS("C-c");
    assert_lacks(screen_wait_for("^Nothing grew by more than noise"), "to the last look");
}

Test(heap_command, refuses_what_makes_no_sense)
{
    assert_refused(RUN_PYBPF("heap"), 2, "there is no target");
    assert_refused(RUN_PYBPF("heap", "python3"), 2, "does not launch");
    assert_refused(RUN_PYBPF("heap", "--core", "core", "-s"), 2, "no live process");
    assert_refused(RUN_PYBPF("heap", "--core", "core", "-d", "1"), 2, "a core does not grow");
    assert_refused(RUN_PYBPF("heap", "-p", "1", "-o", "a.perf"), 2, "which a heap lacks");
    assert_refused(RUN_PYBPF("heap", "-p", "1", "--json", "-f", "raw"), 2, "both write");
    const struct process *sleeper = START("sleep", "3600");
    assert_refused(RUN_PYBPF("heap", "-p", sleeper->pid_text), 1, "Python");
}
