#include "servers/clickhouse/source.h"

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
#define HOUR (3600 * SECOND)

/* The windows that only one of the two tables has. */
struct strays {
    uint64_t *tags;          /* array: the low halves of ids, which may name some others too */
    struct lifetime named;   /* their starts */
    struct lifetime unnamed; /* the starts of those that were too many */
    bool has_unnamed;
};

void source_init(struct source *source, const struct server *server,
                 const struct selection *selection, const uint64_t *counted)
{
    *source = (struct source){server, selection, .period = sql_spell_period(selection, "start_ns")};
    source->wanted = sql_spell_filter(NULL, source->period, counted);
}

void source_deinit(struct source *source)
{
    free(source->period);
    free(source->wanted);
    free(source->unsummed);
}

static bool ask(struct source *source, const char *sql, struct http_response *answer,
                struct error *err)
{
    return clickhouse_select(source->server, sql, &source->refuses_settings, answer, err);
}

bool source_ask(struct source *source, const char *sql, struct http_response *answer,
                struct error *err)
{
    if (ask(source, sql, answer, err))
        return true;
    if (!clickhouse_lacks_tables(answer))
        return false;
    error_set(err, "%s has no profiles in the database %s", source->server->origin,
              source->server->path);
    return error_remedy(err, "check the name, or send some with `pybpf push`");
}

bool source_check_rows(const struct source *source, const struct cursor *rows, struct error *err)
{
    return !rows->failed ||
           error_set(err, "the answer from %s does not fit pybpf's tables", source->server->origin);
}

static bool take_rows(const struct source *source, const struct http_response *answer,
                      void (*take)(void *, struct cursor *), void *context, struct error *err)
{
    struct cursor rows = cursor_over(answer->body, array_length(answer->body));
    while (cursor_left(&rows) && !rows.failed)
        take(context, &rows);
    return source_check_rows(source, &rows, err);
}

bool source_ask_rows(struct source *source, const char *sql,
                     void (*take)(void *context, struct cursor *rows), void *context,
                     struct error *err)
{
    AUTO(http_response_deinit) struct http_response answer = {0};
    return source_ask(source, sql, &answer, err) && take_rows(source, &answer, take, context, err);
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
        "SELECT window_id, start_ns, 2 AS side FROM pybpf_samples WHERE %s AND position = 0"
        ") GROUP BY window_id HAVING min(side) = max(side)"
        ") GROUP BY intDiv(start, %" PRIu64 ") ORDER BY min(start) DESC FORMAT RowBinary",
        MAX_NAMED_WINDOWS + 1, period, period, (uint64_t)HOUR);
}

bool source_find_sums(struct source *source, struct error *err)
{
    AUTO_FREE char *sql = spell_search(source->period);
    AUTO(http_response_deinit) struct http_response answer = {0};
    if (!ask(source, sql, &answer, err)) {
        log_detail("no sums to read: %s", err->cause);
        return clickhouse_is_unavailable(&answer);
    }
    struct strays strays = {0};
    bool is_whole = take_rows(source, &answer, take_hour, &strays, err);
    bool has_strays = strays.tags || strays.has_unnamed;
    source->has_sums = !has_strays || strlen(source->wanted) <= MAX_WANTED_SIZE;
    if (has_strays && source->has_sums)
        source->unsummed = spell_strays(&strays);
    array_free(strays.tags);
    return is_whole;
}

static void take_id(void *ids, struct cursor *rows)
{
    array_push(*(uint64_t **)ids, cursor_u64(rows));
}

bool source_list_windows(struct source *source, const struct condition *where, uint64_t **ids,
                         struct error *err)
{
    AUTO_FREE char *from =
        source_spell(source, &(struct scan){GRAIN_LABELS, where, .columns = "window_id",
                                            .group_by = "window_id"});
    AUTO_FREE char *sql =
        xasprintf("SELECT window_id FROM %s ORDER BY window_id LIMIT %d FORMAT RowBinary", from,
                  MAX_LISTED_RECORDINGS);
    return source_ask_rows(source, sql, take_id, ids, err);
}
