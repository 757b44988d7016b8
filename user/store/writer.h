/* One run's hold on a store, and the windows that the store has yet to take from it. */
#pragma once

#include "profile/profile.h"

/* Runs with equal identities would record the same thing. */
struct run_identity {
    uint64_t subject;  /* a hash of the targets, the labels and the like */
    uint64_t duration; /* or NEVER */
    uint64_t window;   /* how long it takes from one window to the next; no part of the identity */
};

struct store_writer;

/* Creates the store if need be, and borrows `path`. While another run holds it, this fails with the
 * code EALREADY if that run has the same subject and the same or no end, else with EWOULDBLOCK. */
struct store_writer *store_writer_create(const char *path, struct run_identity identity,
                                         struct error *err);
void store_writer_destroy(struct store_writer *writer);

/* Fails if the store can take nothing at all. */
bool store_writer_check_room(const struct store_writer *writer, struct error *err);
/* Queues `profile` as a window. */
void store_writer_add(struct store_writer *writer, const struct profile *profile);
/* Writes the queue, into a new store if the one at the path is no longer ours. What cannot be
 * written stays queued. */
bool store_writer_flush(struct store_writer *writer, struct error *err);
/* After a failed flush, whose error is in `err`: saves elsewhere what will never be written, which
 * at the end is all, and says in `err` what became of the windows. False if any left the queue. */
bool store_writer_shed(struct store_writer *writer, bool is_end, struct error *err);
