/* Finds the deadlocks of a sampler's processes, and reports each once to its sinks. */
#pragma once

#include "sampler/sampler.h"

struct deadlock_watch;

/* Borrows the sampler. */
struct deadlock_watch *deadlock_watch_create(struct sampler *sampler);
void deadlock_watch_destroy(struct deadlock_watch *watch);
DEFINE_CLEANUP(struct deadlock_watch, deadlock_watch_destroy)

uint64_t deadlock_watch_due(const struct deadlock_watch *watch);
/* May be called at any time. */
void deadlock_watch_work(struct deadlock_watch *watch);
