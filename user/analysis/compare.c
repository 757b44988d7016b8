/* A function's samples are counts of random events. Had nothing changed, they would fall on the two
 * sides in proportion to how much each was sampled; a change is sure when the split that was seen
 * is too unlikely for that, allowing for how many functions were looked at. Where a side has
 * several runs, it must also stand out from their spread. */
#include "analysis/compare.h"

#include <math.h>
#include <string.h>

#include "analysis/chance.h"
#include "analysis/served_caller.h"
#include "base/array.h"
#include "base/hash.h"
#include "base/util.h"
#include "profile/copier.h"

/* With enough samples every change is sure, so those below this growth are not listed. */
#define SMALLEST_GROWTH 0.001
/* Between two heaps, in bytes. A leak may be any small share of a large one. */
#define SMALLEST_CENSUS_GROWTH (64.0 * KIB)
/* A scaled amount can pass what a side could hold. */
#define LARGEST_AMOUNT 1e19

/* Sums over the runs that were measured one by one. A zeroed struct has none. */
struct spread {
    double sum, squares;
    uint32_t runs;
};

struct row_spreads {
    struct spread own, total;
    struct weight own_so_far, total_so_far;
};

struct side_spreads {
    struct row_spreads *rows; /* array, by row; empty unless runs are compared */
    struct row_spreads whole;
    struct map swept_rows; /* those of the frames of suspended tasks */
};

static void spread_add(struct spread *spread, double value)
{
    spread->sum += value;
    spread->squares += value * value;
    spread->runs++;
}

/* Degrees of freedom: 0 when no side has two runs. */
static uint64_t spread_freedom(const struct spread spreads[SIDES])
{
    return MAX(spreads[BEFORE].runs, 1) - 1 + MAX(spreads[AFTER].runs, 1) - 1;
}

static double squared_errors(const struct spread *spread)
{
    return spread->runs ? fmax(spread->squares - spread->sum * spread->sum / spread->runs, 0) : 0;
}

/* The standard deviation of one run, pooled over both sides; 0 without freedom. */
static double spread_deviation(const struct spread spreads[SIDES])
{
    uint64_t freedom = spread_freedom(spreads);
    double errors = squared_errors(&spreads[BEFORE]) + squared_errors(&spreads[AFTER]);
    return freedom ? sqrt(errors / (double)freedom) : 0;
}

/* Student's, two-sided, at 1%. Past the table, the Cornish-Fisher series is within 0.4%. */
static double critical_t(uint64_t freedom)
{
    static const double table[] = {0, 63.657, 9.925, 5.841, 4.604, 4.032, 3.707, 3.499};
    double n = (double)freedom;
    return freedom < COUNT_OF(table) ? table[freedom] : 2.576 + 4.917 / n + 8.835 / (n * n);
}

double spread_margin(double deviation, uint64_t freedom, uint64_t before, uint64_t after)
{
    return critical_t(freedom) * deviation * sqrt(1 / (double)before + 1 / (double)after);
}

static double amount_of(const struct comparison *comparison, struct weight weight)
{
    return (double)(comparison->has_values ? weight.value : weight.count);
}

static double whole_of(const struct comparison *comparison, enum side side)
{
    return amount_of(comparison, comparison->tables[side].sum) * comparison->scales[side];
}

/* A thread's ticks are independent however many tasks wait beside it, but its share is not. */
static struct change measure(const struct comparison *comparison, struct weight before,
                             struct weight after, bool has_tasks)
{
    bool by_share = comparison->options.by_share;
    bool of_tasks = profile_info(comparison->matched[AFTER])->mode == PROFILE_TASKS ||
                    profile_info(comparison->matched[BEFORE])->mode == PROFILE_TASKS;
    struct change change = {{before, after}, .is_swept = of_tasks && (has_tasks || by_share)};
    double counts[SIDES], exposures[SIDES];
    for (int side = BEFORE; side < SIDES; side++) {
        struct weight sum = comparison->tables[side].sum;
        change.shares[side] = weight_share(change.weights[side], sum);
        change.amounts[side] = change.shares[side] * whole_of(comparison, side);
        double looks = (double)sum.count;
        if (change.is_swept)
            looks *= independence(profile_info(comparison->matched[side]), sum.count);
        counts[side] = change.shares[side] * looks;
        exposures[side] = looks / (by_share ? 1 : whole_of(comparison, side));
    }
    change.growth =
        by_share ? change.shares[AFTER] - change.shares[BEFORE]
                 : (change.amounts[AFTER] - change.amounts[BEFORE]) / whole_of(comparison, BEFORE);
    change.evidence =
        comparison->is_census ? INFINITY : surprise(counts, exposures) / comparison->threshold;
    return change;
}

static struct change judged(const struct comparison *comparison, struct change change,
                            double margin)
{
    double smallest = SMALLEST_GROWTH * (change.is_swept ? 1 : comparison->threads_share);
    if (comparison->is_census && !comparison->options.by_share)
        smallest = SMALLEST_CENSUS_GROWTH / whole_of(comparison, BEFORE);
    change.margin = margin;
    change.significant = fabs(change.growth) >= smallest && change_is_sure(&change);
    return change;
}

static struct change measure_with_spread(const struct comparison *comparison, struct weight before,
                                         struct weight after, bool has_tasks,
                                         const struct spread spreads[SIDES])
{
    struct change change = measure(comparison, before, after, has_tasks);
    change.deviation = spread_deviation(spreads) /
                       (comparison->options.by_share ? 1 : whole_of(comparison, BEFORE));
    return judged(comparison, change,
                  spread_margin(change.deviation, spread_freedom(spreads),
                                profile_info(comparison->matched[BEFORE])->runs ?: 1,
                                profile_info(comparison->matched[AFTER])->runs ?: 1));
}

static double size_of(const struct comparison *comparison, const struct change *change)
{
    const double *sizes = comparison->options.by_share ? change->shares : change->amounts;
    return (sizes[BEFORE] + sizes[AFTER]) /
           (comparison->options.by_share ? 1 : whole_of(comparison, BEFORE));
}

double comparison_own_change(const struct comparison *comparison, const struct change *change)
{
    const double *sizes = comparison->options.by_share ? change->shares : change->amounts;
    if (sizes[BEFORE] > 0)
        return sizes[AFTER] / sizes[BEFORE] - 1;
    return sizes[AFTER] > 0 ? INFINITY : 0;
}

double comparison_relative_margin(const struct comparison *comparison, const struct change *change)
{
    return change->margin > 0 ? change->margin / size_of(comparison, change) : 0;
}

static uint64_t hash_label(const char *label)
{
    return hash_bytes(label, strlen(label));
}

struct change comparison_measure_part(const struct comparison *comparison, const char *label,
                                      struct weight before, struct weight after)
{
    const struct compared_function *function =
        label ? comparison_find_varying(comparison, label) : NULL;
    const struct change *whole = function ? &function->total : label ? NULL : &comparison->whole;
    bool has_tasks = !label || !map_find(&comparison->unswept, hash_label(label));
    struct change part = measure(comparison, before, after, has_tasks);
    double relative = whole ? comparison_relative_margin(comparison, whole) : 0;
    return judged(comparison, part, relative * size_of(comparison, &part));
}

/* What `now` has gained, since the end of the last run. */
static double take_gain(const struct comparison *comparison, struct weight *so_far,
                        struct weight now)
{
    double gain = amount_of(comparison, now) - amount_of(comparison, *so_far);
    *so_far = now;
    return gain;
}

/* Origin 0 holds the runs that were not kept apart, and has no part in the spread. */
static void end_run(const struct comparison *comparison, const struct function_table *table,
                    struct side_spreads *spreads, bool is_one_run)
{
    struct spread zeros = {.runs = spreads->whole.total.runs};
    while (array_length(spreads->rows) < array_length(table->rows))
        array_push(spreads->rows, (struct row_spreads){.own = zeros, .total = zeros});
    double all = take_gain(comparison, &spreads->whole.total_so_far, table->sum);
    double unit = comparison->options.by_share && all > 0 ? all : 1;
    if (is_one_run)
        spread_add(&spreads->whole.total, all / unit);
    array_each(row, spreads->rows) {
        const struct function_row *now = &table->rows[row - spreads->rows];
        double own = take_gain(comparison, &row->own_so_far, now->own);
        double total = take_gain(comparison, &row->total_so_far, now->total);
        if (is_one_run) {
            spread_add(&row->own, own / unit);
            spread_add(&row->total, total / unit);
        }
    }
}

static int by_origin(const void *left, const void *right)
{
    const struct sample *a = left, *b = right;
    return COMPARE(a->origin, b->origin);
}

static void count_total(struct function_table *table, struct own_code *own,
                        const struct profile *profile, const struct sample *total)
{
    struct stack stack = profile_stack(profile, total->stack);
    function_table_add_in(table, profile, stack, served_caller(own, profile, stack),
                          sample_weight(total));
}

static void tabulate(struct comparison *comparison, enum side side, struct side_spreads *spreads)
{
    const struct profile *profile = comparison->matched[side];
    struct function_table *table = &comparison->tables[side];
    table->by_line = true; /* which only namesakes have */
    AUTO(own_code_deinit) struct own_code own = {0};
    if (comparison->options.per != PER_RUN) {
        each_total(total, profile)
            count_total(table, &own, profile, total);
        return;
    }
    size_t count;
    const struct sample *totals = profile_totals(profile, &count);
    AUTO_FREE struct sample *sorted =
        memcpy(xcalloc(count, sizeof(*sorted)), totals, count * sizeof(*sorted));
    qsort(sorted, count, sizeof(*sorted), by_origin);
    for (size_t i = 0; i < count; i++) {
        count_total(table, &own, profile, &sorted[i]);
        if (i + 1 == count || sorted[i + 1].origin != sorted[i].origin)
            end_run(comparison, table, spreads, sorted[i].origin);
    }
    /* Runs that have no sample, as --focus can leave them, count in the mean and so in the spread.
     */
    if (sorted[0].origin && !comparison->options.by_share)
        for (uint64_t run = spreads->whole.total.runs; run < profile_info(profile)->runs; run++)
            end_run(comparison, table, spreads, true);
}

/* Gives the share of the threads. */
static double find_swept_rows(struct comparison *comparison, enum side side, struct map *rows)
{
    const struct profile *profile = comparison->matched[side];
    struct function_table *table = &comparison->tables[side];
    struct weight swept = {0};
    if (profile_info(profile)->mode != PROFILE_TASKS)
        return 1;
    each_total(total, profile) {
        if (!stack_is_of_task(profile, total->stack))
            continue;
        struct stack stack = profile_stack(profile, total->stack);
        for (size_t i = 0; i < stack.depth; i++)
            map_put(rows, function_table_row(table, profile, stack.frames[i]), true);
        weight_add(&swept, sample_weight(total));
    }
    return 1 - weight_share(swept, table->sum);
}

static void drop_origins(struct profile **profile)
{
    if (profile_origin_count(*profile) == 1)
        return;
    AUTO(profile_destroyp) struct profile *old = *profile;
    AUTO(copier_deinit) struct copier copier;
    copier_init(&copier, old, *profile = profile_create());
    copier_info(&copier);
    each_total(total, old) {
        struct sample sample = *total;
        sample.origin = 0;
        copier_add(&copier, sample);
    }
}

#define NO_ROW UINT32_MAX

struct row_pair {
    uint32_t rows[SIDES];
};

/* The other side's row for the function in row `index` of `side`. */
static uint32_t counterpart(const struct comparison *comparison, enum side side, uint32_t index)
{
    struct interned key = interner_get(&comparison->tables[side].keys, index);
    return interner_find(&comparison->tables[!side].keys, key.data, key.size, &index) ? index
                                                                                      : NO_ROW;
}

/* Gives an array. */
static struct row_pair *pair_rows(const struct comparison *comparison)
{
    struct row_pair *pairs = NULL;
    for (uint32_t i = 0; i < array_length(comparison->tables[AFTER].rows); i++)
        array_push(pairs, (struct row_pair){{counterpart(comparison, AFTER, i), i}});
    for (uint32_t i = 0; i < array_length(comparison->tables[BEFORE].rows); i++)
        if (counterpart(comparison, BEFORE, i) == NO_ROW)
            array_push(pairs, (struct row_pair){{i, NO_ROW}});
    return pairs;
}

static struct compared_function compare_rows(const struct comparison *comparison,
                                             struct row_pair pair,
                                             const struct side_spreads spreads[SIDES])
{
    struct function_row rows[SIDES] = {0};
    struct spread own[SIDES], total[SIDES];
    for (int side = BEFORE; side < SIDES; side++) {
        own[side] = total[side] = (struct spread){.runs = spreads[side].whole.total.runs};
        if (pair.rows[side] != NO_ROW)
            rows[side] = comparison->tables[side].rows[pair.rows[side]];
        if (pair.rows[side] < array_length(spreads[side].rows)) {
            own[side] = spreads[side].rows[pair.rows[side]].own;
            total[side] = spreads[side].rows[pair.rows[side]].total;
        }
    }
    const struct function_row *row = &rows[rows[AFTER].label ? AFTER : BEFORE];
    bool is_await = frame_is_await(row->kind, row->label);
    bool has_tasks = is_await || map_find(&spreads[BEFORE].swept_rows, pair.rows[BEFORE]) ||
                     map_find(&spreads[AFTER].swept_rows, pair.rows[AFTER]);
    return (struct compared_function){
        .label = row->label,
        .is_group = rows[AFTER].kind == FRAME_PROCESS,
        .own = measure_with_spread(comparison, rows[BEFORE].own, rows[AFTER].own, is_await, own),
        .total = measure_with_spread(comparison, rows[BEFORE].total, rows[AFTER].total, has_tasks,
                                     total),
    };
}

static bool is_significant(const struct compared_function *function)
{
    return function->own.significant || function->total.significant;
}

static int compare_growth(const struct change *a, const struct change *b)
{
    double left = a->significant ? a->growth : 0, right = b->significant ? b->growth : 0;
    return COMPARE(right, left);
}

static int compare_functions(const void *left, const void *right)
{
    const struct compared_function *a = left, *b = right;
    return is_significant(b) - is_significant(a)
               ?: compare_growth(&a->own, &b->own)
                      ?: compare_growth(&a->total, &b->total) ?: strcmp(a->label, b->label);
}

static void set_scales(struct comparison *comparison)
{
    const struct profile_info *after = profile_info(comparison->matched[AFTER]);
    for (int side = BEFORE; side < SIDES; side++) {
        const struct profile_info *info = profile_info(comparison->matched[side]);
        comparison->scales[side] = 1;
        if (comparison->options.per == PER_RUN)
            comparison->scales[side] = 1 / (double)(info->runs ?: 1);
        if (comparison->options.per == PER_SECOND)
            comparison->scales[side] =
                (double)profile_info_length(after) / (double)profile_info_length(info);
    }
}

static void compare_tables(struct comparison *comparison, const struct side_spreads spreads[SIDES])
{
    AUTO_ARRAY struct row_pair *pairs = pair_rows(comparison);
    comparison->threshold = surprise_threshold(2 * array_length(pairs) + 1);
    comparison->whole = measure_with_spread(
        comparison, comparison->tables[BEFORE].sum, comparison->tables[AFTER].sum, true,
        (struct spread[]){spreads[BEFORE].whole.total, spreads[AFTER].whole.total});
    array_each(pair, pairs)
        array_push(comparison->functions, compare_rows(comparison, *pair, spreads));
    array_sort(comparison->functions, compare_functions);
    array_each(function, comparison->functions) {
        comparison->significant_count += is_significant(function);
        if (function->own.margin > 0 || function->total.margin > 0)
            map_put(&comparison->varying, hash_label(function->label),
                    function - comparison->functions);
        if (comparison->whole.is_swept && !function->total.is_swept)
            map_put(&comparison->unswept, hash_label(function->label), true);
    }
}

void comparison_init(struct comparison *comparison, const struct match_input *sides,
                     const struct compare_options *options)
{
    *comparison = (struct comparison){
        .options = *options,
        .unit = profile_unit(sides->profiles[AFTER]),
        .is_census = profile_is_census(sides->profiles[AFTER]),
        .has_values = profile_has_values(sides->profiles[BEFORE]) &&
                      profile_has_values(sides->profiles[AFTER]),
    };
    match_functions(sides, comparison->matched);
    set_scales(comparison);
    struct side_spreads spreads[SIDES] = {0};
    for (int side = BEFORE; side < SIDES; side++) {
        tabulate(comparison, side, &spreads[side]);
        double threads_share = find_swept_rows(comparison, side, &spreads[side].swept_rows);
        if (side == BEFORE)
            comparison->threads_share = threads_share;
        drop_origins(&comparison->matched[side]);
    }
    compare_tables(comparison, spreads);
    for (int side = BEFORE; side < SIDES; side++) {
        array_free(spreads[side].rows);
        map_free(&spreads[side].swept_rows);
    }
}

void comparison_deinit(struct comparison *comparison)
{
    for (int side = BEFORE; side < SIDES; side++) {
        function_table_deinit(&comparison->tables[side]);
        profile_destroy(comparison->matched[side]);
    }
    array_free(comparison->functions);
    map_free(&comparison->varying);
    map_free(&comparison->unswept);
}

const struct compared_function *comparison_find_varying(const struct comparison *comparison,
                                                        const char *label)
{
    const uint64_t *index = map_find(&comparison->varying, hash_label(label));
    return index ? &comparison->functions[*index] : NULL;
}

struct number_text spell_amount(const struct comparison *comparison, const struct change *change,
                                enum side side)
{
    uint64_t amount = (uint64_t)round(fmin(change->amounts[side], LARGEST_AMOUNT));
    return comparison->has_values ? comparison->unit->spell(amount) : spell_count(amount);
}

struct number_text spell_size(const struct comparison *comparison, const struct change *change,
                              enum side side)
{
    if (!comparison->options.by_share)
        return spell_amount(comparison, change, side);
    struct number_text spelled;
    snprintf(spelled.text, sizeof(spelled.text), "%.1f%%", 100 * change->shares[side]);
    return spelled;
}

struct number_text spell_own_change(const struct comparison *comparison,
                                    const struct change *change)
{
    struct number_text spelled = {"new"};
    double percent = 100 * comparison_own_change(comparison, change);
    if (isfinite(percent))
        snprintf(spelled.text, sizeof(spelled.text), "%+.*f%%", percent < 1000, percent);
    return spelled;
}

char *spell_basis(const struct comparison *comparison)
{
    const struct profile_info *before = profile_info(comparison->matched[BEFORE]);
    const struct profile_info *after = profile_info(comparison->matched[AFTER]);
    if (comparison->options.per == PER_SECOND && comparison->scales[BEFORE] != 1)
        return xasprintf("per %s recorded", spell_seconds(profile_info_length(after)).text);
    if (comparison->options.per == PER_RUN && (before->runs > 1 || after->runs > 1))
        return xasprintf("per run, as the means of %s and %s", spell_count(before->runs).text,
                         spell_count(after->runs).text);
    return xstrdup("");
}
