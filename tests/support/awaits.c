#include "support/awaits.h"

#include <math.h>

#include "support/test.h"

double took(const struct process *target, const char *name)
{
    const char *start = textf("took %s ", name);
    assert_contains(target->out, start);
    double sum = 0;
    for (const char *at = target->out; (at = strstr(at, start)); at++)
        sum += strtod(at + strlen(start), NULL);
    return sum;
}

/* A sweep finds between none and all of the tasks, which bounds its variance. This allows four
 * standard deviations, and 2% for what lies between the target's clocks and its awaits. */
void assert_agrees(const struct recording *recording, const char *pattern, double truth, int most,
                   double span)
{
    double all = most * span, sweeps = number_after(recording->pybpf->err, " s of CPU; ");
    double seen = (double)folded_count_matching(recording->folded, pattern) / AWAITS_RATE;
    double allowed = 4 * sqrt(truth * fmax(all - truth, 0.05 * all) / sweeps) + 0.02 * truth;
    cr_log_info("%s has %.3f s of %.3f s, give or take %.3f s", pattern, seen, truth, allowed);
    cr_assert(seen > 0 && fabs(seen - truth) <= allowed, "%s has %.3f s of %.3f s in:\n%.3000s\n%s",
              pattern, seen, truth, recording->folded->text, recording->pybpf->err);
}
