/* libiberty's demanglers, with a bound on their output: a short symbol can expand exponentially. */
#include "native/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

#include "base/text.h"
#include "base/util.h"

#define SYMBOL_MAX 4096

struct name_buffer {
    char *name;
    size_t length;
    jmp_buf full;
};

static void append(const char *text, size_t length, void *context)
{
    struct name_buffer *buffer = context;
    size_t room = FUNCTION_NAME_MAX - sizeof(CUT_MARK) - buffer->length;
    if (length) /* Rust's empty names come as NULL */
        memcpy(buffer->name + buffer->length, text, MIN(length, room));
    buffer->length += MIN(length, room);
    buffer->name[buffer->length] = '\0';
    if (length > room) {
        memcpy(buffer->name + buffer->length, CUT_MARK, sizeof(CUT_MARK));
        longjmp(buffer->full, 1);
    }
}

static void drop_suffixes(char *symbol)
{
    static const char *const suffixes[] = {
        "@",          ".cold",  ".part.",      ".isra.",   ".constprop.",
        ".lto_priv.", ".llvm.", ".localalias", ".__uniq.", ".warm",
    };
    for (size_t i = 0; symbol[0] && i < COUNT_OF(suffixes); i++) {
        char *suffix = strstr(symbol + 1, suffixes[i]);
        /* Rust's older scheme spells "::" as "..". */
        if (suffix && suffix[-1] != '.')
            *suffix = '\0';
    }
}

void demangle(const char *symbol, char name[FUNCTION_NAME_MAX])
{
    char bare[SYMBOL_MAX];
    snprintf(bare, sizeof(bare), "%.*s", SYMBOL_MAX - 1, symbol);
    drop_suffixes(bare);
    struct name_buffer buffer = {.name = name};
    if (setjmp(buffer.full))
        return;
    /* Rust comes first: its older symbols are also valid C++. */
    if (rust_demangle_callback(bare, DMGL_NO_OPTS, append, &buffer) && buffer.length)
        return;
    buffer.length = 0;
    if (cplus_demangle_v3_callback(bare, DMGL_NO_OPTS, append, &buffer) && buffer.length)
        return;
    buffer.length = 0;
    append(bare, strlen(bare), &buffer);
}
