/* A server, as a URL names it. */
#pragma once

#include "servers/kind.h"
#include "store/selection.h"

/* For a selection, so that it reads URLs. */
extern const struct remote server_remote;

/* Contacts nobody. `credentials` is a file, or NULL. */
struct server *server_create(const char *url, const char *credentials, struct error *err);
void server_destroy(struct server *server);
DEFINE_CLEANUP(struct server, server_destroy)
