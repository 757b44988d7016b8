/* Source files, lines and inlined calls, from DWARF. */
#pragma once

#include <elfutils/libdw.h>

#include "elf/file.h"

#define INLINED_MAX 32

/* The strings live as long as the debug information. Any of them may be NULL. */
struct source_call {
    const char *symbol;    /* mangled, where the language mangles */
    const char *directory; /* what a relative `file` starts from */
    const char *file;
    uint32_t line;
    uint32_t first_line;
};

struct debug_info;

/* NULL when the file has no DWARF, or more than the limit. Borrows `file`. */
struct debug_info *debug_info_create(struct elf_file *file, struct space *space);
void debug_info_destroy(struct debug_info *info);

/* Its .debug_frame, or NULL. */
Dwarf_CFI *debug_info_cfi(struct debug_info *info);
/* The calls in progress at `address`: the function, then what is inlined in it. Gives how many. */
size_t debug_info_calls(struct debug_info *info, uint64_t address,
                        struct source_call calls[INLINED_MAX]);
