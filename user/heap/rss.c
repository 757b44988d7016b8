#include "heap/rss.h"

static const struct {
    const char *key, *name;
} PARTS[RSS_PARTS] = {
    [RSS_OBJECTS] = {"objects", "Python objects"},
    [RSS_POOLS_OTHER] = {"other_in_pools", "other blocks in Python's pools"},
    [RSS_POOLS_FREE] = {"free_in_pools", "free in Python's pools"},
    [RSS_C_USED] = {"c_heap", "C heap, in use"},
    [RSS_C_FREE] = {"free_in_c_heap", "C heap, free"},
    [RSS_FILES] = {"files", "code and mapped files"},
    [RSS_SHARED_MEMORY] = {"shared_memory", "shared memory"},
    [RSS_STACKS] = {"stacks", "threads' stacks"},
    [RSS_OTHER] = {"other", "other anonymous memory"},
};

const char *rss_part_key(enum rss_part part)
{
    return PARTS[part].key;
}

const char *rss_part_name(enum rss_part part)
{
    return PARTS[part].name;
}
