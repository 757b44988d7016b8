/* Three queries load a selection: the sums, the windows that they came from, and their stacks. Each
 * sees at least the rows that the one before saw. Sums are kept apart by "bucket": windows that
 * have the same mode, rate, sampler and extent, and the same start if times or runs are wanted. */
#include <inttypes.h>

#include "base/array.h"
#include "base/text.h"
#include "profile/copier.h"
#include "profile/labels.h"
#include "profile/names.h"
#include "servers/clickhouse/clickhouse.h"
#include "servers/clickhouse/rowbinary.h"
#include "store/merge.h"
#include "store/repeats.h"

#define EXTENT "label_values[indexOf(label_keys, '" LABEL_EXTENT "')]"

struct load {
    const struct server *server;
    struct merge *merge;
    char *period;              /* what follows WHERE for the chosen period, whatever the labels */
    char *filter;              /* and for the whole selection */
    struct profile *catalogue; /* every stack that the sums name */
    struct map stacks;         /* from the server's ids to the catalogue's */
    struct profile_info *buckets; /* array; the strings are the catalogue's */
    struct map bucket_indexes;
    uint64_t **ids; /* the caller's */
};

/* Hex digits are all that a key or a value ever adds to a statement. */
static void put_literal(const char *text, FILE *sql)
{
    fputs("unhex('", sql);
    for (; *text; text++)
        fprintf(sql, "%02x", (unsigned char)*text);
    fputs("')", sql);
}

static void put_label_value(const char *key, FILE *sql)
{
    if (text_equal(key, LABEL_MODE)) {
        fputs("mode", sql);
        return;
    }
    fputs("label_values[indexOf(label_keys, ", sql);
    put_literal(key, sql);
    fputs(")]", sql);
}

static void put_comparison(const struct condition *condition, FILE *sql)
{
    put_label_value(condition->key, sql);
    fputs(condition->negated ? " != " : " = ", sql);
    put_literal(condition->value, sql);
}

char *clickhouse_spell_period(const struct selection *selection, const char *column)
{
    if (!selection->until)
        return xasprintf("%s >= %" PRIu64, column, selection->since);
    return xasprintf("%s >= %" PRIu64 " AND %s < %" PRIu64, column, selection->since, column,
                     selection->until);
}

/* As one string, since a server limits the number of a statement's elements. */
static void put_exclusion(const uint64_t *ids, FILE *sql)
{
    fputs(" AND window_id NOT IN (SELECT toUInt64(arrayJoin(splitByChar(',', '", sql);
    array_each(id, ids)
        fprintf(sql, "%s%" PRIu64, id == ids ? "" : ",", *id);
    fputs("'))))", sql);
}

char *clickhouse_spell_filter(const struct condition *where, const char *period,
                              const uint64_t *counted)
{
    struct text_buffer buffer;
    FILE *sql = text_buffer_open(&buffer);
    fputs(period, sql);
    if (counted)
        put_exclusion(counted, sql);
    array_each(condition, where) {
        fputs(" AND (", sql);
        put_comparison(condition, sql);
        array_each(other, where) {
            if (other != condition && !condition->negated && !other->negated &&
                text_equal(other->key, condition->key)) {
                fputs(" OR ", sql);
                put_comparison(other, sql);
            }
        }
        fputc(')', sql);
    }
    return text_buffer_close(&buffer);
}

/* `extent` is the expression for a window's. The windows of a series differ in it as it is. */
static char *spell_bucket_key(const struct merge *merge, const char *extent)
{
    AUTO_FREE char *start = NULL;
    if (merge->selection->keep_times || merge->selection->keep_runs == KEEP_ALL_RUNS)
        start = xstrdup("start_ns");
    else if (merge->selection->keep_runs == KEEP_WHOLE_RUNS)
        start = xasprintf("if(%s = 'run', start_ns, 0)", extent);
    return xasprintf("cityHash64(mode, rate, sampler, %s, %s)", extent, start ?: "0");
}

/* The values of the labels to group by; under `keep_labels`, every label's key and value. */
static char *spell_label_columns(const struct selection *selection)
{
    struct text_buffer buffer;
    FILE *sql = text_buffer_open(&buffer);
    if (selection->keep_labels)
        fputs(", label_keys, label_values", sql);
    for (size_t i = 0; !selection->keep_labels && i < array_length(selection->group_by); i++) {
        fputs(", ", sql);
        put_label_value(selection->group_by[i], sql);
    }
    return text_buffer_close(&buffer);
}

static bool ask(const struct load *load, const char *sql, struct http_response *answer,
                struct error *err)
{
    if (clickhouse_query(load->server, sql, answer, err))
        return true;
    if (!clickhouse_lacks_tables(answer))
        return false;
    error_set(err, "%s has no profiles in the database %s", load->server->origin,
              load->server->path);
    return error_remedy(err, "check the name, or send some with `pybpf push`");
}

static bool check_rows(const struct load *load, const struct cursor *rows, struct error *err)
{
    return !rows->failed ||
           error_set(err, "the answer from %s does not fit pybpf's tables", load->server->origin);
}

/* Calls `take` for each row of the answer. */
static bool ask_rows(struct load *load, const char *sql,
                     void (*take)(struct load *, struct cursor *), struct error *err)
{
    AUTO(http_response_deinit) struct http_response answer = {0};
    if (!ask(load, sql, &answer, err))
        return false;
    struct cursor rows = cursor_over(answer.body, array_length(answer.body));
    while (cursor_left(&rows) && !rows.failed)
        take(load, &rows);
    return check_rows(load, &rows, err);
}

static bool ask_sums(const struct load *load, struct http_response *answer, struct error *err)
{
    /* Summed as floating point, since integers would wrap round in silence. */
    AUTO_FREE char *labels = spell_label_columns(load->merge->selection);
    AUTO_FREE char *key = spell_bucket_key(load->merge, EXTENT);
    bool by_window = load->merge->selection->keep_runs == KEEP_ALL_RUNS;
    AUTO_FREE char *sql =
        xasprintf("SELECT %s AS bucket, stack_id, sum(samples), sum(toFloat64(nanoseconds)), "
                  "min(start_ns) AS first, max(start_ns)%s FROM pybpf_samples FINAL WHERE %s "
                  "GROUP BY bucket, stack_id%s ORDER BY %sbucket FORMAT RowBinary",
                  key, labels, load->filter, labels, by_window ? "first, " : "");
    return ask(load, sql, answer, err);
}

static void take_bucket(struct load *load, struct cursor *rows)
{
    struct profile_info info = {0};
    map_put(&load->bucket_indexes, cursor_u64(rows), array_length(load->buckets));
    const char *mode = profile_string(load->catalogue, row_take_string(rows, load->catalogue));
    while (info.mode < PROFILE_UNKNOWN && !text_equal(mode, profile_mode_name(info.mode)))
        info.mode++;
    info.rate = cursor_u32(rows);
    info.sampler = row_take_string(rows, load->catalogue);
    info.extent =
        extent_parse(profile_string(load->catalogue, row_take_string(rows, load->catalogue)));
    info.start = info.start_unix = cursor_u64(rows);
    info.duration = cursor_u64(rows) - info.start;
    info.losses.overrun = cursor_u64(rows);
    info.losses.torn = cursor_u64(rows);
    info.losses.unreadable = cursor_u64(rows);
    info.losses.cut = cursor_u64(rows);
    info.runs = cursor_u64(rows);
    info.recorded = cursor_u64(rows);
    array_push(load->buckets, info);
}

static bool load_buckets(struct load *load, struct error *err)
{
    const char *window = "window_id, mode, rate, sampler, start_ns, duration_ns, overrun, torn, "
                         "unreadable, cut";
    AUTO_FREE char *key = spell_bucket_key(load->merge, "extent");
    AUTO_FREE char *sql = xasprintf(
        "SELECT %s AS bucket, any(mode), any(rate), any(sampler), any(extent), min(start_ns), "
        "max(start_ns + duration_ns), sum(overrun), sum(torn), sum(unreadable), sum(cut), count(), "
        "sum(duration_ns) FROM (SELECT %s, max(" EXTENT ") AS extent FROM pybpf_samples WHERE %s "
        "GROUP BY %s) GROUP BY bucket FORMAT RowBinary",
        key, window, load->filter, window);
    return ask_rows(load, sql, take_bucket, err);
}

static void take_stack(struct load *load, struct cursor *rows)
{
    uint64_t id = cursor_u64(rows);
    map_put(&load->stacks, id, row_take_stack(rows, load->catalogue));
}

static bool load_stacks(struct load *load, struct error *err)
{
    AUTO_FREE char *sql = xasprintf(
        "SELECT stack_id, any(kinds), any(names), any(files), any(short_files), any(binaries), "
        "any(lines), any(first_lines) FROM pybpf_stacks WHERE stack_id GLOBAL IN "
        "(SELECT DISTINCT stack_id FROM pybpf_samples WHERE %s) GROUP BY stack_id FORMAT RowBinary",
        load->filter);
    return ask_rows(load, sql, take_stack, err);
}

static void take_id(struct load *load, struct cursor *rows)
{
    array_push(*load->ids, cursor_u64(rows));
}

static bool load_ids(struct load *load, struct error *err)
{
    AUTO_FREE char *sql =
        xasprintf("SELECT window_id FROM pybpf_samples WHERE %s GROUP BY window_id "
                  "ORDER BY window_id LIMIT %d FORMAT RowBinary",
                  load->filter, MAX_LISTED_RECORDINGS);
    return ask_rows(load, sql, take_id, err);
}

static void take_period(struct load *load, struct cursor *rows)
{
    struct lifetime span = {.first = cursor_u64(rows)};
    span.last = cursor_u64(rows);
    merge_note_period(load->merge, span, cursor_u64(rows));
}

static bool load_period(struct load *load, struct error *err)
{
    AUTO_FREE char *sql =
        xasprintf("SELECT min(start_ns), max(start_ns + duration_ns), sum(duration_ns) "
                  "FROM (SELECT start_ns, duration_ns FROM pybpf_samples WHERE %s "
                  "GROUP BY window_id, start_ns, duration_ns) FORMAT RowBinary",
                  load->period);
    return ask_rows(load, sql, take_period, err);
}

static void take_label_key(struct load *load, struct cursor *rows)
{
    const char *key = profile_string(load->catalogue, row_take_string(rows, load->catalogue));
    if (!text_equal(key, LABEL_EXTENT))
        merge_note_label_key(load->merge, key);
}

/* Fills in the sample's origin and state. */
static void take_labels(const struct selection *selection, struct cursor *rows,
                        struct profile *profile, struct sample *sample)
{
    size_t count =
        selection->keep_labels ? row_take_length(rows) : array_length(selection->group_by);
    AUTO_ARRAY struct label *labels = NULL;
    for (size_t i = 0; i < count; i++)
        array_push(labels, (struct label){.key = selection->keep_labels
                                                     ? row_take_string(rows, profile)
                                                     : profile_intern_string(
                                                           profile, selection->group_by[i])});
    if (selection->keep_labels)
        rows->failed |= row_take_length(rows) != count;
    array_each(label, labels) {
        string_id value = row_take_string(rows, profile);
        label->value = text_equal(profile_string(profile, label->key), LABEL_EXTENT) ? 0 : value;
    }
    sample_set_labels(sample, profile, labels, count);
}

static void take_sum(const struct load *load, struct cursor *rows, struct copier *copier,
                     struct lifetime **lifetimes)
{
    const uint64_t *stack = map_find(&load->stacks, cursor_u64(rows));
    struct sample sample = {.count = cursor_u64(rows)};
    uint64_t bits = cursor_u64(rows);
    double value;
    memcpy(&value, &bits, sizeof(value));
    sample.value = value >= 0 && value < 1e19 ? (uint64_t)value : UINT64_MAX;
    struct lifetime seen = {.first = cursor_u64(rows)};
    seen.last = cursor_u64(rows);
    take_labels(load->merge->selection, rows, copier->to, &sample);
    if (stack) {
        sample.stack = copier_stack(copier, *stack, (struct stack){0});
    } else { /* someone deleted it */
        frame_id marker = profile_intern_named_frame(copier->to, FRAME_MARKER, "[unknown]");
        sample.stack = profile_intern_stack(copier->to, &marker, 1);
    }
    if (!sample.count)
        return;
    profile_add(copier->to, &sample);
    lifetimes_extend(lifetimes, sample.stack, seen);
}

static uint64_t peek_bucket(struct cursor rows)
{
    return cursor_u64(&rows);
}

/* Takes the rows of one bucket. */
static bool merge_bucket(const struct load *load, struct cursor *rows, struct error *err)
{
    AUTO(input_deinit) struct input input = {.profile = profile_create()};
    AUTO(copier_deinit) struct copier copier;
    copier_init(&copier, load->catalogue, input.profile);
    uint64_t key = peek_bucket(*rows);
    while (cursor_left(rows) && !rows->failed && peek_bucket(*rows) == key) {
        cursor_u64(rows);
        take_sum(load, rows, &copier, &input.lifetimes);
    }
    const uint64_t *index = map_find(&load->bucket_indexes, key);
    if (!check_rows(load, rows, err))
        return false;
    if (!index || !load->buckets) /* its partition was dropped between the queries */
        return true;
    struct profile_info *info = profile_edit_info(input.profile);
    *info = load->buckets[*index];
    info->sampler = copier_string(&copier, info->sampler);
    return merge_add_selected(load->merge, &input, err);
}

static void load_deinit(struct load *load)
{
    free(load->period);
    free(load->filter);
    profile_destroy(load->catalogue);
    map_free(&load->stacks);
    array_free(load->buckets);
    map_free(&load->bucket_indexes);
}

/* A sum that was asked for by a label's value proves that label. For the rest, the server is asked.
 */
static bool confirm_labels(struct load *load, bool has_sums, struct error *err)
{
    array_each(condition, load->merge->selection->where)
        if (has_sums && !condition->negated && *condition->value &&
            !text_equal(condition->key, LABEL_MODE))
            merge_note_label_key(load->merge, condition->key);
    AUTO_FREE char *sql = xasprintf("SELECT DISTINCT arrayJoin(label_keys) FROM pybpf_samples "
                                    "WHERE %s LIMIT 1000 FORMAT RowBinary",
                                    load->period);
    return !merge_lacks_a_label(load->merge) || ask_rows(load, sql, take_label_key, err);
}

static bool load_samples(const struct server *server, struct merge *merge, const uint64_t *counted,
                         uint64_t **ids, struct error *err)
{
    AUTO(load_deinit) struct load load = {.server = server, .merge = merge, .ids = ids};
    load.catalogue = profile_create();
    load.period = clickhouse_spell_period(merge->selection, "start_ns");
    load.filter = clickhouse_spell_filter(merge->selection->where, load.period, counted);
    AUTO(http_response_deinit) struct http_response sums = {0};
    if (!ask_sums(&load, &sums, err) || !load_buckets(&load, err) || !load_stacks(&load, err) ||
        (ids && !load_ids(&load, err)))
        return false;
    struct cursor rows = cursor_over(sums.body, array_length(sums.body));
    while (cursor_left(&rows))
        if (!merge_bucket(&load, &rows, err))
            return false;
    bool wants_period = merge->selection->keep_provenance && merge->selection->where;
    return (!wants_period || load_period(&load, err)) && confirm_labels(&load, load.buckets, err);
}

bool clickhouse_load(const struct server *server, struct merge *merge, const uint64_t *counted,
                     uint64_t **ids, struct error *err)
{
    enum kept_incidents incidents = merge->selection->incidents;
    return (incidents == LIST_INCIDENTS || load_samples(server, merge, counted, ids, err)) &&
           (!incidents || clickhouse_load_incidents(server, merge, counted, err));
}
