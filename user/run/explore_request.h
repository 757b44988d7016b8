/* What the explorer's page asks for, from its query string. docs/architecture.md lists the routes.
 */
#pragma once

#include "store/sides.h"
#include "web/queries.h"

enum explore_route {
    ROUTE_ARRIVALS = 1,
    ROUTE_SUMS = 2,
    ROUTE_LABELS = 4,
    ROUTE_INCIDENTS = 8,
    ROUTE_PROFILE = 16,
};

struct asked_side {
    uint64_t since, until;
    struct condition *where; /* array */
};

/* Starts zeroed. It borrows the parameters. */
struct explore_request {
    struct asked_side asked, base;
    time_kinds kinds;
    const char **by; /* array */
    uint64_t step, limit;
    bool wants_detail, by_share;
    enum compare_per per;

    /* What is asked for, within the bounds. BEFORE is the base's. */
    struct selection selections[SIDES];
};

bool explore_request_parse(struct explore_request *request, enum explore_route route,
                           const struct parameter *parameters, const struct selection *bounds,
                           struct error *err);
void explore_request_deinit(struct explore_request *request);

static inline bool explore_request_compares(const struct explore_request *request)
{
    return request->base.since || request->base.until || request->base.where;
}
