/* The greenlets of the main interpreter, and what one of them is doing. */
#pragma once

#include "cpython/asyncio.h"
#include "proc/space.h"

/* Remembers what it has learnt of layouts, types and code. It copies the runtime, and is for one
 * thread. */
struct py_greenlet_reader;

struct py_greenlet_reader *py_greenlet_reader_create(const struct py_runtime *runtime);
void py_greenlet_reader_destroy(struct py_greenlet_reader *reader);
DEFINE_CLEANUP(struct py_greenlet_reader, py_greenlet_reader_destroy)
/* Types and code can be freed, and their addresses used again: call this before each sweep. */
void py_greenlet_reader_refresh(struct py_greenlet_reader *reader);

/* Whether gevent has made a hub, or eventlet is imported. Others' greenlets take a search. */
bool py_greenlets_are_likely(const struct py_runtime *runtime, struct memory *memory);

/* Call it before the next. */
bool py_greenlet_is_imported(struct py_greenlet_reader *reader, struct memory *memory);
/* Searches the heap, and adds their addresses to the array. `mappings` and `pid` are as in
 * py_instance_search. Fails when their layout is not known, or when some may have been missed. */
bool py_greenlets_list(struct py_greenlet_reader *reader, struct memory *memory,
                       const struct mapping *mappings, pid_t pid, uint64_t **greenlets,
                       struct error *err);

struct py_greenlet_look {
    bool is_instant; /* given: all of `view->objects` is of one moment */
    /* Found: its thread was switching between others. Then the proof takes a second look as well.
     */
    bool is_amid_switch;
};

/* As py_asyncio_read_task, for one that was listed. It gives PY_TASK_FINISHED for those that have
 * nothing to show: not started, dead, a main one that is running, or SQLAlchemy's. What it gives is
 * true if the context_ver of `task->thread_state` stood still. */
enum py_task_outcome py_greenlet_read(struct py_greenlet_reader *reader, struct py_view *view,
                                      uint64_t address, struct py_task *task,
                                      struct py_greenlet_look *look);

/* Puts the frames of the suspended greenlet at `address` before `task->frames[index]`, which has
 * switched to it. False when they cannot be read. */
bool py_greenlet_join(struct py_greenlet_reader *reader, struct py_view *view, uint64_t address,
                      struct py_task *task, size_t index);
