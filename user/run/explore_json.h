/* The members of the explorer's answers. Moments are in milliseconds, and amounts in nanoseconds.
 */
#pragma once

#include "base/json.h"
#include "store/load.h"
#include "store/sums.h"

void explore_put_arrivals(struct json *json, const struct arrivals *arrivals,
                          const struct selection *bounds);
void explore_put_sums(struct json *json, const struct sums *sums);
void explore_put_keys(struct json *json, const struct interner *keys);
/* `stored` was loaded with LIST_INCIDENTS. */
void explore_put_incidents(struct json *json, const struct stored *stored);
/* `texts` is an array. */
void explore_put_texts(struct json *json, const char *key, const char *const *texts);
