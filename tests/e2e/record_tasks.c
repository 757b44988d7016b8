/* record --tasks, against the clocks of tests/targets/record/awaits.py. */
#include "support/awaits.h"
#include "support/pyroscope.h"
#include "support/test.h"

#define IDLERS 20

static void check_awaits(const struct python *python, const char *sampler)
{
    struct process *target =
        START_TARGET(python, "record/awaits.py", "3", textf("%d", IDLERS), "requests", "briefs");
    const struct recording *recording =
        RECORD(target, "--tasks", "-r", textf("%d", AWAITS_RATE), "--sampler", sampler);
    double span = took(target, "idler") / IDLERS;
    assert_agrees(recording, "^task=idler;idler;.*\\[await: Event\\]$", span * IDLERS, IDLERS,
                  span);
    assert_agrees(recording, "^task=client;client;request;cache;", took(target, "cache"), 2, span);
    assert_agrees(recording, "^task=client;client;request;database;", took(target, "database"), 2,
                  span);
    assert_agrees(recording, "^task=brief;brief", took(target, "brief"), 4, span);
    assert_sampled(recording, "^task=client;client;request;cache;sleep;\\[await: timer\\]$", 1);
    assert_never_sampled(recording, "compute;.*\\[await|task=Task-");
    assert_contains(recording->pybpf->err, "of idle event loops");
    if (!text_equal(sampler, "bpf"))
        return;
    /* Running time lies beside waiting time, and the two add up. */
    assert_agrees(recording, "^task=client;client;request;compute", took(target, "compute"), 1,
                  span);
    assert_agrees(recording, "^task=client;client", took(target, "request"), 2, span);
}

Test(record_tasks, awaits_agree_with_the_targets_clocks)
{
    check_awaits(python_default(), "bpf");
}

Test(record_tasks, polling_agrees_too)
{
    check_awaits(python_require("3.14"), "poll");
}

static struct process *start_idlers(void)
{
    struct process *target =
        START_TARGET(python_default(), "record/awaits.py", "600", textf("%d", IDLERS));
    process_send(target, "\n");
    process_wait_for(target, "waiting\n");
    return target;
}

static const char *record_briefly(const struct process *target, const char *name,
                                  const char *const flags[])
{
    const char *path = scratch_path(name);
    const char *const *common =
        ARGS(pybpf_path(), "record", "--sampler", "poll", "-p", target->pid_text, "-d", "0.3");
    assert_status(
        process_wait(process_start(words_join(words_join(common, flags), ARGS(path)), NULL)), 0);
    return path;
}

static const char *query(const char *path, const char *expression)
{
    const struct process *python = RUN(
        python_default()->path, "-c",
        textf("import json, sys; d = json.load(open(sys.argv[1])); print(%s)", expression), path);
    assert_status(python, 0);
    return python->out;
}

Test(record_tasks, timelines_keep_tasks_out_of_threads)
{
    const struct process *target = start_idlers();
    const char *trace = record_briefly(target, "t", ARGS("--tasks", "-f", "chrometrace", "-o"));
    cr_assert_str_eq(query(trace, "[(e['ph'], e['args']['tasks']) for e in d "
                                  "if e['name'] == 'idler [await: Event]']"),
                     textf("[('C', %d), ('C', 0)]\n", IDLERS));
    cr_assert_str_eq(query(trace, "{e['ph'] for e in d if '[await' in e['name']}"), "{'C'}\n");
    const char *scope = record_briefly(target, "s", ARGS("--tasks", "-f", "speedscope", "-o"));
    cr_assert_str_eq(query(scope, "{p['name'] for p in d['profiles'] for s in p['samples'] "
                                  "if '[await' in d['shared']['frames'][s[-1]]['name']}"),
                     "{'Suspended tasks'}\n");
}

Test(record_tasks, a_task_belongs_to_the_thread_of_its_loop)
{
    const struct process *target = start_idlers();
    const char *own = record_briefly(
        target, "own", ARGS("--tasks", "--threads", "--thread", "MainThread", "-f", "raw", "-o"));
    assert_contains(file_read(own, NULL),
                    textf("task=idler;thread (%d): MainThread;idler (", target->pid));
    const char *other =
        record_briefly(target, "other", ARGS("--tasks", "--thread", "other", "-f", "raw", "-o"));
    cr_assert_str_empty(file_read(other, NULL));
    assert_refused(
        RUN_PYBPF("diff", "--fail-above", "5", own, scratch_write("copy", file_read(own, NULL))), 1,
        "how many sweeps");
}

/* Windows are shorter than the time that some sweeps stand for. */
Test(record_tasks, a_store_keeps_tasks_apart_from_plain_wall_time)
{
    const struct process *target = start_idlers();
    const char *store =
        record_briefly(target, "store", ARGS("--tasks", "--every", "0.1", "--store"));
    const struct folded *folded = folded_parse(RUN_PYBPF("report", "-f", "raw", store)->out);
    long main = folded_count_matching(folded, "^main;\\[await: gather\\]$");
    cr_assert_gt(main, 0, "%s", folded->text);
    assert_between(folded_count(folded, "idler ("), IDLERS * (main - 1), IDLERS * (main + 1));
    assert_contains(RUN_PYBPF("report", store)->out, " sweep");
    assert_status(RUN_PYBPF("push", store, pyroscope_start(NULL, NULL).url), 0);
    cr_assert_eq(folded_count(folded_parse(pyroscope_received()), "[await: Event]"),
                 folded_count(folded, "[await: Event]"));
    const char *plain = record_briefly(target, "plain.pb.gz", ARGS("--idle", "-o"));
    assert_refused(RUN_PYBPF("report", store, plain), 1, "wall time cannot be added to tasks time");
    assert_refused(RUN_PYBPF("diff", store, plain), 1, "cannot be compared");
}

Test(record_tasks, names_leave_room_for_awaits_in_a_table)
{
    const char *table = record_briefly(start_idlers(), "table",
                                       ARGS("--tasks", "-f", "text", "--limit", "2", "-o"));
    const char *text = file_read(table, NULL);
    assert_contains(text, " task=idler\n");
    assert_contains(text, " [await: Event] in idler (");
}

Test(record_tasks, gil_is_refused)
{
    assert_refused(RUN_PYBPF("record", "--tasks", "--gil", "--", "true"), 2, "conflict");
}
