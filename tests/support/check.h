/* Assertions, prerequisites and strings for tests. */
#pragma once

#include <criterion/criterion.h>
#include <string.h>

#include "base/error.h"

#define assert_contains(text, part)                                                                \
    cr_assert(strstr(text, part), "no \"%s\" in:\n%.4000s", part, text)
#define assert_lacks(text, part)                                                                   \
    cr_assert(!strstr(text, part), "unwanted \"%s\" in:\n%.4000s", part, text)
#define assert_between(value, low, high)                                                           \
    ({                                                                                             \
        const long double checked = (value), at_least = (low), at_most = (high);                   \
        cr_assert(checked >= at_least && checked <= at_most, "%s is %Lg, not between %Lg and %Lg", \
                  #value, checked, at_least, at_most);                                             \
    })

/* Skips the test because `what` is missing, or fails it when CI=true. */
void missing(const char *what);
void require_root(void);
/* Root, and a kernel with BTF. */
void require_bpf(void);
/* Gives the path of a program on PATH, in /usr/sbin or among the peer profilers. */
const char *require_tool(const char *name);

/* Holds on to `memory` until the test ends. */
void *keep(void *memory);
PRINTF_LIKE(1) char *textf(const char *format, ...);
size_t count_occurrences(const char *text, const char *part);
/* Asserts that `label` is in `text`. */
double number_after(const char *text, const char *label);
