/* Top-level modules and packages that are known by name, for where a path does not say whose they
 * are. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

bool module_is_standard(const char *name, size_t length);
bool module_is_common_library(const char *name, size_t length);
