/* A thread's main greenlet: the one that no hub runs. */
#pragma once

#include "cpython/greenlet_layout.h"

/* Plain data. */
struct py_main_greenlet {
    struct greenlet_layout layout;
    uint64_t body; /* 0 when it has not been found */
    /* From 3.11 each of its outermost frames lies here, and no other greenlet's. 0 when unknown. */
    uint64_t root;
};

/* `frame` is that of a method of another greenlet of the thread. */
struct py_main_greenlet py_main_greenlet_find(const struct py_runtime *runtime,
                                              struct memory *memory, uint64_t frame);
bool py_main_greenlet_is_running(const struct py_main_greenlet *main, struct memory *memory);
