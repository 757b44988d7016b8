/* Dates and ages as people type them. */
#include "store/dates.h"
#include "support/test.h"

/* A Saturday, 2026-03-14T15:30:00Z. */
#define NOW (UINT64_C(1773502200) * SECOND)

static void live_in_berlin(void)
{
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", true);
    tzset();
}

TestSuite(dates, .init = live_in_berlin);

static void assert_means(const char *expected, const char *const *spellings)
{
    for (; *spellings; spellings++) {
        struct error err;
        uint64_t moment;
        char text[DATE_TEXT_SIZE];
        cr_assert(date_parse(*spellings, NOW, &moment, &err), "'%s': %s", *spellings, err.cause);
        cr_assert_str_eq(date_format(moment, text), expected, "'%s' gave %s", *spellings, text);
    }
}

static void assert_refusal(const char *reason, const char *const *spellings)
{
    for (; *spellings; spellings++) {
        struct error err;
        uint64_t moment;
        cr_assert_not(date_parse(*spellings, NOW, &moment, &err), "'%s' was taken", *spellings);
        cr_assert(strstr(err.cause, reason), "'%s': %s", *spellings, err.cause);
    }
}

Test(dates, ages)
{
    assert_means("2026-03-14T14:00:00Z", ARGS("90m", "1.5h", "1h30m", "1h 30min", "5400s", "-90m",
                                              "90 minutes ago", "now-90m", " 90m\r\n"));
    assert_means("2026-03-07T15:30:00Z", ARGS("7d", "1w", "7 days ago", "168 hours"));
    assert_means("2026-03-14T15:30:00Z", ARGS("now", "0s"));
    assert_means("1970-01-01T00:00:00Z", ARGS("99999999999999999999999d"));
}

Test(dates, one_moment_in_many_spellings)
{
    assert_means("2026-03-14T14:00:00Z",
                 ARGS("2026-03-14T14:00:00Z", "2026-03-14t14:00z", "2026-03-14 14:00 UTC",
                      "2026-03-14 15:00", "2026-03-14T15:00:00+01:00", "2026-03-14 09:00 -0500",
                      "2026-03-14T19:30:00.250+05:30", "20260314T140000Z", "20260314T140000.123Z",
                      "2026/03/14 15:00", "2026-3-14 3pm", "14.03.2026 15:00", "3/14/2026 3:00 PM",
                      "14 March 2026, 15:00", "March 14th, 2026 15:00", "14-Mar-2026 15:00:00",
                      "Sat, 14 Mar 2026 14:00:00 GMT", "Sat Mar 14 15:00:00 CET 2026",
                      "Sat Mar 14 03:00:00 PM CET 2026", "2026-03-14 16:00 UTC+02", "15:00", "3pm",
                      "today 15:00", "14:00Z", "1773496800", "@1773496800.5", "1773496800000",
                      "1773496800000000000"));
}

Test(dates, a_day_alone_is_its_local_start)
{
    assert_means("2026-03-12T23:00:00Z", ARGS("2026-03-13", "20260313", "yesterday", "13/03/2026"));
    assert_means("2026-07-06T22:00:00Z", ARGS("2026-07-07", "07/07/2026", "Jul 7 2026"));
}

Test(dates, ambiguous_ones_are_refused_with_the_reason)
{
    assert_refusal("01 February or 02 January", ARGS("01/02/2026", "1.2.2026 10:00"));
    assert_refusal("four-digit year", ARGS("01/02/26", "26-03-14", "3/14"));
    assert_refusal("zone", ARGS("2026-03-14 15:00 CST", "Sat Mar 14 15:00:00 IST 2026"));
    assert_refusal("came twice", ARGS("2026-10-25 02:30"));
    assert_means("2026-10-25T00:30:00Z", ARGS("2026-10-25 02:30 CEST", "2026-10-25 02:30+02:00"));
    assert_means("2026-10-25T01:30:00Z", ARGS("2026-10-25 02:30 CET"));
}

Test(dates, impossible_ones_are_refused)
{
    assert_refusal("skipped", ARGS("2026-03-29 02:30"));
    assert_refusal("no day 29", ARGS("2026-02-29"));
    assert_refusal("future", ARGS("9999-01-01"));
    assert_refusal("not a date", ARGS("", "soon", "30", "2026", "1M", "2h later", "1e3s", "25:00",
                                      "2026-13-01", "2026-03-14 15:00 sharp", "@", "12345678901"));
}
