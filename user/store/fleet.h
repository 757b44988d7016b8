/* Questions about stores and servers that need no stacks. A window that is in several of them
 * counts once. */
#pragma once

#include "base/shared_table.h"
#include "store/sums.h"

struct fleet {
    const char *const *locations;   /* array */
    struct shared_table *summaries; /* for summaries.h; may be NULL */
};

/* Whether each is a server, a store or a folder of stores, and none holds other profiles. */
bool locations_are_fleet(const char *const *locations);

bool fleet_sum(const struct fleet *fleet, struct sums *sums, struct error *err);
/* Adds the label keys of the selected samples. */
bool fleet_list_keys(const struct fleet *fleet, const struct selection *selection,
                     struct interner *keys, struct error *err);
/* Fills in a zeroed struct. It reads no window. */
bool fleet_find_arrivals(const struct fleet *fleet, const struct selection *selection,
                         struct arrivals *arrivals, struct error *err);
