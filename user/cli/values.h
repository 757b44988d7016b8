/* The kinds of value that options take, each with the type of its field. */
#pragma once

#include "cli/options.h"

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
extern const struct value_kind sampler_value;        /* enum sampler_choice */
extern const struct value_kind python_version_value; /* struct py_version */

/* Fails with the values that `kind` takes as the remedy. */
bool value_refuse_choice(const struct value_kind *kind, const char *text, struct error *err);
/* A new string: "a, b or c". */
char *value_choices(const struct value_kind *kind);
