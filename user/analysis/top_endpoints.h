/* The time of each endpoint, for `top`. */
#pragma once

#include "base/interner.h"
#include "profile/profile.h"

struct top_times {
    uint64_t in_state[THREAD_STATE_COUNT];
    uint64_t cpu; /* a thread can hold the GIL without a CPU */
    uint64_t gc;
    uint64_t throttled;
};

struct top_endpoint {
    const char *name; /* "" for the samples that have none */
    struct top_times pending;
    struct top_times recent, all; /* as published */
};

/* Starts zeroed. It holds no ids, so it outlasts the tables. */
struct top_endpoints {
    struct top_endpoint *items; /* array, by the id of the name */
    struct interner names;
};

void top_endpoints_deinit(struct top_endpoints *endpoints);
void top_endpoints_add(struct top_endpoints *endpoints, const char *name,
                       const struct top_times *times);
void top_endpoints_publish(struct top_endpoints *endpoints);

/* "" when it has none. */
const char *endpoint_of(const struct profile *profile, origin_id origin);
void top_times_add(struct top_times *sum, const struct top_times *more);
/* In all states. */
uint64_t top_times_sum(const struct top_times *times);
