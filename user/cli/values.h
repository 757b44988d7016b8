/* The kinds of value that options take, each with the type of its field. */
#pragma once

#include <stddef.h>

#include "base/error.h"

/* Decides how a value is read, and how a shell completes it. */
struct value_kind {
    /* Stores `text`, which is NULL for a switch. Unset for an enum, which gets the number of the
     * choice, counted from `first`. */
    bool (*parse)(void *field, const char *text, struct error *err);
    bool repeats;
    /* The `index`th value that it can take, or NULL past the last. Unset for free text. */
    const char *(*choice)(size_t index);
    unsigned first;
};

extern const struct value_kind switch_value;         /* bool */
extern const struct value_kind count_value;          /* int: how often a switch was given */
extern const struct value_kind text_value;           /* const char * */
extern const struct value_kind pattern_value;        /* the same, a regular expression */
extern const struct value_kind text_list_value;      /* array of const char * */
extern const struct value_kind label_list_value;     /* the same, each "KEY=VALUE" */
extern const struct value_kind pid_list_value;       /* array of pid_t */
extern const struct value_kind positive_value;       /* uint32_t, above 0 */
extern const struct value_kind rate_value;           /* uint32_t */
extern const struct value_kind duration_value;       /* uint64_t nanoseconds, above 0 */
extern const struct value_kind age_value;            /* the same, written with a unit */
extern const struct value_kind limit_value;          /* uint64_t nanoseconds, or NEVER */
extern const struct value_kind size_value;           /* uint64_t bytes, above 0, with a unit */
extern const struct value_kind format_value;         /* const struct format * */
extern const struct value_kind stored_format_value;  /* the same, offering those for `report` */
extern const struct value_kind totals_format_value;  /* the same, offering no timeline */
extern const struct value_kind diff_format_value;    /* const struct diff_format * */
extern const struct value_kind moment_value;         /* uint64_t nanoseconds since 1970, above 0 */
extern const struct value_kind condition_list_value; /* array of struct condition; owns the keys */
extern const struct value_kind percent_value;        /* double, above 0 even for "0" */
extern const struct value_kind per_value;            /* enum compare_per */
extern const struct value_kind top_view_value;       /* enum top_view */
extern const struct value_kind sampler_value;        /* enum sampler_choice */
extern const struct value_kind python_version_value; /* struct py_version */

bool value_parse(const struct value_kind *kind, void *field, const char *text, struct error *err);
/* A new string: "a, b or c". */
char *value_choices(const struct value_kind *kind);
