/* Small macros that every module uses. */
#pragma once

#include <stddef.h>
#include <sys/param.h> /* MIN and MAX */

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
/* -1, 0 or 1, for sorting. It evaluates its arguments twice. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define UNUSED __attribute__((unused))

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
