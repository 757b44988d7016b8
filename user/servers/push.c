/* A window is noted in the ledger only once the server has said that it has it. */
#include "servers/push.h"

#include <fts.h>

#include "base/array.h"
#include "base/clock.h"
#include "profile/copier.h"
#include "store/dates.h"

#define MAX_NESTING 8 /* as deep as `report` looks */
#define MAX_PAUSE (3600 * SECOND)

void push_note_trouble(struct push *push, const struct error *trouble)
{
    if (!*push->trouble.cause || (push->trouble.code == EAGAIN && trouble->code != EAGAIN))
        push->trouble = *trouble;
}

struct profile *push_read_window(struct push *push, const struct window_file *window)
{
    struct error err;
    AUTO(input_deinit) struct input input = {0};
    if (window_read(&push->store, window, &input, &err))
        return copy_without_command_lines(input.profile);
    if (err.code == ENOENT) {
        push->result->unsent--;
        return NULL;
    }
    error_prefix(&err, "skipped %s/%s", push->store.path, window->name);
    if (!*err.remedy)
        error_remedy(&err, "restore it, or move it out of the store");
    push_note_trouble(push, &err);
    return NULL;
}

bool push_note_sent(struct push *push, uint64_t window_id, struct error *err)
{
    push->result->sent++;
    push->result->unsent--;
    return ledger_note(&push->ledger, window_id, LEDGER_DELIVERED, err);
}

void push_pause(struct push *push, uint64_t length)
{
    struct error err;
    if (!ledger_note_pause(&push->ledger, clock_unix() + MIN(length, MAX_PAUSE), &err))
        push_note_trouble(push, &err);
}

/* An end that is too far off means that the clock has been set back. */
static bool check_not_paused(const struct push *push, struct error *err)
{
    uint64_t now = clock_unix(), end = ledger_pause_end(&push->ledger);
    if (!push->pending || end <= now || end - now > MAX_PAUSE + SECOND)
        return true;
    char date[DATE_TEXT_SIZE];
    error_set(err, "%s has asked for no request before %s", push->server->origin,
              date_format(end, date));
    err->code = EAGAIN;
    return false;
}

static bool push_pending(struct push *push, struct error *err)
{
    bool went_through = push->server->kind->push(push, err);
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
    array_free(push->with_incidents);
}

bool push_store(const char *path, const struct server *server, struct push_result *result,
                struct error *err)
{
    AUTO(push_deinit) struct push push = {server, result, STORE_CLOSED, .ledger = LEDGER_CLOSED};
    AUTO_ARRAY struct window_file *windows = NULL;
    *result = (struct push_result){0};
    if (!store_open(&push.store, path, err) || !check_not_above_stores(&push.store, err))
        return false;
    if (!ledger_open(&push.ledger, &push.store, &server->destination, &windows, err)) {
        result->stepped_aside = err->code == EWOULDBLOCK;
        return result->stepped_aside;
    }
    array_each(window, windows) {
        uint32_t state = ledger_state(&push.ledger, window->id);
        result->abandoned += state == LEDGER_ABANDONED;
        if (state < LEDGER_ABANDONED)
            array_push(push.pending, *window);
        if (window_may_have_incidents(window) &&
            !ledger_state(&push.ledger, ledger_key_of_incidents(window->id)))
            array_push(push.with_incidents, *window);
    }
    result->is_empty = !array_length(windows);
    result->unsent = array_length(push.pending);
    return check_not_paused(&push, err) && push_pending(&push, err);
}
