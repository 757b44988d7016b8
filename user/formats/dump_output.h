/* The two ways in which `dump` prints. */
#pragma once

#include <stdio.h>

#include "dump/dump.h"

struct dump_style {
    bool grouped;
    bool locals;
    bool tasks;
    bool bare_names;
    bool terse; /* the text has nothing that py-spy's lacks */
    bool colour;
    int width; /* of the line between processes */
};

void dump_write_text(const struct dump *dump, const struct dump_style *style, FILE *out);
void dump_write_json(const struct dump *dump, const struct dump_style *style, FILE *out);
