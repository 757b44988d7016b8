/* Time that a function spends waiting, or has workers or a child program spend, is of little use
 * without that function's name. */
#pragma once

#include "analysis/own_code.h"

/* The frame that a stack's last one is to be shown with, as in "[lock] in f". 0 where it stands for
 * itself. Updates `own` when it has need of it. */
frame_id served_caller(struct own_code *own, const struct profile *profile, struct stack stack);
