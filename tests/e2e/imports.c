/* importlib's frames, folded into [import NAME]. */
#include "support/dump.h"
#include "support/recording.h"

#define RATE 2000
/* clang-format off */
#define WITH_IMPORT_TIMES(X, ...)                                                                  \
    X(3_7, __VA_ARGS__) X(3_10, __VA_ARGS__) X(debian, __VA_ARGS__) X(3_12, __VA_ARGS__)           \
    X(3_14t, __VA_ARGS__) X(3_15, __VA_ARGS__)
/* clang-format on */

static struct process *start_importing(const struct python *python, const char *mode)
{
    return python_start_target(
        python, ARGS("record/importing.py", mode, scratch_path(textf("%s-%lu", mode, clock_now()))),
        &(struct process_options){.environment = ARGS("PYTHONPROFILEIMPORTTIME=1")});
}

/* From "import time:  SELF | CUMULATIVE |   NAME", in microseconds. */
static double seconds_by_python(const char *report, const char *module)
{
    const char *bar = strstr(report, textf(" %s\n", module));
    cr_assert(bar, "no %s in:\n%s", module, report);
    for (int bars = 0; bars < 2;)
        bars += *--bar == '|';
    return strtod(bar + 1, NULL) / 1e6;
}

/* Python times by the wall clock. */
TEST_ON(WITH_IMPORT_TIMES, imports, take_as_long_as_python_says)
{
    struct process *target = start_importing(python, "work");
    struct recording *recording = RECORD(target, "--idle", "-r", textf("%d", RATE));
    static const char *const modules[] = {"to_compile", "parcel", "parcel.outer", "parcel.inner"};
    for (size_t i = 0; i < COUNT_OF(modules); i++) {
        double expected = seconds_by_python(target->err, modules[i]);
        double seen =
            (double)folded_count(recording->folded, textf("[import %s]", modules[i])) / RATE;
        assert_between(seen, 0.85 * expected - 0.015, 1.15 * expected + 0.015);
    }
    assert_sampled(recording, "^<module>;work;\\[import to_compile\\](;\\[gc\\])?$", 10);
    assert_sampled(recording, ";work;\\[import parcel.outer\\];\\[import parcel\\];<module>;burn$",
                   10);
    assert_sampled(recording,
                   ";\\[import parcel.outer\\];<module>;\\[import parcel.inner\\];<module>$", 10);
    assert_never_sampled(recording, "\\[import.*(_load_unlocked|_call_with_frames_removed)");
}

Test(imports, are_named_by_polling)
{
    struct recording *recording =
        RECORD(start_importing(python_default(), "work"), "--sampler", "poll");
    assert_sampled(recording, "\\[import to_compile\\]", 10);
    assert_sampled(recording, "\\[import parcel\\]", 5);
}

#define SLOW_EXTENSION                                                                             \
    "#include <time.h>\n"                                                                          \
    "void *PyInit_slow(void) { clock_t end = clock() + CLOCKS_PER_SEC / 10;\n"                     \
    "while (clock() < end); return 0; }\n"

/* No Python frame is its own. */
Test(imports, an_extension_is_named)
{
    require_bpf();
    scratch_write("slow.c", SLOW_EXTENSION);
    struct process *run = RUN_SCRIPT("cc -shared -fPIC -o slow.so slow.c && "
                                     "pybpf record -r 1000 -n -f raw -o - -- $PY -c 'import slow'");
    cr_assert_str_eq(summary_parse(run->err).sampler, "bpf");
    cr_assert_geq(folded_count_matching(folded_parse(run->out), "\\[import slow\\];.*PyInit_slow"),
                  50, "%s", run->out);
}

Test(imports, a_dump_names_the_module_that_threads_wait_for)
{
    struct process *target = start_importing(python_require("3.12"), "stuck");
    wait_until_asleep(target->pid);
    json_t *dump = DUMP("-p", target->pid_text);
    cr_assert(text_ends_with(dump_stack(dump_thread_named(dump, "first")),
                             ";import_stuck;[import stuck];<module>"));
    cr_assert(text_ends_with(dump_stack(dump_thread_named(dump, "second")),
                             ";import_stuck;[import stuck]"));
    const char *text = RUN_PYBPF("dump", "-l", "-p", target->pid_text)->out;
    assert_contains(text, "\n    [import stuck]\n    import_stuck (");
}

Test(imports, stay_unfolded_when_asked_and_in_the_drop_ins)
{
    require_bpf();
    struct process *target = start_importing(python_default(), "stuck");
    wait_until_asleep(target->pid);
    static const char *const commands[] = {"pybpf dump --keep-importlib -p", "py-spy dump -p",
                                           "py-spy record -i -d 1 -f raw -o /dev/stdout -p",
                                           "pyflame --threads -s 0.2 -p"};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        const char *out = RUN_SCRIPT("%s %d", commands[i], target->pid)->out;
        assert_contains(out, "_find_and_load");
        assert_lacks(out, "[import");
    }
}
