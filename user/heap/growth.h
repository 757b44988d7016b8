/* Where a heap grew: in which containers, or outside Python's objects, and what is only noise. */
#pragma once

#include "heap/tally.h"

/* From the least like a leak to the most. */
enum heap_trend {
    TREND_NONE,      /* too little, or it went up and down */
    TREND_TEMPORARY, /* it grew, but may well go again: a call's variable, or garbage */
    TREND_MOVED,     /* it may only have taken objects over from other paths */
    TREND_ONE_STEP,
    TREND_STEADY,
};

/* A container, with all the growth below it that no container further down accounts for. */
struct heap_holder {
    uint32_t path;
    struct heap_change growth;
    enum heap_trend trend;
    uint32_t items; /* the path below it at which objects multiplied most; 0 for none */
};

enum heap_verdict {
    HEAP_UNKNOWN, /* no process was seen twice */
    HEAP_STEADY,
    HEAP_HOLDER,    /* holders[0] */
    HEAP_TEMPORARY, /* likewise, but its trend is not lasting */
    HEAP_SCATTERED, /* objects grew, in no one container */
    HEAP_OUTSIDE,   /* most of the growth is not in Python's objects */
    HEAP_COPIED,    /* most of it is in pages that forks have stopped sharing */
};

struct heap_growth {
    enum heap_verdict verdict;
    struct heap_holder *holders; /* array, without noise: first that to look at first */
    int64_t shrinkage;           /* the bytes that other holders have lost, beyond noise */
    int64_t scattered;           /* the growth of all that are too small to list */
    int64_t rss, parts[RSS_PARTS];
    /* These three are 0 where they are noise. */
    int64_t outside;
    enum rss_part outside_part; /* which has the most of that */
    int64_t copied;
    bool is_outside_sure; /* or else a busy target's temporaries could explain that part */
};

/* The tally is finished. */
void heap_growth_init(struct heap_growth *growth, const struct heap_tally *tally);
void heap_growth_deinit(struct heap_growth *growth);

static inline bool heap_holder_lasts(const struct heap_holder *holder)
{
    return holder->trend >= TREND_ONE_STEP;
}

static inline bool rss_part_is_free(enum rss_part part)
{
    return part == RSS_POOLS_FREE || part == RSS_C_FREE;
}

/* Fewer cannot tell a trend from chance. */
#define TELLING_INTERVALS 3
/* Less than this is not reported of any holder. */
#define LEAST_HOLDER_GROWTH (64 * 1024)
