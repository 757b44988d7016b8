/* Sends a server the windows of a store that it has not had. */
#pragma once

#include "servers/server.h"

struct push_result {
    bool is_empty;      /* the store holds no window at all */
    bool stepped_aside; /* another process is sending this store to this server */
    uint64_t sent;      /* windows */
    uint64_t unsent;
    uint64_t abandoned; /* by earlier pushes */
};

/* Goes from the oldest window to the newest, and stops when the server fails. A window or a service
 * that cannot be sent holds up no other, but is a failure too. The code is EAGAIN if a later try
 * may succeed. `result` holds either way. */
bool push_store(const char *path, const struct server *server, struct push_result *result,
                struct error *err);
