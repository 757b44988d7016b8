/* What a store has sent to one server. */
#pragma once

#include "base/map.h"
#include "store/store.h"

/* The state of a window. Any lower number counts the parts that pybpf 0.1.0 sent to Pyroscope. */
#define LEDGER_DELIVERED UINT32_MAX
#define LEDGER_ABANDONED (UINT32_MAX - 1) /* refused, and not to be offered again */
#define LEDGER_SPOILT (UINT32_MAX - 2)    /* a part was refused for good, and others remain */

/* Samples of a window that the server has, by their places (servers/split.h). */
struct ledger_part {
    uint64_t window_id;
    uint32_t first, end;
};

/* A server, as a store knows it. */
struct destination {
    char *address;
    const char *tenant; /* or NULL */
};

struct ledger_name {
    char text[sizeof(".pybpf-sent-0123456789abcdef")];
};

struct ledger {
    const struct store *store;
    struct ledger_name name;
    int fd;
    struct map states;         /* by window id */
    struct ledger_part *parts; /* array: those that were in the file when it was opened */
    bool was_in_use;           /* just before ledgers_read read it, so that it may be out of date */
};

#define LEDGER_CLOSED ((struct ledger){.fd = -1})

struct ledger_name ledger_name_of(const struct destination *server);
/* Takes the store's lock for this server, and fills the array `windows` under it. Fails with the
 * code EWOULDBLOCK while another process is sending there. */
bool ledger_open(struct ledger *ledger, struct store *store, const struct destination *server,
                 struct window_file **windows, struct error *err);
void ledger_close(struct ledger *ledger);

/* Stands for a window's incidents, in place of its id. Earlier releases pass over such a line. */
static inline uint64_t ledger_key_of_incidents(uint64_t window_id)
{
    return ~window_id;
}

uint32_t ledger_state(const struct ledger *ledger, uint64_t window_id);
bool ledger_has_part(const struct ledger *ledger, struct ledger_part part);
/* Call it before sending, so that a full disk cannot make us forget what was sent. */
bool ledger_reserve(const struct ledger *ledger, struct error *err);
/* Sets room aside in the store at `path`, if it can, so that a push can follow a full disk. */
void ledger_prepare(const char *path, const struct destination *server);
bool ledger_note(struct ledger *ledger, uint64_t window_id, uint32_t state, struct error *err);
bool ledger_note_part(struct ledger *ledger, struct ledger_part part, struct error *err);
/* The Unix time before which the server has asked for no request; 0 if it never has. */
uint64_t ledger_pause_end(const struct ledger *ledger);
bool ledger_note_pause(struct ledger *ledger, uint64_t end, struct error *err);

/* Gives an array, only to look at: a ledger for each server that a push from the store has tried,
 * and for `also` unless that is NULL. One that cannot be read has nothing in it. */
struct ledger *ledgers_read(const struct store *store, const struct destination *also);
void ledgers_free(struct ledger **ledgers);
/* Whether a push to its server is running. */
bool ledger_is_in_use(const struct ledger *ledger);
/* A new string: its server's address, or "a server" when the store does not say. */
char *ledger_server(const struct ledger *ledger);
