/* pyflame's folded and flame chart outputs, in which a frame is FILE:FUNCTION:LINE. */
#pragma once

#include "formats/format.h"

extern const struct format pyflame_folded, pyflame_chart;
