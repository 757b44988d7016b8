/* A ClickHouse or Pyroscope server, as a URL names it. */
#pragma once

#include <stdint.h>

#include "base/cleanup.h"
#include "servers/auth.h"

enum server_kind {
    SERVER_CLICKHOUSE,
    SERVER_PYROSCOPE,
};

struct server {
    enum server_kind kind;
    char *origin; /* "http://host:port" */
    char *path;   /* without slashes at its ends: the database, or a prefix of Pyroscope's paths */
    struct credentials credentials;
    uint64_t timeout; /* of one request, in nanoseconds */
};

/* Whether `source` has a scheme, and so is not a path. */
bool server_is_url(const char *source);
/* Contacts nobody. `credentials` is a file, or NULL. */
struct server *server_create(const char *url, const char *credentials, struct error *err);
void server_destroy(struct server *server);
DEFINE_CLEANUP(struct server, server_destroy)
