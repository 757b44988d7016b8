/* The viewer's slices, its live history and its addresses. What the page shows is in
 * tests/browser/. */
#include "base/array.h"
#include "base/util.h"
#include "support/made_profile.h"
#include "support/test.h"
#include "web/address.h"
#include "web/history.h"

#define TICK (SECOND / MADE_RATE)
#define WEEK_SECONDS (7 * 24 * 3600)

static uint64_t ticks_in(const struct slice *slice)
{
    uint64_t ticks = 0;
    array_each(sample, slice->samples)
        ticks += sample->count;
    return ticks;
}

static uint64_t ticks_in_all(const struct slice *slices)
{
    uint64_t ticks = 0;
    array_each(slice, slices)
        ticks += ticks_in(slice);
    return ticks;
}

Test(viewer, a_long_sleep_is_spread_over_the_slices_that_it_covers)
{
    struct profile *profile = made_profile();
    made_add(profile, made_stack(profile, "sleep:1"), 0, THREAD_WAITING, 3, 9);
    profile_edit_info(profile)->duration = 20 * TICK;
    struct error err;
    AUTO_SLICES struct slice *slices = slices_cut(profile, NULL, &err);
    cr_assert_eq(array_length(slices), 4);
    const uint64_t expected[] = {2, 5, 2, 0};
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        cr_assert_eq(ticks_in(&slices[i]), expected[i]);
    cr_assert_eq(slices[1].samples[0].value, 5 * TICK);
}

Test(viewer, slicing_keeps_every_tick_and_nanosecond)
{
    unsigned short seed[3] = {7};
    struct profile *profile = made_profile();
    uint64_t nanoseconds = 0;
    for (int i = 0; i < 2000; i++) {
        struct sample sample = {.time = MADE_START - SECOND + nrand48(seed) % 12000 * MILLISECOND,
                                .count = 1 + nrand48(seed) % 300,
                                .value = nrand48(seed),
                                .stack = made_stack(profile, i % 2 ? "a:1" : "b:1")};
        profile_add(profile, &sample);
        nanoseconds += sample.value;
    }
    profile_edit_info(profile)->duration = 10 * SECOND + 1;
    struct error err;
    AUTO_SLICES struct slice *slices = slices_cut(profile, NULL, &err);
    cr_assert_eq(ticks_in_all(slices), profile_ticks(profile));
    array_each(slice, slices) {
        cr_assert_leq(array_length(slice->samples), 2);
        array_each(sample, slice->samples)
            nanoseconds -= sample->value;
    }
    cr_assert_eq(nanoseconds, 0);
}

Test(viewer, stored_windows_stay_whole_and_share_a_slice_when_they_overlap)
{
    const uint64_t starts[] = {3000, 0, 1000, 1010};
    struct profile *profile = made_profile();
    AUTO_ARRAY struct slice *windows = NULL;
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        uint64_t start = MADE_START + starts[i] * TICK;
        array_push(windows, (struct slice){.start = start, .end = start + 10 * SECOND});
        made_add(profile, made_stack(profile, "a:1"), 0, THREAD_RUNNING, starts[i], 5000);
    }
    struct error err;
    AUTO_SLICES struct slice *slices = slices_cut(profile, windows, &err);
    cr_assert_eq(array_length(slices), 3);
    cr_assert_eq(ticks_in(&slices[0]), 5000);
    cr_assert_eq(ticks_in(&slices[1]), 10000);
    cr_assert_eq(slices[2].start, MADE_START + 30 * SECOND);
}

/* One tick in the function `name`, and one lost. */
static void append(struct history *history, uint64_t start, uint64_t seconds, const char *name)
{
    AUTO(profile_destroyp) struct profile *profile = profile_create();
    *profile_edit_info(profile) = (struct profile_info){
        .start = start * SECOND, .duration = seconds * SECOND, .losses.torn = 1};
    frame_id frame = profile_intern_named_frame(profile, FRAME_PYTHON, name);
    profile_add(profile,
                &(struct sample){.count = 1, .stack = profile_intern_stack(profile, &frame, 1)});
    history_append(history, profile);
}

Test(viewer, a_steady_week_is_all_remembered_and_its_end_in_detail)
{
    enum {
        STEP = 30
    };
    AUTO(history_deinit) struct history history;
    history_init(&history, (struct history_limits){100, 1000, MIB});
    for (uint64_t time = 0; time < WEEK_SECONDS; time += STEP)
        append(&history, time, STEP, "steady");
    cr_assert_eq(array_length(history.slices), 100);
    cr_assert_eq(ticks_in_all(history.slices), WEEK_SECONDS / STEP);
    cr_assert_eq(history.slices[0].start, 0);
    cr_assert_eq(array_last(history.slices).start, (WEEK_SECONDS - STEP) * SECOND);
    cr_assert_eq(profile_info(history.profile)->duration, WEEK_SECONDS * SECOND);
    cr_assert_eq(profile_info(history.profile)->losses.torn, WEEK_SECONDS / STEP);
}

static void assert_endless_names_fit(struct history_limits limits)
{
    AUTO(history_deinit) struct history history;
    history_init(&history, limits);
    for (int time = 0; time < 5000; time++) {
        append(&history, time, 1, textf("%0500d", time));
        cr_assert_leq(slices_sample_count(history.slices), limits.samples);
        cr_assert_leq(profile_bytes(history.profile), limits.table_bytes);
    }
    cr_assert_gt(history.slices[0].start, 0);
    /* Whatever is left still has the names of its own time. */
    array_each(slice, history.slices) {
        array_each(sample, slice->samples) {
            frame_id frame = profile_stack(history.profile, sample->stack).frames[0];
            string_id name = profile_frame(history.profile, frame)->name;
            uint64_t time = strtoull(profile_string(history.profile, name), NULL, 10) * SECOND;
            cr_assert(time >= slice->start && time < slice->end);
        }
    }
}

Test(viewer, endless_new_names_push_out_the_oldest)
{
    assert_endless_names_fit((struct history_limits){100, SIZE_MAX, 2 * MIB});
    assert_endless_names_fit((struct history_limits){100, 200, SIZE_MAX});
}

Test(viewer, addresses_are_numeric_and_default_to_loopback)
{
    const char *const good[][2] = {{"0", "127.0.0.1:0"},
                                   {"localhost:80", "127.0.0.1:80"},
                                   {"[::1]:65535", "[::1]:65535"},
                                   {"0.0.0.0:1", "0.0.0.0:1"}};
    const char *const bad[] = {"",       ":80",   "65536",        "-1",          "1.2.3.4",
                               "::1:80", "[::1]", "a.example:80", "127.0.0.1:8x"};
    union web_address address;
    struct error err;
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        cr_assert(web_address_parse(good[i][0], &address, &err), "%s", good[i][0]);
        cr_assert_str_eq(keep(web_address_spell(&address)), good[i][1]);
        cr_assert_eq(web_address_is_loopback(&address), i != 3);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        cr_assert_not(web_address_parse(bad[i], &address, &err), "%s", bad[i]);
}

Test(viewer, no_name_that_another_site_could_own_passes_as_the_host)
{
    const char *const ours[] = {"localhost", "LOCALHOST:9", "127.0.0.1:80", "[::1]", "[::1]:80"};
    const char *const others[] = {
        "",  "a.example", "localhost.a.example:80", "127.0.0.1.a.example", "127.0.0.1:80@a.example",
        "[]"};
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        cr_assert(web_host_is_ours(ours[i]), "%s", ours[i]);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        cr_assert_not(web_host_is_ours(others[i]), "%s", others[i]);
}
