/* Finds the samples of threads that have nothing to do: those that spend nearly all their time in
 * one wait, and those of pools and servers while they wait for work. */
#pragma once

#include "analysis/own_code.h"
#include "base/map.h"

/* Fills `idle` with the totals that are, each by idle_key. */
void idle_threads_find(struct map *idle, const struct own_code *own, const struct profile *profile);

static inline uint64_t idle_key(const struct sample *sample)
{
    return (uint64_t)sample->stack << 32 | (uint64_t)sample->origin << 3 | sample->state;
}
