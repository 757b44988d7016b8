/* Feeds an input to parsers that fetch their own: the linker sends their calls here (fuzz.mk). No
 * path or address that an input names is ever followed. */
#pragma once

#include <stddef.h>

#include "base/cursor.h"

/* The path of a file that holds `data` until the next call. */
const char *file_holding(const void *data, size_t size);

/* Between these two calls:
 * - every file under /proc/PID and /sys, and /proc/kallsyms, is the one from file_holding;
 * - so is any path that a target names and that ends in "input"; all others are missing;
 * - every descriptor of a process is the socket STAND_IN_SOCKET;
 * - no sleep takes any time;
 * - a server answers each request with the next part of `answers`, up to an ANSWER_END. */
void stand_ins_begin(struct cursor answers);
void stand_ins_end(void);

#define STAND_IN_SOCKET "socket:[7]"
#define ANSWER_END "<end>"
