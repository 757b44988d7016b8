/* Names for the built-in functions of a stripped interpreter or extension, from the method tables
 * that it hands to Python. */
#pragma once

#include "base/map.h"
#include "elf/file.h"

/* Fills `names` with a function's start -> its Python name, which lives in `file`. */
void builtins_find(struct elf_file *file, struct map *names);
