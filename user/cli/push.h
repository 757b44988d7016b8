/* What `pybpf push` and `record --push` share. */
#pragma once

#include "cli/options.h"
#include "servers/server.h"

/* A failure is a usage error. */
struct server *push_server_create(const char *url, const struct options *options,
                                  struct error *err);
/* Pushes, prints the outcome and gives the exit status. With `will_retry`, a server that is away
 * for now is only worth a warning, and another push is not waited for. */
int push_and_tell(const char *store, const struct server *server, bool will_retry);
