#include "servers/clickhouse/tables.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/util.h"
#include "servers/clickhouse/clickhouse.h"
#include "servers/clickhouse/rowbinary.h"
#include "servers/clickhouse/spell.h"
#include "store/repeats.h"

/* A read-only user cannot raise the limit of 256 KiB on a statement, and ours name each of these
 * twice: an unsummed window in 11 bytes, and the period with those that were counted. */
#define MAX_NAMED_WINDOWS 8000
#define MAX_WANTED_SIZE (32 * KIB)
#define MAX_KEYS 10000
#define HOUR (3600 * SECOND)
/* Younger windows are likely to be between their two inserts. */
#define SETTLED_AGE (300 * SECOND)
/* So many rows do not add up alike by chance, and fewer are searched in no time. */
#define MIN_TRUSTED_ROWS 1000000

/* The windows that only one of the two tables has. */
struct strays {
    uint64_t *tags;          /* array: the low halves of ids, which may name some others too */
    struct lifetime named;   /* their starts */
    struct lifetime unnamed; /* the starts of those that were too many */
    bool has_unnamed;
};

void tables_init(struct tables *tables, const struct server *server,
                 const struct selection *selection, const uint64_t *counted)
{
    *tables = (struct tables){server, selection, .period = sql_spell_period(selection, "start_ns")};
    tables->wanted = sql_spell_filter(NULL, tables->period, counted);
}

void tables_deinit(struct tables *tables)
{
    free(tables->period);
    free(tables->wanted);
    free(tables->unsummed);
}

static bool ask(struct tables *tables, const char *sql, struct http_response *answer,
                struct error *err)
{
    return clickhouse_select(tables->server, sql, &tables->refuses_settings, answer, err);
}

bool tables_ask(struct tables *tables, const char *sql, struct http_response *answer,
                struct error *err)
{
    if (ask(tables, sql, answer, err))
        return true;
    if (!clickhouse_lacks_tables(answer))
        return false;
    error_set(err, "%s has no profiles in the database %s", tables->server->origin,
              tables->server->path);
    return error_remedy(err, "check the name, or send some with `pybpf push`");
}

bool tables_check_rows(const struct tables *tables, const struct cursor *rows, struct error *err)
{
    return !rows->failed ||
           error_set(err, "the answer from %s does not fit pybpf's tables", tables->server->origin);
}

bool tables_ask_rows(struct tables *tables, const char *sql,
                     void (*take)(void *context, struct cursor *rows), void *context,
                     struct error *err)
{
    AUTO(http_response_deinit) struct http_response answer = {0};
    if (!tables_ask(tables, sql, &answer, err))
        return false;
    struct cursor rows = cursor_over(answer.body, array_length(answer.body));
    while (cursor_left(&rows) && !rows.failed)
        take(context, &rows);
    return tables_check_rows(tables, &rows, err);
}

/* Hours come newest first. */
static void take_hour(void *context, struct cursor *rows)
{
    struct strays *strays = context;
    uint64_t first = cursor_u64(rows), last = cursor_u64(rows);
    size_t count = row_take_length(rows);
    if (array_length(strays->tags) + count > MAX_NAMED_WINDOWS) {
        strays->unnamed = (struct lifetime){first, MAX(last, strays->unnamed.last)};
        strays->has_unnamed = true;
        cursor_take(rows, count * sizeof(uint32_t));
        return;
    }
    strays->named = (struct lifetime){first, MAX(last, strays->named.last)};
    while (count--)
        array_push(strays->tags, cursor_u32(rows));
}

static void put_starts(struct lifetime starts, FILE *sql)
{
    fprintf(sql, "start_ns >= %" PRIu64 " AND start_ns <= %" PRIu64, starts.first, starts.last);
}

static char *spell_strays(const struct strays *strays)
{
    struct text_buffer buffer;
    FILE *sql = text_buffer_open(&buffer);
    if (strays->has_unnamed)
        put_starts(strays->unnamed, sql);
    if (strays->tags) {
        fputs(strays->has_unnamed ? " OR " : "", sql);
        put_starts(strays->named, sql);
        fputs(" AND toUInt64(toUInt32(window_id)) IN ", sql);
        sql_put_ids(strays->tags, array_length(strays->tags), sql);
    }
    return text_buffer_close(&buffer);
}

/* The samples decide which windows there are, so sums that have outlived theirs are strays too. */
static char *spell_search(const char *period)
{
    return xasprintf(
        "SELECT min(start), max(start), groupArray(%d)(toUInt32(window_id)) FROM ("
        "SELECT window_id, any(start_ns) AS start FROM ("
        "SELECT window_id, start_ns, 1 AS side FROM pybpf_sums WHERE %s AND position = 0 UNION ALL "
        "SELECT window_id, start_ns, 2 AS side FROM pybpf_samples PREWHERE position = 0 WHERE %s"
        ") GROUP BY window_id HAVING min(side) = max(side)"
        ") GROUP BY intDiv(start, %" PRIu64 ") ORDER BY min(start) DESC FORMAT RowBinary",
        MAX_NAMED_WINDOWS + 1, period, period, (uint64_t)HOUR);
}

/* Counting rows is far cheaper than reading them. Where the sums account for every row of the
 * samples, there are no strays, and `*rest` loses that part of its period. */
static bool skip_settled(struct tables *tables, struct selection *rest,
                         struct http_response *answer, struct error *err)
{
    struct selection settled = {.since = rest->since, .until = clock_unix() - SETTLED_AGE};
    settled.until = MIN(settled.until, rest->until ?: UINT64_MAX);
    AUTO_FREE char *period = sql_spell_period(&settled, "start_ns");
    AUTO_FREE char *sql = xasprintf(
        "SELECT * FROM (SELECT count() AS total FROM pybpf_samples WHERE %s UNION ALL "
        "SELECT sum(its_rows) AS total FROM (SELECT any(sample_rows) AS its_rows FROM pybpf_sums "
        "WHERE %s AND position = 0 GROUP BY window_id)) FORMAT RowBinary",
        period, period);
    if (!ask(tables, sql, answer, err))
        return false;
    struct cursor totals = cursor_over(answer->body, array_length(answer->body));
    uint64_t total = cursor_u64(&totals);
    if (total >= MIN_TRUSTED_ROWS && total == cursor_u64(&totals))
        rest->since = settled.until;
    return true;
}

bool tables_find_sums(struct tables *tables, struct error *err)
{
    AUTO(http_response_deinit) struct http_response answer = {0};
    struct selection rest = {.since = tables->selection->since, .until = tables->selection->until};
    if (!skip_settled(tables, &rest, &answer, err)) {
        log_detail("no sums to read: %s", err->cause);
        return clickhouse_is_unavailable(&answer);
    }
    AUTO_FREE char *period = sql_spell_period(&rest, "start_ns");
    AUTO_FREE char *sql = spell_search(period);
    bool is_settled = rest.until && rest.since >= rest.until;
    struct strays strays = {0};
    bool is_whole = is_settled || tables_ask_rows(tables, sql, take_hour, &strays, err);
    bool has_strays = strays.tags || strays.has_unnamed;
    tables->has_sums = !has_strays || strlen(tables->wanted) <= MAX_WANTED_SIZE;
    if (has_strays && tables->has_sums)
        tables->unsummed = spell_strays(&strays);
    array_free(strays.tags);
    return is_whole;
}

static void take_id(void *ids, struct cursor *rows)
{
    array_push(*(uint64_t **)ids, cursor_u64(rows));
}

bool tables_list_windows(struct tables *tables, const struct condition *where, uint64_t **ids,
                         struct error *err)
{
    AUTO_FREE char *from =
        tables_spell(tables, &(struct table_scan){GRAIN_LABELS, where, .columns = "window_id",
                                                  .group_by = "window_id"});
    AUTO_FREE char *sql =
        xasprintf("SELECT window_id FROM %s ORDER BY window_id LIMIT %d FORMAT RowBinary", from,
                  MAX_LISTED_RECORDINGS);
    return tables_ask_rows(tables, sql, take_id, ids, err);
}

static void take_key(void *keys, struct cursor *rows)
{
    row_take_text(rows, keys);
}

bool tables_list_keys(struct tables *tables, struct table_scan scan, struct interner *keys,
                      struct error *err)
{
    scan.grain = GRAIN_LABELS;
    scan.columns = scan.group_by = "label_keys";
    AUTO_FREE char *from = tables_spell(tables, &scan);
    AUTO_FREE char *sql =
        xasprintf("SELECT DISTINCT arrayJoin(label_keys) AS key FROM %s WHERE key != '" LABEL_EXTENT
                  "' LIMIT %d FORMAT RowBinary",
                  from, MAX_KEYS);
    return tables_ask_rows(tables, sql, take_key, keys, err);
}
