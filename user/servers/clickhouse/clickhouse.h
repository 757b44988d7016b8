/* ClickHouse, through its HTTP interface. The tables are in the .sql files here. All
 * SQL here suits release 18.16 and current ones alike. */
#pragma once

#include "base/map.h"
#include "servers/http.h"
#include "store/selection.h"

/* Current ClickHouse releases refuse an insert that spans over 100 partitions. */
#define BATCH_WINDOWS 64
#define BATCH_BYTES (16 * MIB)

/* Windows that await one insert. A zeroed struct is empty. */
struct clickhouse_batch {
    uint8_t *samples; /* arrays of RowBinary */
    uint8_t *stacks;
    uint8_t *sums;
    struct map stack_days; /* from the id of a stack to the last day for which it has a row */
};

void clickhouse_batch_add(struct clickhouse_batch *batch, uint64_t window_id,
                          const struct profile *window);
/* Leaves an empty batch. */
void clickhouse_batch_deinit(struct clickhouse_batch *batch);

/* Runs one statement in the server's database. Fails unless ClickHouse itself says that it ran. */
bool clickhouse_query(const struct server *server, const char *sql, struct http_response *response,
                      struct error *err);
/* The same for one that only reads, which the server should drop when its client goes. That takes
 * settings, which are left out once the server `*refuses_settings`. */
bool clickhouse_select(const struct server *server, const char *sql, bool *refuses_settings,
                       struct http_response *response, struct error *err);
bool clickhouse_insert(const struct server *server, const char *statement, const uint8_t *rows,
                       struct http_response *response, struct error *err);
/* Runs each statement of `schema`, in a database that it creates if it can. */
bool clickhouse_create(const struct server *server, const char *schema,
                       struct http_response *response, struct error *err);
/* Whether a failed request's answer is an exception of ClickHouse's own. */
bool clickhouse_has_refused(const struct http_response *response);
/* Whether it says that the database or a table does not exist. */
bool clickhouse_lacks_tables(const struct http_response *response);
/* Or that the user may not use it. */
bool clickhouse_is_unavailable(const struct http_response *response);

enum profile_mode clickhouse_mode_named(const char *name);

/* Creates their table, if it may. */
void clickhouse_prepare_incidents(const struct server *server);
/* A refusal is no failure, and is noted in the push's result. */
bool clickhouse_push_incidents(struct push *push, struct error *err);

/* As in struct server_reader. */
bool clickhouse_load(const struct server *server, struct merge *merge, const uint64_t *counted,
                     uint64_t **ids, struct error *err);
bool clickhouse_sum(const struct server *server, struct sums *sums, const uint64_t *counted,
                    uint64_t **ids, struct error *err);
bool clickhouse_list_keys(const struct server *server, const struct selection *selection,
                          struct interner *keys, struct error *err);
bool clickhouse_find_arrivals(const struct server *server, const struct selection *selection,
                              struct arrivals *arrivals, struct error *err);
bool clickhouse_load_incidents(const struct server *server, struct merge *merge,
                               const uint64_t *counted, struct error *err);
