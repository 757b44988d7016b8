/* PLT stubs, which have no symbols, and with some linkers no call frame information. */
#pragma once

#include "elf/file.h"

/* The start of the stub that holds `address`, or 0. */
uint64_t stub_start(struct elf_file *file, uint64_t address);
/* The name of the function that the stub leads to, or NULL. */
const char *stub_target(struct elf_file *file, uint64_t start);
