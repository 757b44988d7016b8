/* The code that one process has mapped: from its addresses to the sites of shared modules. */
#pragma once

#include "native/load_log.h"
#include "native/module.h"
#include "snapshot.h"

struct code_map;

/* Borrows both. After an exec the process needs a new map. */
struct code_map *code_map_create(struct space *space, struct binary_cache *binaries);
void code_map_destroy(struct code_map *map);
DEFINE_CLEANUP(struct code_map, code_map_destroy)

struct space *code_map_space(struct code_map *map);
/* Notes what is mapped now. The log has only what is loaded later, and by the time that a stack is
 * read the process may have closed a library, or exited. */
void code_map_take_baseline(struct code_map *map);
/* Says how to know what was mapped when the next stack was taken: by the RANGE_MAPPINGS that came
 * with it, or else by the log. Without either the space must stand still, as a core's does. */
void code_map_go_by(struct code_map *map, const struct copied_range *copied, struct load_log *log);
/* Says when the stack that is about to be looked up was taken, by clock_now(). Sites from earlier
 * calls may be gone. */
void code_map_prepare(struct code_map *map, uint64_t time);
/* NULL when no code was mapped there, or there is no telling which. */
struct site *code_map_site(struct code_map *map, uint64_t address);
/* The module of that site, for less. NULL also where the code belongs to no readable binary. */
struct module *code_map_module(struct code_map *map, uint64_t address);
/* Whether the instruction before `address` is a call. `*target` is as arch_ends_with_call's. */
bool code_map_follows_call(struct code_map *map, uint64_t address, uint64_t *target);
