/* What a process's resident memory consists of. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum rss_part {
    RSS_OBJECTS,     /* the resident blocks of the objects that the walk counted */
    RSS_POOLS_OTHER, /* other blocks in use in Python's pools */
    RSS_POOLS_FREE,  /* free blocks, empty pools, and the pools' own headers */
    RSS_C_USED,      /* in use from malloc, but not by those objects */
    RSS_C_FREE,
    RSS_FILES, /* code, and all else that is mapped from files */
    RSS_SHARED_MEMORY,
    RSS_STACKS,
    RSS_OTHER, /* anonymous memory of no known allocator */
    RSS_PARTS,
};

/* Plain data, in bytes. */
struct rss {
    uint64_t total; /* the sum of the parts */
    uint64_t parts[RSS_PARTS];
    uint64_t shared;  /* of the total: what other processes map too, as after a fork */
    uint64_t swapped; /* beside the total */
    /* Of RSS_C_USED: where malloc's chunks could not be followed, so some may be free. */
    uint64_t unsure;
    /* A core does not tell what was resident. Its pages that are not all zeros stand in for that.
     */
    bool is_estimate;
    /* By the allocators' own books, resident or not. */
    uint64_t pools_in_use, malloc_in_use, malloc_free;
};

/* As "free_in_pools", for programs. */
const char *rss_part_key(enum rss_part part);
/* As "free in Python's pools", for people. */
const char *rss_part_name(enum rss_part part);
