/* The tables of output formats. They are here because formats/ and web/ both have writers. */
#pragma once

#include "formats/format.h"

/* The first is the default of `record`. NULL past the last. */
const struct format *format_at(size_t index);
/* In any case. NULL when there is none. */
const struct format *format_named(const char *name);
/* NULL unless the ending of `path` names one format. */
const struct format *format_for_path(const char *path);

struct diff_format {
    const char *name;
    const char *ending;
    diff_writer *write;
};

/* The first is the default. NULL past the last. */
const struct diff_format *diff_format_at(size_t index);
