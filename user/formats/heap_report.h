/* What `heap` prints. The tally is finished. */
#pragma once

#include "heap/growth.h"
#include "profile/names.h"

struct heap_report {
    const struct heap_tally *tally;
    const struct heap_growth *growth;
    uint32_t limit; /* as in struct table_options */
};

void write_heap_text(const struct heap_report *report, FILE *out);
void write_heap_json(const struct heap_report *report, FILE *out);
