/* What the search for greenlets hands to their reader. */
#pragma once

#include "cpython/greenlet_layout.h"
#include "cpython/greenlet_waits.h"
#include "cpython/locals.h"

struct frame_facts {
    uint32_t slot_count;
    const struct waiting_function *function; /* or NULL */
    struct py_local_place variable;
};

struct py_greenlet_reader {
    struct py_runtime runtime;
    struct greenlet_module module;
    struct greenlet_layout layout;
    bool has_layout;
    uint64_t *thread_states; /* array, sorted */
    struct map states_by_main;
    uint64_t *listed; /* array, until `has_thread` is made of it; NULL if threads may be missing */
    struct map has_thread; /* by main greenlet: whether any of its family leads to a thread state */
    struct gevent_waiters waiters;
    struct map type_names;     /* address -> char * */
    struct map code_indexes;   /* address -> index in `codes` */
    struct frame_facts *codes; /* array */

    /* Of the greenlet that is being read. */
    struct rationed_memory objects, fixed;
    struct py_view view; /* of those two */
};
