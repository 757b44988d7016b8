/* One look at a heap: its live objects by type, and by the path that reaches each first. It holds
 * no value of the target's and no key of a dict, only the names of types, modules, functions,
 * attributes and variables. Lists are arrays, and the census owns all text, which is clean UTF-8.
 */
#pragma once

#include "base/arena.h"
#include "cpython/runtime.h"
#include "heap/rss.h"
#include "proc/space.h"

struct census_sum {
    uint64_t count, bytes;
};

struct census_type {
    const char *name; /* "dict", "shop.cart.Cart"; no two rows have the same */
    struct census_sum sum;
};

/* The names of a path's steps, joined with nothing between them, spell it:
 * "shop.cache" ".SESSIONS" "[…]" ".cart", or "<thread>" " app.serve()" ".batch". */
enum census_step {
    STEP_TOP,       /* paths[0], which has no name and holds everything */
    STEP_MODULE,    /* a root: "shop.cache" */
    STEP_ROOT,      /* any other: "<thread>", "<task>", "<interpreter>" */
    STEP_UNROOTED,  /* "<unrooted>": what no root reaches. Its children are named after types */
    STEP_FUNCTION,  /* a frame: " app.serve()" */
    STEP_ATTRIBUTE, /* a global, attribute, slot or variable: ".cart" */
    STEP_ITEM,      /* any item of a container: "[…]", or ".keys()" for the keys of a dict */
    STEP_INTERNAL,  /* what Python has no spelling for: ".<cache>", ".<deeper>" */
};

/* A node of the trie. No two children of one have the same name, so a path's spelling identifies it
 * in any look. A step that repeats, as `.next` in a linked list, is folded into its first. */
struct census_path {
    uint32_t parent; /* an index, lower than its own */
    enum census_step step;
    const char *name;
    const char *type;       /* the prevailing one in `own`; NULL when that is empty */
    struct census_sum own;  /* the objects at this very step */
    uint64_t others;        /* how many of those have another type, or are parts of an instance */
    struct census_sum held; /* those, and all that is reached through them */
    uint64_t shared_bytes;  /* of `held`, in objects that have more than one reference */
    uint64_t changed;       /* references here or below whose object had gone when it was read */
    bool is_folded;         /* it stands for several depths */
    bool is_own_code;       /* its root is a module or function outside the libraries */
};

struct census {
    struct census_type *types; /* the most bytes first; unrooted objects are among them */
    struct census_path *paths;
    struct census_sum total;    /* as paths[0].held */
    struct census_sum unrooted; /* the part of that under STEP_UNROOTED */
    struct rss rss;
    uint64_t changed; /* as paths[0].changed: 0 in an idle target */
    uint64_t unread;  /* references into pages that are swapped out, or missing from a core */
    /* The target changed under the walk, so some unrooted objects were merely new or on the move:
     * trust only what two looks agree on. */
    bool is_unrooted_unsure;
    bool is_cut;       /* by `progress`, or by the target's end: it has what was counted by then */
    struct arena text; /* private */
};

struct census_request {
    const struct py_runtime *runtime;
    struct space *space; /* with its mappings read; live, or a core's */
    bool is_live;
    /* Called every few milliseconds, on the caller's thread, with what is counted so far. False
     * ends the walk. It may be NULL. */
    bool (*progress)(void *context, struct census_sum counted);
    void *context;
};

/* Fails, with the version's name, for a Python whose heap cannot be read. */
bool census_supports(const struct py_runtime *runtime, struct error *err);
/* Fills a zeroed census. It fails only when nothing could be read. */
bool census_take(struct census *census, const struct census_request *request, struct error *err);
void census_deinit(struct census *census);
