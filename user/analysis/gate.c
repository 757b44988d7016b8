#include "analysis/gate.h"

#include <float.h>
#include <math.h>

#include "base/array.h"

#define MOST_RUNS_ADVISED 1000
#define OVER_LIMIT "which is over --fail-above"

struct gate {
    const struct comparison *comparison;
    double limit;
    bool only_sure;
};

/* What passed the limit. */
struct finding {
    const struct change *change; /* NULL when nothing did */
    const char *label;           /* NULL for the whole profile */
    bool is_own;
};

static bool exceeds(const struct gate *gate, const struct change *change)
{
    return change->growth > gate->limit * (1 + FLT_EPSILON) &&
           (!gate->only_sure || change_is_sure(change));
}

/* The largest growth in a function itself; else the smallest subtree that holds such a growth. */
static struct finding find_excess(const struct gate *gate)
{
    struct finding own = {0}, total = {0};
    array_each(function, gate->comparison->functions) {
        if (function->is_group && !function->total.weights[BEFORE].count)
            continue; /* a new pid or release is no growth */
        if (exceeds(gate, &function->own) &&
            (!own.change || function->own.growth > own.change->growth))
            own = (struct finding){&function->own, function->label, true};
        if (exceeds(gate, &function->total) &&
            (!total.change || function->total.amounts[AFTER] < total.change->amounts[AFTER]))
            total = (struct finding){&function->total, function->label, false};
    }
    if (!total.change && exceeds(gate, &gate->comparison->whole))
        total.change = &gate->comparison->whole;
    return own.change ? own : total;
}

static struct finding find_most_grown(const struct comparison *comparison)
{
    const struct compared_function *most = comparison->functions;
    array_each(function, comparison->functions)
        if (function->own.growth > most->own.growth)
            most = function;
    return (struct finding){&most->own, most->label, true};
}

static char *spell_growth(const struct comparison *comparison, const struct change *change)
{
    const char *whole = comparison->is_census ? "% of the heap before" : "% of all the time before";
    return xasprintf("by %.1f%s, from %s to %s (%s)", 100 * change->growth,
                     comparison->options.by_share ? " points of share" : whole,
                     spell_size(comparison, change, BEFORE).text,
                     spell_size(comparison, change, AFTER).text,
                     spell_own_change(comparison, change).text);
}

/* Always leads with a function that itself grew, since that is where to look. */
static void explain(const struct comparison *comparison, struct finding excess, struct error *why)
{
    AUTO_FREE char *growth = spell_growth(comparison, excess.change);
    if (excess.is_own) {
        error_set(why, "%.300s grew %s, " OVER_LIMIT, excess.label, growth);
        return;
    }
    struct finding most = find_most_grown(comparison);
    AUTO_FREE char *most_growth = spell_growth(comparison, most.change);
    const char *all = comparison->is_census ? "all paths" : "all functions";
    const char *with = comparison->is_census ? " with what it holds" : " with what it calls";
    error_set(why, "%.300s grew most, %s; %.300s%s grew %s, " OVER_LIMIT, most.label, most_growth,
              excess.label ?: all, excess.label ? with : " together", growth);
}

/* To two digits, upwards. */
static uint64_t round_up(double count)
{
    double step = pow(10, fmax(floor(log10(fmax(count, 1))) - 1, 0));
    return (uint64_t)fmin(ceil(count / step) * step, 1e18);
}

static void advise(const struct comparison *comparison, const struct change *change,
                   struct error *why)
{
    if (change->evidence <= 1 && change->is_swept) {
        error_remedy(why,
                     "the sweeps of tasks are too few to be sure: record about %s times as long",
                     spell_count(round_up(fmax(1 / fmax(change->evidence, DBL_EPSILON), 2))).text);
        return;
    }
    if (change->evidence <= 1) {
        uint64_t before = comparison->whole.weights[BEFORE].count;
        uint64_t after = comparison->whole.weights[AFTER].count;
        double factor = 1 / fmax(change->evidence, DBL_EPSILON);
        error_remedy(why,
                     "%s and %s samples are too few to be sure: about %s and %s would settle it, "
                     "so raise -r or record for longer",
                     spell_count(before).text, spell_count(after).text,
                     spell_count(round_up((double)before * factor)).text,
                     spell_count(round_up((double)after * factor)).text);
        return;
    }
    uint64_t runs = 2;
    while (runs < MOST_RUNS_ADVISED &&
           spread_margin(change->deviation, 2 * runs - 2, runs, runs) >= change->growth)
        runs++;
    error_remedy(why, "the runs vary too much to be sure: %s %s on each side would settle it",
                 runs < MOST_RUNS_ADVISED ? "about" : "over", spell_count(runs).text);
}

/* Lost samples stand for time that was spent, in functions unknown. */
static bool losses_hide_growth(const struct gate *gate, struct error *why)
{
    const struct change *whole = &gate->comparison->whole;
    uint64_t lost[SIDES];
    double amounts[SIDES];
    for (int side = BEFORE; side < SIDES; side++) {
        lost[side] = losses_lost(&profile_info(gate->comparison->matched[side])->losses);
        amounts[side] =
            whole->amounts[side] * (1 + (double)lost[side] / (double)whole->weights[side].count);
    }
    double growth = amounts[AFTER] / amounts[BEFORE] - 1;
    if (growth <= gate->limit * (1 + FLT_EPSILON))
        return false;
    error_set(why,
              "with the samples that were lost, %s before and %s after, the time grew by "
              "%.1f%%, " OVER_LIMIT,
              spell_count(lost[BEFORE]).text, spell_count(lost[AFTER]).text, 100 * growth);
    error_remedy(why, "record again, with BPF or at a lower rate, to see where");
    return true;
}

static bool presence_hides_growth(const struct gate *gate, double presence, struct error *why)
{
    double growth = (1 + gate->comparison->whole.growth) * presence - 1;
    if (growth <= gate->limit * (1 + FLT_EPSILON))
        return false;
    error_set(why,
              "the selection ran in %.1f times as many of the windows, so in all it grew by "
              "%.1f%%, " OVER_LIMIT,
              presence, 100 * growth);
    error_remedy(why, "unless it had more to do, record its runs and compare those");
    return true;
}

enum verdict gate_judge(const struct comparison *comparison, const struct gate_options *options,
                        struct error *why)
{
    struct gate gate = {comparison, options->limit, .only_sure = true};
    struct finding excess = find_excess(&gate);
    if (excess.change) {
        explain(comparison, excess, why);
        return VERDICT_GREW;
    }
    gate.only_sure = false;
    excess = find_excess(&gate);
    if (excess.change) {
        explain(comparison, excess, why);
        advise(comparison, excess.change, why);
        return VERDICT_UNSURE;
    }
    bool hidden = !comparison->options.by_share &&
                  ((options->has_all_losses && losses_hide_growth(&gate, why)) ||
                   presence_hides_growth(&gate, options->presence, why));
    return hidden ? VERDICT_UNSURE : VERDICT_PASSED;
}
