/* The notes of a core file: its threads, its process and its mapped files. */
#pragma once

#include <libelf.h>

#include "elf/core.h"

struct core_landmarks {
    uint64_t vdso;
    uint64_t entry; /* of the executable */
};

/* Adds to `core`, whose new mappings have neither permissions nor order yet. */
void core_read_notes(struct core *core, Elf_Data *notes, struct core_landmarks *landmarks);
