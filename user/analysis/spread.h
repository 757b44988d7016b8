/* How much a figure varies from run to run, and how far two means of it must lie apart to differ.
 */
#pragma once

#include <stdint.h>

#include "analysis/variants.h"

/* Sums over the runs that were measured one by one. A zeroed struct has none. */
struct spread {
    double sum, squares;
    uint32_t runs;
};

static inline void spread_add(struct spread *spread, double value)
{
    spread->sum += value;
    spread->squares += value * value;
    spread->runs++;
}

/* Degrees of freedom: 0 when no side has two runs. */
uint64_t spread_freedom(const struct spread spreads[SIDES]);
/* The standard deviation of one run, pooled over both sides; 0 without freedom. */
double spread_deviation(const struct spread spreads[SIDES]);
/* Means of that many runs lie further apart than this, by chance, once in a hundred times. */
double spread_margin(double deviation, uint64_t freedom, uint64_t before, uint64_t after);
