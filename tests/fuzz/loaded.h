/* An input as the one binary of a process, mapped as a loader would map it. */
#pragma once

#include "elf/binary.h"

#define LOADED_AT UINT64_C(0x7f0000000000)

struct loaded {
    struct space space; /* any path in it leads to the input again */
    struct memory memory;
    const uint8_t *data;
    size_t size;
    const char *file;
    struct binary_cache *binaries;
    const struct mapping *code; /* the first that is executable */
    struct binary *binary;
};

/* Takes a zeroed struct. An input of odd size cannot be opened, and is read from memory. False
 * unless it passes for an ELF file with code. */
bool loaded_open(struct loaded *loaded, const uint8_t *data, size_t size);
void loaded_close(struct loaded *loaded);
