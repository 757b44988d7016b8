/* What `diff` compares: the two selections, and the basis on which they can be compared. */
#pragma once

#include "cli/options.h"

struct sides {
    struct profile *profiles[SIDES];
    struct coverage coverage[SIDES];
    enum compare_per per;
};

/* A failure is a usage error. */
bool sides_check_options(const struct options *options, struct error *err);
/* Fills a zeroed `sides`. Refuses a comparison that would mislead. */
bool sides_load(struct sides *sides, const struct options *options, struct error *err);
void sides_deinit(struct sides *sides);

struct match_input sides_for_matching(const struct sides *sides);
/* A rate is that of the windows in which --where finds something. This is how many times as much of
 * its period those make up in AFTER as in BEFORE; 1 where that does not apply. */
double sides_presence_ratio(const struct sides *sides, const struct options *options);
