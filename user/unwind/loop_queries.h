/* What frames cannot tell of an event loop, and so is read from the process. The answers are of
 * now, which may be a second after the snapshot. */
#pragma once

#include "cpython/main_greenlet.h"
#include "targets/process.h"

bool loop_query_has_uvloop(struct process *process);
/* Whether gevent has made a hub, and is not merely imported. */
bool loop_query_has_hub(struct process *process);
/* `hub_frame` is that of Hub.run. */
struct py_main_greenlet loop_query_main_greenlet(struct process *process, uint64_t hub_frame);

enum loop_origin {
    LOOP_ORIGIN_UNKNOWN,
    LOOP_ORIGIN_OWN,
    LOOP_ORIGIN_PARENT, /* a step has forked, and this is the child: it only has the frames */
};

/* Of the asyncio loop whose frames that thread state has. */
enum loop_origin loop_query_origin(struct process *process, uint64_t interpreter, uint64_t state);
