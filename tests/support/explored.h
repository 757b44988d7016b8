/* A small fleet, and whether a server answers the explorer's queries about it as its store does. */
#pragma once

#include "support/clickhouse.h"

/* Gives a store whose windows have several services, endpoints, threads, modes and kinds of wait.
 */
const char *fleet_store(void);
/* Pushes the windows of `store` whose indexes are bits of `chosen`, whether or not the server has
 * them. Gives the ended push. */
struct process *push_some(const char *store, const char *url, unsigned chosen);
#define ALL_WINDOWS (~0U)

void assert_explored_alike(const char *store, const char *url);
