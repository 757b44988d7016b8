/* Recording the programs in tests/targets/record/. */
#include "support/recording.h"

#include "support/test.h"
#include "support/turns.h"

#define FAST_RATE 10000

/* Each pybpf has timers on every CPU, so several at such a rate make each other's ticks so slow
 * that the kernel skips most of them. */
static void take_turns_if_fast(const char *const arguments[])
{
    for (; arguments[0] && arguments[1]; arguments++)
        if (text_equal(arguments[0], "-r") && strtol(arguments[1], NULL, 10) >= FAST_RATE)
            turn_share_with_fast_timers();
}

static long count_page_moves(void)
{
    static const char *const counters[] = {"\npgmigrate_success ", "\npgmigrate_fail ",
                                           "\nthp_collapse_alloc "};
    const char *vmstat = file_read("/proc/vmstat", NULL);
    long moves = 0;
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        const char *line = strstr(vmstat, counters[i]);
        if (line)
            moves += strtol(line + strlen(counters[i]), NULL, 10);
    }
    return moves;
}

static struct recording *start_as(const char *format, const char *const arguments[],
                                  const struct process_options *options)
{
    static int serial;
    take_turns_if_fast(arguments);
    struct recording *recording = keep(xcalloc(1, sizeof(*recording)));
    recording->path = scratch_path(textf("profile-%d.%s", ++serial, format));
    recording->page_moves_at_start = count_page_moves();
    const char *program = pybpf_path();
    if (options && options->as_nobody)
        program = scratch_copy(program);
    else
        require_bpf();
    const char *const *start = ARGS(program, "record", "-f", format, "-o", recording->path);
    recording->pybpf = process_start(words_join(start, arguments), options);
    process_wait_for(recording->pybpf, SAMPLING_BEGAN);
    return recording;
}

struct recording *recording_start(const char *const arguments[],
                                  const struct process_options *options)
{
    return start_as("raw", arguments, options);
}

static void wait_for_success(struct recording *recording, const char *sampler)
{
    assert_status(process_wait(recording->pybpf), 0);
    recording->pages_moved = count_page_moves() > recording->page_moves_at_start;
    recording->summary = summary_parse(recording->pybpf->err);
    cr_assert_str_eq(recording->summary.sampler, sampler, "%s", recording->pybpf->err);
}

struct recording *recording_finish_with(struct recording *recording, const char *sampler)
{
    wait_for_success(recording, sampler);
    recording->folded = folded_parse(file_read(recording->path, NULL));
    cr_assert_eq(recording->folded->total, recording->summary.kept, "%ld samples written, but: %s",
                 recording->folded->total, recording->pybpf->err);
    return recording;
}

struct recording *recording_finish(struct recording *recording)
{
    return recording_finish_with(recording, "bpf");
}

static bool has_word(const char *const words[], const char *word)
{
    while (*words && !text_equal(*words, word))
        words++;
    return *words;
}

static struct recording *run_target(struct process *target, const char *format,
                                    const char *const flags[])
{
    if (!has_word(flags, "-r"))
        flags = words_join(ARGS("-r", "1000"), flags);
    struct recording *recording =
        start_as(format, words_join(ARGS("-p", target->pid_text), flags), NULL);
    assert_status(process_wait(target), 0);
    return recording;
}

const char *sampler_for(const char *const flags[])
{
    return has_word(flags, "--blocking") ? "ptrace" : has_word(flags, "poll") ? "poll" : "bpf";
}

struct recording *record_target(struct process *target, const char *const flags[])
{
    return recording_finish_with(run_target(target, "raw", flags), sampler_for(flags));
}

const char *record_target_as(struct process *target, const char *format, const char *const flags[])
{
    struct recording *recording = run_target(target, format, flags);
    wait_for_success(recording, sampler_for(flags));
    return recording->path;
}

double summary_excused(const struct summary *summary)
{
    if (!text_equal(summary->sampler, "bpf"))
        return 0;
    return MIN((double)summary->overrun, (double)(summary->kept + summary->lost) / 4);
}

double recording_excused(const struct recording *recording)
{
    return summary_excused(&recording->summary);
}

void assert_gaps_explained(const struct recording *recording, long gaps)
{
    bool excused = recording->pages_moved && text_equal(recording->summary.sampler, "bpf");
    long most = excused ? (recording->summary.kept + 99) / 100 : 0;
    cr_assert(gaps >= 0 && gaps <= most, "%ld samples have a gap, and %ld may:\n%s%.3000s", gaps,
              most, recording->pybpf->err, recording->folded->text);
}

struct process *start_spinning(void)
{
    struct process *target = START_TARGET(python_default(), "record/busy.py", "600");
    process_send(target, "\n");
    return target;
}
