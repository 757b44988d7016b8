/* The colours of a flame graph, as 0xRRGGBB. Black text is readable on all of them. */
#pragma once

#include "profile/profile.h"

/* Each kind has a family of colours, in which `label` picks one. Frames of one file are alike. */
uint32_t palette_frame(enum frame_kind kind, const char *label);
/* Blue at -1, grey at 0 and red at 1. */
uint32_t palette_change(double change);
