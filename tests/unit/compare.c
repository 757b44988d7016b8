/* Matching functions across releases, and telling change from noise. */
#include <ctype.h>
#include <math.h>

#include "analysis/compare.h"
#include "analysis/match.h"
#include "base/text.h"
#include "store/merge.h"
#include "support/test.h"
#include "support/windows.h"

/* Adds folded text as one file, or as several if it has lines "--". A frame's line is taken for its
 * function's first line where its name starts with a capital. */
static void load(struct merge *merge, const char *folded, uint64_t *minute)
{
    struct error err;
    for (const char *end; folded; folded = end ? end + strlen("--\n") : NULL) {
        end = strstr(folded, "--\n");
        AUTO(input_deinit) struct input input = {0};
        cr_assert(input_parse(&input, folded, end ? (size_t)(end - folded) : strlen(folded), &err));
        for (frame_id id = 0; id < profile_frame_count(input.profile); id++) {
            struct frame *frame = (struct frame *)profile_frame(input.profile, id);
            frame->first_line =
                isupper(*profile_string(input.profile, frame->name)) ? frame->line : 0;
        }
        profile_edit_info(input.profile)->start_unix = SOME_HOUR + (*minute)++ * MINUTE;
        profile_edit_info(input.profile)->duration = 55 * SECOND;
        cr_assert(merge_add(merge, &input, &err));
    }
    cr_assert(merge_finish(merge, &err));
}

/* The functions whose own time changed, a line each. BEFORE was sampled at 100 Hz. */
static const char *changes_at(const char *before, const char *after, uint32_t after_rate,
                              struct compare_options options)
{
    struct error err;
    struct selection selections[SIDES] = {{.assumed_rate = 100}, {.assumed_rate = after_rate}};
    struct merge merges[SIDES];
    struct match_input input = {.continuous = options.per == PER_SECOND};
    uint64_t minute = 0;
    for (int side = BEFORE; side < SIDES; side++) {
        selections[side].keep_runs = options.per == PER_RUN ? KEEP_ALL_RUNS : KEEP_NO_RUNS;
        cr_assert(merge_init(&merges[side], &selections[side], &err));
        load(&merges[side], side == BEFORE ? before : after, &minute);
        input.profiles[side] = merges[side].profile;
        input.lifetimes[side] = merges[side].coverage.lifetimes;
    }
    AUTO(comparison_deinit) struct comparison comparison;
    comparison_init(&comparison, &input, &options);
    const char *list = "";
    array_each(function, comparison.functions)
        if (function->own.significant)
            list = textf("%s%s %+.0f\n", list, function->label, 100 * function->own.growth);
    merge_deinit(&merges[BEFORE]);
    merge_deinit(&merges[AFTER]);
    return list;
}

static const char *changes_per(enum compare_per per, const char *before, const char *after)
{
    return changes_at(before, after, 100, (struct compare_options){.per = per});
}

static const char *changes(const char *before, const char *after)
{
    return changes_at(before, after, 100, (struct compare_options){0});
}

Test(compare, releases_leave_paths)
{
    const char *const pairs[][2] = {
        {"/srv/releases/blue/app.py", "/srv/releases//app.py"},
        {"/srv/20260314153000/app.py", "/srv//app.py"},
        {"/opt/shop-1.4.2/a/b.py", "/opt/shop/a/b.py"},
        {"/opt/shop_9f8e7d6/b.py", "/opt/shop/b.py"},
        {"/usr/lib/python3.12/json/x.py", "/usr/lib//json/x.py"},
        {"api/v2/s3/deadbeef/0001_initial.py", "api/v2/s3/deadbeef/0001_initial.py"},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        assert_text(keep(path_without_releases(pairs[i][0])), pairs[i][1]);
}

Test(compare, moved_code_is_the_same_code)
{
    assert_text(changes("f (a.py:10) 500\nf (a.py:11) 500\n", "f (a.py:42) 1000\n"), "");
    assert_text(
        changes("f (/r/1.0/a.py:1) 500\n--\nf (/r/1.1/a.py:1) 500\n", "f (/r/1.2/a.py:1) 1000"),
        "");
    assert_text(changes("f (/blue/x/v.py:1) 900\nf (/blue/y/v.py:1) 100\n",
                        "f (/green/x/v.py:1) 900\nf (/green/y/v.py:1) 600\n"),
                "f (/green/y/v.py) +50\n");
    assert_text(changes("/srv/pkg/a.py:f:1 1000\n", "f (pkg/a.py:2) 1000\n"), "");
    assert_text(changes("process 1:\"a\";thread (1) 900\n", "process 2:\"a\";thread (2) 900\n"),
                "");
}

Test(compare, time_spent_elsewhere_goes_by_the_function_that_asked_for_it)
{
    const char *const leaves[] = {"[workers: pool.so]", "[child: gzip]", "[lock]"};
    for (size_t i = 0; i < COUNT_OF(leaves); i++) {
        const char *stacks[SIDES];
        for (int side = BEFORE; side < SIDES; side++)
            stacks[side] = textf("light (/r/1.%d/a.py:1);run (subprocess.py:5);%s 500\n"
                                 "heavy (/r/1.%d/a.py:2);run (subprocess.py:5);%s %d\n",
                                 side, leaves[i], side, leaves[i], side == AFTER ? 1500 : 500);
        const char *expected = textf("%s in heavy (/r/1.1/a.py) +100\n", leaves[i]);
        assert_text(changes(stacks[BEFORE], stacks[AFTER]), expected);
        assert_text(changes_per(PER_RUN, stacks[BEFORE], stacks[AFTER]), expected);
    }
}

Test(compare, different_code_stays_apart)
{
    assert_text(changes("f (api/v1/a.py:1) 900\nf (api/v2/a.py:1) 100\n",
                        "f (api/v1/a.py:1) 100\nf (api/v2/a.py:1) 900\n"),
                "f (api/v2/a.py) +80\nf (api/v1/a.py) -80\n");
    assert_text(changes("f (a.py:1) 1000\n", "f (data.py:1) 1000\n"),
                "f (data.py) +100\nf (a.py) -100\n");
}

#define TWO_PATHS "f (/srv/%s/%s/a.py:1) %d\nf (/srv/%s/%s/a.py:1) %d\n"

Test(compare, paths_of_one_profile_are_never_joined)
{
    const char *const pairs[][2] = {
        {"api/v1.1", "api/v1.2"}, {"m/0001_add", "m/0002_add"}, {"builds/a", "builds/b"}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        const char *a = pairs[i][0], *b = pairs[i][1];
        for (const char *const *release = ARGS("1.0", "2.0"); *release; release++)
            assert_text(changes(textf(TWO_PATHS, "1.0", a, 100, "1.0", b, 900),
                                textf(TWO_PATHS, *release, a, 900, *release, b, 100)),
                        textf("f (/srv/%s/%s/a.py) +80\nf (/srv/%s/%s/a.py) -80\n", *release, a,
                              *release, b));
        assert_text(changes(textf(TWO_PATHS, "x", a, 100, "x", b, 900),
                            textf("f (/srv/x/%s/a.py:1) 1000", a)),
                    textf("f (/srv/x/%s/a.py) +90\nf (/srv/x/%s/a.py) -90\n", a, b));
    }
}

Test(compare, namesakes_are_told_apart_though_they_move)
{
    const char *before = "F (a.py:3) 100\nF (a.py:10) 900\n";
    assert_text(changes(before, "F (a.py:3) 900\nF (a.py:10) 100\n"),
                "F (a.py:3) +80\nF (a.py:10) -80\n");
    assert_text(changes(before, "F (a.py:8) 900\nF (a.py:19) 100\n"),
                "F (a.py:8) +80\nF (a.py:19) -80\n");
    assert_text(changes(before, "F (a.py:8) 100\nF (a.py:19) 900\n"), "");
    assert_text(changes(before, "F (a.py:10) 100\nF (a.py:17) 900\n"), "");
    /* One that is seldom sampled takes no other's place. */
    assert_text(changes("F (a.py:3) 1\nF (a.py:10) 900\nG (a.py:30) 5",
                        "F (a.py:10) 900\nF (a.py:17) 1\nG (a.py:30) 5"),
                "");
    assert_text(changes("F (a.py:3) 1\nF (a.py:10) 900\n", "F (a.py:12) 900\n"), "");
}

Test(compare, a_deploy_in_place_may_be_caught_halfway)
{
    const char *old = "F (a.py:3) 100\nF (a.py:10) 900\nG (a.py:20) 500\n";
    const char *both = "F (a.py:3) 50\nF (a.py:10) 450\nG (a.py:20) 250\nF (a.py:8) 50\nF "
                       "(a.py:15) 450\nG (a.py:25) 250\n";
    const char *before = textf("%s--\n%s--\n%s", old, old, both);
    assert_text(
        changes_per(PER_SECOND, before, "F (a.py:8) 100\nF (a.py:15) 900\nG (a.py:25) 500\n"), "");
    assert_text(
        changes_per(PER_SECOND, before, "F (a.py:8) 850\nF (a.py:15) 150\nG (a.py:25) 500\n"),
        "F (a.py:8) +50\nF (a.py:15) -50\n");
}

Test(compare, each_run_may_have_its_own_folder)
{
    const char *runs = "";
    for (int build = 1000; build < 1300; build++)
        runs = textf("%s%sf (/ci/%d/a.py:1) 1000\n", runs, *runs ? "--\n" : "", build);
    assert_text(changes_per(PER_RUN, runs, "f (/ci/2000/a.py:1) 1500\n"),
                "f (/ci/2000/a.py) +50\n");
    runs = "f (/tmp/qz/x/a.py:1) 1000\nf (/tmp/qz/y/a.py:1) 1000\n--\nf (/tmp/ab/x/a.py:1) 1000\nf "
           "(/tmp/ab/y/a.py:1) 1000\n";
    assert_text(
        changes_per(PER_RUN, runs, "f (/tmp/mm/x/a.py:1) 1000\nf (/tmp/mm/y/a.py:1) 1500\n"),
        "f (/tmp/mm/y/a.py) +25\n");
}

Test(compare, a_release_may_be_rolled_back)
{
    const char *before =
        "f (/r/1.1/a.py:1) 1000\n--\nf (/r/1.2/a.py:1) 1000\n--\nf (/r/1.1/a.py:1) 1000\n";
    assert_text(changes_per(PER_SECOND, before, "f (/r/1.1/a.py:1) 1000\n"), "");
    assert_text(changes_per(PER_SECOND, before, "f (/r/1.3/a.py:1) 1500\n"),
                "f (/r/1.3/a.py) +50\n");
}

/* Runs of one function, whose time varies by a fifth around `mean`. */
static const char *sample_runs(unsigned *seed, int count, double mean)
{
    const char *runs = "";
    for (int i = 0; i < count; i++) {
        double normal = -6;
        for (int j = 0; j < 12; j++)
            normal += (double)rand_r(seed) / RAND_MAX;
        runs = textf("%s%sf %.0f\n", runs, i ? "--\n" : "", mean + 2000 * normal);
    }
    return runs;
}

Test(compare, the_spread_of_runs_is_quiet_and_change_is_not)
{
    unsigned seed = 11;
    int false_alarms = 0, found = 0;
    for (int round = 0; round < 300; round++) {
        const char *before = sample_runs(&seed, 5 + round % 5, 10000);
        false_alarms +=
            *changes_per(PER_RUN, before, sample_runs(&seed, 1 + round % 4, 10000)) != '\0';
        found += *changes_per(PER_RUN, before, sample_runs(&seed, 4, 20000)) != '\0';
    }
    assert_between(false_alarms, 0, 8);
    assert_between(found, 295, 300);
}

Test(compare, time_and_share_are_different_questions)
{
    const char *before = "a 1000\nb 1000\n", *after = "a 1000\nb 3000\n";
    assert_text(changes(before, after), "b +100\n");
    assert_text(changes_at(before, after, 100, (struct compare_options){.by_share = true}),
                "b +25\na -25\n");
    assert_text(changes_per(PER_SECOND, before, "a 1000\n--\nb 1000\n--\nb 2000\n"), "a -33\n");
    assert_text(changes_at(before, "a 10000\nb 10000\n", 1000, (struct compare_options){0}), "");
}

/* Samples 100 functions, the first of which takes `first_weight` parts and the Nth 1/N of one. */
static const char *sample_program(unsigned *seed, double first_weight, uint32_t rate)
{
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    for (int function = 1; function <= 100; function++) {
        double left = (function == 1 ? first_weight : 1.0 / function) * 4 * rate;
        int count = 0;
        while ((left += log((rand_r(seed) + 1.0) / (RAND_MAX + 1.0))) > 0)
            count++;
        fprintf(out, "main;f%d %d\n", function, count);
    }
    return keep(text_buffer_close(&buffer));
}

Test(compare, noise_is_quiet_and_change_is_not)
{
    unsigned seed = 7;
    int false_alarms = 0, found = 0;
    for (int round = 0; round < 200; round++) {
        uint32_t rate = round % 2 ? 100 : 1000;
        struct compare_options options = {.by_share = round % 4 > 1};
        const char *before = sample_program(&seed, 1, 100);
        false_alarms += *changes_at(before, sample_program(&seed, 1, rate), rate, options) != '\0';
        found += text_starts_with(changes_at(before, sample_program(&seed, 2, rate), rate, options),
                                  "f1 +");
    }
    assert_between(false_alarms, 0, 2);
    assert_between(found, 195, 200);
}
