/* Offers each part of each pending window, and notes in the ledger those that need no other try. */
#include "servers/parts.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/hash.h"

/* By default Pyroscope refuses older profiles, so asking again is of no use. */
#define MAX_INVALID_AGE (3600 * SECOND)
/* After this many of a service's parts in a row, the server is more likely broken than they are. */
#define MAX_BREAKS 3

struct part_pusher {
    struct push *push;
    const struct part_protocol *protocol;
    /* By the hash of a service: its parts in a row that were limited, or broke the server. */
    struct map limits, breaks;
};

/* What is left of a window, once each of its parts has been offered. */
struct remains {
    bool must_wait;
    struct error refusal; /* the cause is "" unless a part was called invalid */
};

/* A service that is over its limits is not waited for again and again. The newest window is always
 * offered, or a few that break the server would keep back all that follow. */
static enum part_outcome offer(struct part_pusher *pusher, const struct window_file *window,
                               const struct window_part *part, struct error *err)
{
    struct push *push = pusher->push;
    uint64_t service = hash_bytes(part->service, strlen(part->service));
    const uint64_t *breaks = map_find(&pusher->breaks, service);
    if (breaks && *breaks >= MAX_BREAKS && window != &array_last(push->pending))
        return PART_BROKE;
    struct part_offer offered = {window->id, part, map_find(&pusher->limits, service)};
    enum part_outcome outcome = pusher->protocol->send(push, &offered, err);
    if (outcome == PART_TAKEN) {
        map_remove(&pusher->limits, service);
        map_remove(&pusher->breaks, service);
    } else if (outcome == PART_LIMITED || outcome == PART_BROKE) {
        map_add(outcome == PART_LIMITED ? &pusher->limits : &pusher->breaks, service, 1);
        error_prefix(err, "the service %.100s must wait", part->service);
        push_note_trouble(push, err);
    } else if (outcome == PART_INVALID || outcome == PART_REJECTED) {
        error_prefix(err, "the service %.100s in %s/%s was refused", part->service,
                     push->store.path, window->name);
    }
    return outcome;
}

/* `err` holds the refusal. */
static bool spoil_window(struct push *push, const struct window_file *window, struct error *err)
{
    error_remedy(err, "it must not be sent again, so it stays in the store alone");
    push_note_trouble(push, err);
    return ledger_note(&push->ledger, window->id, LEDGER_SPOILT, err);
}

static bool push_parts(struct part_pusher *pusher, const struct window_file *window,
                       const struct window_part *parts, struct remains *remains, struct error *err)
{
    struct ledger *ledger = &pusher->push->ledger;
    array_each(part, parts) {
        struct ledger_part noted = {window->id, part->first, part->end};
        if (ledger_has_part(ledger, noted))
            continue;
        if (!ledger_reserve(ledger, err))
            return false;
        enum part_outcome outcome = offer(pusher, window, part, err);
        if (outcome == PART_UNREACHED ||
            (outcome == PART_REJECTED && !spoil_window(pusher->push, window, err)))
            return false;
        if (outcome == PART_INVALID)
            remains->refusal = *err;
        else if (outcome != PART_TAKEN && outcome != PART_REJECTED)
            remains->must_wait = true;
        else if (array_length(parts) > 1 && !ledger_note_part(ledger, noted, err))
            return false;
    }
    return true;
}

/* It is offered again while it is young, since the server's limits may be raised. */
static bool settle_invalid(struct push *push, const struct window_file *window,
                           struct remains *remains, struct error *err)
{
    uint64_t now = clock_unix();
    bool is_young = MAX(now, window->start) - MIN(now, window->start) < MAX_INVALID_AGE;
    bool goes_on = is_young || remains->must_wait;
    error_remedy(&remains->refusal, "%s",
                 goes_on ? "the next push will offer it again"
                         : "it is over an hour old, or ahead, so it stays in the store alone");
    push_note_trouble(push, &remains->refusal);
    return goes_on || ledger_note(&push->ledger, window->id, LEDGER_ABANDONED, err);
}

static bool settle_window(struct push *push, const struct window_file *window,
                          struct remains *remains, struct error *err)
{
    if (*remains->refusal.cause)
        return settle_invalid(push, window, remains, err);
    if (remains->must_wait)
        return true;
    if (ledger_state(&push->ledger, window->id) != LEDGER_SPOILT)
        return push_note_sent(push, window->id, err);
    push->result->abandoned++;
    return ledger_note(&push->ledger, window->id, LEDGER_ABANDONED, err);
}

static bool push_window(struct part_pusher *pusher, const struct window_file *window,
                        struct error *err)
{
    struct push *push = pusher->push;
    AUTO(profile_destroyp) struct profile *profile = push_read_window(push, window);
    if (!profile)
        return true;
    AUTO(split_free_parts)
    struct window_part *parts =
        split_window(profile, &pusher->protocol->rules, ledger_state(&push->ledger, window->id));
    struct remains remains = {0};
    return push_parts(pusher, window, parts, &remains, err) &&
           settle_window(push, window, &remains, err);
}

bool parts_push(struct push *push, const struct part_protocol *protocol, struct error *err)
{
    struct part_pusher pusher = {.push = push, .protocol = protocol};
    bool ok = true;
    array_each(window, push->pending)
        ok = ok && push_window(&pusher, window, err);
    map_free(&pusher.limits);
    map_free(&pusher.breaks);
    return ok;
}
