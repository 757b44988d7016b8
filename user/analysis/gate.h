/* Whether a comparison shows a growth above a limit. */
#pragma once

#include "analysis/compare.h"

enum verdict {
    VERDICT_PASSED,
    VERDICT_GREW,
    VERDICT_UNSURE, /* such a growth was measured, but noise could explain it */
};

struct gate_options {
    double limit;        /* in the unit of a change's growth */
    bool has_all_losses; /* the sides' lost samples are all of what was selected */
    double presence;     /* how many times as much of the time AFTER ran at all */
};

/* Any verdict but a pass is explained in `why`. */
enum verdict gate_judge(const struct comparison *comparison, const struct gate_options *options,
                        struct error *why);
