/* Byte strings by 64-bit key, in memory that is shared with the processes that are forked later. It
 * has no lock, so any of them may be killed at any moment. Nothing is removed: once it is full, it
 * takes no more. NULL is a table that is always full. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct shared_table;

/* Its memory is taken only as it fills. NULL if even the addresses are not to be had. */
struct shared_table *shared_table_create(size_t size);
void shared_table_destroy(struct shared_table *table);
bool shared_table_is_full(const struct shared_table *table);

/* Copies `data`, in place of what the key had. False when it is full. */
bool shared_table_put(struct shared_table *table, uint64_t key, const void *data, size_t size);
/* 8-byte aligned, and valid for as long as the table. NULL when the key is absent. */
const void *shared_table_get(const struct shared_table *table, uint64_t key);
