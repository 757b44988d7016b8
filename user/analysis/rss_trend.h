/* How a process's RSS has moved, in bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/clock.h"
#include "profile/names.h"

/* The characters of a trend, from nothing to its greatest. */
#define TREND_LEVELS "_.:-=+*%#"

#define RSS_STEP (3 * SECOND)
#define RSS_STEPS 10

/* Of the last half minute or so. Starts zeroed. */
struct rss_trend {
    uint64_t now;
    uint64_t past[RSS_STEPS], past_times[RSS_STEPS]; /* at the start of each step, oldest first */
    size_t steps;
    uint64_t span; /* from the oldest to `now` */
};

void rss_trend_add(struct rss_trend *trend, uint64_t time, uint64_t bytes);
int64_t rss_trend_change(const struct rss_trend *trend);
/* A new string, as rss_spell_levels. */
char *rss_trend_spell(const struct rss_trend *trend);

/* A new string with one of TREND_LEVELS for each size. It starts from the lowest, as a leak is
 * small beside all of RSS, but what wavers by less than a few percent stays flat. */
char *rss_spell_levels(const uint64_t *sizes, size_t count);
/* "+1.50MiB", "-12.00KiB" or "0" */
struct number_text rss_spell_change(int64_t bytes);
