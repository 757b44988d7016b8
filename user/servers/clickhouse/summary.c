#include "servers/clickhouse/summary.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/interner.h"
#include "base/util.h"
#include "profile/time_kind.h"
#include "servers/clickhouse/rowbinary.h"

/* Samples of one row. The strings are the window's. */
struct share {
    uint32_t position;
    enum time_kind kind;
    const char *service, *app, *endpoint;
    uint64_t stack_id, samples, nanoseconds;
};

struct summary {
    const struct profile *window;
    const char *host;
    struct interner rows; /* by position: the labels as RowBinary, and then a byte for the kind */
    struct share *parts;  /* array */
    struct label_set labels;
    uint8_t *scratch; /* array */
};

bool summary_omits(const char *key)
{
    return text_equal(key, LABEL_PID) || text_equal(key, LABEL_TID) ||
           text_equal(key, LABEL_IDENT) || text_equal(key, LABEL_THREAD_NAME);
}

static uint32_t position_of(struct summary *summary, enum time_kind kind)
{
    struct extent_text extent = extent_spell(profile_info(summary->window)->extent);
    array_each(label, summary->labels.items)
        if (summary_omits(label->key) || text_equal(label->key, LABEL_ENDPOINT))
            label->value = "";
    array_clear(summary->scratch);
    row_put_sample_labels(&summary->scratch, &summary->labels, &extent);
    array_push(summary->scratch, kind);
    return interner_add(&summary->rows, summary->scratch, array_length(summary->scratch));
}

static uint64_t value_of(const struct profile_info *info, const struct sample *sample)
{
    uint64_t value = sample->value;
    if (!value && info->rate && mode_is_time(info->mode) &&
        __builtin_mul_overflow(sample->count, MAX(SECOND / info->rate, 1), &value))
        return UINT64_MAX;
    return value;
}

static void add_sample(struct summary *summary, const struct sample *sample, uint64_t id)
{
    label_set_fill(&summary->labels, summary->window, sample);
    const char *host = label_set_get(&summary->labels, LABEL_HOST);
    if (strcmp(host, summary->host) > 0)
        summary->host = host;
    struct share part = {.kind = sample_time_kind(summary->window, sample),
                         .service = label_set_get(&summary->labels, LABEL_SERVICE),
                         .app = label_set_get(&summary->labels, LABEL_APP),
                         .endpoint = label_set_get(&summary->labels, LABEL_ENDPOINT),
                         .stack_id = id,
                         .samples = sample->count,
                         .nanoseconds = value_of(profile_info(summary->window), sample)};
    part.position = position_of(summary, part.kind);
    array_push(summary->parts, part);
}

static int by_row(const void *left, const void *right)
{
    return COMPARE(((const struct share *)left)->position, ((const struct share *)right)->position);
}

static int by_endpoint(const void *left, const void *right)
{
    const struct share *a = left, *b = right;
    return by_row(a, b) ?: strcmp(a->endpoint, b->endpoint);
}

static int by_stack(const void *left, const void *right)
{
    const struct share *a = left, *b = right;
    return by_endpoint(a, b) ?: COMPARE(a->stack_id, b->stack_id);
}

static void add_saturating(uint64_t *sum, uint64_t more)
{
    if (__builtin_add_overflow(*sum, more, sum))
        *sum = UINT64_MAX;
}

/* Gives an array, in which neighbours that compare equal have become one. */
static struct share *fold(const struct share *parts, size_t count,
                          int (*compare)(const void *, const void *))
{
    struct share *folded = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!folded || compare(&array_last(folded), &parts[i])) {
            array_push(folded, parts[i]);
            continue;
        }
        add_saturating(&array_last(folded).samples, parts[i].samples);
        add_saturating(&array_last(folded).nanoseconds, parts[i].nanoseconds);
    }
    return folded;
}

static void put_endpoints(uint8_t **rows, const struct share *parts)
{
    row_put_length(rows, array_length(parts));
    array_each(part, parts)
        row_put_string(rows, part->endpoint);
}

static void put_numbers(uint8_t **rows, const struct share *parts, size_t member)
{
    row_put_length(rows, array_length(parts));
    array_each(part, parts)
        row_put_uint(rows, *(const uint64_t *)((const char *)part + member), sizeof(uint64_t));
}

/* The columns from `position` on. */
static void put_row(uint8_t **rows, const struct summary *summary, const struct share *total,
                    const struct share *parts, size_t count)
{
    AUTO_ARRAY struct share *stacks = fold(parts, count, by_stack);
    AUTO_ARRAY struct share *endpoints = fold(parts, count, by_endpoint);
    struct interned labels = interner_get(&summary->rows, total->position);
    row_put_uint(rows, total->position, sizeof(uint32_t));
    memcpy(array_extend(*rows, labels.size - 1), labels.data, labels.size - 1);
    row_put_string(rows, summary->host);
    row_put_uint(rows, array_length(summary->parts), sizeof(uint32_t));
    row_put_string(rows, total->service);
    row_put_string(rows, total->app);
    row_put_string(rows, time_kind_name(total->kind));
    row_put_uint(rows, total->nanoseconds, sizeof(uint64_t));
    put_endpoints(rows, endpoints);
    put_numbers(rows, endpoints, offsetof(struct share, nanoseconds));
    put_endpoints(rows, stacks);
    put_numbers(rows, stacks, offsetof(struct share, stack_id));
    put_numbers(rows, stacks, offsetof(struct share, samples));
    put_numbers(rows, stacks, offsetof(struct share, nanoseconds));
}

static void summary_deinit(struct summary *summary)
{
    interner_free(&summary->rows);
    array_free(summary->parts);
    label_set_deinit(&summary->labels);
    array_free(summary->scratch);
}

void summary_put(uint8_t **rows, uint64_t window_id, const struct profile *window,
                 const uint64_t *stack_ids)
{
    AUTO(summary_deinit) struct summary summary = {window, .host = ""};
    each_total(total, window)
        add_sample(&summary, total, stack_ids[total->stack]);
    if (!summary.parts) /* as among the samples, an idle window has one row */
        add_sample(&summary, &(struct sample){0}, stack_ids[0]);
    array_sort(summary.parts, by_stack);

    size_t count = array_length(summary.parts), end = 0;
    AUTO_ARRAY struct share *totals = fold(summary.parts, count, by_row);
    array_each(total, totals) {
        size_t start = end;
        while (end < count && summary.parts[end].position == total->position)
            end++;
        row_put_window(rows, window_id, window);
        put_row(rows, &summary, total, summary.parts + start, end - start);
    }
}
