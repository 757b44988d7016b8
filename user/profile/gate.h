/* Whether a comparison shows a growth above a limit. */
#pragma once

#include "profile/compare.h"

enum verdict {
    VERDICT_PASSED,
    VERDICT_GREW,
    VERDICT_UNSURE, /* such a growth was measured, but noise could explain it */
};

/* `limit` is in the unit of a change's growth. With `has_all_losses`, the sides' lost samples are
 * all of what was selected. Any verdict but a pass is explained in `why`. */
enum verdict gate_judge(const struct comparison *comparison, double limit, bool has_all_losses,
                        struct error *why);
