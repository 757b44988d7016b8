/* `record --native`, `--native-all`, `--keep-cpython-evals` and `--kernel`. */
#include <elf.h>

#include "support/native.h"
#include "support/recording.h"
#include "support/test.h"

#define SEVERAL 20
#define GAP "\\[native frames missing\\]"
#define SPINNING HOPS_CHAIN ";spin;spin_inner$"

static struct recording *record_native(const char *scenario)
{
    return RECORD(mixed_start(python_default(), scenario), "--native");
}

/* Every sample that ends in the C loop must have exactly this stack. */
static void assert_always(const struct recording *recording, const char *pattern)
{
    assert_sampled(recording, pattern, SEVERAL);
    long others = folded_count_matching(recording->folded, "spin_inner$") -
                  folded_count_matching(recording->folded, pattern);
    assert_gaps_explained(recording, MAX(others, 0));
}

TestEachPython(native_record, merges_python_and_c_in_order)
{
    struct recording *recording = RECORD(mixed_start(python, "chain"), "--native");
    assert_always(recording, "^<module>;chain;repeat;" SPINNING);
    assert_contains(recording->folded->text,
                    textf(";hop_inner (hops.c:%d);", line_with("native/hops.c", "_CallObject(")));
}

TestKeyPythons(native_record, merges_in_other_threads)
{
    assert_always(
        RECORD(mixed_start(python, "in_thread"), "--native"),
        "^(Thread\\.)?_+bootstrap;[A-Za-z_.]*inner;(Thread\\.)?run;chain;repeat;" SPINNING);
}

Test(native_record, hides_the_trampolines_that_python_makes_for_perf)
{
    assert_always(RECORD(mixed_start(python_require("3.13"), "trampolined"), "--native"),
                  "^<module>;trampolined;chain;repeat;" SPINNING);
}

TEST_ON(JIT_PYTHONS, native_record, keeps_python_frames_under_the_jit)
{
    struct recording *recording =
        RECORD(python_start_target(python, ARGS("record/busy.py", "0.3"), &with_jit), "--native");
    assert_sampled(recording, "^<module>;work;burn;(" GAP ";)?\\[generated code\\]", SEVERAL);
    assert_sampled(recording, "^<module>;work;burn", 0.9 * recording->summary.kept);
}

static struct recording *record_stripped(const char *version, const char *scenario)
{
    return RECORD(mixed_start_stripped(version, "--strip-all", scenario), "--native");
}

Test(native_record, merges_in_a_stripped_interpreter_that_has_no_cframes)
{
    assert_always(record_stripped("3.9", "chain"), "^<module>;chain;repeat;" SPINNING);
}

Test(native_record, names_the_builtins_of_a_stripped_interpreter)
{
    struct recording *recording = record_stripped("3.12", "builtins");
    assert_sampled(recording, "<lambda>;(sort(;|$)|0x[0-9a-f]+$)", SEVERAL);
    assert_sampled(recording, "<lambda>;match(;|$)", SEVERAL);
}

Test(native_record, works_when_the_target_is_stopped_for_it)
{
    assert_always(RECORD(mixed_start(python_default(), "chain"), "--native", "--blocking"),
                  "^<module>;chain;repeat;" SPINNING);
}

Test(native_record, falls_back_on_frame_pointers)
{
    extension_build(python_default(), target_path("native/hops.c"), "hops",
                    ARGS("-g0", "-fno-omit-frame-pointer", "-fno-asynchronous-unwind-tables"));
    assert_always(record_native("chain"), "^<module>;chain;repeat;first;second;hop;hop_inner;third;"
                                          "fourth;hop;hop_inner;fifth;spin;spin_inner$");
}

Test(native_record, polling_marks_what_it_cannot_see_of_a_running_thread)
{
    struct recording *recording =
        RECORD(mixed_start(python_default(), "chain"), "--native", "--sampler", "poll");
    assert_sampled(recording, "^<module>;chain;repeat;first;second;third;fourth;fifth;" GAP "$", 1);
    assert_contains(recording->pybpf->err, "--blocking");
}

Test(native_record, crosses_the_vdso_and_signal_frames)
{
    struct recording *recording = record_native("awkward");
    cr_assert_geq(folded_count(recording->folded, "([vdso])"), SEVERAL);
    assert_sampled(recording, "^<module>;awkward;repeat;read_clock;[_a-z]*clock_gettime;", SEVERAL);
    assert_always(recording, "^<module>;awkward;repeat;spin_in_handler;.*;handler;spin_inner$");
    assert_never_sampled(recording, GAP ".*(read_clock|handler)");
}

TestFrameDesigns(native_record, keeps_python_frames_and_marks_a_gap)
{
    struct recording *recording = RECORD(mixed_start(python, "gaps"), "--native");
    const char *outer = "^<module>;gaps;repeat;(gaps.<locals>.)?<lambda>;" GAP;
    assert_sampled(recording, textf("%s;hop_far;hop_inner;" SPINNING, outer), SEVERAL);
    assert_sampled(recording, textf("%s;\\[generated code\\];hop_inner;" SPINNING, outer), SEVERAL);
    cr_assert_geq(recording->summary.cut, 2 * SEVERAL);
}

TestKeyPythons(native_record, hides_plumbing_but_not_the_builtin_at_work)
{
    struct recording *recording = RECORD(mixed_start(python, "builtins"), "--native");
    assert_sampled(recording, "<lambda>;[a-z_]*sort", SEVERAL);
    assert_sampled(recording, "<lambda>;[A-Za-z_]*match", SEVERAL);
    assert_never_sampled(recording, "PyEval_|[vV]ectorcall|Py_RunMain|__libc_start");
}

/* Reading the interpreter's DWARF can outlast the target, whose mappings are then not read again.
 */
Test(native_record, keep_cpython_evals_shows_everything)
{
    struct recording *recording = RECORD(mixed_start(python_require("3.12"), "loaded_chain"),
                                         "--native", "--keep-cpython-evals");
    assert_always(recording,
                  "^_start;__libc_start_main;.*Py_BytesMain;.*;_PyEval_EvalFrameDefault;<module>;"
                  "loaded_chain;chain;.*;hop_inner;.*_PyEval_EvalFrameDefault;third;.*spin_inner$");
}

Test(native_record, native_all_adds_threads_without_python)
{
    /* Python is in that thread's library, and would pass for its caller. */
    struct recording *own =
        RECORD(mixed_start(python_default(), "foreign_thread"), "--native", "--no-workers");
    assert_sampled(own, "^<module>;foreign_thread;repeat;" SPINNING, SEVERAL);
    assert_never_sampled(own, "worker");
    struct recording *all =
        RECORD(mixed_start(python_default(), "foreign_thread"), "--native-all", "--no-workers");
    assert_sampled(all, "^[^<]*;worker;spin_inner$", SEVERAL);
    assert_sampled(all, "^<module>;foreign_thread;repeat;" SPINNING, SEVERAL);
    assert_never_sampled(all, GAP ".*worker");
}

Test(native_record, kernel_frames_follow_a_system_call)
{
    assert_sampled(RECORD(mixed_start(python_default(), "system_calls"), "--kernel"),
                   "^<module>;system_calls;repeat;[^;]*<lambda>;(entry_SYSCALL|el0t).*;vfs_read",
                   SEVERAL);
    assert_sampled(RECORD(mixed_start(python_default(), "system_calls"), "--kernel", "--native"),
                   "^<module>;system_calls;repeat;.*;read;(entry_SYSCALL|el0t).*;vfs_read",
                   SEVERAL);
}

Test(native_record, a_brief_wait_does_not_end_in_our_own_hook)
{
    struct recording *recording =
        RECORD(mixed_start(python_default(), "brief_naps"), "--kernel", "--states");
    assert_sampled(recording, "^<module>;brief_naps;.*nanosleep;.sleep.$", SEVERAL);
    assert_never_sampled(recording, "(_on_switch|;__schedule);.*(sleep|runnable).$");
}

static struct recording *record_asleep(const struct python *python, const char *const flags[])
{
    struct process *target = mixed_start(python, "asleep");
    wait_for_read(target->pid);
    const char *const *common = ARGS("-p", target->pid_text, "--idle", "--native", "-d", "0.3");
    return recording_finish_with(recording_start(words_join(common, flags), NULL),
                                 sampler_for(flags));
}

TestKeyPythons(native_record, sleeping_threads_have_native_and_kernel_frames)
{
    struct recording *recording = record_asleep(python, ARGS("--kernel"));
    assert_sampled(recording, "^<module>;asleep;" HOPS_CHAIN ";nap;.*read;.*vfs_read;.*pipe_read",
                   MAX(recording->folded->total, 1));
}

Test(native_record, polling_unwinds_sleeping_threads)
{
    struct recording *recording = record_asleep(python_default(), ARGS("--sampler", "poll"));
    assert_sampled(recording, "^<module>;asleep;" HOPS_CHAIN ";nap;.*read$",
                   MAX(recording->folded->total, 1));
}

Test(native_record, shows_numpy_at_work)
{
    if (RUN(python_default()->path, "-c", "import numpy")->status != 0)
        missing("python3-numpy");
    struct recording *recording = record_native("with_numpy");
    assert_sampled(recording, "^<module>;with_numpy;repeat;.*<lambda>;.*;sort;", SEVERAL);
    cr_assert_geq(folded_count(recording->folded, "/_multiarray_umath."), SEVERAL);
    assert_never_sampled(recording, GAP ".*;sort;");
}

Test(native_record, shows_cython_by_its_own_names_and_lines)
{
    const char *generated = scratch_path("crunch.c");
    assert_status(RUN(require_tool("cython3"), target_path("native/crunch.pyx"), "-o", generated),
                  0);
    extension_build(python_default(), generated, "crunch", NULL);
    struct recording *recording = record_native("with_cython");
    assert_sampled(recording, "repeat;[^;]*<lambda>;call_back;[^;]*<lambda>;spin_up;sum_up$",
                   SEVERAL);
    assert_contains(recording->folded->text,
                    textf(";spin_up (crunch.pyx:%d);sum_up (crunch.pyx:%d) ",
                          line_with("native/crunch.pyx", "calls sum_up"),
                          line_with("native/crunch.pyx", "in sum_up")));
}

Test(native_record, follows_children_that_exit_constantly)
{
    struct recording *recording =
        RECORD(mixed_start(python_default(), "children"), "--native", "-s");
    assert_sampled(recording, "<module>;children;repeat;" SPINNING, 300);
}

/* The loader needs neither the section table nor the unwind tables. */
Test(native_record, a_damaged_library_costs_its_frames_and_not_the_run)
{
    const char *library =
        extension_build(python_default(), target_path("native/hops.c"), "hops", NULL);
    size_t size;
    char *bytes = file_read(library, &size);
    const Elf64_Ehdr *header = (const void *)bytes;
    const Elf64_Phdr *segments = (const void *)(bytes + header->e_phoff);
    for (size_t i = 0; i < header->e_phnum; i++) {
        if (segments[i].p_type == PT_GNU_EH_FRAME)
            memset(bytes + segments[i].p_offset, 0xff, segments[i].p_filesz);
    }
    file_write(library, bytes, header->e_shoff + 100);
    struct recording *recording = record_native("chain");
    assert_sampled(recording, "^<module>;chain;repeat;first;second;.*third;fourth;.*fifth;.*0x",
                   SEVERAL);
    assert_sampled(recording, GAP, SEVERAL);
}

Test(native_record, perf_script_splices_python_frames_in)
{
    const char *text = file_read(
        record_target_as(mixed_start(python_default(), "chain"), "perf-script", ARGS("--native")),
        NULL);
    assert_contains(
        text, textf(" spin (%s)\n\t000000000000000000000000 py::fifth::", scratch_path("hops.so")));
}

Test(native_record, pprof_has_mappings_with_build_ids)
{
    const char *profile =
        record_target_as(mixed_start(python_default(), "chain"), "pprof", ARGS("--native"));
    const char *notes = RUN("readelf", "-n", scratch_path("hops.so"))->out;
    assert_contains(notes, "Build ID: ");
    const char *id = strstr(notes, "Build ID: ") + strlen("Build ID: ");
    struct process *pprof =
        RUN(require_tool("go"), "tool", "pprof", "-symbolize=none", "-raw", profile);
    assert_contains(pprof->out, textf("/hops.so %.40s", id));
}
