#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/util.h"

/* Leaves room to add a reading of any clock. */
#define LARGEST_QUANTITY 4e18

bool parse_number(const char *text, uint64_t *number)
{
    bool hex = strncasecmp(text, "0x", 2) == 0;
    const char *digits = hex ? text + 2 : text;
    if (!*digits || digits[strspn(digits, hex ? "0123456789abcdefABCDEF" : "0123456789")])
        return false;
    errno = 0;
    *number = strtoull(digits, NULL, hex ? 16 : 10);
    return errno == 0;
}

/* Reads a plain decimal, and gives what follows it, or NULL. */
static const char *parse_decimal(const char *text, double *value)
{
    char *end;
    *value = strtod(text, &end);
    if (end == text || end != text + strspn(text, "0123456789."))
        return NULL;
    return end + (*end == ' ');
}

static bool scale(double value, uint64_t unit, const char *text, uint64_t *out, struct error *err)
{
    double scaled = value * (double)unit + 0.5;
    if (scaled > LARGEST_QUANTITY)
        return error_set(err, "'%s' is too large", text);
    *out = (uint64_t)scaled;
    return true;
}

bool parse_duration(const char *text, uint64_t *nanoseconds, struct error *err)
{
    static const struct {
        const char *suffix;
        uint64_t unit;
    } units[] = {
        {"", SECOND},         {"ms", MILLISECOND},  {"s", SECOND},         {"m", 60 * SECOND},
        {"min", 60 * SECOND}, {"h", 3600 * SECOND}, {"d", 86400 * SECOND}, {"w", 604800 * SECOND},
    };
    double value;
    const char *suffix = parse_decimal(text, &value);
    for (size_t i = 0; suffix && i < COUNT_OF(units); i++)
        if (text_equal(suffix, units[i].suffix))
            return scale(value, units[i].unit, text, nanoseconds, err);
    error_set(err, "'%s' is not a duration", text);
    return error_remedy(err, "write it like 30, 0.5, 90s, 5m, 2h or 7d");
}

bool parse_size(const char *text, uint64_t *bytes, struct error *err)
{
    static const char prefixes[] = "KMGT";
    double value;
    const char *suffix = parse_decimal(text, &value);
    const char *prefix = suffix && *suffix ? strchr(prefixes, toupper((uint8_t)*suffix)) : NULL;
    if (prefix)
        suffix += tolower((uint8_t)suffix[1]) == 'i' ? 2 : 1;
    if (suffix && (!*suffix || strcasecmp(suffix, "b") == 0))
        return scale(value, prefix ? KIB << 10 * (prefix - prefixes) : 1, text, bytes, err);
    error_set(err, "'%s' is not a size", text);
    return error_remedy(err, "write it like 500M or 1G");
}
