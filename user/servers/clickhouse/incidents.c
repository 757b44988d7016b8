/* Incidents have a table of their own, which an older database lacks and a user may have no right
 * to. So the ledger keeps them apart from their windows' samples, which never wait for that. */
#include <inttypes.h>

#include "base/array.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/text.h"
#include "formats/pprof.h"
#include "profile/copier.h"
#include "profile/names.h"
#include "servers/clickhouse/clickhouse.h"
#include "servers/clickhouse/rowbinary.h"
#include "servers/clickhouse/spell.h"
#include "servers/push.h"
#include "store/incidents.h"

EMBED_FILE(clickhouse_incident_schema, "user/servers/clickhouse/incidents.sql");

#define INSERT_INCIDENTS                                                                           \
    "INSERT INTO pybpf_incidents (day, start_ns, window_id, mode, left_out, position, time_ns, "   \
    "kind, cause, length_ns, label_keys, label_values, stack, pprof) FORMAT RowBinary"

static void put_cause(uint8_t **rows, const struct incident *incident)
{
    if (incident->kind == INCIDENT_STALL)
        row_put_string(rows, stall_cause_name(incident->stall.cause));
    else if (incident->kind != INCIDENT_DEATH || !incident->death.signal)
        row_put_string(rows, "");
    else
        row_put_string(rows,
                       incident->death.is_oom ? "oom" : signal_name(incident->death.signal).text);
}

static void put_first_stack(uint8_t **rows, const struct profile *window,
                            const struct incident *incident)
{
    struct stack stack = profile_stack(window, incident->threads ? incident->threads[0].stack : 0);
    row_put_length(rows, stack.depth);
    for (size_t i = 0; i < stack.depth; i++) {
        AUTO_FREE char *label = frame_label(window, profile_frame(window, stack.frames[i]));
        row_put_string(rows, label);
    }
}

static void put_pprof(uint8_t **rows, const struct profile *window, const struct incident *incident)
{
    AUTO(profile_destroyp) struct profile *alone = profile_create();
    AUTO(copier_deinit) struct copier copier;
    copier_init(&copier, window, alone);
    copier_info(&copier);
    struct incident_log *log = profile_edit_incidents(alone);
    incident_log_add(log, copier_incident(&copier, incident));
    memcpy(log->left_out, profile_incidents(window)->left_out, sizeof(log->left_out));
    AUTO_ARRAY uint8_t *bytes = pprof_encode(alone);
    row_put_length(rows, array_length(bytes));
    memcpy(array_extend(*rows, array_length(bytes)), bytes, array_length(bytes));
}

static void put_incidents(uint8_t **rows, uint64_t window_id, const struct profile *window)
{
    const struct incident_log *log = profile_incidents(window);
    AUTO(label_set_deinit) struct label_set labels = {0};
    array_each(incident, log->incidents) {
        row_put_window_key(rows, window_id, window);
        row_put_string(rows, profile_mode_name(profile_info(window)->mode));
        row_put_uint(rows, incident_log_left_out(log), sizeof(uint64_t));
        row_put_uint(rows, incident - log->incidents, sizeof(uint32_t));
        row_put_uint(rows, incident->time_unix, sizeof(uint64_t));
        row_put_string(rows, incident_kind_name(incident->kind));
        put_cause(rows, incident);
        row_put_uint(rows, incident->kind == INCIDENT_STALL ? incident->stall.length : 0,
                     sizeof(uint64_t));
        label_set_fill(&labels, window, &(struct sample){.origin = incident->origin});
        row_put_labels(rows, &labels);
        put_first_stack(rows, window, incident);
        put_pprof(rows, window, incident);
    }
}

static bool create_table(const struct server *server, struct http_response *response,
                         struct error *err)
{
    return clickhouse_create(server, clickhouse_incident_schema, response, err);
}

static bool send_rows(const struct server *server, const uint8_t *rows,
                      struct http_response *response, struct error *err)
{
    return clickhouse_insert(server, INSERT_INCIDENTS, rows, response, err) ||
           (clickhouse_lacks_tables(response) && create_table(server, response, err) &&
            clickhouse_insert(server, INSERT_INCIDENTS, rows, response, err));
}

void clickhouse_prepare_incidents(const struct server *server)
{
    struct error err;
    AUTO(http_response_deinit) struct http_response response = {0};
    if (!create_table(server, &response, &err))
        log_detail("no table for incidents: %s", err.cause);
}

/* Sends those of a batch of the windows from `*next` on. What is wrong with a window is for the
 * push of its samples to say. */
static bool push_batch(struct push *push, size_t *next, struct http_response *response,
                       struct error *err)
{
    AUTO_ARRAY uint8_t *rows = NULL;
    AUTO_ARRAY uint64_t *ids = NULL;
    while (*next < array_length(push->with_incidents) && array_length(ids) < BATCH_WINDOWS &&
           array_length(rows) < BATCH_BYTES) {
        const struct window_file *window = &push->with_incidents[(*next)++];
        AUTO(input_deinit) struct input input = {0};
        if (window_read(&push->store, window, &input, err)) {
            AUTO(profile_destroyp)
            struct profile *harmless = copy_without_command_lines(input.profile);
            put_incidents(&rows, window->id, harmless);
            array_push(ids, window->id);
        }
    }
    if (rows && !send_rows(push->server, rows, response, err))
        return false;
    array_each(id, ids)
        if (!ledger_note(&push->ledger, ledger_key_of_incidents(*id), LEDGER_DELIVERED, err))
            return false;
    return true;
}

bool clickhouse_push_incidents(struct push *push, struct error *err)
{
    for (size_t next = 0; next < array_length(push->with_incidents);) {
        AUTO(http_response_deinit) struct http_response response = {0};
        if (push_batch(push, &next, &response, err))
            continue;
        if (!clickhouse_has_refused(&response))
            return false;
        error_prefix(err, "incidents stay in %s until a push can send them", push->store.path);
        if (err->code != EAGAIN)
            error_remedy(err, "push an empty directory as a user who may create tables, and let "
                              "this one insert into pybpf_incidents");
        push->result->incidents_held = *err;
        break;
    }
    return true;
}

struct incident_load {
    const struct server *server;
    struct merge *merge;
    uint64_t window_id; /* of the row before */
};

static bool take_row(struct incident_load *load, struct cursor *rows, struct error *err)
{
    uint64_t window_id = cursor_u64(rows);
    size_t size = row_take_length(rows);
    const char *bytes = cursor_take(rows, size);
    AUTO(input_deinit) struct input input = {.max_memory = load->merge->selection->max_memory};
    if (rows->failed || !input_parse(&input, bytes, size, err))
        return error_set(err, "the answer from %s does not fit pybpf's tables",
                         load->server->origin);
    struct incident_log *log = profile_edit_incidents(input.profile);
    if (window_id == load->window_id)
        memset(log->left_out, 0, sizeof(log->left_out));
    load->window_id = window_id;
    return merge_add_incidents(load->merge, input.profile, err);
}

/* A list is of the incidents that began in the period, and a page has those of its windows. */
static char *spell_query(const struct selection *selection, const uint64_t *counted)
{
    AUTO_ARRAY struct condition *where = NULL;
    bool is_list = selection->incidents == LIST_INCIDENTS;
    array_each(condition, selection->where)
        if (!is_list || !text_equal(condition->key, INCIDENT_KIND_KEY))
            array_push(where, *condition);
    AUTO_FREE char *period = sql_spell_period(selection, is_list ? "time_ns" : "start_ns");
    AUTO_FREE char *filter = sql_spell_filter(where, period, counted);
    return xasprintf("SELECT window_id, pprof FROM pybpf_incidents FINAL WHERE %s "
                     "ORDER BY start_ns, window_id, position FORMAT RowBinary",
                     filter);
}

/* Samples are shown without their incidents, but an empty list would be a claim. */
static bool go_without(const struct incident_load *load, const struct http_response *answer,
                       struct error *err)
{
    const struct selection *selection = load->merge->selection;
    bool is_list = selection->incidents == LIST_INCIDENTS;
    if (is_list && clickhouse_lacks_tables(answer)) {
        if (selection->may_lack_incidents) {
            log_warning("incidents are not marked: the database %s has no table of them",
                        load->server->path);
            return true;
        }
        error_set(err, "%s has no table of incidents in the database %s", load->server->origin,
                  load->server->path);
        return error_remedy(err, "check the name, or send some with `pybpf push`");
    }
    if (is_list || !clickhouse_has_refused(answer))
        return false;
    if (!clickhouse_lacks_tables(answer))
        log_warning("incidents are left out: %s", err->cause);
    return true;
}

bool clickhouse_load_incidents(const struct server *server, struct merge *merge,
                               const uint64_t *counted, struct error *err)
{
    struct incident_load load = {server, .merge = merge};
    AUTO(http_response_deinit) struct http_response answer = {0};
    AUTO_FREE char *sql = spell_query(merge->selection, counted);
    if (!clickhouse_query(server, sql, &answer, err))
        return go_without(&load, &answer, err);
    for (struct cursor rows = cursor_over(answer.body, array_length(answer.body));
         cursor_left(&rows);)
        if (!take_row(&load, &rows, err))
            return false;
    return true;
}
