/* Matching functions across releases, and telling change from noise. */
#include <math.h>

#include "base/text_buffer.h"
#include "profile/compare.h"
#include "fleet/merge.h"
#include "support/test.h"
#include "support/windows.h"

static struct profile *load(const char *folded, uint32_t rate)
{
    struct error err;
    struct selection selection = {.assumed_rate = rate};
    AUTO(merge_deinit) struct merge merge;
    AUTO(input_deinit) struct input input = {0};
    cr_assert(merge_init(&merge, &selection, &err) &&
              input_parse(&input, folded, strlen(folded), &err) && merge_add(&merge, &input, &err));
    return TAKE(merge.profile);
}

/* The functions whose own time changed, a line each. BEFORE was sampled at 100 Hz. */
static const char *changes_at(const char *before, const char *after, uint32_t after_rate,
                              struct compare_options options)
{
    AUTO(profile_destroyp) struct profile *older = load(before, 100);
    AUTO(profile_destroyp) struct profile *newer = load(after, after_rate);
    AUTO(comparison_deinit) struct comparison comparison;
    comparison_init(&comparison, (struct profile *[]){older, newer}, &options);
    const char *list = "";
    array_each(function, comparison.functions)
        if (function->own.significant)
            list = textf("%s%s %+.0f\n", list, function->label, 100 * function->own.growth);
    return list;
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
    assert_text(changes("f (/r/1.0/a.py:1) 500\nf (/r/1.1/a.py:1) 500\n", "f (/r/1.2/a.py:1) 1000"),
                "");
    assert_text(changes("f (/blue/x/v.py:1) 900\nf (/blue/y/v.py:1) 100\n",
                        "f (/green/x/v.py:1) 900\nf (/green/y/v.py:1) 600\n"),
                "f (/green/y/v.py) +50\n");
    assert_text(changes("/srv/pkg/a.py:f:1 1000\n", "f (pkg/a.py:2) 1000\n"), "");
    assert_text(changes("process 1:\"a\";thread (1) 900\n", "process 2:\"a\";thread (2) 900\n"),
                "");
}

Test(compare, different_code_stays_apart)
{
    assert_text(changes("f (api/v1/a.py:1) 900\nf (api/v2/a.py:1) 100\n",
                        "f (api/v1/a.py:1) 100\nf (api/v2/a.py:1) 900\n"),
                "f (api/v2/a.py) +80\nf (api/v1/a.py) -80\n");
    assert_text(changes("f (a.py:1) 1000\n", "f (data.py:1) 1000\n"),
                "f (data.py) +100\nf (a.py) -100\n");
}

Test(compare, time_and_share_are_different_questions)
{
    const char *before = "a 1000\nb 1000\n", *after = "a 1000\nb 3000\n";
    assert_text(changes(before, after), "b +100\n");
    assert_text(changes_at(before, after, 100, (struct compare_options){.by_share = true}),
                "b +25\na -25\n");
    assert_text(changes_at(before, after, 100, (struct compare_options){.recorded = {1, 3}}),
                "a -33\n");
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
