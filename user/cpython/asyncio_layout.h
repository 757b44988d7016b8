/* Where one build of CPython keeps the insides of tasks, futures and generators. */
#pragma once

#include "cpython/runtime.h"

/* No build's Task is larger. */
#define PY_TASK_SIZE_MAX 256

/* Byte offsets, unless named otherwise. FIELD_ABSENT where the build lacks the field. */
struct py_asyncio_layout {
    uint16_t task_size, future_size; /* tp_basicsize of _asyncio.Task and Future */
    uint16_t future_loop, future_callback, future_state;
    uint16_t task_waiter, task_coroutine, task_name, task_context;
    /* 3.14 and later: a node is `next`, then `prev`, and each points at another node or a head. */
    uint16_t task_node, thread_tasks, interp_tasks;
    uint16_t thread_dict;
    uint16_t thread_running_loop; /* 3.13 and later */
    uint16_t thread_running_task; /* 3.14 and later */
    uint16_t thread_context, thread_context_version;
    uint16_t context_entered; /* an int */
    uint16_t function_code, function_closure, function_qualname;
    uint16_t generator_qualname;
    uint16_t generator_state; /* a byte: gi_running up to 3.9, and in 3.10 f_state of the frame */
    int8_t state_awaiting;    /* its value in an await; up to 3.12 at any yield too */
    int8_t state_running;
    int8_t state_finished;  /* the least that says so */
    uint16_t awaited_depth; /* how many slots below the top of the value stack */
    uint16_t code_bytes;    /* up to 3.10: co_code */
};

/* `module` is _asyncio, or 0. False, with the version's name, when no known layout fits. */
bool py_asyncio_layout_load(struct py_asyncio_layout *layout, const struct py_runtime *runtime,
                            struct memory *memory, uint64_t module, struct error *err);
/* Only the places in thread states, functions and generators, which need no module. From 3.8. */
struct py_asyncio_layout py_asyncio_layout_core(const struct py_runtime *runtime);
/* `thread_context_version` alone, which needs no module. FIELD_ABSENT when it is not known. */
uint16_t py_context_version_offset(const struct py_runtime *runtime);
