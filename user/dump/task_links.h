/* Who awaits whom. Each task is read at a moment of its own, and addresses are reused at once, so
 * neither an edge nor a circle follows from addresses alone. */
#pragma once

#include "dump/dump.h"

struct awaited_task {
    uint64_t address, mark;
};

/* What a sweep saw of a task, beside what is shown. */
struct task_sighting {
    uint64_t address;
    uint64_t mark; /* tells it from others that have had the address */
    uint64_t thread_state;
    uint64_t step;     /* of that thread; 0 when unknown */
    uint64_t root;     /* the address of its outermost frame, or 0 */
    bool lacks_frames; /* it was running, and has not been given its thread's */
    bool is_partial;   /* `awaited` may lack some */
    enum py_await_kind awaits;
    struct awaited_task *awaited; /* array */
    uint64_t *frames; /* of a suspended greenlet: an array of addresses, in step with its chain */
};

struct task_sighting sighting_of(const struct py_task *task);
void sightings_free(struct task_sighting **sightings);

/* Reads the tasks at an array of addresses once more, and gives an array. */
typedef struct task_sighting *resweep_function(void *context, const uint64_t *addresses);

/* Fills in edges and circles. `sightings` is in step with the tasks. `resweep` is NULL when nothing
 * can have moved, and is called only to make sure of a circle. */
void tasks_link(struct dump_tasks *tasks, const struct task_sighting *sightings,
                resweep_function *resweep, void *context);
