/* Folded and pprof files, taken all the way through `report` or `diff`. An input's size picks the
 * command, so that every input is a plain file. */
#include "analysis/gate.h"
#include "base/array.h"
#include "base/text.h"
#include "formats/incident_json.h"
#include "formats/incident_text.h"
#include "formats/read.h"
#include "formats/value_table.h"
#include "fuzz/fuzz.h"
#include "fuzz/stand_ins.h"
#include "run/formats.h"
#include "store/load.h"
#include "store/sides.h"

/* It may take a file whose stacks are damaged, so there is nothing to compare it with. */
static void skim(const uint8_t *data, size_t size)
{
    AUTO(input_deinit) struct input input = {.wants_only_sums = true};
    struct error err = {0};
    if (!input_parse(&input, (const char *)data, size, &err))
        expect_cause(&err);
}

static void expect_same_ticks(const struct profile *profile, const char *written, size_t size)
{
    AUTO(profile_destroyp) struct profile *again = NULL;
    struct error err;
    const char *path = file_holding(written, size);
    again = load_profiles(&path, 1, &(struct selection){0}, NULL, &err);
    expect(again && profile_ticks(again) == profile_ticks(profile));
}

static void check_report(const struct profile *profile, const char *format, const char *written,
                         size_t size)
{
    if (text_equal(format, "pprof"))
        expect_same_ticks(profile, written, size);
    else if (text_equal(format, "speedscope"))
        expect_json(written, size);
    else if (text_equal(format, "text") || text_equal(format, "raw"))
        expect_printable(written, size);
}

static void report(const char *path, const char *format, bool grouped)
{
    AUTO_ARRAY const char **paths = NULL;
    AUTO_ARRAY const char **keys = NULL;
    array_push(paths, path);
    if (grouped)
        array_push(keys, "thread_name");
    struct selection selection = {.group_by = keys, .keep_times = text_equal(format, "html")};
    selection.keep_labels = selection.keep_times || text_equal(format, "pprof");
    selection.incidents = selection.keep_labels ? KEEP_INCIDENTS : KEEP_NO_INCIDENTS;
    AUTO(stored_deinit) struct stored stored = {0};
    struct error err = {0};
    if (!stored_load(&stored, paths, &selection, &err)) {
        expect_cause(&err);
        return;
    }
    struct text_buffer out;
    struct format_options how = {.windows = stored.coverage.windows};
    expect(format_named(format)->write(stored.profile, &how, text_buffer_open(&out), &err));
    AUTO_FREE char *written = text_buffer_close(&out);
    check_report(stored.profile, format, written, out.size);
}

static void list_incidents(const char *path)
{
    struct error err = {0};
    AUTO(stored_deinit) struct stored stored = {0};
    stored.profile = load_profiles(&path, 1, &(struct selection){.incidents = LIST_INCIDENTS},
                                   &stored.coverage, &err);
    if (!stored.profile)
        expect_cause(&err);
    array_each(incident, stored.coverage.incidents) {
        struct text_buffer out;
        incident_write_json(stored.profile, incident, NULL, text_buffer_open(&out));
        AUTO_FREE char *json = text_buffer_close(&out);
        expect_json(json, out.size);
        incident_write_text(stored.profile, incident, false, text_buffer_open(&out));
        AUTO_FREE char *text = text_buffer_close(&out);
        expect_printable(text, out.size);
    }
}

static void compare_values(const char *path, const char *key)
{
    AUTO_ARRAY const char **keys = NULL;
    array_push(keys, key);
    AUTO(stored_deinit) struct stored stored = {0};
    AUTO(value_comparison_deinit) struct value_comparison comparison = {0};
    AUTO_ARRAY const char **paths = NULL;
    array_push(paths, path);
    struct error err = {0};
    if (!stored_load(&stored, paths, &(struct selection){.group_by = keys}, &err) ||
        !value_comparison_init(&comparison, stored.profile, key, 1, &err)) {
        expect_cause(&err);
        return;
    }
    struct text_buffer out;
    write_value_table(&comparison, 0, (struct room){0}, text_buffer_open(&out));
    AUTO_FREE char *written = text_buffer_close(&out);
    expect_printable(written, out.size);
}

static void write_comparison(const struct comparison *comparison, size_t choice)
{
    struct text_buffer out;
    FILE *stream = text_buffer_open(&out);
    diff_format_at(choice)->write(comparison, stream);
    AUTO_FREE char *written = text_buffer_close(&out);
    if (choice == 0)
        expect_printable(written, out.size);
    else if (choice == 1)
        expect_json(written, out.size);
}

static void diff(const char *path, size_t choice)
{
    static const char other[] = "main (app.py:1);work (/srv/v1/app.py:7) 900\nmain (app.py:2) 40\n";
    struct error err;
    struct selection selection = {.assumed_rate = 100, .keep_runs = KEEP_ALL_RUNS};
    AUTO(sides_deinit) struct sides sides = {.config = &(struct sides_config){.per = PER_RUN}};
    sides.profiles[BEFORE] = load_profiles(&path, 1, &selection, &sides.coverage[BEFORE], &err);
    if (!sides.profiles[BEFORE])
        return;
    path = file_holding(other, strlen(other));
    sides.profiles[AFTER] = load_profiles(&path, 1, &selection, &sides.coverage[AFTER], &err);
    struct compare_options how = {.per = PER_RUN, .by_share = choice & 4, .names = {"a", "b"}};
    struct match_input input = sides_for_matching(&sides);
    AUTO(comparison_deinit) struct comparison comparison;
    comparison_init(&comparison, &input, &how);
    write_comparison(&comparison, choice % 4);
    if (gate_judge(&comparison, &(struct gate_options){0.05, true, 1}, &err) != VERDICT_PASSED)
        expect_cause(&err);
}

void fuzz_profile(const uint8_t *data, size_t size)
{
    static const char *const formats[] = {"text",       "raw",        "pprof",
                                          "speedscope", "flamegraph", "html"};
    /* Most inputs are refused, and that is found out soonest without a file. */
    AUTO(input_deinit) struct input input = {0};
    struct error err = {0};
    bool is_gzip = size >= 2 && data[0] == 0x1f && data[1] == 0x8b;
    if (!is_gzip)
        skim(data, size);
    if (!is_gzip && !input_parse(&input, (const char *)data, size, &err)) {
        expect_cause(&err);
        return;
    }
    size_t choice = size % (COUNT_OF(formats) + 1), variant = size / (COUNT_OF(formats) + 1);
    if (choice < COUNT_OF(formats))
        report(file_holding(data, size), formats[choice], variant % 2);
    else
        diff(file_holding(data, size), variant);
    compare_values(file_holding(data, size), variant % 2 ? "pid" : "thread_state");
    if (is_gzip || profile_incidents(input.profile)->incidents)
        list_incidents(file_holding(data, size));
}
