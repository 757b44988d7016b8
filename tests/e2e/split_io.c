/* --split-io */
#include "support/recording.h"
#include "support/test.h"

static struct process *start_peers(const char *scenario)
{
    return START_TARGET(python_default(), "record/peers.py", scenario, scratch_folder());
}

/* The frame that the target has said that a function waits in. */
static const char *frame_due(const struct process *target, const char *function)
{
    const char *said = strstr(target->out, textf("%s=", function));
    cr_assert_not_null(said, "%s", target->out);
    said += strlen(function) + 1;
    return textf("[io: %.*s]", (int)strcspn(said, "\n"), said);
}

static long count_in(const struct recording *recording, const char *function, const char *frame)
{
    long count = 0;
    array_each(stack, recording->folded->stacks)
        if (strstr(stack->text, textf(";%s (", function)) && strstr(stack->text, frame))
            count += stack->count;
    return count;
}

/* Some of its waits have that name, and none has another. */
static void assert_named(const struct recording *recording, const char *function, const char *frame)
{
    const char *call = textf("%.*s ", (int)strcspn(frame + 5, " ]") + 5, frame);
    long named = count_in(recording, function, frame);
    cr_assert(named > 0 && count_in(recording, function, call) <= named, "%s is not in %s:\n%s",
              function, frame, recording->folded->text);
}

static void assert_steady_waits_named(const struct recording *recording,
                                      const struct process *target)
{
    static const char *const functions[] = {
        "receives",       "times_out",  "serves",    "sends",       "accepts",     "connects",
        "serves_locally", "reads_pipe", "polls_two", "receives_v6", "receives_udp"};
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        assert_named(recording, functions[i], frame_due(target, functions[i]));
    assert_sampled(recording, ";writes_file;\\[io: write /.*/a.*b.*\\[2J\\]$", 1);
    cr_assert_null(strchr(recording->folded->text, '\x1b'));
    cr_assert_null(strstr(recording->folded->text, "a;b"));
}

Test(split_io, waits_are_named_as_they_begin)
{
    struct process *target = start_peers("late");
    struct recording *recording = RECORD(target, "--split-io");
    assert_steady_waits_named(recording, target);
}

Test(split_io, waits_that_had_begun_are_named_by_either_sampler)
{
    struct process *target = start_peers("early");
    static const char *const samplers[] = {"bpf", "poll"};
    for (size_t i = 0; i < COUNT_OF(samplers); i++) {
        struct recording *recording = START_RECORDING("--split-io", "--sampler", samplers[i], "-d",
                                                      "0.5", "-p", target->pid_text);
        assert_steady_waits_named(recording_finish_with(recording, samplers[i]), target);
    }
}

Test(split_io, short_connections_keep_their_own_peers)
{
    struct process *target = start_peers("brief");
    struct recording *recording = RECORD(target, "--split-io");
    assert_named(recording, "ask_first", frame_due(target, "ask_first"));
    assert_named(recording, "ask_second", frame_due(target, "ask_second"));
    assert_sampled(recording, ";asks_locally;\\[io: recvfrom unix app.sock\\]$", 1);
}

Test(split_io, a_descriptor_that_was_replaced_is_not_believed)
{
    struct process *target = start_peers("replaced");
    struct recording *recording = RECORD(target, "--split-io");
    assert_named(recording, "receives_two", frame_due(target, "receives_two"));
}

Test(split_io, files_make_a_bounded_number_of_frames)
{
    struct recording *recording = RECORD(start_peers("many"), "--split-io", "--nolineno");
    assert_sampled(recording, "/tmp\\*/job-\\*\\.fifo\\]$", 1);
    assert_sampled(recording, "/named/\\*\\]$", 1);
    assert_between(count_occurrences(recording->folded->text, "/named/"), 2, 33);
}

Test(split_io, states_alone_name_nothing)
{
    struct recording *recording = RECORD(start_peers("late"), "--states");
    assert_sampled(recording, ";receives;\\[io: recvfrom\\]$", 1);
    assert_never_sampled(recording, "\\[io: [a-z0-9]+ ");
}
