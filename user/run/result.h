/* Where a sampling command's result goes. It is kept apart from a launched command's output, and is
 * saved elsewhere if its place fails at the end. */
#pragma once

#include "base/rescue.h"
#include "run/formats.h"
#include "run/launch.h"

/* Opens a path that the user gave, and notes in `streams` which streams a launched command must
 * then do without. `format` is NULL for a result that is in none of those. A binary one is refused
 * a terminal. */
struct output *result_open(const struct launch_config *launch, struct job_streams *streams,
                           const char *path, const struct format *format, struct error *err);

/* Writes and commits. If the output fails, the error says where the result is instead; `extension`
 * is for that file's name. */
bool result_write(struct output *output, const char *extension, struct writer writer,
                  struct error *err);
bool result_write_profile(struct output *output, const struct format *format,
                          const struct profile *profile, const struct format_options *how,
                          struct error *err);
