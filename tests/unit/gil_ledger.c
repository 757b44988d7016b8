/* Matching waits with holds, and the report, on samples made by hand. */
#include "base/text.h"
#include "formats/gil_report.h"
#include "support/made_profile.h"
#include "support/test.h"

#define TICK (SECOND / MADE_RATE)

static struct profile *profile;
static struct gil_ledger ledger;

static void set_up(void)
{
    profile = made_profile();
    gil_ledger_init(&ledger, profile, GIL_SIDE_HOLDERS, TICK);
}

static void tear_down(void)
{
    gil_ledger_deinit(&ledger);
}

TestSuite(gil_ledger, .init = set_up, .fini = tear_down);

struct span {
    uint32_t tid, gil;
    uint64_t at, ticks;
};

static void add(enum thread_state state, const char *stack, struct span span)
{
    struct sample sample = {
        .time = MADE_START + span.at * TICK,
        .value = span.ticks * TICK,
        .count = span.ticks,
        .stack = made_stack(profile, stack),
        .origin = made_thread(profile, span.tid, HOSTILE_NAME),
        .state = state,
        .gil = span.gil,
    };
    gil_ledger_add_sample(&ledger, &sample);
}

static const char *holders(void)
{
    gil_ledger_settle(&ledger, NEVER);
    return made_text(profile, "raw");
}

static const char *report(void (*write)(const struct gil_findings *findings, FILE *out))
{
    gil_ledger_settle(&ledger, NEVER);
    AUTO(gil_findings_deinit) struct gil_findings findings;
    gil_findings_init(&findings, &ledger, true);
    struct text_buffer buffer;
    write(&findings, text_buffer_open(&buffer));
    return keep(text_buffer_close(&buffer));
}

Test(gil_ledger, charges_each_hold_for_the_threads_that_waited_then)
{
    add(THREAD_WAITING_GIL, "wait:1", (struct span){3, 1, 10, 30});
    add(THREAD_HOLDING_GIL, "second:2", (struct span){2, 1, 20, 20});
    add(THREAD_HOLDING_GIL, "first:1", (struct span){1, 1, 0, 20});
    add(THREAD_HOLDING_GIL, "harmless:3", (struct span){1, 1, 40, 60});
    add(THREAD_WAITING_GIL, "wait:2", (struct span){1, 1, 20, 20});
    cr_assert_str_eq(holders(), "first (app.py:1) 10\nsecond (app.py:2) 40\n");
    const char *text = report(write_gil_text);
    assert_contains(text, "some thread waited for it 30% of the time, and 0.5 were waiting");
    assert_contains(text, "Look first at second (app.py:2), which held it for 80%");
    assert_lacks(text, "\x1b");
}

Test(gil_ledger, settling_along_the_way_changes_nothing)
{
    for (uint64_t at = 0; at < 1000; at += 10) {
        add(THREAD_HOLDING_GIL, at % 40 ? "often:1" : "seldom:2", (struct span){1, 1, at, 10});
        add(THREAD_WAITING_GIL, "wait:1", (struct span){2, 1, at, 10});
        gil_ledger_settle(&ledger, MADE_START + (at + 13) * TICK);
    }
    cr_assert_str_eq(holders(), "often (app.py:1) 750\nseldom (app.py:2) 250\n");
    assert_contains(report(write_gil_json), "\"contended_s\": 10.000000");
}

Test(gil_ledger, blames_neither_another_gil_nor_the_waiter_itself)
{
    add(THREAD_HOLDING_GIL, "elsewhere:1", (struct span){1, 2, 0, 50});
    add(THREAD_HOLDING_GIL, "itself:1", (struct span){2, 1, 0, 1});
    add(THREAD_WAITING_GIL, "wait:1", (struct span){2, 1, 0, 50});
    cr_assert_str_eq(holders(), NO_HOLDER_NAME " 50\n");
    assert_lacks(report(write_gil_text), "Look first");
}

Test(gil_ledger, names_the_line_that_set_off_a_collection)
{
    add(THREAD_HOLDING_GIL, "main:1 build:7 [gc]", (struct span){1, 1, 0, 50});
    add(THREAD_WAITING_GIL, "wait:1", (struct span){2, 1, 0, 50});
    assert_contains(report(write_gil_text), "Look first at [gc] in build (app.py:7)");
}

Test(gil_ledger, reports_that_nothing_was_seen)
{
    assert_contains(report(write_gil_text), "No Python thread");
    assert_contains(report(write_gil_json), "\"no_samples\"");
}

Test(histogram, gives_percentiles_within_two_percent)
{
    AUTO(histogram_free) struct histogram histogram = {0};
    cr_assert_eq(histogram_percentile(&histogram, 50), 0);
    for (uint64_t i = 1; i <= 10000; i++)
        histogram_add(&histogram, i * i);
    for (unsigned percent = 1; percent < 100; percent++) {
        double exact = 100.0 * percent * 100.0 * percent;
        assert_between((double)histogram_percentile(&histogram, percent) / exact, 0.98, 1.02);
    }
    cr_assert_eq(histogram_percentile(&histogram, 100), 100000000);
}
