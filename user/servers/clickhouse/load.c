/* Three queries load a selection: the sums, the windows that they came from, and their stacks. Each
 * sees at least the rows that the one before saw. Sums are kept apart by "bucket": windows that
 * have the same mode, rate, sampler and extent, and the same start if times or runs are wanted. */
#include <inttypes.h>

#include "base/array.h"
#include "base/text.h"
#include "base/util.h"
#include "profile/copier.h"
#include "profile/labels.h"
#include "profile/names.h"
#include "servers/clickhouse/clickhouse.h"
#include "servers/clickhouse/rowbinary.h"
#include "servers/clickhouse/spell.h"
#include "servers/clickhouse/tables.h"
#include "store/merge.h"

#define EXTENT "label_values[indexOf(label_keys, '" LABEL_EXTENT "')]"
/* For one query. It bounds the size of the statement, and of the answer. */
#define MAX_STACKS 5000

struct load {
    struct tables tables;
    struct merge *merge;
    struct profile *catalogue;    /* every stack that the sums name */
    struct map stacks;            /* from the server's ids to the catalogue's */
    struct profile_info *buckets; /* array; the strings are the catalogue's */
    struct map bucket_indexes;
};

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

/* The labels are the values of those to group by; under `keep_labels`, every key and value. */
static bool ask_sums(struct load *load, struct http_response *answer, struct error *err)
{
    const struct selection *selection = load->merge->selection;
    const char *const *keys = selection->keep_labels ? NULL : selection->group_by;
    AUTO_FREE char *labels = selection->keep_labels ? xstrdup(", label_keys, label_values")
                                                    : tables_spell_values("v", keys);
    AUTO_FREE char *key = spell_bucket_key(load->merge, EXTENT);
    AUTO_FREE char *group_by = xasprintf("bucket, stack_id%s", labels);
    AUTO_FREE char *columns =
        xasprintf("%s AS bucket, stack_id, sum(samples) AS ticks, sum(toFloat64(ns)) AS amount, "
                  "min(start_ns) AS earliest, max(start_ns) AS latest%s",
                  key, labels);
    AUTO_FREE char *from = tables_spell(
        &load->tables, &(struct table_scan){GRAIN_STACK, selection->where, selection->kinds, keys,
                                            selection->keep_labels, .columns = columns, group_by});
    AUTO_FREE char *sql =
        xasprintf("SELECT bucket, stack_id, sum(ticks), sum(amount), min(earliest) AS first, "
                  "max(latest)%s FROM %s GROUP BY %s ORDER BY %sbucket FORMAT RowBinary",
                  labels, from, group_by, selection->keep_runs == KEEP_ALL_RUNS ? "first, " : "");
    return tables_ask(&load->tables, sql, answer, err);
}

/* What lies between a row's bucket and its labels. */
struct stack_sum {
    uint64_t stack_id, ticks, amount;
    struct lifetime seen;
};

static struct stack_sum take_stack_sum(struct cursor *rows)
{
    struct stack_sum sum = {.stack_id = cursor_u64(rows)};
    sum.ticks = cursor_u64(rows);
    sum.amount = row_take_sum(rows);
    sum.seen.first = cursor_u64(rows);
    sum.seen.last = cursor_u64(rows);
    return sum;
}

static void take_bucket(void *context, struct cursor *rows)
{
    struct load *load = context;
    struct profile_info info = {0};
    map_put(&load->bucket_indexes, cursor_u64(rows), array_length(load->buckets));
    const char *mode = profile_string(load->catalogue, row_take_string(rows, load->catalogue));
    info.mode = clickhouse_mode_named(mode);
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
#define WINDOW                                                                                     \
    "window_id, mode, rate, sampler, start_ns, duration_ns, overrun, torn, unreadable, cut"
    AUTO_FREE char *key = spell_bucket_key(load->merge, "extent");
    AUTO_FREE char *from =
        tables_spell(&load->tables,
                     &(struct table_scan){GRAIN_LABELS, load->merge->selection->where,
                                          .columns = WINDOW ", max(" EXTENT ") AS extent", WINDOW});
    AUTO_FREE char *sql = xasprintf(
        "SELECT %s AS bucket, any(mode), any(rate), any(sampler), any(extent), min(start_ns), "
        "max(start_ns + duration_ns), sum(overrun), sum(torn), sum(unreadable), sum(cut), count(), "
        "sum(duration_ns) FROM %s GROUP BY bucket FORMAT RowBinary",
        key, from);
    return tables_ask_rows(&load->tables, sql, take_bucket, load, err);
}

static void take_stack(void *context, struct cursor *rows)
{
    struct load *load = context;
    uint64_t id = cursor_u64(rows);
    map_put(&load->stacks, id, row_take_stack(rows, load->catalogue));
}

/* `ids` are sorted, so each query reads its own stretch of the table. */
static bool ask_stacks(struct load *load, const uint64_t *ids, size_t count, struct lifetime starts,
                       struct error *err)
{
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    fprintf(out,
            "SELECT stack_id, kinds, names, files, short_files, binaries, lines, first_lines "
            "FROM pybpf_stacks PREWHERE stack_id >= %" PRIu64 " AND stack_id <= %" PRIu64 " AND ",
            ids[0], ids[count - 1]);
    sql_put_days(starts, out);
    fputs(" AND stack_id IN ", out);
    sql_put_ids(ids, count, out);
    fputs(" LIMIT 1 BY stack_id FORMAT RowBinary", out);
    AUTO_FREE char *sql = text_buffer_close(&buffer);
    return tables_ask_rows(&load->tables, sql, take_stack, load, err);
}

static int compare_ids(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Those of `wanted` that are still missing, from the days of `starts`. */
static bool load_stacks_of(struct load *load, const struct map *wanted, struct lifetime starts,
                           struct error *err)
{
    AUTO_ARRAY uint64_t *ids = NULL;
    for (size_t i = 0; wanted->entries && i < map_length(wanted); i++)
        if (!map_find(&load->stacks, wanted->entries[i].key))
            array_push(ids, wanted->entries[i].key);
    array_sort(ids, compare_ids);
    for (size_t i = 0; i < array_length(ids); i += MAX_STACKS)
        if (!ask_stacks(load, ids + i, MIN(array_length(ids) - i, MAX_STACKS), starts, err))
            return false;
    return true;
}

static void skip_strings(struct cursor *rows, size_t count)
{
    while (count--)
        cursor_take(rows, row_take_length(rows));
}

/* A stack has a row on each day that has its samples, unless someone deleted that one. */
static bool load_stacks(struct load *load, struct cursor sums, struct error *err)
{
    const struct selection *selection = load->merge->selection;
    AUTO(map_free) struct map wanted = {0};
    struct lifetime starts = {UINT64_MAX, 0};
    while (cursor_left(&sums)) {
        cursor_u64(&sums);
        struct stack_sum sum = take_stack_sum(&sums);
        map_put(&wanted, sum.stack_id, 0);
        starts.first = MIN(starts.first, sum.seen.first);
        starts.last = MAX(starts.last, sum.seen.last);
        if (selection->keep_labels)
            skip_strings(&sums, row_take_length(&sums));
        skip_strings(&sums, selection->keep_labels ? row_take_length(&sums)
                                                   : array_length(selection->group_by));
    }
    return tables_check_rows(&load->tables, &sums, err) &&
           load_stacks_of(load, &wanted, starts, err) &&
           load_stacks_of(load, &wanted, (struct lifetime){0, UINT64_MAX}, err);
}

static void take_period(void *merge, struct cursor *rows)
{
    struct lifetime span = {.first = cursor_u64(rows)};
    span.last = cursor_u64(rows);
    merge_note_period(merge, span, cursor_u64(rows));
}

static bool load_period(struct load *load, struct error *err)
{
    const char *window = "window_id, start_ns, duration_ns";
    AUTO_FREE char *from = tables_spell(
        &load->tables, &(struct table_scan){GRAIN_WINDOW, .takes_counted = true, window, window});
    AUTO_FREE char *sql = xasprintf("SELECT min(start_ns), max(start_ns + duration_ns), "
                                    "sum(duration_ns) FROM %s FORMAT RowBinary",
                                    from);
    return tables_ask_rows(&load->tables, sql, take_period, load->merge, err);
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
    struct stack_sum sum = take_stack_sum(rows);
    const uint64_t *stack = map_find(&load->stacks, sum.stack_id);
    struct sample sample = {.count = sum.ticks, .value = sum.amount};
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
    lifetimes_extend(lifetimes, sample.stack, sum.seen);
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
    if (!tables_check_rows(&load->tables, rows, err))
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
    tables_deinit(&load->tables);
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
    AUTO(interner_free) struct interner keys = {0};
    if (merge_lacks_a_label(load->merge) &&
        !tables_list_keys(&load->tables, (struct table_scan){.takes_counted = true}, &keys, err))
        return false;
    array_each(key, keys.items)
        merge_note_label_key(load->merge, key->data);
    return true;
}

static bool load_samples(const struct server *server, struct merge *merge, const uint64_t *counted,
                         uint64_t **ids, struct error *err)
{
    AUTO(load_deinit) struct load load = {.merge = merge, .catalogue = profile_create()};
    tables_init(&load.tables, server, merge->selection, counted);
    AUTO(http_response_deinit) struct http_response sums = {0};
    if (!tables_find_sums(&load.tables, err) || !ask_sums(&load, &sums, err))
        return false;
    struct cursor rows = cursor_over(sums.body, array_length(sums.body));
    if (!load_buckets(&load, err) || !load_stacks(&load, rows, err) ||
        (ids && !tables_list_windows(&load.tables, merge->selection->where, ids, err)))
        return false;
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
