/* A window is noted in the ledger only once the server has said that it has it. */
#include "servers/push.h"

#include <fts.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/hash.h"
#include "profile/copier.h"
#include "servers/clickhouse/clickhouse.h"
#include "servers/pyroscope/pyroscope.h"
#include "store/ledger.h"

/* Current ClickHouse releases refuse an insert that spans over 100 partitions. */
#define BATCH_WINDOWS 64
#define BATCH_BYTES (16 * MIB)
/* By default Pyroscope refuses older profiles, so asking again is of no use. */
#define PYROSCOPE_MAX_AGE (3600 * SECOND)
/* After this many of a service's parts in a row, the server is more likely broken than they are. */
#define MAX_BREAKS 3
#define MAX_NESTING 8 /* as deep as `report` looks */

struct push {
    const struct server *server;
    struct push_result *result;
    struct store store;
    struct ledger ledger;
    struct window_file *pending; /* array */
    /* The trouble that held up no other window. That which a later try may cure gives way. */
    struct error trouble;
    /* By the hash of a service: its parts in a row that were limited, or broke the server. */
    struct map limits, breaks;
};

static void note_trouble(struct push *push, const struct error *trouble)
{
    if (!*push->trouble.cause || (push->trouble.code == EAGAIN && trouble->code != EAGAIN))
        push->trouble = *trouble;
}

/* NULL when the file is gone or of no use. */
static struct profile *read_window(struct push *push, const struct window_file *window)
{
    struct error err;
    AUTO(input_deinit) struct input input = {0};
    if (window_read(push->store.directory, window, &input, &err))
        return copy_without_command_lines(input.profile);
    if (err.code == ENOENT) {
        push->result->unsent--;
        return NULL;
    }
    error_prefix(&err, "skipped %s/%s", push->store.path, window->name);
    if (!*err.remedy)
        error_remedy(&err, "restore it, or move it out of the store");
    note_trouble(push, &err);
    return NULL;
}

static bool note_sent(struct push *push, uint64_t window_id, struct error *err)
{
    push->result->sent++;
    push->result->unsent--;
    return ledger_note(&push->ledger, window_id, LEDGER_DELIVERED, err);
}

/* Sends a batch of the windows from `*next` on. */
static bool push_batch(struct push *push, size_t *next, struct error *err)
{
    AUTO(clickhouse_batch_deinit) struct clickhouse_batch batch = {0};
    AUTO_ARRAY uint64_t *ids = NULL;
    while (*next < array_length(push->pending) && array_length(ids) < BATCH_WINDOWS &&
           array_length(batch.samples) + array_length(batch.stacks) < BATCH_BYTES) {
        const struct window_file *window = &push->pending[(*next)++];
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
    if (!push->pending && !map_length(&push->ledger.states))
        return clickhouse_insert(push->server, &(struct clickhouse_batch){0}, err);
    for (size_t next = 0; next < array_length(push->pending);)
        if (!push_batch(push, &next, err))
            return false;
    return true;
}

/* A service that is over its limits is not waited for again and again. The newest window is always
 * offered, or a few that break the server would keep back all that follow. */
static enum pyroscope_outcome offer(struct push *push, const struct window_file *window,
                                    const struct pyroscope_part *part, struct error *err)
{
    uint64_t service = hash_bytes(part->service, strlen(part->service));
    const uint64_t *breaks = map_find(&push->breaks, service);
    if (breaks && *breaks >= MAX_BREAKS && window != &array_last(push->pending))
        return PYROSCOPE_BROKE;
    enum pyroscope_outcome outcome =
        pyroscope_send(push->server, part, map_find(&push->limits, service), err);
    if (outcome == PYROSCOPE_TAKEN) {
        map_remove(&push->limits, service);
        map_remove(&push->breaks, service);
    } else if (outcome == PYROSCOPE_LIMITED || outcome == PYROSCOPE_BROKE) {
        map_add(outcome == PYROSCOPE_LIMITED ? &push->limits : &push->breaks, service, 1);
        error_prefix(err, "the service %.100s must wait", part->service);
        note_trouble(push, err);
    }
    return outcome;
}

/* What is left of a window, once each of its parts has been offered. */
struct remains {
    bool must_wait;
    struct error refusal; /* the cause is "" unless a part was called invalid */
};

static bool push_parts(struct push *push, const struct window_file *window,
                       const struct pyroscope_part *parts, struct remains *remains,
                       struct error *err)
{
    array_each(part, parts) {
        struct ledger_part noted = {window->id, part->first, part->end};
        if (ledger_has_part(&push->ledger, noted))
            continue;
        if (!ledger_reserve(&push->ledger, err))
            return false;
        enum pyroscope_outcome outcome = offer(push, window, part, err);
        if (outcome == PYROSCOPE_UNREACHED)
            return false;
        if (outcome == PYROSCOPE_INVALID) {
            remains->refusal = *err;
            error_prefix(&remains->refusal, "the service %.100s in %s/%s was refused",
                         part->service, push->store.path, window->name);
        } else if (outcome != PYROSCOPE_TAKEN) {
            remains->must_wait = true;
        } else if (array_length(parts) > 1 && !ledger_note_part(&push->ledger, noted, err)) {
            return false;
        }
    }
    return true;
}

/* A refused window is offered again while it is young, since the server's limits may be raised. */
static bool settle_window(struct push *push, const struct window_file *window,
                          struct remains *remains, struct error *err)
{
    if (!*remains->refusal.cause)
        return remains->must_wait || note_sent(push, window->id, err);
    uint64_t now = clock_unix();
    bool is_young = MAX(now, window->start) - MIN(now, window->start) < PYROSCOPE_MAX_AGE;
    bool goes_on = is_young || remains->must_wait;
    error_remedy(&remains->refusal, "%s",
                 goes_on ? "the next push will offer it again"
                         : "it is over an hour old, or ahead, so it stays in the store alone");
    note_trouble(push, &remains->refusal);
    return goes_on || ledger_note(&push->ledger, window->id, LEDGER_ABANDONED, err);
}

static bool push_window(struct push *push, const struct window_file *window, struct error *err)
{
    AUTO(profile_destroyp) struct profile *profile = read_window(push, window);
    if (!profile)
        return true;
    AUTO(pyroscope_free_parts)
    struct pyroscope_part *parts =
        pyroscope_split(profile, ledger_state(&push->ledger, window->id));
    struct remains remains = {0};
    return push_parts(push, window, parts, &remains, err) &&
           settle_window(push, window, &remains, err);
}

static bool push_to_pyroscope(struct push *push, struct error *err)
{
    array_each(window, push->pending)
        if (!push_window(push, window, err))
            return false;
    return true;
}

static bool push_pending(struct push *push, struct error *err)
{
    bool went_through = push->server->kind == SERVER_CLICKHOUSE ? push_to_clickhouse(push, err)
                                                                : push_to_pyroscope(push, err);
    bool has_trouble = *push->trouble.cause;
    if (has_trouble && (went_through || (err->code == EAGAIN && push->trouble.code != EAGAIN)))
        *err = push->trouble;
    return went_through && !has_trouble;
}

/* `report` reads a folder of stores, so one may be given here too, and would seem to be empty. */
static bool check_not_above_stores(const struct store *store, struct error *err)
{
    AUTO_ARRAY struct window_file *windows = NULL;
    if (!store_list(store, &windows, err))
        return false;
    char *const roots[] = {(char *)store->path, NULL};
    FTS *tree = windows ? NULL : fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    if (!tree)
        return true;
    bool found = false;
    struct window_file window;
    for (FTSENT *entry; !found && (entry = fts_read(tree));) {
        if (entry->fts_level > MAX_NESTING)
            fts_set(tree, entry, FTS_SKIP);
        found = entry->fts_level > 1 && window_from_name(entry->fts_name, &window);
        if (found)
            error_set(err, "%s is no store, but holds %s", store->path, entry->fts_path);
    }
    fts_close(tree);
    return !found || error_remedy(err, "push each store by itself");
}

static void push_deinit(struct push *push)
{
    ledger_close(&push->ledger);
    store_close(&push->store);
    array_free(push->pending);
    map_free(&push->limits);
    map_free(&push->breaks);
}

bool push_store(const char *path, const struct server *server, struct push_result *result,
                struct error *err)
{
    AUTO(push_deinit) struct push push = {server, result, STORE_CLOSED, .ledger = LEDGER_CLOSED};
    AUTO_ARRAY struct window_file *windows = NULL;
    *result = (struct push_result){0};
    if (!store_open(&push.store, path, err) || !check_not_above_stores(&push.store, err))
        return false;
    if (!ledger_open(&push.ledger, &push.store, server, &windows, err)) {
        result->stepped_aside = err->code == EWOULDBLOCK;
        return result->stepped_aside;
    }
    array_each(window, windows) {
        uint32_t state = ledger_state(&push.ledger, window->id);
        result->abandoned += state == LEDGER_ABANDONED;
        if (state < LEDGER_ABANDONED)
            array_push(push.pending, *window);
    }
    result->is_empty = !array_length(windows);
    result->unsent = array_length(push.pending);
    return push_pending(&push, err);
}
