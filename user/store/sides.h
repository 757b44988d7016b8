/* What `diff` compares: two selections, the basis on which they can be compared, and whether they
 * can be trusted to pass a gate. */
#pragma once

#include "analysis/gate.h"
#include "analysis/lens.h"
#include "store/load.h"

struct sides_config {
    const char *locations[SIDES];
    const char *const *common_locations; /* an array for both sides, in place of those; or NULL */
    struct selection selections[SIDES];
    struct lens lens;
    enum compare_per per; /* PER_NOTHING leaves it to the files */
    bool by_share;
    double fail_above; /* in percent; 0 when there is no gate */
};

struct sides {
    const struct sides_config *config;
    struct profile *profiles[SIDES];
    struct coverage coverage[SIDES];
    enum compare_per per;
};

/* The `keep_runs` that a basis needs. */
enum kept_runs runs_kept_for(enum compare_per per);
/* Whether both select the very same samples. */
bool sides_are_same(const struct sides_config *config);
/* Fills a `sides` that has only its config. Refuses a comparison that would mislead. */
bool sides_load(struct sides *sides, struct error *err);
void sides_deinit(struct sides *sides);

struct match_input sides_for_matching(const struct sides *sides);
struct gate_options sides_for_gate(const struct sides *sides);
/* Fails when a gate that has found no growth could have missed one. */
bool sides_can_pass(const struct sides *sides, const struct comparison *comparison,
                    struct error *err);
