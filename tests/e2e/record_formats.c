/* Real recordings in every format, through real readers. The target's names are hostile. */
#include <jansson.h>

#include "support/recording.h"
#include "support/test.h"

/* As in oddities.py, but for its lone surrogate. */
#define HOSTILE "a;b<script>&\"'\n\033[2J🐍\ufffdz"

static struct process *start_hostile(void)
{
    return START_TARGET(python_default(), "record/oddities.py", "hostile_names");
}

static const char *record_hostile(const char *format)
{
    return record_target_as(start_hostile(), format, ARGS("-t"));
}

static json_t *load_json(const char *path)
{
    json_error_t error;
    json_t *document = json_load_file(path, JSON_REJECT_DUPLICATES, &error);
    cr_assert(document, "%s at byte %d", error.text, error.position);
    return document;
}

static const char *string_in(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

Test(record_formats, raw_keeps_each_name_in_one_frame)
{
    struct recording *recording = RECORD(start_hostile(), "-t");
    assert_sampled(recording, "^thread[^;]*;([^;]*;){2}Thread.run;a[^;]*🐍[^;]*z;work;burn$", 20);
    assert_lacks(recording->folded->text, "\033");
    cr_assert(utf8_is_clean(recording->folded->text, strlen(recording->folded->text)));
}

Test(record_formats, the_flame_graph_is_xml_with_names_as_text)
{
    const char *path = record_hostile("flamegraph");
    const char *titles = xpath(path, "//*[local-name()='title']/text()");
    assert_contains(titles, "burn (pace.py:");
    assert_contains(titles, "b&lt;script&gt;&amp;");
    assert_contains(xpath(path, "not(//*[local-name()='title' or local-name()='text']/*)"), "true");
}

Test(record_formats, go_reads_pprof)
{
    const char *path = record_hostile("pprof");
    struct process *go = RUN(require_tool("go"), "tool", "pprof", "-symbolize=none", "-top", path);
    assert_status(go, 0);
    assert_contains(go->out, HOSTILE);
    const char *first_row = strstr(go->out, "cum%\n");
    cr_assert(first_row, "%s", go->out);
    char function[32] = "";
    sscanf(first_row, "%*s %*s %*s %*s %*s %*s %31s", function);
    cr_assert_str_eq(function, "burn", "%s", go->out);
}

Test(record_formats, with_threads_every_pprof_has_their_labels)
{
    static const char *const commands[] = {
        "record -t -o p.pb.gz",
        "record -t --store store",
        "gil -t -o p.pb.gz",
        "gil -t --waiters -o p.pb.gz",
    };
    require_bpf();
    scratch_write("job.py", "import threading, time\n"
                            "def spin():\n"
                            "    while time.thread_time() < 0.2: sum(range(10000))\n"
                            "def in_a(): spin()\n"
                            "def in_b(): spin()\n"
                            "a = threading.Thread(target=in_a, name='a')\n"
                            "b = threading.Thread(target=in_b, name='b')\n"
                            "a.start(); b.start(); a.join(); b.join()\n"
                            "open('tid', 'w').write(str(b.native_id))\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        const char *source = strrchr(commands[i], ' ') + 1;
        assert_status(RUN_SCRIPT("pybpf %s $PY job.py", commands[i]), 0);
        const char *a = RUN_SCRIPT("pybpf report -f raw %s --where thread_name=a", source)->out;
        const char *b = RUN_SCRIPT("pybpf report -f raw %s --where tid=$(cat tid)", source)->out;
        cr_expect(strstr(a, ";in_a ") && !strstr(a, ";in_b "), "%s:\n%s", commands[i], a);
        cr_expect(strstr(b, ";in_b ") && !strstr(b, ";in_a "), "%s:\n%s", commands[i], b);
    }
}

Test(record_formats, speedscope_has_the_threads_time_and_whole_names)
{
    json_t *document = load_json(record_hostile("speedscope"));
    size_t i, j, hostile_frames = 0;
    json_t *frame, *profile, *weight;
    json_array_foreach(json_object_get(json_object_get(document, "shared"), "frames"), i, frame)
        hostile_frames += text_equal(string_in(frame, "name"), HOSTILE);
    cr_assert_geq(hostile_frames, 1);

    double seconds = 0;
    json_array_foreach(json_object_get(document, "profiles"), i, profile)
    {
        json_array_foreach(json_object_get(profile, "weights"), j, weight) seconds +=
            json_number_value(weight);
    }
    assert_between(seconds, 0.08, 0.5);
    json_decref(document);
}

/* The samples must carry their own times, since pybpf sees them all at once. */
Test(record_formats, chrometrace_nests_and_keeps_time_when_pybpf_falls_behind)
{
    struct process *target = START_TARGET(python_default(), "record/shares.py", "half_asleep");
    const char *path = scratch_path("profile.trace.json");
    require_bpf();
    struct process *pybpf = START_PYBPF("record", "-p", target->pid_text, "-o", path);
    process_wait_for(pybpf, SAMPLING_BEGAN);
    kill(pybpf->pid, SIGSTOP);
    process_send(target, "\n");
    process_wait_for(target, "done");
    kill(pybpf->pid, SIGCONT);
    assert_status(process_stop(pybpf, SIGINT), 0);

    json_t *events = load_json(path);
    json_t *event;
    size_t i;
    int depth = 0;
    double first = -1, last = 0;
    json_array_foreach(events, i, event)
    {
        const char *phase = string_in(event, "ph");
        depth += text_equal(phase, "B") - text_equal(phase, "E");
        cr_assert_geq(depth, 0);
        if (text_equal(phase, "B")) {
            last = json_number_value(json_object_get(event, "ts"));
            first = first < 0 ? last : first;
        }
    }
    cr_assert_eq(depth, 0);
    cr_assert_gt(last - first, 1e6, "1.8 s of work spans %.0f µs", last - first);
    json_decref(events);
}

Test(record_formats, text_is_safe_on_a_terminal)
{
    const char *table = file_read(record_hostile("text"), NULL);
    assert_contains(table, "a;b<script>&\"'\\n\\x1b[2J🐍");
    assert_lacks(table, "\033");
}

Test(record_formats, text_counts_a_recursive_function_once_per_sample)
{
    struct process *target = START_TARGET(python_default(), "record/deep.py", "50");
    char *table = file_read(record_target_as(target, "text", ARGS("-F")), NULL);
    const char *name = strstr(table, "descend (deep.py");
    cr_assert(name, "%s", table);
    double total = 0;
    sscanf(memrchr(table, '\n', name - table), "%*f%% %lf%%", &total);
    assert_between(total, 70, 100);
}

Test(record_formats, the_outputs_ending_chooses_unless_a_format_is_named)
{
    static const char *const cases[][3] = {
        {"p.svg", "-t", "<?xml"},        {"p.folded", "-t", "thread ("},
        {"p.pb.gz", "-t", "\x1f\x8b"},   {"p.speedscope.json", "-t", "{"},
        {"p.unheard-of", "-t", "<?xml"}, {"q.svg", "-tfRAW", "thread ("},
    };
    require_bpf();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *path = scratch_path(cases[i][0]);
        assert_status(RUN_PYBPF("record", "-o", path, "-r", "1000", cases[i][1],
                                python_default()->path, target_path("record/busy.py"), "0.05"),
                      0);
        const char *content = file_read(path, NULL);
        cr_assert(text_starts_with(content, cases[i][2]), "%s begins %.40s", path, content);
    }
}
