/* Targets that go past a limit. */
#include <bpf/bpf.h>

#include "support/capped.h"
#include "support/recording.h"
#include "support/test.h"

#define SEVERAL 10
#define ROOM 256 /* MiB */

static struct process *start_excess(const char *scenario, const char *argument)
{
    return START_TARGET(python_default(), "record/excesses.py", scenario, argument);
}

static struct recording *start_recording(const struct process *target, const char *const flags[])
{
    require_bpf();
    struct recording *recording = keep(xcalloc(1, sizeof(*recording)));
    recording->path = scratch_path("profile.folded");
    const char *const *words =
        ARGS("record", "-r", "500", "-o", recording->path, "-p", target->pid_text);
    recording->pybpf = start_capped(ROOM, words_join(words, flags));
    process_wait_for(recording->pybpf, SAMPLING_BEGAN);
    return recording;
}

static struct recording *record_to_end(struct process *target, const char *const flags[])
{
    struct recording *recording = start_recording(target, flags);
    assert_status(process_wait(target), 0);
    return recording_finish(recording);
}

static void assert_warned_once(const struct recording *recording, const char *warning)
{
    cr_assert_eq(count_occurrences(recording->pybpf->err, warning), 1, "%s", recording->pybpf->err);
}

static const char *repeated(const char *text, size_t times)
{
    char *all = keep(xcalloc(times * strlen(text) + 1, 1));
    for (char *at = all; times--;)
        at = stpcpy(at, text);
    return all;
}

Test(limits_targets, a_full_profile_marks_new_stacks_and_counts_known_ones)
{
    struct recording *recording =
        record_to_end(start_excess("much_code", NULL), ARGS("--max-memory", "200K"));
    assert_warned_once(recording, "the profile is full");
    assert_sampled(recording, "^\\[profile full\\]$", 50);
    cr_assert_geq(recording->summary.cut, folded_count(recording->folded, "[profile full]"));
    cr_assert_lt(strlen(recording->folded->text), 200 * KIB);
    /* Of five runs of 50 ticks, one came before the profile was full. */
    assert_sampled(recording, "^<module>;much_code;work;burn$", 100);
}

Test(limits_targets, each_stored_window_has_room_of_its_own)
{
    require_bpf();
    const char *store = scratch_path("store");
    struct process *pybpf =
        RUN_PYBPF("record", "-r", "500", "--max-memory", "100K", "--store", store, "--every", "0.1",
                  "--", python_default()->path, target_path("record/excesses.py"), "much_code");
    assert_status(pybpf, 0);
    const struct folded *folded = folded_parse(RUN_PYBPF("report", "-f", "raw", store)->out);
    cr_assert_eq(folded->total, summary_parse(pybpf->err).kept);
    cr_assert_gt(folded_count(folded, "[profile full]"), 0);
    cr_assert_gt(folded_count(folded, "nnn_4_"), 0); /* the last batch */
    cr_assert_eq(folded_count(folded, "[unknown]") + folded_count(folded, "[rare stacks]"), 0);
}

Test(limits_targets, huge_names_are_cut_and_marked)
{
    const char *text = record_to_end(start_excess("huge_names", NULL), ARGS("-t"))->folded->text;
    assert_contains(text, textf("): %s...;", repeated("t", 256)));
    assert_contains(text, textf(";%s... (%s...:", repeated("🐍", 4096), repeated("f", 4096)));
}

Test(limits_targets, a_huge_line_table_costs_only_the_line)
{
    struct recording *recording = record_to_end(start_excess("huge_line_table", NULL), ARGS("--"));
    cr_assert_geq(folded_count(recording->folded, ";call (excesses.py);work ("), SEVERAL);
}

Test(limits_targets, one_stack_cannot_fill_the_memory_with_line_tables)
{
    require_root();
    struct process *target = start_excess("shared_line_table", NULL);
    struct process *pybpf = RUN_CAPPED(ROOM, "dump", "-p", target->pid_text);
    assert_status(pybpf, 0);
    size_t named = count_occurrences(pybpf->out, "call (excesses.py:");
    assert_between(named, 1, 20);
    cr_assert_geq(count_occurrences(pybpf->out, "[unknown]"), 500 - named);
}

Test(limits_targets, variables_past_the_limit_are_marked)
{
    require_root();
    struct process *target = start_excess("many_variables", NULL);
    struct process *pybpf = RUN_CAPPED(ROOM, "dump", "-l", "-p", target->pid_text);
    assert_contains(pybpf->out, " v1023: 1\n            ...: ...\n");
}

Test(limits_targets, a_huge_command_line_is_cut_and_marked)
{
    require_root();
    struct process *target = start_excess("huge_line_table", repeated("a", 100000));
    struct process *pybpf = RUN_CAPPED(ROOM, "dump", "-p", target->pid_text);
    assert_contains(pybpf->out, "aaa...\n");
    assert_between(strcspn(pybpf->out, "\n"), 4096, 4200);
}

Test(limits_targets, a_command_of_many_words_has_a_short_title)
{
    require_bpf();
    const char *python = python_default()->path;
    struct process *pybpf = run_capped_script(
        ROOM,
        textf("\"$@\" record -f text -o - -- %s -c 'sum(range(3**15))' $(seq 99999)", python));
    assert_status(pybpf, 0);
    cr_assert(text_starts_with(pybpf->out, textf("%s\n", text_base_name(python))), "%s",
              pybpf->out);
}

Test(limits_targets, a_chain_of_forks_names_only_the_oldest_ancestors)
{
    struct recording *recording = record_to_end(start_excess("ancestors", NULL), ARGS("-s"));
    assert_sampled(recording,
                   "^(process [^;]*;){32}process \\.\\.\\.;process [^;]*;<module>;.*;burn$",
                   SEVERAL);
}

Test(limits_targets, a_stack_of_a_million_frames_is_cut_and_marked)
{
    struct recording *recording = record_to_end(start_excess("deep_stack", NULL), ARGS("--"));
    assert_sampled(recording, "^\\[truncated\\];(descend;)+work;burn$", SEVERAL);
    assert_gaps_explained(recording,
                          recording->summary.cut - folded_count(recording->folded, "[truncated]"));
}

Test(limits_targets, a_deep_native_stack_is_marked_and_keeps_its_python_frames)
{
    struct recording *recording =
        record_to_end(start_excess("deep_native_stack", NULL), ARGS("--native"));
    assert_sampled(recording, "<module>;.*native frames missing.*;work;burn", SEVERAL);
    array_each(stack, recording->folded->stacks)
        if (strstr(stack->functions, ";work;"))
            cr_assert_eq(count_occurrences(stack->functions, "deep_native_stack"), 401);
}

Test(limits_targets, pybpf_works_deep_in_pid_namespaces)
{
    require_bpf();
    const char *nest = repeated("unshare --pid --kill-child --mount-proc ", 20);
    struct process *pybpf =
        run_capped_script(ROOM, textf("%s \"$@\" record -r 500 -f raw -o - -- %s %s work", nest,
                                      python_default()->path, target_path("record/excesses.py")));
    assert_contains(pybpf->err, "sampler bpf");
    assert_contains(pybpf->out, ";burn (");
}

/* Opens the table in which a pybpf keeps the processes that it follows. */
static int open_process_table(const struct process *pybpf, struct bpf_map_info *info)
{
    const char *script = "sed -n 's/^map_id://p' /proc/$0/fdinfo/*";
    char *ids = RUN("sh", "-c", script, textf("%d", pybpf->pid))->out;
    for (uint32_t id; (id = strtoul(ids, &ids, 10));) {
        int table = bpf_map_get_fd_by_id(id);
        *info = (struct bpf_map_info){0};
        cr_assert_eq(bpf_obj_get_info_by_fd(table, info, &(uint32_t){sizeof(*info)}), 0);
        if (text_equal(info->name, "targets"))
            return table;
        close(table);
    }
    cr_assert_fail("pybpf has no table of processes");
    return -1;
}

/* With ids that no process can have, since so many real ones would use up a host's. Gives how many
 * there was room for. */
static uint32_t fill_process_table(const struct process *pybpf)
{
    struct bpf_map_info info;
    AUTO_CLOSE int table = open_process_table(pybpf, &info);
    const void *nothing = keep(xcalloc(1, info.value_size));
    uint32_t count = 0;
    while (bpf_map_update_elem(table, &(uint32_t){INT32_MAX - count}, nothing, BPF_NOEXIST) == 0)
        count++;
    return count;
}

Test(limits_targets, descendants_past_the_limit_are_counted)
{
    struct process *target = start_excess("three_children", NULL);
    struct recording *recording = start_recording(target, ARGS("-s"));
    cr_assert_eq(fill_process_table(recording->pybpf), 8192);
    assert_status(process_wait(target), 0);
    recording_finish(recording);
    assert_contains(recording->pybpf->err, "skipped 3 processes; too many processes");
    assert_sampled(recording, ";three_children;work;burn$", SEVERAL);
}

static struct recording *record_crowd(const char *threads, const char *const flags[])
{
    struct process *target = start_excess("many_threads", threads);
    struct recording *recording = start_recording(target, flags);
    process_send(target, "\n");
    process_wait_for(target, "worked");
    process_stop(recording->pybpf, SIGINT);
    process_wait(target);
    return recording_finish(recording);
}

/* One test, so that the two crowds do not use up the host's ids together. */
Test(limits_targets, threads_are_sampled_up_to_the_limit_and_told_of_past_it)
{
    assert_warned_once(record_crowd("8600", ARGS("--")), "over 8192 threads");

    struct recording *recording = record_crowd("8000", ARGS("-t", "--idle"));
    assert_lacks(recording->pybpf->err, "threads");
    assert_sampled(recording, ": MainThread;<module>;many_threads;work;", 1);
    cr_assert_geq(count_occurrences(recording->folded->text, ".park ("), 8000);
}
