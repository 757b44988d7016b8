/* Numbers, durations and sizes as people type them. */
#include "base/units.h"
#include "support/test.h"

struct spelling {
    const char *text;
    uint64_t value;
};

static void assert_reads(bool (*parse)(const char *, uint64_t *, struct error *),
                         const struct spelling *good, const char *const *bad)
{
    struct error err;
    uint64_t value;
    for (; good->text; good++)
        cr_assert(parse(good->text, &value, &err) && value == good->value, "%s", good->text);
    for (; *bad; bad++)
        cr_assert(!parse(*bad, &value, &err) && strstr(err.cause, *bad), "%s", *bad);
}

Test(base_units, durations)
{
    static const struct spelling good[] = {
        {"30", 30 * SECOND},
        {"0.5", SECOND / 2},
        {"250ms", SECOND / 4},
        {"90s", 90 * SECOND},
        {"5m", 300 * SECOND},
        {"2h", 7200 * SECOND},
        {"7d", 604800 * SECOND},
        {"1h30m", 5400 * SECOND},
        {"2 Hours", 7200 * SECOND},
        {"0", 0},
        {NULL, 0},
    };
    assert_reads(parse_duration, good,
                 ARGS("", "-1", "1e3", "0x10", "nan", "inf", "1,5", "5M", "s", "1.2.3", "1h30",
                      "99999999d"));
}

Test(base_units, sizes)
{
    static const struct spelling good[] = {
        {"500", 500},         {"64K", 64 * KIB},    {"1.5m", 1536 * KIB},
        {"2GiB", 2048 * MIB}, {"1 GB", 1024 * MIB}, {NULL, 0},
    };
    assert_reads(parse_size, good, ARGS("", "G", "-1G", "1X", "1GG", "99999999T"));
}

Test(base_units, numbers_are_decimal_or_hex_and_never_octal)
{
    uint64_t number;
    cr_assert(parse_number("010", &number) && number == 10);
    cr_assert(parse_number("0x1F", &number) && number == 31);
    for (const char *const *bad = ARGS("", "0x", "-1", "+1", " 1", "1f", "18446744073709551616");
         *bad; bad++)
        cr_assert_not(parse_number(*bad, &number), "%s", *bad);
}
