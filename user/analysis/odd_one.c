/* Values are compared by each function's share of their time, since hosts or endpoints need not
 * have equal loads. Ranks do, and one that waits less has greater shares of all else. So there the
 * time itself must differ too. */
#include "analysis/odd_one.h"

#include "analysis/chance.h"
#include "analysis/outliers.h"
#include "base/array.h"
#include "base/text.h"
#include "profile/labels.h"
#include "profile/names.h"

/* Of a value's time. With enough samples every difference is sure. */
#define LEAST_GAP 0.02
/* Two are equally far from each other, so then the values with few samples must tell which is odd.
 */
#define PEERS_LEAST 3
#define PEER_SAMPLES_LEAST 20
/* Those within this factor of the oddest are odd too, unless they are more than one in so many. */
#define ODDNESS_FACTOR 2
#define VALUES_PER_ODD_ONE 3
/* A caller and its callee differ by about as much. */
#define ABOUT_AS_MUCH 0.85

void value_comparison_deinit(struct value_comparison *comparison)
{
    array_each(row, comparison->rows)
        array_free(row->cells);
    array_each(value, comparison->values)
        array_free(value->differences);
    array_free(comparison->rows);
    array_free(comparison->values);
    array_free(comparison->order);
    function_table_deinit(&comparison->functions);
}

static bool is_collective(const struct profile *profile, const struct frame *frame)
{
    static const char *const starts[] = {"all_reduce", "allreduce", "all_gather",     "allgather",
                                         "all_to_all", "alltoall",  "reduce_scatter", "barrier"};
    const char *name = profile_string(profile, frame->name), *dot = strrchr(name, '.');
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (!strncasecmp(dot ? dot + 1 : name, starts[i], strlen(starts[i])))
            return true;
    return text_ends_with(profile_string(profile, frame->short_file), "distributed_c10d.py");
}

/* The frames of processes and threads differ by their nature. */
static void add_stack(struct value_comparison *comparison, uint32_t value, struct stack stack,
                      struct weight weight, uint64_t stack_number)
{
    const struct profile *profile = comparison->profile;
    for (size_t i = 0, depth = 0; i < stack.depth; i++) {
        const struct frame *frame = profile_frame(profile, stack.frames[i]);
        if (frame->kind == FRAME_PROCESS || frame->kind == FRAME_THREAD)
            continue;
        uint32_t index = function_table_row(&comparison->functions, profile, stack.frames[i]);
        if (index == array_length(comparison->rows))
            array_push(
                comparison->rows,
                (struct value_row){NULL, depth, .is_collective = is_collective(profile, frame)});
        struct value_row *row = &comparison->rows[index];
        row->depth = MIN(row->depth, depth);
        depth++;
        if (!row->cells || array_last(row->cells).value != value)
            array_push(row->cells, (struct value_cell){.value = value});
        if (row->last_stack != stack_number)
            weight_add(&array_last(row->cells).weight, weight);
        row->last_stack = stack_number;
    }
}

struct named_total {
    const char *name;
    const struct sample *total;
};

static int compare_names(const void *left, const void *right)
{
    return strverscmp(((const struct named_total *)left)->name,
                      ((const struct named_total *)right)->name);
}

static void tabulate(struct value_comparison *comparison)
{
    const struct profile *profile = comparison->profile;
    AUTO_ARRAY struct named_total *totals = NULL;
    each_total(total, profile) {
        struct stack stack = profile_stack(profile, total->stack);
        const char *name =
            profile_string(profile, stack.depth ? profile_frame(profile, *stack.frames)->name : 0);
        bool is_labelled = strlen(name) > strlen(comparison->key) &&
                           !text_equal(name + strlen(comparison->key), "=" LABEL_NO_VALUE);
        weight_add(is_labelled ? &comparison->sum : &comparison->unlabelled, sample_weight(total));
        if (is_labelled && total->count)
            array_push(totals, (struct named_total){name, total});
    }
    array_sort(totals, compare_names);
    array_each(named, totals) {
        if (!comparison->values || array_last(comparison->values).name != named->name)
            array_push(comparison->values, (struct compared_value){.name = named->name});
        weight_add(&array_last(comparison->values).sum, sample_weight(named->total));
        add_stack(comparison, array_length(comparison->values) - 1,
                  profile_stack(profile, named->total->stack), sample_weight(named->total),
                  named - totals + 1);
    }
}

static int compare_cells(const void *value, const void *cell)
{
    return COMPARE(*(const uint32_t *)value, ((const struct value_cell *)cell)->value);
}

struct weight value_weight_in(const struct value_comparison *comparison, uint32_t value,
                              uint32_t function)
{
    const struct value_cell *cells = comparison->rows[function].cells;
    const struct value_cell *cell =
        bsearch(&value, cells, array_length(cells), sizeof(*cells), compare_cells);
    return cell ? cell->weight : (struct weight){0};
}

static double amount_of(const struct value_comparison *comparison, struct weight weight)
{
    return (double)weight_measure(weight, comparison->sum);
}

/* The contenders are the values. */
struct trial {
    struct value_comparison *comparison;
    struct contender *by_time, *by_share;
    double threshold;
};

static struct contender *enter_values(const struct value_comparison *comparison, double real_counts,
                                      bool by_share)
{
    size_t peers = 0;
    array_each(value, comparison->values)
        peers += value->sum.count >= PEER_SAMPLES_LEAST;
    const struct profile *profile = comparison->profile;
    double worth = independence(profile_info(profile), profile_ticks(profile));
    struct contender *contenders = NULL;
    array_each(value, comparison->values) {
        double whole = by_share ? 1 : fmax(amount_of(comparison, value->sum), 1);
        double count = (double)value->sum.count * real_counts * worth;
        array_push(contenders,
                   (struct contender){count, count / whole, LEAST_GAP * whole,
                                      .is_peer = peers < PEERS_LEAST ||
                                                 value->sum.count >= PEER_SAMPLES_LEAST});
    }
    return contenders;
}

static void judge_row(const struct trial *trial, const struct value_row *row)
{
    const struct value_comparison *comparison = trial->comparison;
    size_t count = array_length(comparison->values);
    for (size_t i = 0; i < count; i++)
        trial->by_time[i].count = trial->by_share[i].count = 0;
    array_each(cell, row->cells)
        trial->by_time[cell->value].count = trial->by_share[cell->value].count =
            weight_share(cell->weight, comparison->values[cell->value].sum) *
            trial->by_share[cell->value].exposure;
    outliers_find(trial->by_time, count, trial->threshold);
    outliers_find(trial->by_share, count, trial->threshold);
}

static bool may_matter(const struct value_comparison *comparison, const struct value_row *row)
{
    array_each(cell, row->cells)
        if (weight_share(cell->weight, comparison->values[cell->value].sum) >= LEAST_GAP)
            return true;
    return false;
}

static double excess_in_row(const struct trial *trial, size_t value, enum odd_verdict kind)
{
    const struct value_comparison *comparison = trial->comparison;
    double time = trial->by_time[value].excess, share = trial->by_share[value].excess;
    if (kind == ODD_IN_SUM)
        return time * comparison->values[value].sum_excess > 0 ? time : 0;
    if (comparison->is_in_step)
        return time * share > 0 ? time : 0;
    return share * amount_of(comparison, comparison->values[value].sum);
}

/* Gives the greatest oddness. */
static double find_differences(const struct trial *trial, enum odd_verdict kind)
{
    struct value_comparison *comparison = trial->comparison;
    array_each(value, comparison->values) {
        array_clear(value->differences);
        value->oddness = kind == ODD_IN_SUM ? fabs(value->sum_excess) : 0;
    }
    array_each(row, comparison->rows) {
        if (!may_matter(comparison, row))
            continue;
        judge_row(trial, row);
        array_each(value, comparison->values) {
            size_t index = value - comparison->values;
            double excess = excess_in_row(trial, index, kind);
            if (excess == 0)
                continue;
            array_push(value->differences, (struct difference){row - comparison->rows, excess});
            if (kind == ODD_IN_MIX)
                value->oddness =
                    fmax(value->oddness,
                         fabs(comparison->is_in_step ? excess : trial->by_share[index].excess));
        }
    }
    double greatest = 0;
    array_each(value, comparison->values)
        greatest = fmax(greatest, value->oddness);
    return greatest;
}

static enum odd_verdict judge(struct value_comparison *comparison, double real_counts)
{
    size_t count = array_length(comparison->values), tests = count;
    array_each(row, comparison->rows)
        tests += count * may_matter(comparison, row);
    AUTO_ARRAY struct contender *by_time = enter_values(comparison, real_counts, false);
    AUTO_ARRAY struct contender *by_share = enter_values(comparison, real_counts, true);
    struct trial trial = {comparison, by_time, by_share, surprise_threshold(tests)};
    outliers_find(by_time, count, trial.threshold);
    double in_sum = 0;
    for (size_t i = 0; i < count; i++) {
        comparison->values[i].sum_excess = by_time[i].excess;
        in_sum = fmax(in_sum, fabs(by_time[i].excess));
    }
    double in_mix = find_differences(&trial, ODD_IN_MIX);
    if (in_mix > 0 && (!comparison->is_in_step || ODDNESS_FACTOR * in_mix >= in_sum))
        return ODD_IN_MIX;
    return find_differences(&trial, ODD_IN_SUM) > 0 ? ODD_IN_SUM : ODD_NONE;
}

/* The part of a function's time that is the difference: 1 where only one side has the function. */
static double purity_of(const struct value_comparison *comparison, uint32_t value,
                        const struct difference *difference)
{
    double own = amount_of(comparison, value_weight_in(comparison, value, difference->function));
    return fabs(difference->excess) / fmax(own, own - difference->excess);
}

/* A leaf such as [sleep] names no code, and a collective says that others are the cause. */
static double merit_of(const struct value_comparison *comparison, uint32_t value,
                       const struct difference *difference)
{
    bool is_wait = comparison->functions.rows[difference->function].kind == FRAME_WAIT;
    return fabs(difference->excess) * purity_of(comparison, value, difference) / (1 + is_wait);
}

/* Of a chain of calls that differ alike: the collective, or where a path of its own begins, or else
 * the end. */
static bool is_more_telling(const struct value_comparison *comparison, uint32_t value,
                            const struct difference *a, const struct difference *b)
{
    const struct value_row *row_a = &comparison->rows[a->function];
    const struct value_row *row_b = &comparison->rows[b->function];
    /* Beside others that have little time in all, the trunk that they share would seem its own. */
    bool is_mix = comparison->verdict != ODD_IN_SUM;
    bool is_own_a = is_mix && purity_of(comparison, value, a) > 1 - LEAST_GAP;
    bool is_own_b = is_mix && purity_of(comparison, value, b) > 1 - LEAST_GAP;
    if (row_a->is_collective != row_b->is_collective)
        return row_a->is_collective;
    if (is_own_a != is_own_b)
        return is_own_a;
    return is_own_a ? row_a->depth < row_b->depth : row_a->depth > row_b->depth;
}

const struct difference *value_explain(const struct value_comparison *comparison, uint32_t value,
                                       int sign)
{
    const struct difference *differences = comparison->values[value].differences, *best = NULL;
    double most = 0;
    array_each(difference, differences)
        if (difference->excess * sign > 0)
            most = fmax(most, merit_of(comparison, value, difference));
    array_each(difference, differences)
        if (difference->excess * sign > 0 &&
            merit_of(comparison, value, difference) >= ABOUT_AS_MUCH * most &&
            (!best || is_more_telling(comparison, value, difference, best)))
            best = difference;
    return best;
}

bool value_is_straggler(const struct value_comparison *comparison, uint32_t value)
{
    const struct difference *less = value_explain(comparison, value, -1);
    const struct difference *more = value_explain(comparison, value, 1);
    return comparison->verdict == ODD_IN_MIX && less &&
           comparison->rows[less->function].is_collective &&
           !(more && comparison->rows[more->function].is_collective);
}

/* Two values are equally far from each other. The one that does something of its own comes first.
 */
static double claim_to_lead(const struct value_comparison *comparison, uint32_t value)
{
    const struct difference *more = value_explain(comparison, value, 1);
    if (value_is_straggler(comparison, value))
        return INFINITY;
    return more ? purity_of(comparison, value, more) : 0;
}

static int compare_oddness(const void *left, const void *right, void *context)
{
    const struct value_comparison *comparison = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    if (array_length(comparison->values) == 2)
        return COMPARE(claim_to_lead(comparison, b), claim_to_lead(comparison, a)) ?: COMPARE(a, b);
    return COMPARE(comparison->values[b].oddness, comparison->values[a].oddness) ?: COMPARE(a, b);
}

static int compare_indexes(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static void put_in_order(struct value_comparison *comparison)
{
    size_t count = array_length(comparison->values), odd = 0;
    for (uint32_t i = 0; i < count; i++)
        array_push(comparison->order, i);
    uint32_t *order = comparison->order;
    qsort_r(order, count, sizeof(*order), compare_oddness, comparison);
    double least = comparison->values[*order].oddness / ODDNESS_FACTOR;
    while (least > 0 && odd < count && comparison->values[order[odd]].oddness >= least)
        odd++;
    if (count == 2) {
        odd = MIN(odd, 1);
    } else if (odd * VALUES_PER_ODD_ONE > count) {
        comparison->verdict = ODD_DIVERSE;
        odd = 0;
    }
    comparison->odd_count = odd;
    qsort(order + odd, count - odd, sizeof(*order), compare_indexes);
}

static bool check_values(const struct value_comparison *comparison, struct error *err)
{
    if (array_length(comparison->values) > 1)
        return true;
    if (comparison->values) {
        error_set(err, "there is nothing to compare %s with", comparison->values->name);
        return error_remedy(err, "name the recordings of the others too");
    }
    error_set(err, "there are no values of '%s' to compare", comparison->key);
    return error_remedy(err, "labels are kept in .pb.gz files, stores and servers");
}

bool value_comparison_init(struct value_comparison *comparison, const struct profile *profile,
                           const char *key, double real_counts, struct error *err)
{
    *comparison = (struct value_comparison){.profile = profile, .key = key};
    if (!mode_is_time(profile_info(profile)->mode))
        return error_set(err, "only samples of time can be compared by a label");
    tabulate(comparison);
    if (!check_values(comparison, err))
        return false;
    comparison->is_in_step = text_equal(key, LABEL_RANK);
    array_each(row, comparison->rows)
        comparison->is_in_step |= row->is_collective && may_matter(comparison, row);
    comparison->verdict = judge(comparison, real_counts);
    put_in_order(comparison);
    return true;
}
