/* --label-from: each kind of step and value, from each way of taking a snapshot. */
#include "base/map.h"
#include "support/core.h"
#include "support/dump.h"
#include "support/recording.h"

#define PATHS                                                                                      \
    "--label-from", "slot=handle:request.plain.name", "--label-from",                              \
        "member=handle:request.other.late.args[0]", "--label-from", "key=handle:args[kind]",       \
        "--label-from", "number=handle:args['list'][-1][0]", "--label-from",                       \
        "flag=handle:args[\"list\"][1][1]", "--label-from", "bytes=handle:args[list][1][2]",       \
        "--label-from", "wide=handle:args[wide]", "--label-from", "cell=handle:shared"
#define VIEWS 3

static const char *labels_of(int view)
{
    return textf("slot=tenant-%d;member=argument-%d;key=kind-%d;number=%ld;flag=%s;bytes=bytes-%d;"
                 "wide=größe-☃-%d;cell=shared-%d;",
                 view, view, view, -(1L << 40) - view, view == 1 ? "True" : "False", view, view,
                 view);
}

/* Asserts that no sample in a view has another's label. Gives the share that have all their own. */
static double labelled_share(const struct folded *folded)
{
    long inside = 0, labelled = 0;
    array_each(stack, folded->stacks) {
        const char *view = strstr(stack->functions, ";view_");
        if (!view)
            continue;
        const char *right = labels_of(view[strlen(";view_")] - '0');
        for (const char *at = stack->text; strchr(at, '='); at = strchr(at, ';') + 1)
            cr_assert(strstr(right, textf("%.*s;", (int)strcspn(at, ";"), at)), "%s", stack->text);
        inside += stack->count;
        labelled += text_starts_with(stack->text, right) ? stack->count : 0;
    }
    cr_assert_geq(inside, 20, "%s", folded->text);
    return (double)labelled / (double)inside;
}

TestEachPython(label_from, a_short_request_has_its_own_labels)
{
    struct process *target = START_TARGET(python, "record/labelled.py", "busy", "0.15");
    double share = labelled_share(RECORD(target, "-r", "10000", PATHS)->folded);
    assert_between(share, 0.97, 1);
}

TestKeyPythons(label_from, a_stopped_thread_has_them)
{
    struct process *target = START_TARGET(python, "record/labelled.py", "busy", "0.5");
    double share = labelled_share(RECORD(target, "--blocking", PATHS)->folded);
    assert_between(share, 0.97, 1);
}

/* Many requests end before a look has confirmed its values. */
TestFrameDesigns(label_from, polling_gives_no_other_requests_label)
{
    struct process *target = START_TARGET(python, "record/labelled.py", "busy", "0.6", "100");
    double share = labelled_share(RECORD(target, "--sampler", "poll", PATHS)->folded);
    cr_assert_gt(share, 0);
}

static void assert_servers_labelled(json_t *dump)
{
    for (int view = 0; view < VIEWS; view++) {
        json_t *thread = dump_thread_named(dump, textf("server-%d", view));
        const char *spelled = "", *key;
        json_t *value;
        json_object_foreach(json_object_get(thread, "labels"), key, value) spelled =
            textf("%s%s=%s;", spelled, key, json_string_value(value));
        cr_assert_str_eq(spelled, labels_of(view));
    }
    cr_assert_eq(json_object_size(json_object_get(dump_thread_named(dump, "MainThread"), "labels")),
                 0);
}

TestKeyPythons(label_from, dumps_and_cores_have_them)
{
    struct process *target = START_TARGET(python, "record/labelled.py", "asleep");
    wait_until_asleep(target->pid);
    assert_servers_labelled(DUMP("-p", target->pid_text, PATHS));
    assert_servers_labelled(DUMP("--core", make_core(target), PATHS));
    assert_contains(
        RUN_PYBPF("dump", "-p", target->pid_text, "--label-from", "a=handle:shared")->out,
        " [a=shared-2]\n");
}

Test(label_from, waiting_samples_carry_them_into_a_profile)
{
    require_bpf();
    struct process *target = START_TARGET(python_default(), "record/labelled.py", "asleep");
    wait_until_asleep(target->pid);
    const char *path = scratch_path("waits.pb.gz");
    struct process *pybpf =
        RUN_PYBPF("record", "-p", target->pid_text, "--states", "-d", "0.3", "-o", path,
                  "--label-from", "tenant=handle:request.plain.name");
    cr_assert_str_eq(summary_parse(pybpf->err).sampler, "bpf");
    const struct folded *folded =
        folded_parse(RUN_PYBPF("report", path, "-f", "raw", "--where", "tenant=tenant-1")->out);
    cr_assert_gt(folded->total, 0);
    cr_assert_eq(folded_count_matching(folded, "^[^=]*;view_1;.*\\[sleep\\]$"), folded->total, "%s",
                 folded->text);
}

Test(label_from, values_past_the_limit_are_counted_together)
{
    struct process *target = START_TARGET(python_default(), "record/labelled.py", "many");
    struct recording *recording = RECORD(target, "-r", "10000", "--label-from", "job=job:name");
    AUTO(map_free) struct map values = {0};
    array_each(stack, recording->folded->stacks)
        if (text_starts_with(stack->text, "job=job-"))
            map_put(&values, strtol(stack->text + strlen("job=job-"), NULL, 10), 0);
    cr_assert_eq(map_length(&values), 1000);
    assert_sampled(recording, "^job=\\[other\\];", 100);
    cr_assert_eq(count_occurrences(recording->pybpf->err, "over 1000 values of the label 'job'"),
                 1);
}

Test(label_from, a_class_is_not_taken_for_the_last_at_its_address)
{
    struct process *target = START_TARGET(python_require("3.12"), "record/labelled.py", "classes");
    struct recording *recording = RECORD(target, "--label-from", "a=job:name.right");
    assert_sampled(recording, "^a=right;", 50);
    assert_never_sampled(recording, "wrong");
}

Test(label_from, odd_values_stay_text_or_are_left_out)
{
    struct process *target = START_TARGET(python_default(), "record/labelled.py", "odd");
    const struct folded *folded = RECORD(target, "--label-from", "job=job:name")->folded;
    long cut = folded_count_matching(folded, "^job=x{1024}\\.\\.\\.;<module>");
    long odd = folded_count_matching(folded, "^job=a[^;]+<c>;<module>");
    cr_assert(cut && odd && cut + odd == folded_count(folded, "job="), "%s", folded->text);
    assert_lacks(folded->text, "\x1b");
}

Test(label_from, a_path_that_gives_nothing_gets_one_line)
{
    struct process *target =
        START_TARGET(python_require("3.10"), "record/labelled.py", "busy", "0.2");
    struct recording *recording = RECORD(
        target, "--endpoints", "--label-from", "a=handle:computed.name", "--label-from",
        "b=handle:nothing.name", "--label-from", "c=handle:typo", "--label-from", "d=absent:name",
        "--label-from", "e=handle:args", "--label-from", "f=Server.handle:shared");
    static const char *const lines[] = {
        "'a' from computed.name in handle: there is no stored attribute 'name'\n",
        "'b': nothing.name in handle was always None or unset\n",
        "'c' from typo in handle: there is no local 'typo'\n",
        "'d': none was in a function named absent\n",
        "'e' from args in handle: it is no str",
        "named Server.handle (before Python 3.11, leave out the class)\n",
        "no sample has an endpoint",
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        cr_assert_eq(count_occurrences(recording->pybpf->err, lines[i]), 1, "%s in:\n%s", lines[i],
                     recording->pybpf->err);
    assert_never_sampled(recording, "=");
}

#define LATE_POOL                                                                                  \
    "import multiprocessing, time\n"                                                               \
    "def work(job):\n"                                                                             \
    "    end = time.process_time() + 0.2\n"                                                        \
    "    while time.process_time() < end: pass\n"                                                  \
    "def handle(request): return multiprocessing.get_context('fork').Pool(1)\n"                    \
    "handle('first').apply(work, ['own'])\n"

Test(label_from, a_pool_does_not_keep_the_request_that_forked_it)
{
    struct recording *recording = recording_finish(
        START_RECORDING("-s", "-r", "500", "--label-from", "request=handle:request", "--label-from",
                        "job=work:job", "--", python_default()->path, "-c", LATE_POOL));
    assert_sampled(recording, "^job=own;.*;handle;.*;work$", 50);
    assert_never_sampled(recording, "request=.*;work");
}

Test(label_from, a_diff_takes_no_label_for_a_function)
{
    scratch_write("plain.txt", "main (a.py:1) 5000\n");
    scratch_write("labelled.txt", "endpoint=/a;main (a.py:1) 5000\n");
    struct process *diff =
        RUN_SCRIPT("pybpf diff plain.txt labelled.txt --by-share --fail-above 5");
    assert_status(diff, 0);
    assert_lacks(diff->out, "endpoint");
}

Test(label_from, every_format_shows_them)
{
    require_bpf();
    struct process *target = START_TARGET(python_default(), "record/labelled.py", "asleep");
    static const char *const formats[] = {"flamegraph", "text", "speedscope", "chrometrace",
                                          "perf-script"};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        struct process *run = RUN_PYBPF("record", "-p", target->pid_text, "-i", "-d", "0.2", "-f",
                                        formats[i], "-o", "-", "--label-from", "a=handle:shared");
        assert_contains(run->out, "a=shared-1");
    }
}

#define SAME_NAMES                                                                                 \
    "import os\n"                                                                                  \
    "class A:\n"                                                                                   \
    "    def run(self, x): B().run('b')\n"                                                         \
    "class B:\n"                                                                                   \
    "    def run(self, x): run()\n"                                                                \
    "def run(): print('ready', flush=True); os.read(0, 1)\n"                                       \
    "A().run('a')\n"

Test(label_from, the_innermost_function_that_has_the_local_counts)
{
    struct process *target = START(python_require("3.12")->path, "-c", SAME_NAMES);
    process_wait_for(target, "ready\n");
    wait_until_asleep(target->pid);
    const char *text = RUN_PYBPF("dump", "-p", target->pid_text, "--label-from", "any=run:x",
                                 "--label-from", "named=A.run:x")
                           ->out;
    assert_contains(text, " [any=b] [named=a]\n");
}

Test(label_from, mistakes_are_refused_by_name)
{
    const char *const cases[][2] = {
        {"tenant", "not KEY=FUNCTION:PATH"},
        {"a=handle", "not KEY=FUNCTION:PATH"},
        {"pid=f:x", "pybpf sets 'pid' itself"},
        {"a=:x", "not a function's name"},
        {"a=f:", "ends where a name should follow"},
        {"a=f:x.get()", "cannot call"},
        {"a=f:x['k", "a closing quote"},
        {"a=f:x[0", "']'"},
        {"a=f:x[99999999999999999999]", "an index must be within"},
        {"a=f:x.größe", "ASCII"},
        {"a=f:x@awaiter", "'@awaiter'"},
        {"a=f:x.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a", "at most 16 steps"},
        {textf("a=f:x[k%064d]", 0), "over 63 characters"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(RUN_PYBPF("record", "--label-from", cases[i][0], "--", "true"), 2,
                       cases[i][1]);
}
