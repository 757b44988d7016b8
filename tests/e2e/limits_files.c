/* Files that go past a limit. */
#include "support/capped.h"
#include "support/test.h"

#define ROOM 128 /* MiB */

static void assert_script_refused(unsigned mib, const char *script, const char *cause)
{
    struct process *pybpf = run_capped_script(mib, script);
    assert_refused(pybpf, 1, cause);
    cr_assert_eq(pybpf->out_size, 0);
}

static const char *report_on(const char *big_profile, const char *flags)
{
    return textf("%s %s %s | \"$@\" report -f raw %s -", python_default()->path,
                 target_path("big_profiles.py"), big_profile, flags);
}

Test(limits_files, an_endless_file_is_refused)
{
    assert_script_refused(640, "\"$@\" report /dev/zero", "over the limit of 256 MiB");
}

Test(limits_files, endless_compressed_text_is_refused)
{
    assert_script_refused(640,
                          "yes 'a 1' | head -c 1M | gzip >piece.gz; "
                          "while cat piece.gz; do :; done | \"$@\" report -",
                          "over the limit of 256 MiB");
}

Test(limits_files, too_many_distinct_stacks_are_refused)
{
    assert_script_refused(ROOM, "seq -f '%.0f 1' 2000000 | \"$@\" report --max-memory 16M -",
                          "limit of 16 MiB of memory");
}

Test(limits_files, the_limit_holds_for_the_sum_of_files)
{
    const char *files = "for i in $(seq 40); do seq -f \"$i.%.0f 1\" 10000 >$i.folded; done; ";
    assert_script_refused(ROOM, textf("%s \"$@\" report --max-memory 16M .", files),
                          "raise --max-memory");
    assert_status(run_capped_script(ROOM, "\"$@\" report --max-memory 16M 1.folded"), 0);
}

Test(limits_files, folders_past_the_limit_are_named_and_skipped)
{
    struct process *pybpf = run_capped_script(
        ROOM, "last=1/2/3/4/5/6/7/8; mkdir -p $last/9; echo 'near 1' >$last/a.folded; "
              "echo 'far 1' >$last/9/a.folded; \"$@\" report -f raw .");
    cr_assert_str_eq(pybpf->out, "near 1\n");
    assert_contains(pybpf->err, "8/9: it is deeper than the limit of 8 folders");
}

Test(limits_files, a_name_counts_for_each_frame_that_shares_it)
{
    assert_script_refused(ROOM, report_on("shared_name", ""), "limit of 1024 MiB of memory");
}

Test(limits_files, a_long_name_loses_its_middle)
{
    struct process *pybpf = run_capped_script(ROOM, report_on("long_name", ""));
    assert_status(pybpf, 0);
    assert_contains(pybpf->out, "a...a");
    assert_contains(pybpf->out, "az 1\n");
    assert_between(pybpf->out_size, 32 * KIB - 8, 32 * KIB + 8);
}

Test(limits_files, a_deep_stack_is_refused)
{
    assert_script_refused(ROOM, report_on("deep_stack", ""), "deeper than the limit of 65536");
    assert_script_refused(ROOM,
                          "(yes 'f;' | head -n 9000000 | tr -d '\\n'; echo ' 1') | \"$@\" report -",
                          "deeper than the limit of 65536");
}

Test(limits_files, too_many_frames_are_refused)
{
    assert_script_refused(2 * ROOM, report_on("many_frames", ""), "limit of 134217728 frames");
}

Test(limits_files, too_many_labels_are_refused)
{
    assert_script_refused(ROOM, report_on("many_labels", ""), "limit of 256 labels");
}

Test(limits_files, samples_are_decoded_one_at_a_time)
{
    cr_assert_str_eq(run_capped_script(ROOM, report_on("many_samples", ""))->out, "f 200000\n");
}

Test(limits_files, too_many_messages_are_refused)
{
    assert_script_refused(1536, report_on("many_messages", ""), "decoding it would take more than");
}

/* Its 2 million frames take 8 MB as stacks, and 250 MB as a tree. */
Test(limits_files, a_full_call_tree_marks_its_branches_and_keeps_the_total)
{
    struct process *pybpf =
        run_capped_script(ROOM, "seq -f \"%.0f$(yes ';f' | head -n 1000 | tr -d '\\n') 1\" 2000 | "
                                "\"$@\" report --max-memory 16M -f raw -");
    assert_status(pybpf, 0);
    cr_assert_eq(count_occurrences(pybpf->err, "the call tree is full"), 1);
    size_t whole = count_occurrences(pybpf->out, ";f 1\n");
    assert_between(whole, 100, 200);
    assert_contains(pybpf->out, textf("[profile full] %zu\n", 2000 - whole));
}
