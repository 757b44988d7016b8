/* The options that choose from stored profiles. */
#pragma once

#include "cli/options.h"

extern const struct value_kind moment_value;         /* uint64_t nanoseconds since 1970, above 0 */
extern const struct value_kind condition_list_value; /* array of struct condition */

/* A failure is a usage error. */
bool selection_check(const struct selection *selection, struct error *err);
/* Frees what the options' values took. */
void selection_deinit(struct selection *selection);
