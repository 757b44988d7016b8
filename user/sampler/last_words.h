/* Keeps what BPF copied of a process at its signals, until its end shows which of that matters.
 * Snapshots are kept whole, so a signal that proves harmless leaves nothing in any table. */
#pragma once

#include "base/map.h"
#include "death_events.h"

/* A thread, as a signal or its own exit found it. */
struct testimony {
    struct delivery_event delivery;
    struct snapshot *snapshot; /* NULL when there was no room for it */
};

struct last_words {
    struct testimony handled; /* its `delivery` is all zero when there has been no such signal */
    struct map threads;       /* tid -> struct testimony, of the other kinds */
    struct map arriving;      /* tid -> struct snapshot, until its delivery_event */
};

/* A zeroed struct is empty. */
struct last_words_table {
    struct map by_pid;
    size_t bytes;
};

void last_words_deinit(struct last_words_table *table);
void last_words_on_snapshot(struct last_words_table *table, const struct snapshot *snapshot);
void last_words_on_delivery(struct last_words_table *table, const struct delivery_event *delivery);
/* Never NULL. It lasts until the table is next changed. */
const struct last_words *last_words_of(const struct last_words_table *table, uint32_t pid);
void last_words_forget(struct last_words_table *table, uint32_t pid);

/* The signal that the process handled just before `time`, or NULL. */
const struct testimony *last_words_handled_before(const struct last_words *words, uint64_t time);

static inline bool is_sent_by(const struct sender *sender, uint32_t pid)
{
    return sender->kind == SENDER_PROCESS && sender->pid == pid;
}
