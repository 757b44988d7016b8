/* A window is noted in the ledger only once the server has said that it has it. */
#include "fleet/push.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "fleet/clickhouse.h"
#include "fleet/ledger.h"
#include "fleet/pyroscope.h"
#include "profile/copier.h"

/* Current ClickHouse releases refuse an insert that spans over 100 partitions. */
#define BATCH_WINDOWS 64
#define BATCH_BYTES (16 * MIB)
/* By default Pyroscope refuses older profiles, so asking again is of no use. */
#define PYROSCOPE_MAX_AGE (3600 * SECOND)

struct push {
    const struct server *server;
    struct push_result *result;
    struct store store;
    struct ledger ledger;
    struct window *pending; /* array */
};

/* NULL, after a warning, when the file is of no use. */
static struct profile *read_window(const struct push *push, const struct window *window)
{
    struct error err;
    AUTO(input_deinit) struct input input = {0};
    if (window_read(push->store.directory, window, &input, &err))
        return copy_without_command_lines(input.profile);
    if (err.code != ENOENT)
        log_warning("skipped %s/%s: %s", push->store.path, window->name, err.cause);
    return NULL;
}

static bool note_sent(struct push *push, uint64_t window_id, struct error *err)
{
    push->result->sent++;
    push->result->unsent--;
    return ledger_note(&push->ledger, window_id, LEDGER_DONE, err);
}

/* Sends a batch of the windows from `*next` on. */
static bool push_batch(struct push *push, size_t *next, struct error *err)
{
    AUTO(clickhouse_batch_deinit) struct clickhouse_batch batch = {0};
    AUTO_ARRAY uint64_t *ids = NULL;
    while (*next < array_length(push->pending) && array_length(ids) < BATCH_WINDOWS &&
           array_length(batch.samples) + array_length(batch.stacks) < BATCH_BYTES) {
        const struct window *window = &push->pending[(*next)++];
        AUTO(profile_destroyp) struct profile *profile = read_window(push, window);
        if (profile) {
            clickhouse_batch_add(&batch, window->id, profile);
            array_push(ids, window->id);
        }
    }
    if (!clickhouse_insert(push->server, &batch, err))
        return false;
    array_each(id, ids)
        if (!note_sent(push, *id, err))
            return false;
    return true;
}

static bool push_to_clickhouse(struct push *push, struct error *err)
{
    /* The first push creates the tables even when it has nothing for them. */
    if (!push->pending && !map_length(&push->ledger.parts))
        return clickhouse_insert(push->server, &(struct clickhouse_batch){0}, err);
    for (size_t next = 0; next < array_length(push->pending);)
        if (!push_batch(push, &next, err))
            return false;
    return true;
}

static bool push_parts(struct push *push, const struct window *window, struct error *err)
{
    AUTO(profile_destroyp) struct profile *profile = read_window(push, window);
    if (!profile)
        return true;
    AUTO(pyroscope_free_parts) struct pyroscope_part *parts = pyroscope_split(profile);
    for (size_t i = ledger_parts_sent(&push->ledger, window->id); i < array_length(parts); i++) {
        if (!ledger_reserve(&push->ledger, err) || !pyroscope_send(push->server, &parts[i], err))
            return false;
        if (i + 1 < array_length(parts) && !ledger_note(&push->ledger, window->id, i + 1, err))
            return false;
    }
    return note_sent(push, window->id, err);
}

/* A window that the server refuses holds up no other. It is offered again while it is young, since
 * some releases refuse in the same way when they are only busy. */
static bool push_to_pyroscope(struct push *push, struct error *err)
{
    struct error refusal = {0};
    array_each(window, push->pending) {
        if (push_parts(push, window, err))
            continue;
        if (err->code != EINVAL)
            return false;
        refusal = *err;
        error_prefix(&refusal, "%s/%s was refused", push->store.path, window->name);
        if (window->start + PYROSCOPE_MAX_AGE > clock_unix())
            continue;
        error_remedy(&refusal, "it is over an hour old, so it stays in the store alone");
        if (!ledger_note(&push->ledger, window->id, LEDGER_DONE, err))
            return false;
    }
    *err = refusal;
    return !refusal.code;
}

static void push_deinit(struct push *push)
{
    ledger_close(&push->ledger);
    store_close(&push->store);
    array_free(push->pending);
}

bool push_store(const char *path, const struct server *server, struct push_result *result,
                struct error *err)
{
    AUTO(push_deinit) struct push push = {server, result, STORE_CLOSED, LEDGER_CLOSED, NULL};
    AUTO_ARRAY struct window *windows = NULL;
    *result = (struct push_result){0};
    if (!store_open(&push.store, path, err))
        return false;
    if (!ledger_open(&push.ledger, &push.store, server, &windows, err)) {
        result->stepped_aside = err->code == EWOULDBLOCK;
        return result->stepped_aside;
    }
    array_each(window, windows)
        if (ledger_parts_sent(&push.ledger, window->id) != LEDGER_DONE)
            array_push(push.pending, *window);
    result->is_empty = !array_length(windows);
    result->unsent = array_length(push.pending);
    return server->kind == SERVER_CLICKHOUSE ? push_to_clickhouse(&push, err)
                                             : push_to_pyroscope(&push, err);
}
