/* Statements, the schema, and inserts. */
#include "servers/clickhouse/clickhouse.h"

#include <ctype.h>
#include <event2/http.h>
#include <inttypes.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/shortage.h"
#include "base/text.h"
#include "base/util.h"
#include "profile/labels.h"
#include "profile/names.h"
#include "servers/clickhouse/rowbinary.h"
#include "servers/clickhouse/summary.h"
#include "servers/push.h"

EMBED_FILE(clickhouse_schema, "user/servers/clickhouse/clickhouse.sql");
EMBED_FILE(clickhouse_sums_schema, "user/servers/clickhouse/sums.sql");

#define DEFAULT_MAX_QUERY_SIZE (256 * KIB)
#define CODE_PREFIX "Code: "
#define WAIT_SETTING "wait_for_async_insert"
#define CANCEL_SETTINGS "&readonly=2&cancel_http_readonly_queries_on_client_close=1"
#define QUERY_PREFIX "pybpf-%016" PRIx64 "-"
/* The columns are named so that owners may add their own. */
#define SHARED_COLUMNS                                                                             \
    "day, start_ns, window_id, duration_ns, mode, rate, sampler, overrun, torn, unreadable, cut, " \
    "position, label_keys, label_values"
#define INSERT_SAMPLES                                                                             \
    "INSERT INTO pybpf_samples (" SHARED_COLUMNS ", stack_id, samples, nanoseconds) "              \
    "FORMAT RowBinary"
#define INSERT_SUMS "INSERT INTO pybpf_sums (" SHARED_COLUMNS ", " SUMS_COLUMNS ") FORMAT RowBinary"
#define INSERT_STACKS                                                                              \
    "INSERT INTO pybpf_stacks (day, stack_id, kinds, names, files, short_files, binaries, lines, " \
    "first_lines) FORMAT RowBinary"

enum exception {
    NO_SUCH_COLUMN = 16,
    UNKNOWN_TABLE = 60,
    UNKNOWN_DATABASE = 81,
    UNKNOWN_SETTING = 115,
    READONLY = 164,
    DATABASE_ACCESS_DENIED = 291,
    QUERY_IS_PROHIBITED = 392,
    SETTING_CONSTRAINT_VIOLATION = 452,
    ACCESS_DENIED = 497,
};

static uint64_t add_stack(struct clickhouse_batch *batch, const struct profile *window,
                          stack_id stack)
{
    uint16_t day = row_day_of(profile_info(window)->start_unix);
    size_t row_start = array_length(batch->stacks);
    row_put_uint(&batch->stacks, day, sizeof(day));
    row_put_uint(&batch->stacks, 0, sizeof(uint64_t));
    size_t frames_start = array_length(batch->stacks);
    row_put_stack(&batch->stacks, window, profile_stack(window, stack));

    uint8_t *frames = batch->stacks + frames_start;
    uint64_t id = hash_bytes(frames, array_length(batch->stacks) - frames_start);
    memcpy(frames - sizeof(id), &id, sizeof(id));
    const uint64_t *last_day = map_find(&batch->stack_days, id);
    if (last_day && *last_day == day)
        array_resize(batch->stacks, row_start);
    map_put(&batch->stack_days, id, day);
    return id;
}

enum profile_mode clickhouse_mode_named(const char *name)
{
    enum profile_mode mode = 0;
    while (mode < PROFILE_UNKNOWN && !text_equal(name, profile_mode_name(mode)))
        mode++;
    return mode;
}

void clickhouse_batch_add(struct clickhouse_batch *batch, uint64_t window_id,
                          const struct profile *window)
{
    AUTO(label_set_deinit) struct label_set labels = {0};
    AUTO_FREE uint64_t *stack_ids = xcalloc(profile_stack_count(window), sizeof(*stack_ids));
    struct extent_text extent = extent_spell(profile_info(window)->extent);
    size_t count;
    const struct sample *totals = profile_totals(window, &count);
    /* An idle window has one row, of no samples, since its length counts. */
    for (size_t i = 0; i < MAX(count, 1); i++) {
        const struct sample *sample = count ? &totals[i] : &(struct sample){0};
        if (!stack_ids[sample->stack])
            stack_ids[sample->stack] = add_stack(batch, window, sample->stack);
        label_set_fill(&labels, window, sample);
        row_put_window(&batch->samples, window_id, window);
        row_put_uint(&batch->samples, i, sizeof(uint32_t));
        row_put_sample_labels(&batch->samples, &labels, &extent);
        row_put_uint(&batch->samples, stack_ids[sample->stack], sizeof(uint64_t));
        row_put_uint(&batch->samples, sample->count, sizeof(uint64_t));
        row_put_uint(&batch->samples, sample->value, sizeof(uint64_t));
    }
    summary_put(&batch->sums, window_id, window, stack_ids);
}

void clickhouse_batch_deinit(struct clickhouse_batch *batch)
{
    array_free(batch->samples);
    array_free(batch->stacks);
    array_free(batch->sums);
    map_free(&batch->stack_days);
}

static const char *find_code(const char *text)
{
    const char *at = strstr(text, CODE_PREFIX);
    return at && isdigit((unsigned char)at[strlen(CODE_PREFIX)]) ? at : NULL;
}

/* An exception is the whole body, or lines that end it after some rows. NULL when there is none. */
static const char *exception_text(const struct http_response *response)
{
    const char *body = response->body;
    if (!response->status)
        return NULL;
    if (text_starts_with(body, CODE_PREFIX))
        return find_code(body);
    const char *last_zero = memrchr(body, '\0', array_length(body));
    const char *tail = last_zero ? last_zero + 1 : body;
    return text_ends_with(tail, "\n") && strcasestr(tail, "exception") ? find_code(tail) : NULL;
}

/* 0 unless the answer is one of the server's exceptions. */
static long exception_code(const struct http_response *response)
{
    const char *header = http_header(response, "X-ClickHouse-Exception-Code:");
    if (header)
        return strtol(header, NULL, 10) ?: -1;
    const char *text = exception_text(response);
    return text ? strtol(text + strlen(CODE_PREFIX), NULL, 10) ?: -1 : 0;
}

bool clickhouse_has_refused(const struct http_response *response)
{
    return response->status && exception_code(response);
}

bool clickhouse_lacks_tables(const struct http_response *response)
{
    long code = exception_code(response);
    return code == UNKNOWN_TABLE || code == UNKNOWN_DATABASE;
}

bool clickhouse_is_unavailable(const struct http_response *response)
{
    long code = exception_code(response);
    return clickhouse_lacks_tables(response) || code == ACCESS_DENIED ||
           code == DATABASE_ACCESS_DENIED;
}

/* The status 200 may have gone out before the statement failed. Every release signs its answers
 * with some header of its own. */
static bool check_success(const struct server *server, const struct http_response *response,
                          struct error *err)
{
    long code = exception_code(response);
    if (!code)
        return http_header(response, "X-ClickHouse-") ||
               http_refuse_stranger(server, response, err);
    AUTO_FREE char *bare = xasprintf("exception %ld", code);
    http_quote(server, response->status, exception_text(response) ?: bare, err);
    err->code = EAGAIN;
    return false;
}

/* Most exceptions come with the status 500, even those that no later try can cure. */
static bool post(const struct server *server, const struct http_request *request,
                 struct http_response *response, struct error *err)
{
    static const long lasting[] = {
        NO_SUCH_COLUMN,
        UNKNOWN_TABLE,
        UNKNOWN_DATABASE,
        UNKNOWN_SETTING,
        READONLY,
        ACCESS_DENIED,
        DATABASE_ACCESS_DENIED,
        SETTING_CONSTRAINT_VIOLATION,
        QUERY_IS_PROHIBITED,
    };
    if (http_post(server, request, response, err) && check_success(server, response, err))
        return true;
    for (size_t i = 0; i < COUNT_OF(lasting); i++)
        if (exception_code(response) == lasting[i])
            err->code = 0;
    return false;
}

static bool query_with(const struct server *server, const char *sql, const char *settings,
                       struct http_response *response, struct error *err)
{
    AUTO_FREE char *id = server->query_tag ? xasprintf("&query_id=" QUERY_PREFIX "%" PRIu64,
                                                       server->query_tag, clock_now())
                                           : xstrdup("");
    /* A read-only user may not raise that limit, so it is asked for only where it is needed. */
    AUTO_FREE char *room = strlen(sql) < DEFAULT_MAX_QUERY_SIZE
                               ? xstrdup("")
                               : xasprintf("&max_query_size=%zu", 2 * strlen(sql));
    /* Or else a failure halfway would come after the status 200. */
    AUTO_FREE char *target =
        xasprintf("/?database=%s&wait_end_of_query=1%s%s%s", server->path, room, id, settings);
    struct http_request request = {.target = target, .body = sql, .body_size = strlen(sql)};
    return post(server, &request, response, err);
}

bool clickhouse_query(const struct server *server, const char *sql, struct http_response *response,
                      struct error *err)
{
    return query_with(server, sql, "", response, err);
}

bool clickhouse_select(const struct server *server, const char *sql, bool *refuses_settings,
                       struct http_response *response, struct error *err)
{
    if (!*refuses_settings) {
        if (query_with(server, sql, CANCEL_SETTINGS, response, err))
            return true;
        long code = exception_code(response);
        *refuses_settings =
            code == UNKNOWN_SETTING || code == READONLY || code == SETTING_CONSTRAINT_VIOLATION;
    }
    return *refuses_settings && clickhouse_query(server, sql, response, err);
}

/* For an old release, and for a user who may change no setting. */
static void cancel(const struct server *server)
{
    AUTO(http_response_deinit) struct http_response response = {0};
    AUTO_FREE char *sql =
        xasprintf("KILL QUERY WHERE query_id LIKE '" QUERY_PREFIX "%%' ASYNC", server->query_tag);
    struct http_request request = {"/", sql, strlen(sql), .is_impatient = true};
    http_post(server, &request, &response, &(struct error){0});
}

const struct server_reader clickhouse_reader = {
    clickhouse_load, clickhouse_sum, clickhouse_list_keys, clickhouse_find_arrivals, cancel};

bool clickhouse_create(const struct server *server, const char *schema,
                       struct http_response *response, struct error *err)
{
    AUTO_FREE char *sql = xasprintf("CREATE DATABASE IF NOT EXISTS `%s`", server->path);
    struct http_request request = {.target = "/", .body = sql, .body_size = strlen(sql)};
    /* A user may be allowed to create tables but no database, so only the tables must succeed. */
    http_post(server, &request, response, err);

    for (const char *at = schema, *end; (end = strchr(at, ';')); at = end + 1) {
        AUTO_FREE char *statement = xasprintf("%.*s", (int)(end - at), at);
        if (!clickhouse_query(server, statement, response, err))
            return error_prefix(err, "cannot create the tables");
    }
    return true;
}

static bool create_tables(const struct server *server, struct error *err)
{
    AUTO(http_response_deinit) struct http_response response = {0};
    if (!clickhouse_create(server, clickhouse_schema, &response, err))
        return false;
    clickhouse_prepare_incidents(server);
    return true;
}

struct inserter {
    const struct server *server;
    struct http_response response;
    bool is_old; /* the release has no asynchronous inserts */
};

/* Without these settings, a Distributed table answers before its shards have the rows, and an
 * asynchronous insert may answer while they are only in memory. */
static bool insert(struct inserter *inserter, const char *statement, const uint8_t *rows,
                   struct error *err)
{
    const struct server *server = inserter->server;
    struct http_response *response = &inserter->response;
    AUTO_FREE char *query = evhttp_encode_uri(statement);
    if (!query)
        out_of_memory();
    AUTO_FREE char *target =
        xasprintf("/?database=%s&insert_distributed_sync=1%s&query=%s", server->path,
                  inserter->is_old ? "" : "&" WAIT_SETTING "=1", query);
    struct http_request request = {target, rows, array_length(rows), .compress = true};
    if (post(server, &request, response, err))
        return !array_length(response->body) || http_refuse_stranger(server, response, err);
    /* The refusal tells an old release, since a user who may only insert cannot look settings up.
     */
    if (inserter->is_old || exception_code(response) != UNKNOWN_SETTING ||
        !strstr(response->body, WAIT_SETTING))
        return false;
    inserter->is_old = true;
    return insert(inserter, statement, rows, err);
}

bool clickhouse_insert(const struct server *server, const char *statement, const uint8_t *rows,
                       struct http_response *response, struct error *err)
{
    struct inserter inserter = {server, .response = *response};
    bool inserted = insert(&inserter, statement, rows, err);
    *response = inserter.response;
    return inserted;
}

/* Stacks go first, so that no reader meets a sample without its stack. */
static bool insert_batch(struct inserter *inserter, const struct clickhouse_batch *batch,
                         struct error *err)
{
    return insert(inserter, INSERT_STACKS, batch->stacks, err) &&
           insert(inserter, INSERT_SAMPLES, batch->samples, err);
}

/* Sums go last, so that a window which has them is whole. Readers do without them, so a refusal is
 * no failure; but where the answer is lost, the batch must be sent again. */
static bool insert_sums(struct push *push, struct inserter *inserter, const uint8_t *rows,
                        struct error *err)
{
    struct http_response *response = &inserter->response;
    if (insert(inserter, INSERT_SUMS, rows, err) ||
        (clickhouse_lacks_tables(response) &&
         clickhouse_create(push->server, clickhouse_sums_schema, response, err) &&
         insert(inserter, INSERT_SUMS, rows, err)))
        return true;
    if (!clickhouse_has_refused(response))
        return false;
    error_prefix(err, "the samples went without their sums, and will be slower to read");
    if (err->code != EAGAIN)
        error_remedy(err, "push an empty directory as a user who may create tables, and let this "
                          "one insert into pybpf_sums");
    push->result->sums_refused = *err;
    return true;
}

/* Creates the database and its tables if they are missing. Repeating an insert changes nothing. */
static bool send_batch(struct push *push, const struct clickhouse_batch *batch, struct error *err)
{
    struct inserter inserter = {.server = push->server};
    bool inserted = insert_batch(&inserter, batch, err) ||
                    (clickhouse_lacks_tables(&inserter.response) &&
                     create_tables(push->server, err) && insert_batch(&inserter, batch, err));
    inserted = inserted && insert_sums(push, &inserter, batch->sums, err);
    http_response_deinit(&inserter.response);
    return inserted;
}

/* Sends a batch of the windows from `*next` on. */
static bool push_batch(struct push *push, size_t *next, struct error *err)
{
    AUTO(clickhouse_batch_deinit) struct clickhouse_batch batch = {0};
    AUTO_ARRAY uint64_t *ids = NULL;
    while (*next < array_length(push->pending) && array_length(ids) < BATCH_WINDOWS &&
           array_length(batch.samples) + array_length(batch.stacks) < BATCH_BYTES) {
        const struct window_file *window = &push->pending[(*next)++];
        AUTO(profile_destroyp) struct profile *profile = push_read_window(push, window);
        if (profile) {
            clickhouse_batch_add(&batch, window->id, profile);
            array_push(ids, window->id);
        }
    }
    if (!send_batch(push, &batch, err))
        return false;
    array_each(id, ids)
        if (!push_note_sent(push, *id, err))
            return false;
    return true;
}

bool clickhouse_push(struct push *push, struct error *err)
{
    /* The first push creates the tables even when it has nothing for them. */
    if (!push->pending && !map_length(&push->ledger.states)) {
        if (!send_batch(push, &(struct clickhouse_batch){0}, err))
            return false;
        clickhouse_prepare_incidents(push->server);
    }
    /* These go first, since retention spares a window only until its samples are sent. */
    if (!clickhouse_push_incidents(push, err))
        return false;
    for (size_t next = 0; next < array_length(push->pending);)
        if (!push_batch(push, &next, err))
            return false;
    return true;
}
