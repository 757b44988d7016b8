/* A session that samples for as long as it likes, into a ring of windows. */
#pragma once

#include "profile/window_ring.h"
#include "run/session.h"

struct rotation {
    struct window_ring ring;
    struct session *session; /* NULL until rotation_start */
    uint64_t every;          /* how long a window lasts; 0 for as long as the owner likes */
    uint64_t due;            /* when the open one ends */
    uint64_t end;            /* of the session */
    bool has_compacted;      /* in the last rotation_run */
};

/* With `is_exact`, no stack is ever shortened, and only --max-memory bounds a window. */
void rotation_init(struct rotation *rotation, uint64_t every, bool is_exact);
void rotation_deinit(struct rotation *rotation);
/* As session_start. One of the sinks must add to the ring. */
bool rotation_start(struct rotation *rotation, const struct session_config *config,
                    struct job_streams streams, const struct sink *sinks, struct error *err);

/* As session_run. SESSION_DEADLINE also says that the open window is due; one that the owner does
 * not close lasts until the next is. SESSION_WOKEN may come at any time. */
enum session_event rotation_run(struct rotation *rotation, uint64_t deadline, int fd);
/* Closes the open window, and gives it with tables of its own, which any thread may use. */
struct profile *rotation_close(struct rotation *rotation);
