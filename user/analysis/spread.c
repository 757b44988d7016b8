/* Student's t-test. */
#include "analysis/spread.h"

#include <math.h>

uint64_t spread_freedom(const struct spread spreads[SIDES])
{
    return MAX(spreads[BEFORE].runs, 1) - 1 + MAX(spreads[AFTER].runs, 1) - 1;
}

static double squared_errors(const struct spread *spread)
{
    return spread->runs ? fmax(spread->squares - spread->sum * spread->sum / spread->runs, 0) : 0;
}

double spread_deviation(const struct spread spreads[SIDES])
{
    uint64_t freedom = spread_freedom(spreads);
    double errors = squared_errors(&spreads[BEFORE]) + squared_errors(&spreads[AFTER]);
    return freedom ? sqrt(errors / (double)freedom) : 0;
}

/* Two-sided, at 1%. Past the table, the Cornish-Fisher series is within 0.4%. */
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
