/* Numbers as people type them. Each parser takes the whole text or fails. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Decimal, or hex after "0x". */
bool parse_number(const char *text, uint64_t *number);
/* "30", "0.5", "250ms", "90s", "5m", "2h", "7d" or "2w", in nanoseconds. */
bool parse_duration(const char *text, uint64_t *nanoseconds, struct error *err);
/* "500", "64K", "1.5G", "2GiB" and the like, in bytes. Each step is 1,024. */
bool parse_size(const char *text, uint64_t *bytes, struct error *err);
