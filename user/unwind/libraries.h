/* Which libraries a thread was in at a tick. No function is named for this. */
#pragma once

#include "targets/process.h"

#define LIBRARY_NAME_SIZE 96
#define LIBRARY_SET_MOST 16

enum library_role {
    LIBRARY_COMMON, /* serves everybody, as libc or an allocator does; or it is unknown */
    LIBRARY_INTERPRETER,
    LIBRARY_OPENMP,
    LIBRARY_OTHER,
};

struct library {
    enum library_role role;
    uint64_t id;      /* of its path */
    uint64_t package; /* of the Python package that it came with, or 0 */
    char name[LIBRARY_NAME_SIZE];
};

/* The ids of libraries whose role is LIBRARY_OPENMP or LIBRARY_OTHER. */
struct library_set {
    size_t count;
    uint64_t ids[LIBRARY_SET_MOST];
};

bool library_set_has(const struct library_set *set, uint64_t id);

/* The C stack of a thread that has Python frames. */
struct native_calls {
    struct library_set inner; /* what its innermost Python frame has called */
    struct library_set outer; /* what has called Python */
    struct library innermost; /* that is not common */
    bool is_whole;            /* `inner` lacks nothing */
    bool is_in_openmp;
    bool naps; /* it merely sleeps, and too long to be polling for a result */
};

struct libraries;

/* Borrows both. Without `loads` it opens a log of its own, which can fail. Only later ticks can be
 * asked about. */
struct libraries *libraries_create(struct binary_cache *binaries, struct load_log *loads,
                                   struct error *err);
void libraries_destroy(struct libraries *libraries);
/* Call it a few times a second. */
void libraries_keep_up(struct libraries *libraries, uint64_t now);
/* Notes what the process has mapped, while it lives. */
void libraries_expect(struct libraries *libraries, struct process *process);

struct library libraries_at(struct libraries *libraries, struct process *process,
                            const struct snapshot *snapshot, uint64_t address);
struct native_calls libraries_called(struct libraries *libraries, struct process *process,
                                     const struct snapshot *snapshot);
/* The outermost that is not common, which is the one whose thread it is. `*is_sure` says that the
 * whole stack was unwound, so that no other tick can say more. */
struct library libraries_owner(struct libraries *libraries, struct process *process,
                               const struct snapshot *snapshot, bool *is_sure);
