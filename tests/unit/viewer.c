/* The viewer's windows, its live history and its addresses. What the page shows is in
 * tests/browser/. */
#include "base/array.h"
#include "base/util.h"
#include "profile/window_ring.h"
#include "support/made_profile.h"
#include "support/test.h"
#include "web/address.h"

#define TICK (SECOND / MADE_RATE)
#define WEEK_SECONDS (7 * 24 * 3600)

static uint64_t ticks_in(const struct window *window)
{
    uint64_t ticks = 0;
    array_each(sample, window->samples)
        ticks += sample->count;
    return ticks;
}

static uint64_t ticks_in_all(const struct window *windows)
{
    uint64_t ticks = 0;
    array_each(window, windows)
        ticks += ticks_in(window);
    return ticks;
}

Test(viewer, a_long_sleep_is_spread_over_the_windows_that_it_covers)
{
    struct profile *profile = made_profile();
    made_add(profile, made_stack(profile, "sleep:1"), 0, THREAD_WAITING, 3, 9);
    profile_edit_info(profile)->duration = 20 * TICK;
    struct error err;
    AUTO_WINDOWS struct window *windows = windows_cut(profile, NULL, &err);
    cr_assert_eq(array_length(windows), 4);
    const uint64_t expected[] = {2, 5, 2, 0};
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        cr_assert_eq(ticks_in(&windows[i]), expected[i]);
    cr_assert_eq(windows[1].samples[0].value, 5 * TICK);
}

Test(viewer, tasks_that_wait_side_by_side_stay_within_the_time_that_they_waited)
{
    struct profile *profile = made_profile();
    profile_edit_info(profile)->duration = 20 * TICK;
    frame_id await = profile_intern_named_frame(profile, FRAME_WAIT, AWAIT_PREFIX "Lock]");
    profile_add(profile, &(struct sample){.time = MADE_START + 3 * TICK,
                                          .count = 9000,
                                          .value = 9000 * TICK,
                                          .stack = profile_intern_stack(profile, &await, 1),
                                          .tasks = 1000});
    struct error err;
    AUTO_WINDOWS struct window *windows = windows_cut(profile, NULL, &err);
    const uint64_t expected[] = {2000, 5000, 2000, 0};
    cr_assert_eq(array_length(windows), COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        cr_assert_eq(ticks_in(&windows[i]), expected[i]);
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
    AUTO_WINDOWS struct window *windows = windows_cut(profile, NULL, &err);
    cr_assert_eq(ticks_in_all(windows), profile_ticks(profile));
    array_each(window, windows) {
        cr_assert_leq(array_length(window->samples), 2);
        array_each(sample, window->samples)
            nanoseconds -= sample->value;
    }
    cr_assert_eq(nanoseconds, 0);
}

Test(viewer, stored_windows_stay_whole_and_are_joined_when_they_overlap)
{
    const uint64_t starts[] = {3000, 0, 1000, 1010};
    struct profile *profile = made_profile();
    AUTO_ARRAY struct window *stored = NULL;
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        uint64_t start = MADE_START + starts[i] * TICK;
        array_push(stored, (struct window){.start = start, .end = start + 10 * SECOND});
        made_add(profile, made_stack(profile, "a:1"), 0, THREAD_RUNNING, starts[i], 5000);
    }
    struct error err;
    AUTO_WINDOWS struct window *windows = windows_cut(profile, stored, &err);
    cr_assert_eq(array_length(windows), 3);
    cr_assert_eq(ticks_in(&windows[0]), 5000);
    cr_assert_eq(ticks_in(&windows[1]), 10000);
    cr_assert_eq(windows[2].start, MADE_START + 30 * SECOND);
}

/* One tick in the function `name`, and one lost. */
static void append(struct window_ring *history, uint64_t start, uint64_t seconds, const char *name)
{
    AUTO(profile_destroyp) struct profile *profile = profile_create();
    *profile_edit_info(profile) = (struct profile_info){
        .start = start * SECOND, .duration = seconds * SECOND, .losses.torn = 1};
    frame_id frame = profile_intern_named_frame(profile, FRAME_PYTHON, name);
    profile_add(profile,
                &(struct sample){.count = 1, .stack = profile_intern_stack(profile, &frame, 1)});
    window_ring_append(history, profile);
}

Test(viewer, a_steady_week_is_all_remembered_and_its_end_in_detail)
{
    enum {
        STEP = 30
    };
    AUTO(window_ring_deinit) struct window_ring history;
    window_ring_init(&history, (struct window_limits){100, 1000, .bytes = MIB});
    for (uint64_t time = 0; time < WEEK_SECONDS; time += STEP)
        append(&history, time, STEP, "steady");
    cr_assert_eq(array_length(history.closed), 100);
    cr_assert_eq(ticks_in_all(history.closed), WEEK_SECONDS / STEP);
    cr_assert_eq(history.closed[0].start, 0);
    cr_assert_eq(array_last(history.closed).start, (WEEK_SECONDS - STEP) * SECOND);
    cr_assert_eq(profile_info(history.open)->duration, WEEK_SECONDS * SECOND);
    cr_assert_eq(profile_info(history.open)->losses.torn, WEEK_SECONDS / STEP);
}

static void assert_endless_names_fit(struct window_limits limits)
{
    AUTO(window_ring_deinit) struct window_ring history;
    window_ring_init(&history, limits);
    for (int time = 0; time < 5000; time++) {
        append(&history, time, 1, textf("%0500d", time));
        cr_assert_leq(windows_sum_count(history.closed), limits.sums);
        cr_assert_leq(profile_bytes(history.open), limits.bytes);
    }
    cr_assert_gt(history.closed[0].start, 0);
    /* Whatever is left still has the names of its own time. */
    array_each(window, history.closed) {
        array_each(sample, window->samples) {
            frame_id frame = profile_stack(history.open, sample->stack).frames[0];
            string_id name = profile_frame(history.open, frame)->name;
            if (window == history.closed &&
                profile_frame(history.open, frame)->kind == FRAME_MARKER)
                continue; /* the oldest may be shortened */
            uint64_t time = strtoull(profile_string(history.open, name), NULL, 10) * SECOND;
            cr_assert(time >= window->start && time < window->end);
        }
    }
}

Test(viewer, endless_new_names_push_out_the_oldest)
{
    assert_endless_names_fit((struct window_limits){100, SIZE_MAX, .bytes = 2 * MIB});
    assert_endless_names_fit((struct window_limits){100, 200, .bytes = SIZE_MAX});
}

/* Stack number N weighs N ticks, and each has a thread of its own. */
static uint64_t add_distinct_stacks(struct window_ring *ring, uint32_t count)
{
    for (uint32_t i = 1; i <= count; i++)
        made_add(ring->open, made_stack(ring->open, textf("main:1 f%u:2 leaf:3 [lock]", i)),
                 made_thread(ring->open, i, "worker"), THREAD_WAITING, 0, i);
    return profile_ticks(ring->open);
}

Test(viewer, a_window_that_outgrows_the_tables_is_shortened_and_keeps_its_time)
{
    AUTO(window_ring_deinit) struct window_ring ring;
    window_ring_init(&ring, (struct window_limits){10, SIZE_MAX, .bytes = MIB});
    uint64_t ticks = add_distinct_stacks(&ring, 10000);
    cr_assert(window_ring_make_room(&ring, (struct sink){0}));
    cr_assert_lt(profile_bytes(ring.open), MIB * 2 / 3);
    const struct folded *folded = folded_parse(made_text(ring.open, "raw"));
    cr_assert_eq((uint64_t)folded->total, ticks);
    cr_assert_eq(folded_count(folded, "f10000 (app.py:2)"), 10000);
    cr_assert_eq(folded_count(folded, "f1 (app.py:2)"), 0);
    cr_assert_gt(folded_count(folded, RARE_STACKS ";leaf (app.py:3);[lock]"), 0);

    window_ring_close(&ring);
    add_distinct_stacks(&ring, 10000);
    window_ring_close(&ring);
    cr_assert(window_ring_make_room(&ring, (struct sink){0}));
    cr_assert_eq(array_length(ring.closed), 1);
    cr_assert_eq(ticks_in_all(ring.closed), ticks);
}

Test(viewer, an_exact_ring_is_compacted_only_between_windows)
{
    AUTO(window_ring_deinit) struct window_ring ring;
    window_ring_init(&ring, (struct window_limits){.bytes = MIB, .is_exact = true});
    profile_set_max_memory(ring.open, 100 * MIB);
    add_distinct_stacks(&ring, 10000);
    cr_assert_not(window_ring_make_room(&ring, (struct sink){0}));
    window_ring_close(&ring);
    cr_assert(window_ring_make_room(&ring, (struct sink){0}));
    cr_assert_eq(profile_stack_count(ring.open), 1);
    cr_assert_eq(profile_max_memory(ring.open), 100 * MIB);
}

Test(viewer, long_names_of_past_windows_leave_room_for_the_next)
{
    AUTO(window_ring_deinit) struct window_ring ring;
    window_ring_init(&ring, (struct window_limits){.bytes = SIZE_MAX, .is_exact = true});
    profile_set_max_memory(ring.open, MIB);
    const char *path = textf("%04000d", 0);
    for (uint32_t line = 1; line <= 1000; line++) {
        struct frame frame = {.file = profile_intern_string(ring.open, path), .line = line};
        profile_intern_frame(ring.open, &frame);
        cr_assert_not(profile_is_full(ring.open), "at frame %u", line);
        if (line % 100 == 0) {
            window_ring_close(&ring);
            window_ring_make_room(&ring, (struct sink){0});
        }
    }
}

Test(viewer, tables_that_were_full_are_replaced_even_if_closing_gave_room)
{
    AUTO(window_ring_deinit) struct window_ring ring;
    window_ring_init(&ring, (struct window_limits){.bytes = SIZE_MAX, .is_exact = true});
    add_distinct_stacks(&ring, 1000);
    profile_set_max_memory(ring.open, profile_bytes(ring.open));
    cr_assert(profile_is_full(ring.open));
    window_ring_close(&ring);
    cr_assert_not(profile_is_full(ring.open));
    cr_assert(window_ring_make_room(&ring, (struct sink){0}));
    cr_assert_not(window_ring_make_room(&ring, (struct sink){0}));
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
