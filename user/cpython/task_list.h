/* The addresses of an interpreter's asyncio tasks, from sets and lists that change meanwhile. */
#pragma once

#include "cpython/asyncio.h"
#include "proc/page_cache.h"

struct py_task_lister {
    const struct py_runtime *runtime;
    const struct py_asyncio *asyncio;
    struct memory *memory;
    struct page_cache *pages;
    bool is_patient; /* with a target that was preempted halfway through a change */
    uint64_t *tasks; /* array, which the caller owns */
    size_t lost;     /* at least so many are in a part that made no sense */
};

/* Adds every task that lasts from the call to its return, perhaps twice. Others may be added too,
 * finished or freed. `states` is an array of the interpreter's thread states. */
void py_tasks_list(struct py_task_lister *lister, const uint64_t *states);
/* In a few reads. Up to 3.13 a finished task counts until it is freed. */
bool py_tasks_exist(const struct py_task_lister *lister, const uint64_t *states);

/* Sorts an array of addresses, and drops the repeats. */
void addresses_sort(uint64_t *addresses);
/* Whether such an array has an address. `*place` starts at 0, and addresses rise from call to call.
 */
bool addresses_reach(const uint64_t *sorted, size_t *place, uint64_t address);
