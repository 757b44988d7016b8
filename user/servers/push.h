/* Sends a server the windows of a store that it has not had. */
#pragma once

#include "servers/kind.h"

struct push_result {
    bool is_empty;             /* the store holds no window at all */
    bool stepped_aside;        /* another process is sending this store to this server */
    struct error sums_refused; /* why the server did not take them; else empty */
    uint64_t sent;             /* windows */
    uint64_t unsent;
    uint64_t abandoned;          /* refused for good, now or earlier */
    struct error incidents_held; /* why the server did not take them; else empty */
    struct error warning;        /* the last that the server gave with what it took; else empty */
};

/* Goes from the oldest window to the newest, and stops when the server fails. A window or a service
 * that cannot be sent holds up no other, but is a failure too. The code is EAGAIN if a later try
 * may succeed. `result` holds either way. */
bool push_store(const char *path, const struct server *server, struct push_result *result,
                struct error *err);

/* The rest is for the kinds of server. */
struct push {
    const struct server *server;
    struct push_result *result;
    struct store store;
    struct ledger ledger;
    struct window_file *pending;        /* array */
    struct window_file *with_incidents; /* array: those that may have some that it has not had */
    /* The trouble that held up no other window. That which a later try may cure gives way. */
    struct error trouble;
};

/* Without command lines. NULL when the file is gone or of no use. */
struct profile *push_read_window(struct push *push, const struct window_file *window);
bool push_note_sent(struct push *push, uint64_t window_id, struct error *err);
/* Keeps later pushes from the server for `length`, or for an hour at most. */
void push_pause(struct push *push, uint64_t length);
void push_note_trouble(struct push *push, const struct error *trouble);
