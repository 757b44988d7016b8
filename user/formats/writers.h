/* The `write` function of each format. Others reach them through the table. */
#pragma once

#include "formats/format.h"

typedef bool format_writer(const struct profile *profile, const struct format_options *options,
                           FILE *out, struct error *err);

format_writer write_chrometrace;
format_writer write_flamegraph;
format_writer write_perf_script;
format_writer write_pprof;
format_writer write_raw;
format_writer write_speedscope;
format_writer write_text;
