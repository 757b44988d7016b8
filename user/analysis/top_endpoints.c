#include "analysis/top_endpoints.h"

#include "base/array.h"
#include "profile/labels.h"

void top_endpoints_deinit(struct top_endpoints *endpoints)
{
    array_free(endpoints->items);
    interner_free(&endpoints->names);
}

void top_endpoints_add(struct top_endpoints *endpoints, const char *name,
                       const struct top_times *times)
{
    uint32_t id = interner_add(&endpoints->names, name, strlen(name));
    if (id == array_length(endpoints->items))
        array_push(endpoints->items,
                   (struct top_endpoint){.name = interner_get(&endpoints->names, id).data});
    top_times_add(&endpoints->items[id].pending, times);
}

void top_endpoints_publish(struct top_endpoints *endpoints)
{
    array_each(endpoint, endpoints->items) {
        endpoint->recent = endpoint->pending;
        top_times_add(&endpoint->all, &endpoint->recent);
        endpoint->pending = (struct top_times){0};
    }
}

const char *endpoint_of(const struct profile *profile, origin_id origin)
{
    struct labels labels = profile_labels(profile, profile_origin(profile, origin)->request);
    for (size_t i = 0; i < labels.count; i++)
        if (text_equal(profile_string(profile, labels.items[i].key), LABEL_ENDPOINT))
            return profile_string(profile, labels.items[i].value);
    return "";
}

void top_times_add(struct top_times *sum, const struct top_times *more)
{
    for (int state = 0; state < THREAD_STATE_COUNT; state++)
        sum->in_state[state] += more->in_state[state];
    sum->cpu += more->cpu;
    sum->gc += more->gc;
    sum->throttled += more->throttled;
}

uint64_t top_times_sum(const struct top_times *times)
{
    uint64_t sum = 0;
    for (int state = 0; state < THREAD_STATE_COUNT; state++)
        sum += times->in_state[state];
    return sum;
}
