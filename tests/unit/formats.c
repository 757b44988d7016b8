/* The exact output of the formats that are lines of text, and the table of formats. */
#include "support/made_profile.h"
#include "support/test.h"

#define ESCAPED_NAME "a\\x3bb <i>&\"q'\\ ]]></script>\\n\\x1b[31m \xef\xbf\xbf 名🐍"

static struct profile *mixed_profile(void)
{
    struct profile *profile = made_profile();
    origin_id first = made_thread(profile, 11, "Main Thread"),
              second = made_thread(profile, 12, "");
    stack_id copying = made_stack(profile, "main:10 n/memcpy k/page_fault");
    made_add(profile, copying, first, THREAD_RUNNING, 0, 1);
    made_add(profile, copying, second, THREAD_HOLDING_GIL, 0, 1);
    made_add(profile, made_stack(profile, "main:9 [lock]"), first, THREAD_WAITING, 1, 3);
    return profile;
}

Test(formats, names_ignore_case_and_only_telling_endings_choose)
{
    cr_assert_str_eq(format_at(0)->name, "flamegraph");
    cr_assert_eq(format_named("SpeedScope"), format_for_path("a.speedscope.json"));
    cr_assert_eq(format_named("flamegraph"), format_for_path("A.SVG"));
    cr_assert_eq(format_named("pprof"), format_for_path("cpu.pb.gz"));
    cr_assert(!format_for_path("a.json") && !format_for_path("a.txt") && !format_for_path(""));
    cr_assert_null(format_named("svg"));
}

Test(formats, every_format_takes_an_empty_and_a_very_deep_profile)
{
    struct profile *empty = made_profile(), *deep = made_profile();
    frame_id frame = profile_stack(deep, made_stack(deep, "dive:1")).frames[0];
    AUTO_ARRAY frame_id *frames = NULL;
    while (array_length(frames) < 30000)
        array_push(frames, frame);
    made_add(deep, profile_intern_stack(deep, frames, 30000), 0, THREAD_RUNNING, 0, 1);
    for (size_t i = 0; format_at(i); i++) {
        size_t empty_size, deep_size;
        file_read(made_file(empty, format_at(i)->name), &empty_size);
        file_read(made_file(deep, format_at(i)->name), &deep_size);
        cr_assert_gt(deep_size, empty_size, "%s", format_at(i)->name);
    }
}

Test(formats, raw_merges_threads_and_orders_lines_by_number)
{
    struct profile *profile = mixed_profile();
    made_add(profile, 0, 0, THREAD_RUNNING, 9, 1);
    cr_assert_str_eq(made_text(profile, "raw"),
                     "[no frames] 1\n"
                     "main (app.py:9);[lock] 3\n"
                     "main (app.py:10);memcpy (libc.so.6);page_fault ([kernel]) 2\n");
}

Test(formats, raw_keeps_a_hostile_name_in_one_frame)
{
    cr_assert_str_eq(made_text(made_hostile_profile(), "raw"),
                     ESCAPED_NAME " (" ESCAPED_NAME ":1) 1\n");
}

Test(formats, text_ranks_functions_by_own_time)
{
    cr_assert_str_eq(made_text(mixed_profile(), "text"),
                     "5 samples of CPU time in 2.00s at 100 Hz, bpf sampler, none lost\n\n"
                     "   %Own  %Total   OwnTime  TotalTime  Function (filename)\n"
                     " 60.00%  60.00%    0.030s     0.030s  [lock] in main (app.py)\n"
                     " 40.00%  40.00%    0.020s     0.020s  page_fault ([kernel])\n"
                     "  0.00% 100.00%    0.000s     0.050s  main (app.py)\n"
                     "  0.00%  60.00%    0.000s     0.030s  [lock]\n"
                     "  0.00%  40.00%    0.000s     0.020s  memcpy (libc.so.6)\n");
}

Test(formats, perf_script_has_a_record_for_each_tick)
{
    const char *text = made_text(mixed_profile(), "perf-script");
    cr_assert(text_starts_with(
                  text, "Main_Thread 11 1000.000000: 10000000 cpu-clock:\n"
                        "\t               0 page_fault ([kernel.kallsyms])\n"
                        "\t            1234 memcpy (/lib/libc.so.6)\n"
                        "\t000000000000000000000000 py::main::/srv/app.py:10 ([/srv/app.py])\n"
                        "\npython 12 1000.000000: "),
              "%s", text);
    assert_contains(text, "\n\nMain_Thread 11 1000.030000: 10000000 cpu-clock:\n");
    cr_assert_eq(count_occurrences(text, "cpu-clock:"), 5);
}

Test(formats, hostile_names_add_no_lines_and_no_escape_codes)
{
    const char *table = made_text(made_hostile_profile(), "text");
    const char *script = made_text(made_hostile_profile(), "perf-script");
    cr_assert_eq(count_occurrences(table, "\n"), 5);
    cr_assert_eq(count_occurrences(script, "\n"), 3);
    cr_assert(!strchr(table, '\x1b') && !strchr(script, '\x1b'));
    cr_assert(text_starts_with(strchr(script, ' '), " 11 1000."), "%s", script);
}
