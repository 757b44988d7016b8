/* A function's samples are counts of random events. Had nothing changed, they would fall on the two
 * sides in proportion to how much each was sampled; a change is significant when the split that was
 * seen is too unlikely for that, allowing for how many functions were looked at. */
#include "profile/compare.h"

#include <math.h>
#include <string.h>

#include "base/array.h"
#include "base/util.h"

/* At most this often does noise alone put anything on the list. */
#define FALSE_ALARM_CHANCE 0.01
/* With enough samples every change is significant, so those below this growth are passed over. */
#define SMALLEST_GROWTH 0.001
/* So that a caller is not blamed for exactly what its callee did. */
#define ROUNDING 1e-9

static double surprise_of_side(double seen, double expected)
{
    return seen > 0 ? seen * log(seen / expected) : 0;
}

/* The log-likelihood ratio of a binomial split. By Chernoff's bound, chance exceeds a ratio of r
 * with a probability below 2 exp(-r). */
static double surprise(const double counts[SIDES], const double exposures[SIDES])
{
    double per_exposure = (counts[BEFORE] + counts[AFTER]) / (exposures[BEFORE] + exposures[AFTER]);
    return surprise_of_side(counts[BEFORE], per_exposure * exposures[BEFORE]) +
           surprise_of_side(counts[AFTER], per_exposure * exposures[AFTER]);
}

static struct change measure(const struct comparison *comparison, struct weight before,
                             struct weight after)
{
    struct change change = {.weights = {before, after}};
    bool by_share = comparison->options.by_share;
    double counts[SIDES], exposures[SIDES], wholes[SIDES];
    for (int side = BEFORE; side < SIDES; side++) {
        struct weight sum = comparison->tables[side].sum;
        wholes[side] = (double)sum.nanoseconds * (side == BEFORE ? comparison->scale : 1);
        change.shares[side] = weight_share(change.weights[side], sum);
        change.times[side] = change.shares[side] * wholes[side];
        counts[side] = change.shares[side] * (double)sum.count;
        exposures[side] = (double)sum.count / (by_share ? 1 : wholes[side]);
    }
    change.growth = by_share ? change.shares[AFTER] - change.shares[BEFORE]
                             : (change.times[AFTER] - change.times[BEFORE]) / wholes[BEFORE];
    double tests = 2.0 * (double)comparison->function_count + 1;
    change.significant = fabs(change.growth) >= SMALLEST_GROWTH &&
                         surprise(counts, exposures) > log(2 * tests / FALSE_ALARM_CHANCE);
    return change;
}

/* The other side's row for the function in row `index` of `side`, or NULL. */
static const struct function_row *counterpart(const struct comparison *comparison, enum side side,
                                              uint32_t index)
{
    const struct function_table *other = &comparison->tables[!side];
    struct interned key = interner_get(&comparison->tables[side].keys, index);
    return interner_find(&other->keys, key.data, key.size, &index) ? &other->rows[index] : NULL;
}

struct row_pair {
    struct function_row before, after;
};

/* Gives an array. A side that lacks a function has a zeroed row. */
static struct row_pair *pair_rows(const struct comparison *comparison)
{
    const struct function_table *tables = comparison->tables;
    struct row_pair *pairs = NULL;
    for (uint32_t i = 0; i < array_length(tables[AFTER].rows); i++) {
        const struct function_row *before = counterpart(comparison, AFTER, i);
        array_push(pairs, (struct row_pair){before ? *before : (struct function_row){0},
                                            tables[AFTER].rows[i]});
    }
    for (uint32_t i = 0; i < array_length(tables[BEFORE].rows); i++)
        if (!counterpart(comparison, BEFORE, i))
            array_push(pairs, (struct row_pair){.before = tables[BEFORE].rows[i]});
    return pairs;
}

static double significant_growth(const struct change *change)
{
    return change->significant ? change->growth : 0;
}

static int compare_growth(const struct change *a, const struct change *b)
{
    double left = significant_growth(a), right = significant_growth(b);
    return COMPARE(right, left);
}

static int compare_functions(const void *left, const void *right)
{
    const struct changed_function *a = left, *b = right;
    return compare_growth(&a->own, &b->own)
               ?: compare_growth(&a->total, &b->total) ?: strcmp(a->label, b->label);
}

void comparison_init(struct comparison *comparison, struct profile *const profiles[SIDES],
                     const struct compare_options *options)
{
    *comparison = (struct comparison){.options = *options, .scale = 1};
    if (options->recorded[BEFORE] && options->recorded[AFTER])
        comparison->scale = (double)options->recorded[AFTER] / (double)options->recorded[BEFORE];
    match_functions(profiles, comparison->matched);
    for (int side = BEFORE; side < SIDES; side++)
        function_table_add_profile(&comparison->tables[side], comparison->matched[side]);

    AUTO_ARRAY struct row_pair *pairs = pair_rows(comparison);
    comparison->function_count = array_length(pairs);
    comparison->whole =
        measure(comparison, comparison->tables[BEFORE].sum, comparison->tables[AFTER].sum);
    array_each(pair, pairs) {
        struct changed_function function = {
            .label = pair->after.label ?: pair->before.label,
            .own = measure(comparison, pair->before.own, pair->after.own),
            .total = measure(comparison, pair->before.total, pair->after.total),
        };
        if (function.own.significant || function.total.significant)
            array_push(comparison->functions, function);
    }
    array_sort(comparison->functions, compare_functions);
}

void comparison_deinit(struct comparison *comparison)
{
    for (int side = BEFORE; side < SIDES; side++) {
        function_table_deinit(&comparison->tables[side]);
        profile_destroy(comparison->matched[side]);
    }
    array_free(comparison->functions);
}

double comparison_worst_growth(const struct comparison *comparison, const char **label)
{
    double worst = 0;
    *label = "the whole profile";
    array_each(function, comparison->functions) {
        double growth =
            fmax(significant_growth(&function->own), significant_growth(&function->total));
        if (growth > worst + ROUNDING) {
            worst = growth;
            *label = function->label;
        }
    }
    if (significant_growth(&comparison->whole) > worst + ROUNDING) {
        worst = comparison->whole.growth;
        *label = "the whole profile";
    }
    return worst;
}
