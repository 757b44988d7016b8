/* The code that one process has mapped: from its addresses to the sites of shared modules. */
#pragma once

#include "native/module.h"

struct code_map;

/* Borrows both. After an exec the process needs a new map. */
struct code_map *code_map_create(struct space *space, struct binary_cache *binaries);
void code_map_destroy(struct code_map *map);
DEFINE_CLEANUP(struct code_map, code_map_destroy)

struct space *code_map_space(struct code_map *map);
/* Says when the stack that is about to be looked up was taken, by clock_now(). Mappings older than
 * that are read again if they lack an address. Sites from earlier calls may be gone. */
void code_map_prepare(struct code_map *map, uint64_t time);
/* NULL when no code is mapped there. */
struct site *code_map_site(struct code_map *map, uint64_t address);
/* Whether the instruction before `address` is a call. `*target` is as arch_ends_with_call's. */
bool code_map_follows_call(struct code_map *map, uint64_t address, uint64_t *target);
