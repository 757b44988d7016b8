/* What the explorer's first page asks: sums, label keys and the newest window. */
#include <inttypes.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/util.h"
#include "profile/labels.h"
#include "profile/names.h"
#include "servers/clickhouse/clickhouse.h"
#include "servers/clickhouse/rowbinary.h"
#include "servers/clickhouse/tables.h"
#include "store/sums.h"

struct summing {
    struct tables tables;
    struct sums *sums;
    const struct sums_query *query;
    char *step; /* SQL */
    struct interner strings;
    struct error *err;
    bool is_full;
};

static char *spell_step(const struct sums_query *query)
{
    uint64_t since = query->selection->since;
    if (!query->step) /* by way of a column, since a shard may not group by a constant */
        return xasprintf("toUInt64(least(start_ns, %" PRIu64 "))", since);
    return xasprintf("toUInt64(start_ns - toUInt64(start_ns - %" PRIu64 ") %% %" PRIu64 ")", since,
                     query->step);
}

static char *spell_is_time(const char *column)
{
    struct text_buffer buffer;
    FILE *sql = text_buffer_open(&buffer);
    for (enum profile_mode mode = 0; mode <= PROFILE_UNKNOWN; mode++)
        if (!mode_is_time(mode))
            fprintf(sql, "%s != '%s' AND ", column, profile_mode_name(mode));
    fputc('1', sql);
    return text_buffer_close(&buffer);
}

static void stop_unless(bool added, struct summing *summing, struct cursor *rows)
{
    summing->is_full = !added;
    if (!added)
        cursor_take(rows, cursor_left(rows));
}

static void take_sum(void *context, struct cursor *rows)
{
    struct summing *summing = context;
    const char *values[MAX_SUMS_KEYS] = {0};
    struct sum sum = {.values = cursor_u8(rows) ? values : NULL};
    for (size_t i = 0; i < MIN(array_length(summing->query->keys), MAX_SUMS_KEYS); i++)
        values[i] = row_take_text(rows, &summing->strings);
    sum.step = cursor_u64(rows);
    sum.mode = clickhouse_mode_named(row_take_text(rows, &summing->strings));
    sum.kind = time_kind_named(row_take_text(rows, &summing->strings));
    sum.kind = MIN(sum.kind, TIME_WAITING); /* a later release may know more kinds of wait */
    sum.nanoseconds = row_take_sum(rows);
    if (!rows->failed)
        stop_unless(sums_add(summing->sums, &sum, summing->err), summing, rows);
}

/* Grouping by one number is much faster than by several strings. The endpoint goes in last, so that
 * the rest is hashed once for a row of sums, before its arrays are unfolded. */
static char *spell_hash(const struct summing *summing)
{
    const char *const *keys = summing->query->keys;
    struct text_buffer buffer;
    FILE *sql = text_buffer_open(&buffer);
    fprintf(sql, "cityHash64(cityHash64(%s, mode, time_kind", summing->step);
    for (int is_late = 0; is_late < 2; is_late++) {
        for (size_t i = 0; i < array_length(keys); i++)
            if (text_equal(keys[i], LABEL_ENDPOINT) == is_late)
                fprintf(sql, ", v%zu", i);
        fputc(')', sql);
    }
    return text_buffer_close(&buffer);
}

static char *spell_columns(const struct summing *summing)
{
    struct text_buffer buffer;
    FILE *sql = text_buffer_open(&buffer);
    fprintf(sql,
            "any(%s) AS its_step, any(mode) AS its_mode, any(time_kind) AS its_kind, "
            "sum(toFloat64(ns)) AS amount",
            summing->step);
    for (size_t i = 0; i < array_length(summing->query->keys); i++)
        fprintf(sql, ", any(v%zu) AS its_v%zu", i, i);
    return text_buffer_close(&buffer);
}

/* One row for each group, the first ranked first, with its sums as arrays. */
static char *spell_groups(const struct summing *summing, const char *values)
{
    const struct selection *selection = summing->query->selection;
    AUTO_FREE char *columns = spell_columns(summing);
    AUTO_FREE char *hash = spell_hash(summing);
    AUTO_FREE char *is_time = spell_is_time("its_mode");
    AUTO_FREE char *from =
        tables_spell(&summing->tables, &(struct table_scan){GRAIN_KIND, selection->where,
                                                            selection->kinds, summing->query->keys,
                                                            .columns = columns, .group_by = hash});
    return xasprintf("SELECT groupArray(its_step) AS steps, groupArray(its_mode) AS modes, "
                     "groupArray(its_kind) AS kinds, groupArray(amount) AS amounts%s FROM %s "
                     "WHERE amount > 0 AND %s%s%s "
                     "ORDER BY sumIf(amount, its_kind = '%s') DESC, sum(amount) DESC%s",
                     values, from, is_time, *values ? " GROUP BY" : "", *values ? values + 1 : "",
                     time_kind_name(TIME_CPU), values);
}

/* The server ranks the groups and folds the rest, so that the answer's size is bounded. */
static bool ask_sums(struct summing *summing, uint32_t max_groups)
{
    AUTO_FREE char *values = tables_spell_values("its_v", summing->query->keys);
    AUTO_FREE char *groups = spell_groups(summing, values);
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    fputs("SELECT is_named", out);
    for (size_t i = 0; i < array_length(summing->query->keys); i++)
        fprintf(out, ", if(is_named, its_v%zu, '') AS shown%zu", i, i);
    fprintf(out,
            ", step, mode, kind, sum(amount) FROM (SELECT rowNumberInAllBlocks() < %" PRIu32
            " AS is_named, steps, modes, kinds, amounts%s FROM (%s)) ARRAY JOIN steps AS step, "
            "modes AS mode, kinds AS kind, amounts AS amount GROUP BY is_named, step, mode, kind",
            *values ? max_groups : 1, values, groups);
    for (size_t i = 0; i < array_length(summing->query->keys); i++)
        fprintf(out, ", shown%zu", i);
    fputs(" FORMAT RowBinary", out);
    AUTO_FREE char *sql = text_buffer_close(&buffer);
    return tables_ask_rows(&summing->tables, sql, take_sum, summing, summing->err) &&
           !summing->is_full;
}

static void take_recorded(void *context, struct cursor *rows)
{
    struct summing *summing = context;
    struct recorded recorded = {.step = cursor_u64(rows)};
    recorded.host = row_take_text(rows, &summing->strings);
    const char *mode = row_take_text(rows, &summing->strings);
    recorded.mode = clickhouse_mode_named(mode);
    recorded.windows = cursor_u64(rows);
    recorded.nanoseconds = cursor_u64(rows);
    recorded.span.first = cursor_u64(rows);
    recorded.span.last = cursor_u64(rows);
    recorded.lost = cursor_u64(rows);
    const struct condition *where = summing->query->selection->where;
    if (!rows->failed && conditions_allow(where, LABEL_HOST, recorded.host) &&
        conditions_allow(where, LABEL_MODE, mode))
        stop_unless(sums_add_recorded(summing->sums, &recorded, summing->err), summing, rows);
}

static bool ask_recorded(struct summing *summing)
{
#define WINDOW "window_id, start_ns, duration_ns, mode, rate, overrun, torn, unreadable"
    AUTO_FREE char *is_time = spell_is_time("mode");
    AUTO_FREE char *from = tables_spell(
        &summing->tables, &(struct table_scan){GRAIN_WINDOW, .group_by = WINDOW,
                                               .columns = WINDOW ", max(window_host) AS its_host"});
    AUTO_FREE char *sql = xasprintf(
        "SELECT %s AS step, its_host, mode, count(), sum(duration_ns), min(start_ns), "
        "max(start_ns + duration_ns), "
        "sum((overrun + torn + unreadable) * (rate > 0) * intDiv(%" PRIu64 ", greatest(rate, 1))) "
        "FROM %s WHERE %s GROUP BY step, its_host, mode FORMAT RowBinary",
        summing->step, (uint64_t)SECOND, from, is_time);
    return tables_ask_rows(&summing->tables, sql, take_recorded, summing, summing->err) &&
           !summing->is_full;
}

static void summing_deinit(struct summing *summing)
{
    tables_deinit(&summing->tables);
    free(summing->step);
    interner_free(&summing->strings);
}

bool clickhouse_sum(const struct server *server, struct sums *sums, const uint64_t *counted,
                    uint64_t **ids, struct error *err)
{
    const struct sums_query *query = sums_query(sums);
    AUTO(summing_deinit)
    struct summing summing = {.sums = sums, query, spell_step(query), .err = err};
    tables_init(&summing.tables, server, query->selection, counted);
    return tables_find_sums(&summing.tables, err) &&
           ask_sums(&summing, ids ? MAX_SUMS_GROUPS : query->max_groups) &&
           ask_recorded(&summing) && (!ids || tables_list_windows(&summing.tables, NULL, ids, err));
}

bool clickhouse_list_keys(const struct server *server, const struct selection *selection,
                          struct interner *keys, struct error *err)
{
    AUTO(tables_deinit) struct tables tables;
    tables_init(&tables, server, selection, NULL);
    struct table_scan scan = {.where = selection->where, .kinds = selection->kinds};
    return tables_find_sums(&tables, err) && tables_list_keys(&tables, scan, keys, err);
}

static void take_arrivals(void *context, struct cursor *rows)
{
    struct arrivals found = {.starts.first = cursor_u64(rows)};
    found.starts.last = cursor_u64(rows);
    found.mark = cursor_u64(rows);
    if (found.mark)
        *(struct arrivals *)context = found;
}

/* Without a condition, a current release answers this from what it knows of its parts. */
bool clickhouse_find_arrivals(const struct server *server, const struct selection *selection,
                              struct arrivals *arrivals, struct error *err)
{
    AUTO(tables_deinit) struct tables tables;
    tables_init(&tables, server, selection, NULL);
    bool is_bounded = selection->since || selection->until;
    AUTO_FREE char *sql =
        xasprintf("SELECT min(start_ns), max(start_ns), count() FROM pybpf_samples%s%s "
                  "FORMAT RowBinary",
                  is_bounded ? " WHERE " : "", is_bounded ? tables.period : "");
    return tables_ask_rows(&tables, sql, take_arrivals, arrivals, err);
}
