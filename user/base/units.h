/* Numbers as people type them. Each parser takes the whole text or fails. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* Decimal, or hex after "0x". */
bool parse_number(const char *text, uint64_t *number);
/* The nanoseconds in "ms", "h", "min", "days" and the like; 0 for any other word. */
uint64_t time_unit_named(const char *name, size_t length);
/* "2h", "1.5 days" or "1h 30min", in nanoseconds. Every number has a unit. */
bool parse_time_span(const char *text, double *nanoseconds);
/* The same, or a bare number of seconds. */
bool parse_duration(const char *text, uint64_t *nanoseconds, struct error *err);
/* "500", "64K", "1.5G", "2GiB" and the like, in bytes. Each step is 1,024. */
bool parse_size(const char *text, uint64_t *bytes, struct error *err);
