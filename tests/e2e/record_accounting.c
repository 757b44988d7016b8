/* The rule for every sampler: kept and lost time add up to the program's own clocks, and each
 * function's share agrees with its own timing. The programs are generated from seeds;
 * $PYBPF_FIRST_SEED tries others. */
#include <math.h>

#include "support/native.h"
#include "support/recording.h"
#include "support/test.h"

#define TOTAL_ERROR 0.03
#define DEVIATIONS 4.5

struct trial {
    const struct recording *recording;
    const char *report; /* the program's */
    double rate;
    bool by_clock;
    double used; /* CPU time, to its very end */
};

struct clocks {
    double cpu, wall;
};

static struct clocks clocks_of(const struct trial *trial, const char *name)
{
    struct clocks clocks = {0};
    const char *label = textf("time %s ", name), *line = strstr(trial->report, label);
    if (line)
        cr_assert_eq(sscanf(line + strlen(label), "%lf %lf", &clocks.cpu, &clocks.wall), 2);
    return clocks;
}

#define assert_near(trial, what, seen, least, most)                                                \
    cr_assert((seen) >= (least) && (seen) <= (most),                                               \
              "%s has %.0f samples, not %.1f to %.1f:\n%s%s", what, (double)(seen), least, most,   \
              (trial)->report, (trial)->recording->pybpf->err)

/* Gives the total, in ticks. Rounding may cost each thread one. */
static double assert_total(const struct trial *trial)
{
    const struct recording *recording = trial->recording;
    long seen = recording->summary.kept + recording->summary.lost;
    double least = trial->used - clocks_of(trial, "before").cpu, most = least;
    if (trial->by_clock) {
        double first = clocks_of(trial, "main").wall;
        least = first + clocks_of(trial, "life").wall + clocks_of(trial, "cruncher").wall;
        most = first + clocks_of(trial, "life_at_most").wall +
               clocks_of(trial, "cruncher_at_most").wall;
        seen -= folded_count(recording->folded, ";await_release (");
    }
    assert_near(trial, "the process", seen, least * trial->rate * (1 - TOTAL_ERROR) - 4,
                most * trial->rate * (1 + TOTAL_ERROR) + 4);
    return (double)seen;
}

/* How many ticks one look at a stack stands for. */
static double coarseness(const struct trial *trial)
{
    const char *slowed = strstr(trial->recording->pybpf->err, "slowed down to ");
    double looks = slowed ? strtod(slowed + strlen("slowed down to "), NULL) : trial->rate;
    /* No sampler is bound to look more often than this. */
    double most = 1000;
    /* A poller that never rests loses its precedence, and may wait a scheduler tick for a CPU. */
    if (slowed && !trial->by_clock && trial->rate > most &&
        text_equal(trial->recording->summary.sampler, "poll"))
        most = (double)SECOND / (double)clock_scheduler_tick();
    return trial->rate / MIN(looks, most);
}

static void assert_share(const struct trial *trial, const char *name, long count, double total)
{
    struct clocks clocks = clocks_of(trial, name);
    double due = (trial->by_clock ? clocks.wall : clocks.cpu) * trial->rate;
    double by_chance = DEVIATIONS * sqrt((due + coarseness(trial)) * coarseness(trial));
    bool polls = !text_equal(trial->recording->summary.sampler, "bpf");
    double error = by_chance + TOTAL_ERROR * (polls ? total : due);
    assert_near(trial, name, count, due - error - (double)trial->recording->summary.lost,
                due + error);
}

static struct trial run_trial(const char *sampler, bool by_clock, int rate, int seed)
{
    const char *library =
        extension_build(python_default(), target_path("native/workers.c"), "workers", NULL);
    seed += (int)strtol(getenv("PYBPF_FIRST_SEED") ?: "0", NULL, 10);
    struct process *target =
        START_TARGET(python_default(), "record/generated.py", library, textf("%d", seed));
    const char *const *flags =
        words_join(text_equal(sampler, "ptrace") ? ARGS("--blocking") : ARGS("--sampler", sampler),
                   ARGS("-v", "-r", textf("%d", rate), by_clock ? "--idle" : NULL));
    struct trial trial = {record_target(target, flags), target->out, rate, .by_clock = by_clock};
    const struct rusage *usage = &target->usage;
    trial.used = (double)(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) +
                 (double)(usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) / 1e6;
    return trial;
}

static void check(const char *sampler, bool by_clock, int rate, int seed)
{
    struct trial trial = run_trial(sampler, by_clock, rate, seed);
    double total = assert_total(&trial);
    const struct folded *folded = trial.recording->folded;
    int steps = 0;
    for (const char *at = trial.report; (at = strstr(at + 1, " step_")); steps++) {
        const char *name = textf("%.*s", (int)strcspn(at + 1, " "), at + 1);
        /* A step's own clocks know nothing of the thread that it delegates to. */
        long delegated = folded_count_matching(folded, textf(";%s;.*\\[workers: ", name));
        assert_share(&trial, name, folded_count(folded, textf(";%s (", name)) - delegated, total);
    }
    cr_assert_geq(steps, 2);
    assert_share(&trial, "cruncher",
                 folded_count_matching(folded, "\\[native thread: cruncher|;delegate;\\[workers: "),
                 total);
    /* It runs only to be ended. */
    assert_near(&trial, "the idler", folded_count(trial.recording->folded, "idler"), 0.0,
                0.02 * total + 1);
    /* Or a sampler that lost everything would pass. Polling loses more the busier the host is. */
    double share = text_equal(sampler, "bpf") ? 0.02 : rate <= 1000 ? 0.4 : 0.7;
    assert_near(&trial, "what was lost", trial.recording->summary.lost, 0.0,
                share * total + 6 + recording_excused(trial.recording));
}

/* Other tests excuse the ticks that a host takes away. It does so rarely, and a fault always. */
Test(record_accounting, most_recordings_lose_no_tick)
{
    int whole = 0;
    for (int i = 0; i < 5; i++) {
        struct process *target = START_TARGET(python_default(), "record/busy.py", "0.4");
        whole += RECORD(target, "-r", "2000")->summary.overrun == 0;
    }
    cr_assert_geq(whole, 3);
}

#define TRIALS(sampler, rate, seed)                                                                \
    Test(record_accounting, sampler##_cpu_at_##rate)                                               \
    {                                                                                              \
        check(#sampler, false, rate, seed);                                                        \
    }                                                                                              \
    Test(record_accounting, sampler##_clock_at_##rate)                                             \
    {                                                                                              \
        check(#sampler, true, rate, (seed) + 1);                                                   \
    }

TRIALS(bpf, 20, 0)
TRIALS(bpf, 100, 2)
TRIALS(bpf, 1000, 4)
TRIALS(bpf, 50000, 6)
TRIALS(poll, 20, 0)
TRIALS(poll, 100, 10)
TRIALS(poll, 1000, 10)
TRIALS(poll, 50000, 12)
TRIALS(ptrace, 100, 14)
TRIALS(ptrace, 5000, 16)
