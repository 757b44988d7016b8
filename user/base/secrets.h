/* Finds the passwords and keys in a command line. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define SECRET_MARK "***"

/* `arguments` is as in /proc/PID/cmdline, with a NUL after its `size` bytes; `is_cut` says that
 * there was more. Gives them joined by spaces, with SECRET_MARK for each URL's password and each
 * value that is named like a secret. In doubt it hides too much. */
char *secrets_mask(const char *arguments, size_t size, bool is_cut);
