#include "support/timed.h"

#include "support/apart.h"
#include "support/test.h"

struct timed timed_finish(struct process *target, struct recording *recording, const char *rate,
                          const char *sampler)
{
    struct timed timed = {recording, .rate = strtod(rate, NULL)};
    char *rest = (char *)process_wait_for(target, "timed ");
    timed.first = strtod(rest, &rest);
    timed.second = strtod(rest, &rest);
    timed.all = strtod(rest, &rest);
    process_stop(recording->pybpf, SIGINT);
    recording_finish_with(recording, sampler);
    return timed;
}

struct timed record_timed(const struct python *python, const char *const scenario[],
                          const char *rate, const char *const flags[])
{
    struct process *target = start_apart(python, words_join(ARGS("record/timed.py"), scenario));
    struct recording *recording = record_apart(target, words_join(ARGS("-r", rate), flags));
    process_send(target, "\n");
    return timed_finish(target, recording, rate, sampler_for(flags));
}

void assert_all_counted(struct timed timed)
{
    struct summary summary = timed.recording->summary;
    double due = timed.all * timed.rate;
    assert_between(summary.kept + summary.lost, 0.97 * due - 1, 1.03 * due + 1);
}

void assert_first_share(struct timed timed, double tolerance)
{
    double first = (double)folded_count(timed.recording->folded, ";first (");
    double second = (double)folded_count(timed.recording->folded, ";second (");
    double truth = timed.first / (timed.first + timed.second);
    assert_between(first / (first + second), truth - tolerance, truth + tolerance);
    cr_assert_geq(first + second, 0.6 * (timed.first + timed.second) * timed.rate, "%s",
                  timed.recording->pybpf->err);
}

void check_restless_stack(const struct python *python)
{
    struct timed timed = record_timed(python, ARGS("calls"), "3000", ARGS(POLL));
    assert_first_share(timed, 0.03);
    assert_all_counted(timed);
    assert_never_sampled(timed.recording, "\\[changing\\];");
    cr_assert_geq(timed.recording->summary.cut,
                  folded_count(timed.recording->folded, "[changing]"));
}
