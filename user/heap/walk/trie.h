/* The paths of a walk, and what was counted at each. It stays small whatever the heap's shape:
 * steps that repeat are folded, and its depth, breadth and size are bounded. */
#pragma once

#include "base/interner.h"
#include "heap/census.h"
#include "heap/walk/quick_map.h"

#define PATH_TOP 0

/* A kind of step with its spelling. 0 is no step. */
typedef uint32_t step_id;

struct trie_node {
    uint32_t parent;
    step_id step;
    uint32_t source; /* the type that the step was first taken from */
    uint32_t type;   /* leads a vote that is weighted by bytes */
    uint64_t lead;
    uint64_t voters; /* of that type, since it took the lead */
    struct census_sum own;
    uint64_t shared_bytes;
    uint32_t changed;
    uint32_t recounted; /* how many objects the second walk has met here */
    uint16_t children;
    uint8_t depth;
    uint8_t held_back; /* how many instances of libraries' classes */
    bool is_folded, is_own_code;
};

struct trie {
    struct trie_node *nodes; /* array */
    struct interner steps;   /* the kind in a byte, and then the text */
    struct quick_map children;
    struct map voters; /* by node and type: all but those that the node has counted */
    step_id item, keys, dict, closure, stack, deeper, other;
};

void trie_init(struct trie *trie);
void trie_deinit(struct trie *trie);

PRINTF_LIKE(3) step_id trie_step(struct trie *trie, enum census_step kind, const char *format, ...);
/* It lasts as long as the trie. */
const char *trie_spelling(const struct trie *trie, step_id step);
uint32_t trie_grow(struct trie *trie, uint32_t parent, step_id step, uint32_t source);

static inline uint64_t trie_key(uint32_t parent, step_id step)
{
    return (uint64_t)parent << 32 | step;
}

/* Where a step from an object of the type `source` leads. That is 0 for a root. */
static inline uint32_t trie_child(struct trie *trie, uint32_t parent, step_id step, uint32_t source)
{
    if (!step)
        return parent;
    uint32_t child = quick_map_get(&trie->children, trie_key(parent, step));
    return child ?: trie_grow(trie, parent, step, source);
}

void trie_vote_against(struct trie *trie, struct trie_node *node, uint32_t type, uint64_t weight);

static inline void trie_vote(struct trie *trie, struct trie_node *node, uint32_t type,
                             uint64_t weight)
{
    if (node->type == type) {
        node->lead += weight;
        node->voters++;
    } else {
        trie_vote_against(trie, node, type, weight);
    }
}

/* Fills in the paths that are not empty, and the sums. `type_names` is by the ids of the votes. */
void trie_export(const struct trie *trie, const char *const *type_names, struct census *census);
/* The census's own copy. */
const char *census_keep(struct census *census, const char *text);
