/* Where the GILs are. A thread that waits for one sleeps in futex on an address inside it. */
#pragma once

#include "cpython/runtime.h"
#include "cpython/threads.h"
#include "proc/memory.h"

struct py_gil_range {
    uint64_t start;
    uint64_t end;
    uint64_t interpreter; /* the oldest that uses it; 0 before 3.12, when all share one */
};

/* An array. 3.6 has several ranges for its one GIL. 2.7 has none until a second thread starts, and
 * from 3.12 each interpreter may bring its own, so ask again when threads have come. */
struct py_gil_range *py_gil_ranges(const struct py_runtime *runtime, struct memory *memory);
/* The range in that array that holds `address`, or NULL. */
const struct py_gil_range *py_gil_range_at(const struct py_gil_range *ranges, uint64_t address);

/* Whether the thread holds the GIL that has `address` in it, or else the only one. With no `ranges`
 * any will do. */
bool py_holds_gil(const struct py_runtime *runtime, struct memory *memory,
                  const struct py_thread *thread, const struct py_gil_range *ranges,
                  uint64_t address);

/* Always, except in a free-threaded build, which may turn its GIL on at any time. */
bool py_gil_is_enabled(const struct py_runtime *runtime, struct memory *memory,
                       uint64_t interpreter);
