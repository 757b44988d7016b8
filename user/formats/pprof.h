/* write_pprof, which cannot fail, writes everything in a profile but its timeline.
 *
 * The columns are the count and the value, named by struct measure. A frame is a location with
 * one line, and its address is the frame's offset. Frames without a binary share the mapping
 * PPROF_PYTHON_MAPPING. A fact of profile_info that pprof has no field for is a comment
 * "pybpf.KEY=VALUE", as docs/formats.md lists them.
 * Incidents are in fields of their own, which other readers skip.
 * Comments and labels whose value is zero or empty are left out.
 */
#pragma once

#include "formats/format.h"

#define PPROF_PYTHON_MAPPING "[python]"
#define PPROF_COMMENT_PREFIX "pybpf."

/* The same without gzip, as input_parse takes it. Gives an array. */
uint8_t *pprof_encode(const struct profile *profile);
