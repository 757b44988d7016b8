/* The labels that name a process. Call pid_namespace_enter first. */
#pragma once

#include "support/test.h"

/* The values of `key` in what `ps --json` printed, by pid, with "-" for none: "shop shop -". */
const char *names_listed(const struct process *ps, const char *key);
#define NAMES(key) names_listed(RUN_PYBPF("ps", "--json"), key)
/* The same in a profile or a store, each once. */
const char *names_recorded(const char *path, const char *key);

#define assert_names(actual, expected)                                                             \
    ({                                                                                             \
        const char *names = (actual);                                                              \
        cr_assert_str_eq(names, expected, "\"%s\", not \"%s\"", names, expected);                  \
    })
