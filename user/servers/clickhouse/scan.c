/* Spells one scan for each of the two tables, under the same names. */
#include <inttypes.h>

#include "base/array.h"
#include "base/clock.h"
#include "profile/labels.h"
#include "profile/names.h"
#include "servers/clickhouse/spell.h"
#include "servers/clickhouse/summary.h"
#include "servers/clickhouse/tables.h"

static bool is_endpoint(const char *key)
{
    return text_equal(key, LABEL_ENDPOINT);
}

static bool names_key(const struct table_scan *scan, bool (*matches)(const char *key))
{
    array_each(condition, scan->where)
        if (matches(condition->key))
            return true;
    array_each(key, scan->keys)
        if (matches(*key))
            return true;
    return false;
}

/* An array of the conditions that a row of sums meets or fails as a whole, or else of the others.
 */
static struct condition *pick_conditions(const struct table_scan *scan, bool on_whole_rows)
{
    struct condition *picked = NULL;
    array_each(condition, scan->where)
        if (on_whole_rows != (is_endpoint(condition->key) || summary_omits(condition->key)))
            array_push(picked, *condition);
    return picked;
}

static void put_summed_value(const char *key, FILE *sql)
{
    if (is_endpoint(key)) /* an old release loses a second name for an array's element */
        fputs("toString(endpoint)", sql);
    else if (text_equal(key, LABEL_SERVICE) || text_equal(key, LABEL_APP))
        fputs(key, sql);
    else
        sql_put_label_value(key, sql);
}

static void put_values(const struct table_scan *scan, value_speller *put_value, FILE *sql)
{
    for (size_t i = 0; i < array_length(scan->keys); i++) {
        fputs(", ", sql);
        put_value(scan->keys[i], sql);
        fprintf(sql, " AS v%zu", i);
    }
}

char *tables_spell_values(const char *prefix, const char *const *keys)
{
    struct text_buffer buffer;
    FILE *sql = text_buffer_open(&buffer);
    for (size_t i = 0; i < array_length(keys); i++)
        fprintf(sql, ", %s%zu", prefix, i);
    return text_buffer_close(&buffer);
}

static void put_kinds(time_kinds kinds, const char *column, FILE *sql)
{
    if (!kinds)
        return;
    fputs(" AND (0", sql);
    for (enum time_kind kind = 0; kind < TIME_KIND_COUNT; kind++)
        if (time_kinds_have(kinds, kind))
            fprintf(sql, " OR %s = '%s'", column, time_kind_name(kind));
    fputc(')', sql);
}

static void put_period(const struct tables *tables, const struct table_scan *scan, FILE *sql)
{
    fputs(scan->takes_counted ? tables->period : tables->wanted, sql);
}

/* Arrays are read and unfolded only where they are needed. NULL for none. */
static const char *arrays_of(const struct table_scan *scan)
{
    bool by_endpoint = names_key(scan, is_endpoint);
    if (scan->grain == GRAIN_STACK && by_endpoint)
        return "stack_ids AS stack_id, stack_samples AS samples, stack_ns AS ns, "
               "stack_endpoints AS endpoint";
    if (scan->grain == GRAIN_STACK)
        return "stack_ids AS stack_id, stack_samples AS samples, stack_ns AS ns";
    return by_endpoint ? "endpoints AS endpoint, endpoint_ns AS ns" : NULL;
}

static void put_sums_scan(const struct tables *tables, const struct table_scan *scan, FILE *sql)
{
    const char *arrays = arrays_of(scan);
    AUTO_ARRAY struct condition *early = pick_conditions(scan, true);
    AUTO_ARRAY struct condition *late = pick_conditions(scan, false);
    fprintf(sql, "WITH host AS window_host, kind AS time_kind%s", arrays ? "" : ", total_ns AS ns");
    put_values(scan, put_summed_value, sql);
    fprintf(sql, " SELECT %s FROM pybpf_sums%s%s%s PREWHERE ", scan->columns,
            scan->grain >= GRAIN_KIND ? " FINAL" : "", arrays ? " ARRAY JOIN " : "", arrays ?: "");
    put_period(tables, scan, sql);
    if (tables->unsummed)
        fprintf(sql, " AND NOT (%s)", tables->unsummed);
    if (scan->grain == GRAIN_WINDOW)
        fputs(" AND position = 0", sql);
    put_kinds(scan->kinds, "kind", sql);
    sql_put_conditions(early, put_summed_value, sql);
    fputs(" WHERE 1", sql);
    sql_put_conditions(late, put_summed_value, sql);
    fprintf(sql, " GROUP BY %s", scan->group_by);
}

/* These two are time_kind_of. The first needs the second. */
static void put_time_kind(FILE *sql)
{
    fputs(", multiIf(ifNull(wait, '') != '', ifNull(wait, '')", sql);
    for (enum thread_state state = 0; state < THREAD_STATE_COUNT; state++) {
        if (time_kind_of(state, "") == TIME_CPU)
            continue;
        fputs(", ", sql);
        sql_put_label_value(LABEL_STATE, sql);
        fprintf(sql, " = '%s', '%s'", thread_state_name(state),
                time_kind_name(time_kind_of(state, "")));
    }
    fprintf(sql, ", '%s') AS time_kind", time_kind_name(TIME_CPU));
}

static void put_waits(const struct selection *selection, FILE *sql)
{
    fputs(" GLOBAL ANY LEFT JOIN (SELECT stack_id, multiIf(", sql);
    for (enum time_kind kind = 0; kind < TIME_KIND_COUNT; kind++)
        if (time_kind_frame_prefix(kind))
            fprintf(sql, "position(names[-1], '%s') = 1, '%s', ", time_kind_frame_prefix(kind),
                    time_kind_name(kind));
    fprintf(sql, "'') AS wait FROM pybpf_stacks PREWHERE kinds[-1] = '%s' WHERE ",
            frame_kind_name(FRAME_WAIT));
    sql_put_days((struct lifetime){selection->since, selection->until ?: UINT64_MAX}, sql);
    fputs(") AS waits USING (stack_id)", sql);
}

/* Labels are by far the dearest columns. Where the sums cannot answer, they can still name the
 * windows that are worth reading. False if all are. */
static bool put_window_choice(const struct tables *tables, const struct table_scan *scan,
                              bool is_rest, FILE *sql)
{
    AUTO_ARRAY struct condition *where = pick_conditions(scan, true);
    if (is_rest) {
        fprintf(sql, " AND (%s)", tables->unsummed);
        return true;
    }
    if (!tables->has_sums || !where)
        return false;
    fprintf(sql, " AND (%s OR window_id GLOBAL IN (SELECT window_id FROM pybpf_sums WHERE %s",
            tables->unsummed ?: "0", tables->period);
    sql_put_conditions(where, put_summed_value, sql);
    fputs("))", sql);
    return true;
}

/* `is_rest` is for the windows that have no sums. */
static void put_samples_scan(const struct tables *tables, const struct table_scan *scan,
                             bool is_rest, FILE *sql)
{
    bool needs_kinds = scan->kinds || scan->grain == GRAIN_KIND;
    fputs("WITH ", sql);
    sql_put_label_value(LABEL_HOST, sql);
    fprintf(sql,
            " AS window_host, if(nanoseconds = 0 AND rate > 0, samples * greatest(intDiv(%" PRIu64
            ", greatest(rate, 1)), 1), nanoseconds) AS ns",
            (uint64_t)SECOND);
    if (needs_kinds)
        put_time_kind(sql);
    put_values(scan, sql_put_label_value, sql);
    fprintf(sql, " SELECT %s FROM pybpf_samples%s", scan->columns,
            scan->grain >= GRAIN_KIND ? " FINAL" : "");
    if (needs_kinds)
        put_waits(tables->selection, sql);
    fputs(" PREWHERE ", sql);
    put_period(tables, scan, sql);
    bool is_narrow = put_window_choice(tables, scan, is_rest, sql);
    sql_put_conditions(is_narrow ? NULL : scan->where, sql_put_label_value, sql);
    fputs(" WHERE 1", sql);
    sql_put_conditions(is_narrow ? scan->where : NULL, sql_put_label_value, sql);
    put_kinds(scan->kinds, "time_kind", sql);
    fprintf(sql, " GROUP BY %s", scan->group_by);
}

char *tables_spell(const struct tables *tables, const struct table_scan *scan)
{
    bool uses_sums = tables->has_sums && !scan->wants_all_labels && !names_key(scan, summary_omits);
    struct text_buffer buffer;
    FILE *sql = text_buffer_open(&buffer);
    fputc('(', sql);
    if (uses_sums)
        put_sums_scan(tables, scan, sql);
    if (uses_sums && tables->unsummed)
        fputs(" UNION ALL ", sql);
    if (!uses_sums || tables->unsummed)
        put_samples_scan(tables, scan, uses_sums, sql);
    fputc(')', sql);
    return text_buffer_close(&buffer);
}
