#include "support/families.h"

#include <fnmatch.h>
#include <math.h>

#include "base/interner.h"
#include "support/test.h"

#define UNREADABLE "[unreadable]"
#define UNKNOWN "[unknown]"
#define CHANGING "[changing]"

/* A stack as the target lists them: Python's frames alone, less the innermost line. */
static const char *as_listed(const char *stack, bool native)
{
    char *listed = keep(xcalloc(strlen(stack) + 1, 1)), *end = listed, *innermost = listed;
    for (char *rest = textf("%s", stack), *frame; (frame = strsep(&rest, ";"));) {
        if (!rest && text_equal(frame, CHANGING))
            break;
        if (native && !strstr(frame, ".py:") && !text_equal(frame, UNKNOWN) &&
            !text_equal(frame, UNREADABLE))
            continue;
        innermost = end == listed ? end : stpcpy(end, ";");
        end = stpcpy(innermost, frame);
    }
    innermost[strcspn(innermost, ":)")] = '\0';
    return listed;
}

/* Whether the target lists a stack that differs from this one only where this one has a marker. */
static bool is_listed_but_for_gaps(const char *stack, const struct process *target)
{
    char *pattern = keep(xcalloc(strlen(stack) + 1, 1)), *end = pattern;
    for (char *rest = textf("%s", stack), *frame; (frame = strsep(&rest, ";"));) {
        if (end > pattern)
            end = stpcpy(end, ";");
        if (text_equal(frame, UNREADABLE))
            end = stpcpy(end, "*");
        else
            end = stpcpy(end, text_equal(frame, UNKNOWN) ? "+([!;])" : frame);
    }
    for (char *rest = textf("%s", target->out), *line; (line = strsep(&rest, "\n"));) {
        if (fnmatch(pattern, line, FNM_EXTMATCH) == 0)
            return true;
    }
    return false;
}

void assert_all_possible(const struct recording *recording, const struct process *target)
{
    bool native = strstr(recording->pybpf->command, " --native");
    bool idle = strstr(recording->pybpf->command, " --idle");
    struct interner possible = {0};
    for (char *rest = textf("%s", target->out), *line; (line = strsep(&rest, "\n"));)
        interner_add(&possible, line, strlen(line));
    long gaps = 0, frameless = 0;
    array_each(stack, recording->folded->stacks) {
        if (text_starts_with(stack->text, "[native thread: "))
            frameless += stack->count;
        if (text_starts_with(stack->text, "[native thread: ") ||
            text_equal(stack->text, "[interpreter exit]"))
            continue;
        const char *listed = as_listed(stack->text, native);
        if (interner_find(&possible, listed, strlen(listed), &(uint32_t){0}))
            continue;
        cr_assert(is_listed_but_for_gaps(listed, target), "impossible stack, %ld times: %.3000s",
                  stack->count, stack->text);
        /* Under generator.throw(), a thread that waits has no link to the outer frames. */
        bool waits_under_throw = idle && text_starts_with(listed, UNREADABLE ";throw_");
        if (!waits_under_throw || strstr(listed, UNKNOWN))
            gaps += stack->count;
    }
    interner_free(&possible);
    assert_gaps_explained(recording, gaps);
    /* The second thread has no frame as it starts and ends. It may wait for long then. */
    if (!idle)
        assert_between(frameless, 0, recording->summary.kept / 200.0 + 2);
}

static void assert_every_family_sampled(const struct recording *recording, int version)
{
    static const char *const families[] = {"call",      "long",     "callback", "init",     "raise",
                                           "generator", "delegate", "throw",    "coroutine"};
    size_t count = version < 300 ? 6 : COUNT_OF(families);
    for (size_t i = 0; i < count; i++)
        cr_assert(folded_count(recording->folded, textf("(%s_a.py:", families[i])) > 0,
                  "no sample of %s", families[i]);
    assert_sampled(recording, "^<module>;main;work;", 10);
    assert_sampled(recording, "^work;", 10);
}

static bool is_caught_mid_change(const struct python *python)
{
    return python->version == 309 || python->version == 311 || python->version == 312;
}

/* 2.5%, or next to nothing, and four standard deviations of such a count. */
void assert_few_lost(const struct recording *recording, const struct python *python)
{
    const struct summary *summary = &recording->summary;
    double all = (double)(summary->kept + summary->lost);
    double most = (is_caught_mid_change(python) ? 0.025 : 0.001) * all;
    cr_assert_leq(summary->lost - recording_excused(recording), most + 4 * sqrt(most), "%s",
                  recording->pybpf->err);
}

struct recording *record_families(const struct python *python,
                                  const struct process_options *options, const char *const flags[])
{
    /* Before 3.7 the target's two threads share one CPU clock. */
    const char *seconds = python->version < 307 ? "2" : "1";
    struct process *target =
        python_start_target(python, ARGS("record/families.py", seconds), options);
    struct recording *recording = record_target(target, words_join(ARGS("--bare-names"), flags));
    assert_all_possible(recording, target);
    assert_every_family_sampled(recording, python->version);
    return recording;
}

void check_families_with_native_frames(const struct python *python)
{
    struct recording *recording = record_families(python, NULL, ARGS("-r", "5000", "--native"));
    assert_between(recording->summary.kept, 2500, 10000);
    assert_few_lost(recording, python);
}

/* A thread that is preempted mid-change loses all the time until it runs again, so what those
 * releases lose depends on the load. A test with a foremost target bounds it. */
void check_families_with_idle_threads(const struct python *python)
{
    struct recording *recording = record_families(python, NULL, ARGS("-r", "5000", "--idle"));
    cr_assert_geq(recording->summary.kept + recording_excused(recording), 4500);
    if (!is_caught_mid_change(python))
        assert_few_lost(recording, python);
}
