/* Each is set against the median of the others, with that one's own samples, so a few outliers do
 * not hide each other. The gap must be too wide for sampling, and for the way in which the others
 * differ among themselves. */
#include "analysis/outliers.h"

#include "analysis/chance.h"
#include "base/array.h"
#include "base/util.h"

/* A smaller part of the greater amount is no finding, however sure. */
#define LEAST_RELATIVE_GAP 0.1
/* Between the quartiles of a normal distribution. */
#define DEVIATIONS_PER_SPREAD 1.35

/* The peers by amount, but for one. */
struct others {
    struct contender *const *sorted;
    size_t count, skipped;
};

static double amount_of(const struct contender *contender)
{
    return contender->count / contender->exposure;
}

static int compare_amounts(const void *left, const void *right)
{
    return COMPARE(amount_of(*(struct contender *const *)left),
                   amount_of(*(struct contender *const *)right));
}

static const struct contender *other_at(const struct others *others, size_t index)
{
    return others->sorted[index + (index >= others->skipped)];
}

/* The standard deviation among them, less what sampling accounts for. */
static double deviation_of(const struct others *others)
{
    const struct contender *low = other_at(others, others->count / 4);
    const struct contender *high = other_at(others, others->count - 1 - others->count / 4);
    double spread = amount_of(high) - amount_of(low);
    double by_sampling = amount_of(high) / high->exposure + amount_of(low) / low->exposure;
    return sqrt(fmax(spread * spread - by_sampling, 0)) / DEVIATIONS_PER_SPREAD;
}

static double excess_of(const struct contender *self, const struct others *others, double threshold)
{
    const struct contender *upper = other_at(others, others->count / 2);
    const struct contender *lower = other_at(others, (others->count - 1) / 2);
    double own = amount_of(self);
    if (own >= amount_of(lower) && own <= amount_of(upper))
        return 0;
    const struct contender *typical = own > amount_of(upper) ? upper : lower;
    double excess = own - amount_of(typical), gap = fabs(excess);
    bool stands_out =
        gap >= fmax(self->least_gap, LEAST_RELATIVE_GAP * fmax(own, amount_of(typical))) &&
        gap > sqrt(2 * threshold) * deviation_of(others) &&
        surprise((double[]){self->count, typical->count},
                 (double[]){self->exposure, typical->exposure}) > threshold;
    return stands_out ? excess : 0;
}

void outliers_find(struct contender *contenders, size_t count, double threshold)
{
    AUTO_ARRAY struct contender **peers = NULL;
    for (struct contender *contender = contenders; contender < contenders + count; contender++)
        if (contender->is_peer)
            array_push(peers, contender);
    array_sort(peers, compare_amounts);
    size_t peer_count = array_length(peers);
    for (struct contender *contender = contenders; contender < contenders + count; contender++)
        contender->excess =
            contender->is_peer || !peer_count
                ? 0
                : excess_of(contender, &(struct others){peers, peer_count, peer_count}, threshold);
    for (size_t i = 0; peer_count > 1 && i < peer_count; i++)
        peers[i]->excess =
            excess_of(peers[i], &(struct others){peers, peer_count - 1, i}, threshold);
}
