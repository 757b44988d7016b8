/* pyflame's command line. Its letters clash with ours, so it has a parser of its own. */
#pragma once

#include "cli/options.h"

struct pyflame_flags {
    struct options options; /* what the flags come to */
    bool version;
    bool dump;
    bool flamechart;
    bool exclude_idle;
    bool threads;
    bool trace;
    const char *only;
};

void pyflame_flags_init(struct pyflame_flags *flags, int argc, char **argv);
void pyflame_flags_deinit(struct pyflame_flags *flags);
bool pyflame_flags_parse(struct pyflame_flags *flags, struct error *err);
void pyflame_print_help(FILE *out);
