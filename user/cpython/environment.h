/* Variables of os.environ. Unlike /proc/PID/environ, that has what the program has set since it
 * started, is not overwritten by setproctitle, and is in a core. */
#pragma once

#include "cpython/runtime.h"

/* Enough for a few searches of the largest programs' modules. */
#define MODULE_READS_MOST 200000

/* A module of the main interpreter, or 0. Give it a rationed_memory. */
uint64_t py_module_find(const struct py_runtime *runtime, struct memory *memory, const char *name);

/* Cut to fit. */
struct py_variable {
    char value[144];
};

/* Reads those `count` variables and no other's value; one that is not set is "". False when there
 * is no os.environ to read, as before Python has started, or it changed size meanwhile. */
bool py_environment_read(const struct py_runtime *runtime, struct memory *memory,
                         const char *const *names, size_t count, struct py_variable *variables);
/* The same from `block`, which is as /proc/PID/environ, with a NUL after its `size` bytes. */
void py_environment_parse(const char *block, size_t size, const char *const *names, size_t count,
                          struct py_variable *variables);
