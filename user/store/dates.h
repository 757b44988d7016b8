/* Moments as people type them. Times are in nanoseconds since 1970. */
#pragma once

#include <stdint.h>

#include "base/error.h"

#define DATE_TEXT_SIZE 32

/* Takes an age, a Unix time, or a date, a time of day or both, which are local unless they name a
 * zone. A spelling with two meanings is refused. */
bool date_parse(const char *text, uint64_t now, uint64_t *moment, struct error *err);
/* Spells `moment` in UTC, to the second, and gives `text`. */
const char *date_format(uint64_t moment, char text[DATE_TEXT_SIZE]);
