/* The body of a request to export profiles. */
#pragma once

#include "servers/split.h"

/* Gives an array, always the same. The part's labels are those of otlp_choose_labels. */
uint8_t *otlp_encode(uint64_t window_id, const struct window_part *part);
