/* Reads folded stacks, as `-f raw` writes them, independently of pybpf's own reader. */
#pragma once

#include <stddef.h>

struct folded_stack {
    const char *text;      /* the frames, root first, joined by ';' */
    const char *functions; /* the same without each frame's " (file:line)" */
    size_t depth;
    long count;
};

struct folded {
    const char *text;
    struct folded_stack *stacks; /* array */
    long total;
};

const struct folded *folded_parse(const char *text);
/* The samples whose `text` contains `part`. */
long folded_count(const struct folded *folded, const char *part);
/* The samples whose `functions` match an extended regular expression. */
long folded_count_matching(const struct folded *folded, const char *pattern);
