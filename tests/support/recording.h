/* Recording the programs in tests/targets/record/.
 *
 * They print "ready", wait for their input to end, work for a fixed amount of CPU time and exit, so
 * a recording holds about as many samples on a loaded machine as on a quiet one. */
#pragma once

#include <math.h>

#include "base/util.h"
#include "support/folded.h"
#include "support/pybpf.h"
#include "support/python.h"

/* Part of the line that pybpf prints once it is attached. */
#define SAMPLING_BEGAN "ampling "
/* Python code that uses this much CPU time. */
#define CODE_THAT_WORKS(seconds)                                                                   \
    "import os, sys, time\n"                                                                       \
    "end = time.process_time() + " #seconds "\n"                                                   \
    "while time.process_time() < end: pass\n"

struct recording {
    struct process *pybpf;
    const char *path;
    long page_moves_at_start;
    /* Set by recording_finish. */
    bool pages_moved; /* by the kernel, in any process, while this was recorded */
    struct summary summary;
    const struct folded *folded;
};

/* Starts `pybpf record` with these arguments and raw output, and waits until it samples. */
#define START_RECORDING(...) recording_start(ARGS(__VA_ARGS__), NULL)
struct recording *recording_start(const char *const arguments[],
                                  const struct process_options *options);
/* Waits for pybpf, and asserts that it succeeded, used `sampler` and wrote what it says it kept. */
struct recording *recording_finish_with(struct recording *recording, const char *sampler);
struct recording *recording_finish(struct recording *recording);

/* Records a ready target, at 1 kHz unless the flags say otherwise, from its release to its end. */
#define RECORD(target, ...)                                                                        \
    record_target(target, (const char *const[]){"", ##__VA_ARGS__, NULL} + 1)
struct recording *record_target(struct process *target, const char *const flags[]);
/* The same in any format. Gives the output's path. */
const char *record_target_as(struct process *target, const char *format, const char *const flags[]);

/* The samples that a lower bound must excuse. The host of a virtual machine can hold a CPU, whose
 * thread then gains CPU time and gets no tick. pybpf counts that as overrun. At most a quarter. */
double summary_excused(const struct summary *summary);
double recording_excused(const struct recording *recording);

/* Asserts that at least `minimum` samples have functions that match a regular expression. Up to
 * half of them may be excused. */
#define assert_sampled(result, pattern, minimum)                                                   \
    ({                                                                                             \
        const struct recording *sampled = (result);                                                \
        const double wanted = (minimum);                                                           \
        cr_assert(folded_count_matching(sampled->folded, pattern) >=                               \
                      wanted - MIN(recording_excused(sampled), floor(wanted / 2)),                 \
                  "under %d samples match %s in:\n%.3000s\n%s", (int)wanted, pattern,              \
                  sampled->folded->text, sampled->pybpf->err);                                     \
    })
#define assert_never_sampled(recording, pattern)                                                   \
    cr_assert(folded_count_matching((recording)->folded, pattern) == 0,                            \
              "samples match %s in:\n%.3000s", pattern, (recording)->folded->text)

/* Asserts that there are no `gaps`, samples with a marker that the target did nothing to cause. BPF
 * cannot read a page while the kernel moves it, so if any moved, 1% of its samples may have one. */
void assert_gaps_explained(const struct recording *recording, long gaps);

/* Starts busy.py and lets it work until the test ends. */
struct process *start_spinning(void);

/* The sampler that these flags ask for, as the summary names it. */
const char *sampler_for(const char *const flags[]);
