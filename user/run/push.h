/* What `pybpf push` and `record --push` share. */
#pragma once

#include "servers/server.h"
#include "store/retention.h"

struct store_config {
    const char *path;
    uint64_t every; /* the length of a window; 0 for a single one */
    struct retention retention;
    const char *push;        /* a URL, or NULL */
    const char *credentials; /* a file, or NULL */
    uint64_t timeout;        /* of one request; 0 for the default */
};

/* A failure is a usage error. */
struct server *push_server_create(const struct store_config *config, struct error *err);
/* Pushes, prints the outcome and gives the exit status. With `will_retry`, a server that is away
 * for now is only worth a warning, and another push is not waited for. */
int push_and_tell(const char *store, const struct server *server, bool will_retry);
