/* Real ClickHouse servers on loopback, as scripts/install-clickhouse provides them. */
#pragma once

#include "support/process.h"

struct clickhouse {
    const char *address; /* HOST:PORT */
    struct process *process;
};

/* Debian's server. `shard` is 0 or 1, and the two make up the cluster "pair". Besides the default
 * user it has "writer", whose password is CLICKHOUSE_PASSWORD, "reader", who is read-only, and
 * "inserter", who may create nothing. */
#define CLICKHOUSE_PASSWORD "s3cret \"pass\\word"
struct clickhouse clickhouse_start(int shard);
/* A current release: chdb, behind tests/targets/chdb_server.js. */
struct clickhouse chdb_start(void);

const char *clickhouse_url(struct clickhouse server, const char *database);
/* Gives the answer, which must be a success. */
const char *clickhouse_sql(struct clickhouse server, const char *sql);
