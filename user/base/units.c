#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/util.h"

/* Leaves room to add a reading of any clock. */
#define LARGEST_QUANTITY 4e18

bool parse_number(const char *text, uint64_t *number)
{
    bool hex = strncasecmp(text, "0x", 2) == 0;
    const char *digits = hex ? text + 2 : text;
    if (!*digits || digits[strspn(digits, hex ? DIGITS "abcdefABCDEF" : DIGITS)])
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
    if (end == text || end != text + strspn(text, DIGITS "."))
        return NULL;
    return end + strspn(end, " ");
}

static bool scale(double value, uint64_t unit, const char *text, uint64_t *out, struct error *err)
{
    double scaled = value * (double)unit + 0.5;
    if (scaled > LARGEST_QUANTITY)
        return error_set(err, "'%s' is too large", text);
    *out = (uint64_t)scaled;
    return true;
}

uint64_t time_unit_named(const char *name, size_t length)
{
    static const struct {
        const char *names[4];
        uint64_t nanoseconds;
    } units[] = {
        {{"ns", "nanosecond"}, 1},
        {{"us", "microsecond"}, MICROSECOND},
        {{"ms", "millisecond"}, MILLISECOND},
        {{"s", "sec", "second"}, SECOND},
        {{"m", "min", "minute"}, 60 * SECOND},
        {{"h", "hr", "hour"}, 3600 * SECOND},
        {{"d", "day"}, 86400 * SECOND},
        {{"w", "wk", "week"}, 604800 * SECOND},
    };
    if (length == 1 && name[0] == 'M') /* months, to some */
        return 0;
    if (length > 2 && tolower((uint8_t)name[length - 1]) == 's')
        length--;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        for (const char *const *known = units[i].names; *known; known++)
            if (text_is_word(name, length, *known))
                return units[i].nanoseconds;
    return 0;
}

bool parse_time_span(const char *text, double *nanoseconds)
{
    *nanoseconds = 0;
    do {
        double number;
        const char *name = parse_decimal(text, &number);
        size_t length = name ? strspn(name, LETTERS) : 0;
        uint64_t unit = length ? time_unit_named(name, length) : 0;
        if (!unit)
            return false;
        *nanoseconds += number * (double)unit;
        text = name + length + strspn(name + length, " ");
    } while (*text);
    return true;
}

bool parse_duration(const char *text, uint64_t *nanoseconds, struct error *err)
{
    double value;
    const char *rest = parse_decimal(text, &value);
    if (rest && !*rest)
        return scale(value, SECOND, text, nanoseconds, err);
    if (parse_time_span(text, &value))
        return scale(value, 1, text, nanoseconds, err);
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
