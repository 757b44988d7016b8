/* The web viewer and its data in one file, as an output format. */
#pragma once

#include "analysis/compare.h"
#include "formats/format.h"

format_writer write_html;
void write_diff_html(const struct comparison *comparison, FILE *out);
