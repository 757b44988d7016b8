#include "analysis/rss_trend.h"

#include <string.h>

#include "base/alloc.h"

#define LEAST_RANGE_SHARE 20
#define LEAST_RANGE (4 * MIB)

void rss_trend_add(struct rss_trend *trend, uint64_t time, uint64_t bytes)
{
    if (!trend->steps || time - trend->past_times[trend->steps - 1] >= RSS_STEP) {
        if (trend->steps == RSS_STEPS) {
            trend->steps--;
            memmove(trend->past, trend->past + 1, trend->steps * sizeof(*trend->past));
            memmove(trend->past_times, trend->past_times + 1,
                    trend->steps * sizeof(*trend->past_times));
        }
        trend->past[trend->steps] = bytes;
        trend->past_times[trend->steps++] = time;
    }
    trend->now = bytes;
    trend->span = time - trend->past_times[0];
}

int64_t rss_trend_change(const struct rss_trend *trend)
{
    return (int64_t)(trend->now - trend->past[0]);
}

char *rss_trend_spell(const struct rss_trend *trend)
{
    uint64_t sizes[RSS_STEPS + 1];
    memcpy(sizes, trend->past, sizeof(trend->past));
    sizes[trend->steps] = trend->now;
    return rss_spell_levels(sizes, trend->steps + (trend->steps > 0));
}

char *rss_spell_levels(const uint64_t *sizes, size_t count)
{
    uint64_t low = UINT64_MAX, high = 0;
    for (size_t i = 0; i < count; i++) {
        low = MIN(low, sizes[i]);
        high = MAX(high, sizes[i]);
    }
    double range = (double)MAX(high - low, MAX(high / LEAST_RANGE_SHARE, LEAST_RANGE));
    double steps = (double)strlen(TREND_LEVELS) - 2; /* the first stands for nothing */
    char *levels = xcalloc(count + 1, 1);
    for (size_t i = 0; i < count; i++)
        levels[i] = TREND_LEVELS[1 + (size_t)((double)(sizes[i] - low) / range * steps)];
    return levels;
}

struct number_text rss_spell_change(int64_t bytes)
{
    struct number_text spelled = {"0"};
    if (bytes)
        snprintf(spelled.text, sizeof(spelled.text), "%c%.30s", bytes > 0 ? '+' : '-',
                 spell_bytes(bytes > 0 ? (uint64_t)bytes : -(uint64_t)bytes).text);
    return spelled;
}
