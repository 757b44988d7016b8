#include "cli/report_rss.h"

#include <inttypes.h>

#include "analysis/rss_trend.h"
#include "base/array.h"
#include "base/fit.h"
#include "base/json.h"
#include "formats/incident_json.h"
#include "formats/text.h"
#include "profile/labels.h"
#include "run/caller.h"
#include "store/dates.h"
#include "store/rss_history.h"

#define DEFAULT_ROWS 20
#define TREND_WIDTH 16
#define ROW_START "%10s %10s %10s %10s  %-16s  %-20s  %-20s  "

/* Each character stands for the greatest of an equal share of the readings. */
static char *spell_trend(const struct rss_point *points)
{
    uint64_t sizes[TREND_WIDTH] = {0};
    size_t count = array_length(points), width = MIN(count, TREND_WIDTH);
    for (size_t i = 0; i < count; i++)
        sizes[i * width / count] = MAX(sizes[i * width / count], points[i].bytes);
    return rss_spell_levels(sizes, width);
}

static char *name_process(const struct profile *tables, origin_id origin)
{
    AUTO(label_set_deinit) struct label_set labels = {0};
    label_set_fill(&labels, tables, &(struct sample){.origin = origin});
    const char *service = label_set_get(&labels, LABEL_SERVICE);
    const char *host = label_set_get(&labels, "host");
    return xasprintf("%s %s%s%s", label_set_get(&labels, LABEL_PID),
                     *service ? service : label_set_get(&labels, "comm"), *host ? " on " : "",
                     host);
}

static void put_row(const struct profile *tables, const struct rss_series *series, FILE *out)
{
    const struct rss_point *first = series->points, *last = &array_last(series->points);
    char from[DATE_TEXT_SIZE], to[DATE_TEXT_SIZE];
    AUTO_FREE char *trend = spell_trend(series->points);
    AUTO_FREE char *name = name_process(tables, series->origin);
    fprintf(out, ROW_START, first == last ? "-" : rss_spell_change(rss_series_change(series)).text,
            spell_bytes(first->bytes).text, spell_bytes(last->bytes).text,
            spell_bytes(rss_series_peak(series)).text, trend, date_format(first->time, from),
            date_format(last->time, to));
    put_fitted_line(name, 0, out);
}

static void put_json(const struct profile *tables, const struct rss_series *series, FILE *out)
{
    struct json json = {.out = out};
    json_begin_object(&json, NULL);
    json_put_uint(&json, "pid", profile_origin(tables, series->origin)->pid);
    json_put_labels(&json, tables, series->origin);
    fprintf(json_value(&json, "change"), "%" PRId64, rss_series_change(series));
    json_put_uint(&json, "peak", rss_series_peak(series));
    json_begin_array(&json, "readings");
    array_each(point, series->points) {
        char time[DATE_TEXT_SIZE];
        json_begin_object(&json, NULL);
        json_put_string(&json, "time", date_format(point->time, time));
        json_put_uint(&json, "rss", point->bytes);
        json_end(&json);
    }
    json_end(&json);
    json_end(&json);
}

bool report_rss(const struct options *options, struct error *err)
{
    AUTO(output_destroyp) struct output *output = caller_open_output(options->output, err);
    AUTO(rss_history_deinit) struct rss_history history = {0};
    if (!output ||
        !rss_history_load(&history, (const char *const *)options->words, &options->selection, err))
        return false;
    FILE *out = output_stream(output);
    size_t count = array_length(history.series);
    size_t shown = MIN(count, options->table.limit ?: options->json ? SIZE_MAX : DEFAULT_ROWS);
    if (!options->json)
        fprintf(out, ROW_START "Process\n", "Change", "First", "Last", "Peak", "Trend", "From",
                "To");
    for (size_t i = 0; i < shown; i++)
        (options->json ? put_json : put_row)(history.tables, &history.series[i], out);
    if (!options->json)
        put_rows_left_out(count - shown, out);
    return caller_commit_output(output, err);
}
