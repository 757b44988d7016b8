/* Finds the objects of given types in a heap, without following a reference. */
#pragma once

#include "cpython/runtime.h"
#include "proc/space.h"

/* An array of the type and of all that derive from it. Give it a rationed_memory. */
uint64_t *py_type_family(const struct py_runtime *runtime, struct memory *memory, uint64_t type);

struct py_instance_search {
    const struct py_runtime *runtime;
    struct memory *memory;
    const struct mapping *mappings; /* array */
    pid_t pid;                      /* whose pages these are; 0 for a core */
    const uint64_t *types;          /* array */
    uint64_t witness;               /* any small object, such as a module: it tells the allocator */
    /* Called in the order of addresses for what has the header of a live object. Other data can
     * look so, a tuple of types for one: check what is particular to the type. False ends the
     * search. */
    bool (*visit)(void *context, uint64_t object, uint64_t type);
    void *context;
};

struct py_search_totals {
    uint64_t scanned; /* bytes */
    uint64_t swapped; /* bytes that may hold objects, and were left where they are */
    bool is_cut;      /* by `visit`, or by the size of the address space */
};

/* It reads only private pages that are in memory, and of those only what the object allocator
 * manages, where that can be told. Its own memory is constant. */
struct py_search_totals py_instances_find(const struct py_instance_search *search);
/* Whether the garbage collector has the object. That sets most live containers apart from data that
 * looks like one. It may be wrongly false while the collector runs. */
bool py_instance_is_tracked(const struct py_runtime *runtime, struct memory *memory,
                            uint64_t object);
