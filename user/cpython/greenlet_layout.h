/* Where greenlet keeps what pybpf reads. It publishes none of it, and members move with its release
 * and with CPython's, so they are measured on an object of the process. */
#pragma once

#include "cpython/runtime.h"

/* No member below lies past this. */
#define GREENLET_READ_MAX 320

/* Byte offsets. */
struct greenlet_layout {
    uint16_t dict, body; /* in PyGreenlet: the body is its C++ object, which has the rest */
    uint16_t self;       /* the pointer back */
    uint16_t exception;  /* while it is suspended: the thread's exc_info */
    uint16_t stack_start, stack_stop, stack_saved;
    uint16_t top_frame;
    uint16_t main;   /* the main greenlet of its thread; not in a main one */
    uint16_t thread; /* in a main one: greenlet's own state of the thread, until that ends */
    uint16_t read_size;
    uint16_t thread_current;     /* in that state */
    uint16_t exception_previous; /* in _PyErr_StackItem */
    uint16_t frame_data;         /* from 3.11, in a frame object: the frame itself */
};

/* The stack_stop of a main greenlet. */
#define GREENLET_MAIN_STOP UINT64_MAX

struct greenlet_module {
    uint64_t address; /* 0 when it is not imported */
    uint64_t type;
    char version[32];
    unsigned major, minor, patch;
};

/* Give it a rationed_memory. */
struct greenlet_module greenlet_module_find(const struct py_runtime *runtime,
                                            struct memory *memory);
/* Whether its objects have a body. Before 2.0 they had none. */
bool greenlet_module_has_bodies(const struct greenlet_module *module,
                                const struct py_runtime *runtime, struct memory *memory);
/* Whether it takes the frames below the top one out of the chain of a suspended greenlet. */
bool greenlet_module_cuts_chains(const struct greenlet_module *module,
                                 const struct py_runtime *runtime);

/* Whether the object's body points back at it, in any layout. */
bool greenlet_is_genuine(const struct py_runtime *runtime, struct memory *memory, uint64_t object);
/* False when that greenlet was never started, or fits no layout that is known. */
bool greenlet_layout_measure(struct greenlet_layout *layout, const struct py_runtime *runtime,
                             struct memory *memory, uint64_t greenlet_type, uint64_t greenlet);
