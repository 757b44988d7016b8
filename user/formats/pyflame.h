/* pyflame's folded and flame chart outputs, in which a frame is FILE:FUNCTION:LINE. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

/* With `show_idle`, ticks in which the profile has no sample are written as "(idle)". */
void pyflame_write_folded(const struct profile *profile, bool show_idle, FILE *out);
/* Needs the timeline. */
bool pyflame_write_chart(const struct profile *profile, bool show_idle, FILE *out,
                         struct error *err);
