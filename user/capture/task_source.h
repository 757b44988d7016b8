/* The tasks of one kind in one interpreter, as a sweep sees them. All of it runs inside a job, so a
 * source owns what it points to. */
#pragma once

#include "cpython/asyncio.h"
#include "proc/space.h"

/* What shows that a task has run. */
struct task_witness {
    uint64_t thread_state; /* whose context_ver moves when it does; 0 when that may be any */
    /* Of an int that is 0 between its steps, where each step moves the counter twice. With that,
     * others may run meanwhile. 0 for none: the counter must then stand still. */
    uint64_t entered;
    bool may_have_run; /* though the counter stood still: as when `entered` is set */
};

static inline bool task_is_entered(struct memory *memory, const struct task_witness *witness)
{
    int32_t entered = 0;
    return witness->entered &&
           (!memory_read(memory, witness->entered, &entered, sizeof(entered)) || entered);
}

struct task_listing {
    uint64_t *addresses; /* array, in any order, and with repeats */
    bool is_patient;     /* given: a change that is half done is worth waiting for */
    size_t lost;         /* at least so many are in a part that made no sense */
};

struct task_source {
    enum py_task_kind kind;
    uint64_t interpreter;
    uint16_t context_version; /* the offset in a thread state */
    /* NULL, or an array: the thread states that are not taken up by running other tasks. */
    uint64_t *free_states;
    bool is_brief;               /* `read` is to leave out what is large and can be done without */
    bool is_instant;             /* all that `read` reads is of one moment */
    const struct error *problem; /* why the last listing may lack some, or NULL */
    /* Begins a sweep. `states` is an array of the interpreter's thread states. */
    void (*list)(struct task_source *source, struct memory *memory, const uint64_t *states,
                 struct task_listing *listing);
    /* As py_asyncio_read_task. It is also asked about addresses whose task has been freed.
     * `witness` starts zeroed. */
    enum py_task_outcome (*read)(struct task_source *source, struct py_view *view, uint64_t address,
                                 struct py_task *task, struct task_witness *witness);
    /* Whether a thread that `read` has named may have handed its tasks to another. It then finds
     * the threads anew, and after a few times names none. NULL where tasks keep to their thread. */
    bool (*has_handed_over)(struct task_source *source, struct memory *memory,
                            const uint64_t *states);
    /* In a few reads. */
    bool (*has_any)(struct task_source *source, struct memory *memory, const uint64_t *states);
    void (*destroy)(struct task_source *source);
};

/* Both arguments are copied. */
struct task_source *asyncio_source_create(const struct py_runtime *runtime,
                                          const struct py_asyncio *asyncio);
/* `core_mappings` is NULL for a live process, and else must last as long as the source. */
struct task_source *greenlet_source_create(const struct py_runtime *runtime, uint64_t interpreter,
                                           pid_t pid, const struct mapping *core_mappings);
