/* Puts a file from a module's assets/ folder into the binary, as the NUL-terminated `name`, which
 * is `name##_end - name` bytes long. `path` starts at the project's root. Use it at the start of a
 * line: the Makefile looks for it there. */
#pragma once

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EMBED_FILE(name, path)                                                                     \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n" #name "_end:\n"             \
            ".byte 0\n.popsection");                                                               \
    extern const char name[] __attribute__((visibility("hidden")));                                \
    extern const char name##_end[] __attribute__((visibility("hidden")))
/* NOLINTEND(bugprone-macro-parentheses) */
