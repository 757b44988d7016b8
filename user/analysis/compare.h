/* What grew and what shrank between two profiles, beyond what noise would explain. */
#pragma once

#include "analysis/costs.h"
#include "analysis/match.h"
#include "profile/names.h"

/* What the two sides are brought to before they are compared. */
enum compare_per {
    PER_NOTHING, /* as they are */
    PER_RUN, /* the mean of each side's runs; samples of different origins are of different runs */
    PER_SECOND, /* BEFORE is scaled to the recorded length of AFTER */
};

struct compare_options {
    enum compare_per per;
    bool by_share;              /* judge each function's share of the whole, in place of its time */
    const char *names[SIDES];   /* for a page to call the sides by */
    struct table_options table; /* for text */
};

struct change {
    struct weight weights[SIDES]; /* as sampled */
    double amounts[SIDES];        /* scaled: values where the comparison has them, else counts */
    double shares[SIDES];         /* from 0 to 1 */
    double growth;                /* as a part of all of BEFORE, or the change in share */
    double evidence;              /* past 1, sampling cannot explain it; grows with the samples */
    double deviation;             /* of one run from the next, in the unit of `growth` */
    double margin;                /* the growth that this could explain */
    bool significant;             /* it is sure, and not tiny */
    bool is_swept;                /* it rests on sweeps of tasks, and not on ticks alone */
};

struct compared_function {
    const char *label;
    bool is_group; /* of --group-by */
    struct change own, total;
};

struct comparison {
    struct compare_options options;
    bool is_census; /* both sides are, so that no change is by chance */
    bool has_values;
    const struct unit *unit;        /* of those */
    struct profile *matched[SIDES]; /* without origins */
    struct function_table tables[SIDES];
    double scales[SIDES];
    double threshold; /* of the likelihood ratio, for `evidence` to reach 1 */
    struct change whole;
    /* An array of them all: first those with a significant change, from the most grown down. */
    struct compared_function *functions;
    size_t significant_count;
    struct map varying; /* by a label's hash: the index of a function that has a margin */
    /* Of profiles of tasks. */
    double threads_share; /* of BEFORE: what is not of suspended tasks */
    struct map unswept;   /* by a label's hash: the functions in which no task is suspended */
};

/* Both profiles have samples. */
void comparison_init(struct comparison *comparison, const struct match_input *sides,
                     const struct compare_options *options);
void comparison_deinit(struct comparison *comparison);

/* The function with this label, if it varies from run to run; else NULL. */
const struct compared_function *comparison_find_varying(const struct comparison *comparison,
                                                        const char *label);
/* Judges some of the stacks that hold the function with this label, or with NULL some of all. They
 * vary as much as it does. */
struct change comparison_measure_part(const struct comparison *comparison, const char *label,
                                      struct weight before, struct weight after);
/* The change as a part of its own size before; infinite for what is new. */
double comparison_own_change(const struct comparison *comparison, const struct change *change);
/* The margin, as a part of the size of what changed, on both sides together. */
double comparison_relative_margin(const struct comparison *comparison, const struct change *change);
/* Means of that many runs lie further apart than this, by chance, once in a hundred times. */
double spread_margin(double deviation, uint64_t freedom, uint64_t before, uint64_t after);

static inline bool change_is_sure(const struct change *change)
{
    return change->evidence > 1 && __builtin_fabs(change->growth) > change->margin;
}

/* How a comparison's figures are spelled, alike in every format. */

/* "1.80s", or "180" in a comparison of counts. */
struct number_text spell_amount(const struct comparison *comparison, const struct change *change,
                                enum side side);
/* What is judged: the amount, or under by_share "25.0%". */
struct number_text spell_size(const struct comparison *comparison, const struct change *change,
                              enum side side);
/* The change against its own size before: "+133.8%", or "new". */
struct number_text spell_own_change(const struct comparison *comparison,
                                    const struct change *change);
/* A new string that says what the amounts are, as "per 60.00s recorded"; empty for plain sums. */
char *spell_basis(const struct comparison *comparison);
