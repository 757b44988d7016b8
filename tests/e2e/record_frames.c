/* Functions, files and lines; deep stacks; damaged and hostile ones. */
#include "support/recording.h"
#include "support/test.h"

#define SEVERAL 10

/* The frame of `function` at the line of places.py that ends in `comment`. */
static const char *frame_at(const char *function, const char *comment)
{
    char *source = file_read(target_path("record/places.py"), NULL);
    char *found = strstr(source, textf("# %s\n", comment));
    if (found)
        *found = '\0';
    return textf("%s (places.py:%zu)", function, count_occurrences(source, "\n") + 1);
}

static void assert_seen(const struct recording *recording, const char *frames)
{
    cr_assert(folded_count(recording->folded, frames) >= SEVERAL, "too few of %s in:\n%.4000s",
              frames, recording->folded->text);
}

static void assert_called_by_main(const struct recording *recording, const char *shown,
                                  const char *function)
{
    assert_seen(recording, textf("%s;%s;%s", frame_at("<module>", "calls main"),
                                 frame_at("main", textf("calls %s", function)),
                                 frame_at(shown, textf("in %s", function))));
}

static struct recording *record_places(const struct python *python, const char *flag)
{
    return RECORD(START_TARGET(python, "record/places.py"), "-r", "2000", flag);
}

TestEachPython(record_frames, have_the_right_function_file_and_line)
{
    struct recording *recording = record_places(python, NULL);
    const char *method = python->version >= 311 ? "Service.handle" : "handle";
    assert_called_by_main(recording, method, "handle");
    assert_called_by_main(recording, "produce", "produce");
    assert_called_by_main(recording, "compare", "compare");
    assert_called_by_main(recording, "compress", "compress");
    assert_called_by_main(recording, "step_back", "step_back");
    assert_seen(recording, textf(");%s;burn (pace.py:", frame_at("late", "in late")));
    assert_sampled(recording, "^(Thread\\.)?_+bootstrap;.*run;late;burn$", SEVERAL);
    if (python->version >= 300)
        assert_seen(recording, "<module> (файл🐍.py:70004);𠀀 (файл🐍.py:70003);"
                               "函数 (файл🐍.py:70002);café (файл🐍.py:70001);burn (");
}

Test(record_frames, function_flag_gives_first_lines)
{
    struct recording *recording = record_places(python_default(), "-F");
    assert_seen(recording, frame_at("Service.handle", "first line of handle"));
    assert_seen(recording, "<module> (places.py:1);main (");
}

Test(record_frames, nolineno_drops_lines)
{
    assert_seen(record_places(python_default(), "--nolineno"),
                "<module> (places.py);main (places.py);produce (places.py);burn (pace.py)");
}

Test(record_frames, full_filenames_keeps_paths)
{
    assert_seen(record_places(python_default(), "--full-filenames"),
                textf(";produce (%s:", target_path("record/places.py")));
}

Test(record_frames, short_filenames_keep_their_packages)
{
    const char *code = "import json, time\nwhile time.process_time() < 0.2: json.dumps([1] * 99, "
                       "indent=1)";
    struct recording *recording =
        START_RECORDING("-r", "1000", "--", python_default()->path, "-c", code);
    assert_seen(recording_finish(recording), " (json/encoder.py:");
}

Test(record_frames, bare_names_drops_the_class)
{
    assert_sampled(record_places(python_default(), "--bare-names"), ";main;handle;burn$", SEVERAL);
}

TestKeyPythons(record_frames, threads_flag_puts_the_thread_at_the_root)
{
    struct process *target = START_TARGET(python, "record/places.py");
    struct recording *recording = RECORD(target, "-t");
    cr_assert_eq(folded_count_matching(recording->folded, "^thread"), recording->folded->total);
    assert_seen(recording, textf("thread (%d)", target->pid));
    if (python->version >= 300)
        assert_seen(recording, textf("thread (%d): MainThread;<module> (", target->pid));
    array_each(stack, recording->folded->stacks) {
        if (strstr(stack->text, ";late ("))
            assert_lacks(stack->text, textf("thread (%d)", target->pid));
    }
}

TestFrameDesigns(record_frames, gil_flag_drops_c_code_that_released_it)
{
    struct recording *recording = record_places(python, "-g");
    assert_sampled(recording, ";produce;burn$", SEVERAL);
    assert_between(folded_count(recording->folded, ";compress ("), 0, SEVERAL);
}

static bool is_unreadable_at_the_root(const struct folded_stack *stack)
{
    return text_starts_with(stack->text, "[unreadable];");
}

TestEachPython(record_frames, a_stack_of_1024_is_whole)
{
    struct recording *recording = RECORD(START_TARGET(python, "record/deep.py", "1024"));
    assert_sampled(recording, "^<module>;descend;.*;burn$", SEVERAL);
    array_each(stack, recording->folded->stacks) {
        if (text_ends_with(stack->functions, ";burn") && !is_unreadable_at_the_root(stack))
            cr_assert_eq(stack->depth, 1024, "%zu frames", stack->depth);
    }
    cr_assert_eq(folded_count(recording->folded, "[truncated]"), 0);
    assert_gaps_explained(recording, recording->summary.cut);
}

TestFrameDesigns(record_frames, a_stack_of_5000_is_cut_at_the_root_and_marked)
{
    struct recording *recording = RECORD(START_TARGET(python, "record/deep.py", "5000"));
    assert_sampled(recording, "^\\[truncated\\];descend;.*;burn$", SEVERAL);
    assert_gaps_explained(recording,
                          recording->summary.cut - folded_count(recording->folded, "[truncated]"));
    array_each(stack, recording->folded->stacks) {
        if (text_ends_with(stack->functions, ";burn") && !is_unreadable_at_the_root(stack))
            assert_between(stack->depth, 1024, 4999);
    }
}

static struct recording *record_oddity(const struct python *python, const char *scenario)
{
    return RECORD(START_TARGET(python, "record/oddities.py", scenario));
}

Test(record_frames, a_cut_line_table_costs_only_the_line)
{
    assert_sampled(record_oddity(python_default(), "cut_line_table"),
                   ";cut_line_table;[^;]*damaged;work;burn$", SEVERAL);
}

Test(record_frames, an_absurd_name_length_costs_only_that_frame)
{
    assert_sampled(record_oddity(python_default(), "absurd_name_length"),
                   "^<module>;absurd_name_length;[^;]+;work;burn$", SEVERAL);
}

Test(record_frames, a_frame_cycle_costs_only_its_samples)
{
    struct recording *recording = record_oddity(python_require("3.9"), "frame_cycle");
    assert_sampled(recording, "^<module>;frame_cycle;work;burn$", SEVERAL);
    assert_never_sampled(recording, "frame_cycle;frame_cycle");
    assert_between(recording->summary.lost, SEVERAL, 1000);
}

#define RECENT_PYTHONS(X, ...)                                                                     \
    X(3_9, __VA_ARGS__) X(debian, __VA_ARGS__) X(3_12, __VA_ARGS__) X(3_14, __VA_ARGS__)

TEST_ON(RECENT_PYTHONS, record_frames, the_garbage_collector_has_a_frame)
{
    struct recording *recording = record_oddity(python, "collects_garbage");
    assert_sampled(recording, "^<module>;collects_garbage;\\[gc\\]$", SEVERAL);
    assert_sampled(recording, ";work;burn$", SEVERAL);
}

TEST_ON(RECENT_PYTHONS, record_frames, come_from_every_interpreter)
{
    struct recording *recording = record_oddity(python, "subinterpreter");
    assert_sampled(recording, "<module>;inside;burn$", SEVERAL);
    assert_sampled(recording, "^<module>;subinterpreter;work;burn$", SEVERAL);
}
