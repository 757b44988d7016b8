/* What a store has sent to one server. */
#pragma once

#include "base/map.h"
#include "fleet/server.h"
#include "fleet/store.h"

/* In place of a number of parts: nothing of the window is left to send. */
#define LEDGER_DONE UINT32_MAX

struct ledger {
    const struct store *store;
    int fd;
    struct map parts; /* by window id */
};

#define LEDGER_CLOSED ((struct ledger){.fd = -1})

/* Takes the store's lock for this server, and fills the array `windows` under it. Fails with the
 * code EWOULDBLOCK while another process is sending there. */
bool ledger_open(struct ledger *ledger, struct store *store, const struct server *server,
                 struct window **windows, struct error *err);
void ledger_close(struct ledger *ledger);

uint32_t ledger_parts_sent(const struct ledger *ledger, uint64_t window_id);
/* Call it before sending, so that a full disk cannot make us forget what was sent. */
bool ledger_reserve(const struct ledger *ledger, struct error *err);
bool ledger_note(struct ledger *ledger, uint64_t window_id, uint32_t parts_sent, struct error *err);
