/* Writes texts to standard output from a thread of its own, so that a reader who does not read
 * holds nobody up. What finds no room, or cannot be written, is dropped with a warning. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct outbox;

/* So many bytes may wait, or twice as many for an urgent text. */
struct outbox *outbox_create(int fd, size_t room);
/* One that is still writing is left to itself. */
void outbox_destroy(struct outbox *outbox);

/* Takes `text` over, which is whole lines. */
void outbox_put(struct outbox *outbox, char *text, bool is_urgent);
bool outbox_is_empty(struct outbox *outbox);
/* Whether the reader has gone for good. */
bool outbox_is_closed(const struct outbox *outbox);
bool outbox_has_lost(const struct outbox *outbox);
