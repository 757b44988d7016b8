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

/* Puts a file from a module's assets/ folder into the binary, as the NUL-terminated `name`, which
 * is `name##_end - name` bytes long. `path` starts at the project's root. Use it at the start of a
 * line: the Makefile looks for it there. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EMBED_FILE(name, path)                                                                     \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n" #name "_end:\n"             \
            ".byte 0\n.popsection");                                                               \
    extern const char name[] __attribute__((visibility("hidden")));                                \
    extern const char name##_end[] __attribute__((visibility("hidden")))
/* NOLINTEND(bugprone-macro-parentheses) */
