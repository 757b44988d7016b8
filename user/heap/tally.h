/* What several looks at several processes come to: one table of types and one trie of paths, with
 * their sizes at the last look and their growth since the first. Lists are arrays. */
#pragma once

#include "base/interner.h"
#include "heap/look.h"

struct heap_change {
    int64_t count, bytes;
};

struct heap_type {
    const char *name;
    struct census_sum sum;
    struct heap_change growth;
};

/* As struct census_path. One that has gone stays, with nothing in it. */
struct heap_path {
    uint32_t parent;
    enum census_step step;
    const char *name, *type;
    struct census_sum own, held;
    struct heap_change own_growth, growth;
    uint64_t type_count; /* how many of `own` have that type */
    int64_t type_growth;
    uint64_t shared_bytes;
    uint64_t changed; /* the most in any one look */
};

/* The figures of one look at one process. */
struct heap_figures {
    struct census_sum objects;
    struct rss rss;
    uint64_t pss, private_size;
};

struct heap_process {
    pid_t pid, parent;
    bool is_fork;
    uint64_t birth, image;
    const char *title, *python;
    uint32_t looks;
    struct heap_figures first, last;
    uint64_t changed, unread;         /* at the last look */
    bool is_cut;                      /* its only look is incomplete */
    bool has_gone;                    /* by an exit or an exec; for the owner to set */
    struct census_sum *types, *paths; /* at the last look, by index; each path's own */
    struct census_sum *typed;         /* likewise: only the count, of each path's prevailing type */
};

/* What changed from one round of looks to the next, in bytes, in all processes together. */
struct heap_interval {
    int64_t *paths; /* by index, and may be shorter; each path's own */
    int64_t parts[RSS_PARTS];
    int64_t copied; /* private memory that grew without RSS: shared pages were written to */
};

/* A zeroed struct is empty. */
struct heap_tally {
    struct heap_process *processes;
    struct heap_type *types;
    struct heap_path *paths; /* the first is the top */
    struct heap_interval *intervals;
    uint64_t start_unix;
    uint64_t elapsed; /* from the first round to the last that saw a process again */
    bool is_core, is_unrooted_unsure;
    const char *cut_short; /* why it is less than was asked for, or NULL; for the owner to set */
    bool wants_growth;     /* likewise */

    /* Private. */
    uint64_t start, round_start;
    bool has_interval;
    struct interner texts, type_keys, path_keys;
};

/* A round has at most one look at each process. */
void heap_tally_begin_round(struct heap_tally *tally, uint64_t now);
/* One that has not gone, or NULL. */
struct heap_process *heap_tally_find(const struct heap_tally *tally, pid_t pid, uint64_t birth);
/* A look that was cut counts only as a process's first. */
void heap_tally_add(struct heap_tally *tally, const struct heap_source *source,
                    const struct heap_look *look);
/* Sums the processes, once, after the last look. What a fork has at the same path as its parent
 * counts once, and those that have gone count only if all have. */
void heap_tally_finish(struct heap_tally *tally);
void heap_tally_deinit(struct heap_tally *tally);

/* Whether it counts in the sizes. */
bool heap_tally_counts(const struct heap_tally *tally, const struct heap_process *process);
/* RSS; of several processes, the sum of their PSS, which counts each page once. */
uint64_t heap_tally_resident(const struct heap_tally *tally);
/* A new string, such as "shop.cache.SESSIONS[…].cart". */
char *heap_path_spell(const struct heap_tally *tally, uint32_t index);
/* A new array of the indexes from a root to that path. */
uint32_t *heap_path_steps(const struct heap_tally *tally, uint32_t index);
/* A new array of all types: the most grown first, and then the largest. */
const struct heap_type **heap_types_in_order(const struct heap_tally *tally);

static inline int64_t size_change(uint64_t before, uint64_t after)
{
    return (int64_t)(after - before);
}

static inline void heap_change_add(struct heap_change *sum, struct heap_change more)
{
    sum->count += more.count;
    sum->bytes += more.bytes;
}
