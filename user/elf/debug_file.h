/* Files that hold what was stripped from a binary. */
#pragma once

#include "elf/file.h"

/* By build id or .gnu_debuglink, in the process's root and then in ours; NULL when there is none.
 * `path` is the binary's own. A file that belongs to another build is passed over. */
struct elf_file *debug_file_find(struct elf_file *binary, const char *path, struct space *space);
/* The file that dwz moved shared DWARF to, as .gnu_debugaltlink names it. */
struct elf_file *debug_file_find_shared(struct elf_file *debug, struct space *space);
/* MiniDebugInfo: a compressed symbol table in .gnu_debugdata. */
struct elf_file *debug_file_unpack_mini(struct elf_file *binary);
