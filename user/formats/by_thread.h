/* A profile's samples regrouped by thread, on disk, in time that does not grow with the number of
 * threads. A profile with no timeline gives its totals. */
#pragma once

#include "formats/timeline.h"

struct step {
    uint64_t value;
    uint32_t count;
    stack_id stack;
};

struct by_thread;

struct by_thread *by_thread_create(const struct timeline *timeline, struct error *err);
void by_thread_destroy(struct by_thread *sorted);
DEFINE_CLEANUP(struct by_thread, by_thread_destroy)

/* Visits one thread's steps in order. */
bool by_thread_replay(const struct by_thread *sorted, uint32_t thread,
                      void (*visit)(void *context, const struct step *step), void *context,
                      struct error *err);
