/* A target that overwrites its own frames and code objects harms no profile but its own. */
#include "support/dump.h"
#include "support/recording.h"

#define RATE 2000
#define SEVERAL 20

static struct process *start_vandal(const struct python *python, const char *manner)
{
    return START_TARGET(python, "record/vandal.py", manner);
}

/* Asserts that the bystander has its due of samples, and no stack but its own. */
static struct recording *record_with_bystander(struct process *vandal, const char *const flags[])
{
    struct process *bystander = start_spinning();
    wait_for_cpu(bystander->pid, 0.01);
    const char *const *both =
        ARGS("-s", "-r", textf("%d", RATE), "-p", vandal->pid_text, "-p", bystander->pid_text);
    struct recording *recording = recording_start(words_join(both, flags), NULL);
    double began = pid_cpu_seconds(bystander->pid);
    assert_status(process_wait(vandal), 0);
    wait_for_cpu(bystander->pid, 0.05);
    double due = (pid_cpu_seconds(bystander->pid) - began) * RATE;
    process_stop(recording->pybpf, SIGINT);
    process_stop(bystander, SIGKILL);
    recording_finish_with(recording, sampler_for(flags));

    const char *root = textf("^process %d:", bystander->pid);
    const char *sound = textf("%s[^;]*;(.*;)?<module>;work;burn(;|$)", root);
    /* The other samplers need a CPU themselves, so a loaded machine slows them down. */
    assert_sampled(recording, sound, text_equal(sampler_for(flags), "bpf") ? 0.7 * due : 1);
    cr_assert_eq(folded_count_matching(recording->folded, root),
                 folded_count_matching(recording->folded, sound), "%.3000s",
                 recording->folded->text);
    return recording;
}

TestFrameDesigns(corrupt_target, damage_is_counted_and_costs_others_nothing)
{
    struct recording *recording =
        record_with_bystander(start_vandal(python, "running"), ARGS("-F"));
    cr_assert_gt(recording->summary.lost, 0, "%s", recording->pybpf->err);
    cr_assert_gt(recording->summary.cut, 0, "%s", recording->pybpf->err);
    assert_sampled(recording, ";<module>;running;burn$", SEVERAL); /* after the last repair */
}

Test(corrupt_target, native_stacks_and_waits_withstand_it)
{
    struct process *vandal = start_vandal(python_default(), "running");
    struct recording *recording = record_with_bystander(vandal, ARGS("--native"));
    assert_sampled(recording, ";victim_[0-9]+;", SEVERAL);
    vandal = start_vandal(python_default(), "asleep");
    recording = record_with_bystander(vandal, ARGS("--states"));
    assert_sampled(recording, ";victim_[0-9]+;", SEVERAL);
}

Test(corrupt_target, the_other_samplers_withstand_it)
{
    record_with_bystander(start_vandal(python_default(), "running"), ARGS("--sampler", "poll"));
    record_with_bystander(start_vandal(python_default(), "running"), ARGS("--blocking"));
}

TestKeyPythons(corrupt_target, dump_shows_every_thread)
{
    struct process *vandal = start_vandal(python, "asleep");
    wait_until_asleep(vandal->pid);
    json_t *dump = DUMP("-p", vandal->pid_text);
    cr_assert_eq(json_array_size(dump), strtoul(vandal->out, NULL, 10) + 1);
    assert_contains(dump_stack(dump_thread_named(dump, "MainThread")), "<module>;asleep;ready;");
    size_t whole = 0;
    for (size_t i = 0; i < json_array_size(dump); i++)
        whole += strstr(dump_stack(json_array_get(dump, i)), ";generator;victim_") != NULL;
    assert_between(whole, SEVERAL, json_array_size(dump) - SEVERAL);

    struct process *pybpf = RUN_PYBPF("dump", "--locals", "--native", "-p", vandal->pid_text);
    assert_status(pybpf, 0);
    assert_contains(pybpf->out, "e: 2.5");
    assert_status(process_wait(vandal), 0);
}
