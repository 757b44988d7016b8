/* Reads ages, Unix times and calendar dates. */
#include "store/dates.h"

#include <ctype.h>
#include <stdlib.h>
#include <time.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "base/util.h"

#define MAX_TEXT 96
#define DAY_SECONDS 86400
/* The year 2255; nanoseconds overflow pprof's signed field soon after. */
#define MAX_SECONDS INT64_C(9000000000)

/* A date being read. Each part is blanked out of `text` once it is understood. */
struct date_reading {
    char text[MAX_TEXT];
    struct tm fields;
    uint64_t nanoseconds;
    bool has_clock;
    bool has_zone;
    long zone_offset;
    int daylight; /* what the local zone's abbreviation said: 0, 1, or -1 without one */
};

static bool refuse_spelling(struct error *err)
{
    error_set(err, "not a date, a time or an age");
    return error_remedy(err, "write it like 2026-03-14, '2026-03-14 15:30', "
                             "2026-03-14T15:30:00Z or 2h");
}

/* "2h", "1h30m", "90 minutes ago", "-2h" or "now-2h". */
static bool read_age(const char *text, double *nanoseconds)
{
    *nanoseconds = 0;
    if (strcasecmp(text, "now") == 0)
        return true;
    text += strncasecmp(text, "now-", 4) == 0 ? 4 : *text == '-';
    AUTO_FREE char *span = xstrdup(text);
    char *ago = strcasestr(span, " ago");
    if (ago && !ago[strlen(" ago")])
        *ago = '\0';
    return parse_time_span(span, nanoseconds);
}

/* Steps past the digits after a decimal point. */
static uint64_t read_fraction(const char **at)
{
    uint64_t nanoseconds = 0;
    for (uint64_t place = SECOND / 10; isdigit((unsigned char)**at); place /= 10)
        nanoseconds += (*(*at)++ - '0') * place;
    return nanoseconds;
}

/* "@SECONDS", or as many digits as seconds, milli-, micro- or nanoseconds have in this era. */
static bool read_unix_time(const char *text, uint64_t *moment)
{
    const char *digits = text + (*text == '@');
    size_t length = strspn(digits, DIGITS);
    bool marked = digits != text && length > 0 && length < 10;
    if (!marked && (length < 10 || length > 19 || length % 3 != 1))
        return false;

    char whole[11] = {0};
    memcpy(whole, digits, MIN(length, 10));
    const char *rest = digits + strlen(whole);
    rest += *rest == '.';
    long long seconds = strtoll(whole, NULL, 10);
    *moment = seconds * SECOND + read_fraction(&rest);
    return !*rest && seconds <= MAX_SECONDS;
}

/* "+02:00", "+0200" or "+02". Gives what follows. */
static const char *read_offset(struct date_reading *reading, const char *at)
{
    struct tm zone = {0};
    const char *end = *at == '+' || *at == '-' ? strptime(at, "%z", &zone) : NULL;
    if (!end)
        return at;
    reading->has_zone = true;
    reading->zone_offset = zone.tm_gmtoff;
    return end;
}

static const char *read_zone(struct date_reading *reading, const char *at)
{
    at = read_offset(reading, at + strspn(at, " "));
    at += strspn(at, " ");
    size_t length = strspn(at, LETTERS);
    if (text_is_word(at, length, "Z") || text_is_word(at, length, "UTC") ||
        text_is_word(at, length, "GMT")) {
        reading->has_zone = true;
        return read_offset(reading, at + length);
    }
    tzset();
    for (int summer = 0; summer < 2; summer++) {
        if (text_is_word(at, length, tzname[summer])) {
            reading->daylight = summer;
            return at + length;
        }
    }
    return at;
}

/* Gives what follows the time of day at `start`, or NULL. */
static const char *read_clock(struct date_reading *reading, const char *start)
{
    static const char *const formats[] = {"%I:%M:%S %p", "%I:%M %p", "%H:%M:%S", "%H:%M",
                                          "%I %p",       "%H%M%S",   "%H%M"};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        struct tm clock = {0};
        const char *end = strptime(start, formats[i], &clock);
        if (!end)
            continue;
        reading->fields.tm_hour = clock.tm_hour;
        reading->fields.tm_min = clock.tm_min;
        reading->fields.tm_sec = MIN(clock.tm_sec, 59);
        if (text_ends_with(formats[i], "%S") && (*end == '.' || *end == ',')) {
            end++;
            reading->nanoseconds = read_fraction(&end);
        }
        return end;
    }
    return NULL;
}

/* A time of day starts after ISO 8601's T, or at digits that lead to a colon, "am" or "pm". */
static char *find_clock(char *text)
{
    for (char *at = text; *at; at++) {
        bool after_digit = at > text && isdigit((unsigned char)at[-1]);
        if (after_digit && toupper((unsigned char)*at) == 'T' && strspn(at + 1, DIGITS) >= 2) {
            *at = ' ';
            return at + 1;
        }
        size_t digits = after_digit ? 0 : strspn(at, DIGITS);
        const char *word = at + digits + strspn(at + digits, " ");
        if (digits &&
            (at[digits] == ':' || !strncasecmp(word, "am", 2) || !strncasecmp(word, "pm", 2)))
            return at;
    }
    return NULL;
}

static bool take_clock(struct date_reading *reading, struct error *err)
{
    char *start = find_clock(reading->text);
    if (!start)
        return true;
    const char *end = read_clock(reading, start);
    if (!end)
        return refuse_spelling(err);
    end = read_zone(reading, end);
    size_t capitals = strspn(end, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    if (capitals >= 3 && capitals <= 5 && end[capitals - 1] == 'T') {
        error_set(err, "the zone %.*s is ambiguous: such names mean different offsets by country",
                  (int)capitals, end);
        return error_remedy(err, "give the offset instead, like +02:00, or use UTC");
    }
    memset(start, ' ', end - start);
    reading->has_clock = true;
    return true;
}

/* Leaves words and numbers with one space between them, and "14th" as "14". */
static void simplify_day(char *text)
{
    char *out = text;
    for (const char *at = text + strspn(text, " "); *at;) {
        size_t gap = strspn(at, " ,-/.");
        size_t word = strspn(at, LETTERS);
        bool ordinal = out > text && isdigit((unsigned char)out[-1]) &&
                       (text_is_word(at, word, "st") || text_is_word(at, word, "nd") ||
                        text_is_word(at, word, "rd") || text_is_word(at, word, "th"));
        if (gap && at[gap])
            *out++ = ' ';
        else if (!gap && !ordinal)
            *out++ = *at;
        at += ordinal ? word : MAX(gap, 1);
    }
    *out = '\0';
}

static bool matches_day(const char *text, const char *format, struct tm *day)
{
    *day = (struct tm){0};
    const char *end = strptime(text, format, day);
    return end && !*end && day->tm_year >= 70;
}

/* Day and month as numbers, before the year. */
static bool read_numeric_day(const char *text, struct tm *day, struct error *err)
{
    struct tm other;
    bool day_first = matches_day(text, "%d %m %Y", day);
    bool month_first = matches_day(text, "%m %d %Y", &other);
    if (day_first && month_first && day->tm_mon != other.tm_mon) {
        char one[DATE_TEXT_SIZE], two[DATE_TEXT_SIZE];
        strftime(one, sizeof(one), "%d %B", day);
        strftime(two, sizeof(two), "%d %B", &other);
        error_set(err, "ambiguous: it could be %s or %s", one, two);
        return error_remedy(err, "put the year first, as in YYYY-MM-DD");
    }
    if (month_first)
        *day = other;
    if (day_first || month_first)
        return true;
    if (strlen(text) <= 8 && strchr(text, ' ') && !text[strspn(text, DIGITS " ")]) {
        error_set(err, "ambiguous: without a four-digit year, the order of its parts is unknown");
        return error_remedy(err, "write it as YYYY-MM-DD");
    }
    return refuse_spelling(err);
}

static bool read_day(const struct date_reading *reading, time_t now, struct tm *day,
                     struct error *err)
{
    static const char *const formats[] = {"%Y %m %d", "%Y %b %d", "%d %b %Y", "%b %d %Y"};
    const char *text = reading->text;
    bool yesterday = strcasecmp(text, "yesterday") == 0;
    if (yesterday || strcasecmp(text, "today") == 0 || (!*text && reading->has_clock)) {
        localtime_r(&now, day);
        time_t there = now + (reading->has_zone ? reading->zone_offset : day->tm_gmtoff);
        there -= yesterday ? DAY_SECONDS : 0;
        return gmtime_r(&there, day);
    }
    const char *after_weekday = strptime(text, "%a ", day);
    text = after_weekday ? after_weekday : text;
    size_t digits = strspn(text, DIGITS);
    if (digits && digits == strlen(text))
        return (digits == 8 && matches_day(text, "%Y%m%d", day)) || refuse_spelling(err);
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (matches_day(text, formats[i], day))
            return true;
    return read_numeric_day(text, day, err);
}

/* `wall` is a local time, counted as if it were UTC. A change of the clocks makes some local times
 * happen twice, and others never. */
static bool resolve_local(const struct date_reading *reading, time_t wall, time_t *seconds,
                          struct error *err)
{
    int found = 0;
    for (int side = -1; side <= 1; side += 2) {
        struct tm near, there;
        time_t probe = wall + side * DAY_SECONDS;
        localtime_r(&probe, &near);
        time_t candidate = wall - near.tm_gmtoff;
        localtime_r(&candidate, &there);
        if (there.tm_gmtoff != near.tm_gmtoff || (found && candidate == *seconds))
            continue;
        if (!found || there.tm_isdst == reading->daylight)
            *seconds = candidate;
        found++;
    }
    if (found == 1 || (found && reading->daylight >= 0))
        return true;
    error_set(err, found ? "ambiguous: that local time came twice, as the clocks went back"
                         : "that local time was skipped, as the clocks went forward");
    return error_remedy(err, "add the offset, like +01:00, or use UTC");
}

static bool read_calendar(struct date_reading *reading, time_t now, uint64_t *moment,
                          struct error *err)
{
    struct tm day, *fields = &reading->fields;
    if (!take_clock(reading, err))
        return false;
    simplify_day(reading->text);
    if (!read_day(reading, now, &day, err))
        return false;

    fields->tm_year = day.tm_year;
    fields->tm_mon = day.tm_mon;
    fields->tm_mday = day.tm_mday;
    time_t wall = timegm(fields);
    if (fields->tm_mday != day.tm_mday)
        return error_set(err, "that month has no day %d", day.tm_mday);
    time_t seconds = wall - reading->zone_offset;
    if (!reading->has_zone && !resolve_local(reading, wall, &seconds, err))
        return false;
    if (seconds > MAX_SECONDS)
        return error_set(err, "it is too far in the future");
    *moment = MAX(seconds, 0) * SECOND + reading->nanoseconds;
    return true;
}

bool date_parse(const char *text, uint64_t now, uint64_t *moment, struct error *err)
{
    struct date_reading reading = {.daylight = -1};
    text += strspn(text, " \t");
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    if (length >= sizeof(reading.text))
        return refuse_spelling(err);
    memcpy(reading.text, text, length);

    double age;
    if (read_age(reading.text, &age)) {
        *moment = age < (double)now ? now - (uint64_t)age : 0;
        return true;
    }
    return read_unix_time(reading.text, moment) ||
           read_calendar(&reading, now / SECOND, moment, err);
}

const char *date_format(uint64_t moment, char text[DATE_TEXT_SIZE])
{
    struct tm fields;
    time_t seconds = moment / SECOND;
    strftime(text, DATE_TEXT_SIZE, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&seconds, &fields));
    return text;
}
