/* ClickHouse, through its HTTP interface. The tables are in clickhouse.sql. All SQL here
 * suits release 18.16 and current ones alike. */
#pragma once

#include "base/map.h"
#include "servers/http.h"

/* Windows that await one insert. A zeroed struct is empty. */
struct clickhouse_batch {
    uint8_t *samples; /* arrays of RowBinary */
    uint8_t *stacks;
    struct map stack_days; /* from the id of a stack to the last day for which it has a row */
};

void clickhouse_batch_add(struct clickhouse_batch *batch, uint64_t window_id,
                          const struct profile *window);
/* Leaves an empty batch. */
void clickhouse_batch_deinit(struct clickhouse_batch *batch);

/* Runs one statement in the server's database. Fails unless ClickHouse itself says that it ran. */
bool clickhouse_query(const struct server *server, const char *sql, struct http_response *response,
                      struct error *err);
/* Whether a failed request's answer says that the database or a table does not exist. */
bool clickhouse_lacks_tables(const struct http_response *response);
