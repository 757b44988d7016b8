/* speedscope and chrometrace output, read back with Jansson and held to their viewers' rules. */
#include <jansson.h>

#include "base/text.h"
#include "support/made_profile.h"
#include "support/test.h"

#define UNPACK(json, ...)                                                                          \
    do {                                                                                           \
        json_error_t error;                                                                        \
        cr_assert(json_unpack_ex(json, &error, 0, __VA_ARGS__) == 0, "%s", error.text);            \
    } while (0)

static json_t *made_json(const struct profile *profile, const char *format)
{
    json_error_t error;
    json_t *json = json_load_file(made_file(profile, format), JSON_REJECT_DUPLICATES, &error);
    cr_assert(json, "%s", error.text);
    return keep(json);
}

static const char *frame_name(json_t *frames, json_t *index)
{
    const char *name, *file;
    json_t *line;
    UNPACK(json_array_get(frames, json_integer_value(index)), "{s:s, s:s, s:o, s:n !}", "name",
           &name, "file", &file, "line", &line, "col");
    return name;
}

/* One thread as "NAME: outer inner SECONDS, ...". */
static char *speedscope_thread(json_t *document, size_t index)
{
    json_t *profiles, *frames, *samples, *weights, *sample, *frame;
    const char *schema, *type, *name, *unit;
    double start, end, sum = 0;
    UNPACK(document, "{s:s, s:o, s:{s:o}}", "$schema", &schema, "profiles", &profiles, "shared",
           "frames", &frames);
    UNPACK(json_array_get(profiles, index), "{s:s, s:s, s:s, s:F, s:F, s:o, s:o !}", "type", &type,
           "name", &name, "unit", &unit, "startValue", &start, "endValue", &end, "samples",
           &samples, "weights", &weights);
    cr_assert_str_eq(schema, "https://www.speedscope.app/file-format-schema.json");
    cr_assert(text_equal(type, "sampled") && text_equal(unit, "seconds"));
    cr_assert_eq(json_array_size(samples), json_array_size(weights));

    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    fprintf(out, "%s:", name);
    size_t i, level;
    json_array_foreach(samples, i, sample)
    {
        json_array_foreach(sample, level, frame) fprintf(out, " %s", frame_name(frames, frame));
        fprintf(out, " %g,", json_number_value(json_array_get(weights, i)));
        sum += json_number_value(json_array_get(weights, i));
    }
    cr_assert_float_eq(end - start, sum, 1e-6);
    return keep(text_buffer_close(&buffer));
}

Test(speedscope, threads_are_sorted_by_name_and_keep_their_order_in_time)
{
    struct profile *profile = made_profile();
    origin_id worker = made_thread(profile, 12, ""), first = made_thread(profile, 9, "MainThread");
    made_add(profile, made_stack(profile, "run b"), worker, THREAD_RUNNING, 0, 1);
    made_add(profile, made_stack(profile, "main"), first, THREAD_WAITING, 0, 150);
    made_add(profile, made_stack(profile, "run a"), worker, THREAD_RUNNING, 1, 2);
    json_t *document = made_json(profile, "speedscope");
    cr_assert_str_eq(speedscope_thread(document, 0), "Thread 9 \"MainThread\": main 1.5,");
    cr_assert_str_eq(speedscope_thread(document, 1), "Thread 12 \"\": run b 0.01, run a 0.02,");
    assert_contains(made_text(profile, "speedscope"), "\"file\":\"/srv/app.py\",\"line\":null");
}

Test(speedscope, long_interleaved_threads_come_apart_whole)
{
    struct profile *profile = made_profile();
    char *expected[3];
    for (int i = 0; i < 3; i++)
        expected[i] = textf("Thread %d \"\":", i + 1);
    unsigned seed = 1;
    for (int tick = 0; tick < 2500; tick++) {
        int thread = rand_r(&seed) % 3;
        made_add(profile, made_stack(profile, textf("f%d", tick)),
                 made_thread(profile, thread + 1, ""), THREAD_RUNNING, tick, 1);
        expected[thread] = textf("%s f%d 0.01,", expected[thread], tick);
    }
    json_t *document = made_json(profile, "speedscope");
    for (int i = 0; i < 3; i++)
        cr_assert_str_eq(speedscope_thread(document, i), expected[i]);
}

Test(speedscope, hostile_names_come_back_as_they_were)
{
    cr_assert_str_eq(speedscope_thread(made_json(made_hostile_profile(), "speedscope"), 0),
                     "Thread 11 \"" HOSTILE_NAME "\": " HOSTILE_NAME " 0.01,");
}

/* The events of the tracks called `track`, as "B name MILLISECONDS, ...". */
static char *trace_track(const struct profile *profile, const char *track)
{
    json_t *events = made_json(profile, "chrometrace"), *event;
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    int wanted = -1;
    size_t i;
    json_array_foreach(events, i, event)
    {
        const char *phase, *name, *label = "";
        int pid, tid, time, length = 0;
        UNPACK(event, "{s:s, s:s, s:i, s:i, s:i, s?i, s?{s?s}}", "ph", &phase, "name", &name, "pid",
               &pid, "tid", &tid, "ts", &time, "dur", &length, "args", "name", &label);
        if (text_equal(label, track))
            wanted = tid;
        if (tid == wanted && *phase == 'X')
            fprintf(out, "%s %d-%d, ", name, time / 1000, (time + length) / 1000);
        else if (tid == wanted && *phase != 'M')
            fprintf(out, "%s %s %d, ", phase, name, time / 1000);
    }
    return keep(text_buffer_close(&buffer));
}

Test(chrometrace, slices_change_where_stacks_differ_and_end_at_a_gap)
{
    struct profile *profile = made_profile();
    origin_id thread = made_thread(profile, 11, "main"), other = made_thread(profile, 12, "");
    made_add(profile, made_stack(profile, "f g"), thread, THREAD_RUNNING, 0, 1);
    made_add(profile, made_stack(profile, "x"), other, THREAD_RUNNING, 0, 1);
    made_add(profile, made_stack(profile, "f h"), thread, THREAD_HOLDING_GIL, 1, 1);
    made_add(profile, made_stack(profile, "f"), thread, THREAD_RUNNING, 50, 1);
    cr_assert_str_eq(trace_track(profile, "main"),
                     "B f 0, B g 0, E g 10, B h 10, E h 20, E f 20, B f 500, E f 510, ");
    cr_assert_str_eq(trace_track(profile, "Thread 12"), "B x 0, E x 10, ");
    assert_lacks(made_text(profile, "chrometrace"), "(state)");
}

Test(chrometrace, waits_add_a_track_of_states_and_overlaps_never_turn_time_back)
{
    struct profile *profile = made_profile();
    origin_id thread = made_thread(profile, 11, "main");
    stack_id stack = made_stack(profile, "f");
    made_add(profile, stack, thread, THREAD_HOLDING_GIL, 0, 1);
    made_add(profile, stack, thread, THREAD_HOLDING_GIL, 1, 2);
    made_add(profile, stack, thread, THREAD_WAITING_GIL, 2, 4);
    made_add(profile, stack, thread, THREAD_WAITING, 6, 3);
    made_add(profile, stack, thread, THREAD_WAITING, 12, 4);
    profile_edit_info(profile)->mode = PROFILE_WALL;
    cr_assert_str_eq(trace_track(profile, "main"), "B f 0, E f 160, ");
    cr_assert_str_eq(trace_track(profile, "main (state)"),
                     "holding the GIL 0-30, waiting for the GIL 30-60, sleeping 60-160, ");
}

Test(chrometrace, hostile_names_come_back_as_they_were)
{
    cr_assert_str_eq(trace_track(made_hostile_profile(), HOSTILE_NAME),
                     "B " HOSTILE_NAME " 0, E " HOSTILE_NAME " 10, ");
}

Test(chrometrace, no_samples_are_an_empty_array)
{
    cr_assert_str_eq(made_text(made_profile(), "chrometrace"), "[]\n");
}
