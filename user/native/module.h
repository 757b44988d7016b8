/* What has been learnt of one binary, for all the processes that map it. Each kind of table is read
 * when it is first needed. Addresses are the file's own. */
#pragma once

#include "base/interner.h"
#include "elf/binary.h"
#include "elf/file.h"
#include "elf/symbols.h"
#include "native/cfi.h"
#include "native/cython.h"
#include "native/debug_info.h"
#include "native/place.h"

enum site_role {
    SITE_UNEXAMINED,
    SITE_ORDINARY,
    SITE_PLUMBING,
    SITE_NAMELESS,  /* in a stripped interpreter: it could be any of the others */
    SITE_EVALUATOR, /* runs Python frames; plumbing too */
    /* Otherwise ordinary. */
    SITE_GREENLET_ROOT,    /* calls a greenlet's function */
    SITE_GREENLET_SWITCH,  /* exchanges the stacks of two */
    SITE_GREENLET_JUMP,    /* moves the stack pointer */
    SITE_GREENLET_RESTORE, /* overwrites the frames of its own callers */
};

/* One instruction that a frame was seen at. */
struct site {
    struct rule rule;
    struct module *module; /* NULL for code that belongs to no readable binary */
    uint64_t address;
    uint8_t role;         /* enum site_role */
    bool is_used;         /* in the module's era */
    struct place *places; /* array, innermost first; empty until they are asked for */
};

struct module {
    struct elf_file *file;
    const char *path;      /* in the first process that was seen to map it */
    const char *evaluator; /* its name, when this binary is the interpreter */
    struct map sites;
    uint64_t era;
    struct interner strings;
    Dwarf_CFI *eh_frame;
    char build_id[2 * BUILD_ID_MAX + 1];
    bool is_c_library; /* which starts every thread */

    /* What is read on demand. */
    bool debug_file_sought;
    bool debug_info_sought;
    bool functions_indexed;
    struct elf_file *debug_file;
    struct debug_info *debug_info;
    struct elf_file *mini_debug_file;
    struct function_index functions;
    struct map builtins;
    struct map plumbing; /* whether a function is, by its start */
    struct cython_sources cython;
};

/* The module lives as long as the binary. */
struct module *module_of(struct binary *binary, const char *path);

/* Ticks land on ever new instructions, so the first call of an era frees the sites that the last
 * era did not ask for. */
void module_enter_era(struct module *module, uint64_t era);
/* `space` is any process that maps the module: debug files are looked for in its root. */
struct site *module_site(struct module *module, uint64_t address, struct space *space);
/* NULL when there is none. */
struct debug_info *module_debug_info(struct module *module, struct space *space);
/* The symbol that covers `address`, or NULL. Sets `*start` if there is one. */
const char *module_symbol(struct module *module, uint64_t address, struct space *space,
                          uint64_t *start);
/* A clean copy that lives as long as the module. */
const char *module_keep_text(struct module *module, const char *text);

/* PLT stubs have no symbols, and with some linkers no call frame information. This gives the start
 * of the one that holds `address`, or 0. */
uint64_t stub_start(struct elf_file *file, uint64_t address);
/* The name of the function that the stub leads to, or NULL. */
const char *stub_target(struct elf_file *file, uint64_t start);
