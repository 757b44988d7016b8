/* Names for kernel addresses, from /proc/kallsyms. */
#pragma once

#include "base/cleanup.h"
#include "native/place.h"

struct kernel_symbols;

/* The symbols are read when the first address is asked for. */
struct kernel_symbols *kernel_symbols_create(void);
void kernel_symbols_destroy(struct kernel_symbols *symbols);
DEFINE_CLEANUP(struct kernel_symbols, kernel_symbols_destroy)

/* Where the kernel hides its addresses, or has no symbol for this one, the name is "[kernel]": an
 * address in a profile would give the kernel's layout away. */
struct place *kernel_place(struct kernel_symbols *symbols, uint64_t address);
/* Whether this is in one of the functions that /proc/PID/stack leaves out. */
bool kernel_is_scheduler(struct kernel_symbols *symbols, uint64_t address);
/* For a line of /proc/PID/stack, which ends at a newline or a NUL. */
struct place *kernel_place_of_line(struct kernel_symbols *symbols, const char *line);
