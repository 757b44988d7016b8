/* What each kind of server provides, and what it is given. server.c has the table of kinds. */
#pragma once

#include "servers/auth.h"
#include "store/ledger.h"

struct arrivals;
struct interner;
struct merge;
struct push;
struct selection;
struct sums;

struct server {
    const struct server_kind *kind;
    char *origin; /* "http://host:port" */
    char *path;   /* without slashes at its ends: the database, or a prefix of the server's paths */
    uint64_t query_tag; /* tells this reader's queries from all others; else 0 */
    struct auth auth;
    struct destination destination;
    uint64_t timeout; /* of one request, in nanoseconds */
    bool compresses;  /* its requests, where the protocol leaves that to the user */
};

/* As in struct remote. */
struct server_reader {
    bool (*load)(const struct server *server, struct merge *merge, const uint64_t *counted,
                 uint64_t **ids, struct error *err);
    bool (*sum)(const struct server *server, struct sums *sums, const uint64_t *counted,
                uint64_t **ids, struct error *err);
    bool (*list_keys)(const struct server *server, const struct selection *selection,
                      struct interner *keys, struct error *err);
    bool (*find_arrivals)(const struct server *server, const struct selection *selection,
                          struct arrivals *arrivals, struct error *err);
    /* Asks the server to stop the queries that have the `query_tag`. */
    void (*cancel)(const struct server *server);
};

struct server_kind {
    const char *name;
    const char *scheme;                 /* what comes before "+http" */
    const char *http_port, *https_port; /* ":PORT" or "", for a URL that has none */
    bool has_database;                  /* as its URL's path */
    /* Reads the kind's own variables, or is NULL. With it the scheme alone may stand for a URL, and
     * `origin` is then for it to find. */
    bool (*configure)(struct server *server, struct error *err);
    /* Sends the pending windows, and notes them in the ledger. */
    bool (*push)(struct push *push, struct error *err);
    const struct server_reader *reader; /* NULL for a kind that cannot be read */
};

/* The kinds. */
bool clickhouse_push(struct push *push, struct error *err);
extern const struct server_reader clickhouse_reader;
bool otlp_configure(struct server *server, struct error *err);
bool otlp_push(struct push *push, struct error *err);
bool pyroscope_push(struct push *push, struct error *err);
