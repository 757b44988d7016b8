/* What the readers of locks share: the process's memory, and what they have learnt of its types and
 * its code. */
#pragma once

#include "base/map.h"
#include "cpython/lock_layout.h"
#include "snapshot.h"

struct py_lock_reader {
    const struct py_runtime *runtime;
    struct py_lock_layout layout;
    struct memory *objects; /* as they were at some time since py_lock_reader_refresh */
    struct memory *fixed;
    struct memory *live;
    struct page_cache *pages;
    struct rationed_memory ration;
    struct map types, codes; /* by address */
    struct map used_globals; /* by code and module: arrays of objects */
};

/* The modules of the standard library whose use of locks is known. */
enum py_lock_module {
    PY_IN_OTHER,
    PY_IN_THREADING,
    PY_IN_QUEUE,
    PY_IN_LOGGING,
    PY_IN_IMPORTLIB,
    PY_IN_SUBPROCESS,
    PY_IN_FUTURES,
    PY_IN_THREAD_POOL,
    PY_IN_PROCESS_POOL,
    PY_IN_PROCESS_QUEUES,
    PY_IN_PROCESS_LOCKS,
};

struct py_lock_code {
    enum py_lock_module module;
    char *name;
    bool may_acquire, may_release; /* by the names that it uses */
    struct map names;              /* the addresses of those */
    uint32_t stack_base;           /* the first slot of the value stack */
    uint8_t *handlers;             /* array: the exception table */
};

struct py_lock_class {
    const struct py_lock_type *lock; /* or NULL */
    bool is_method, is_built_in_method, is_function, is_descriptor, is_generator, is_file;
    bool is_cell, is_condition;
    bool is_import_context; /* the manager of the global import lock */
};

/* Borrows all three. It must stay where it is. */
void py_lock_reader_init(struct py_lock_reader *reader, const struct py_runtime *runtime,
                         struct memory *live, struct memory *fixed);
void py_lock_reader_deinit(struct py_lock_reader *reader);
/* Forgets the objects that were read, and gives a new ration of reads. */
void py_lock_reader_refresh(struct py_lock_reader *reader);

/* Both are blank for what is unreadable, and last as long as the reader. */
const struct py_lock_code *py_lock_code(struct py_lock_reader *reader, uint64_t address);
const struct py_lock_class *py_lock_class_of(struct py_lock_reader *reader, uint64_t object);

bool py_lock_code_is(const struct py_lock_code *code, enum py_lock_module module, const char *name);
/* These give an object, or 0. */
uint64_t py_lock_slot(struct py_lock_reader *reader, uint64_t frame, uint64_t slot);
uint64_t py_lock_variable(struct py_lock_reader *reader, const struct frame_copy *frame,
                          const char *name);
uint64_t py_lock_attribute(struct py_lock_reader *reader, uint64_t object, const char *name);
