#include "heap/walk/trie.h"

#include "base/array.h"
#include "base/util.h"

#define STEP_SIZE_MOST 1024
#define DEPTH_MOST 40
#define CHILDREN_MOST 20000
#define NODES_MOST (1 << 19)
/* Past NODES_MOST, paths this short may still take as many again. */
#define SHALLOW_DEPTH 3
/* Nested containers, and instances of one class that hold each other, fold after so many steps. */
#define ITEM_RUN_MOST 4
#define CLASS_STEPS_MOST 3

void trie_init(struct trie *trie)
{
    array_push(trie->nodes, (struct trie_node){0});
    trie_step(trie, STEP_TOP, "%s", "");
    trie->item = trie_step(trie, STEP_ITEM, "[…]");
    trie->keys = trie_step(trie, STEP_ITEM, ".keys()");
    trie->dict = trie_step(trie, STEP_ATTRIBUTE, ".__dict__");
    trie->closure = trie_step(trie, STEP_INTERNAL, ".<closure>");
    trie->stack = trie_step(trie, STEP_INTERNAL, ".<stack>");
    trie->deeper = trie_step(trie, STEP_INTERNAL, ".<deeper>");
    trie->other = trie_step(trie, STEP_INTERNAL, ".<other>");
}

void trie_deinit(struct trie *trie)
{
    array_free(trie->nodes);
    interner_free(&trie->steps);
    map_free(&trie->children.map);
    map_free(&trie->voters);
}

/* Names are bounded where they are read, so none is cut here, in the middle of a character. */
step_id trie_step(struct trie *trie, enum census_step kind, const char *format, ...)
{
    struct {
        char kind;
        char text[4 * STEP_SIZE_MOST];
    } step;
    step.kind = (char)kind;
    FORMAT_INTO(step.text, format);
    return interner_add(&trie->steps, &step, 1 + strlen(step.text));
}

static const char *step_record(const struct trie *trie, step_id step)
{
    return interner_get(&trie->steps, step).data;
}

const char *trie_spelling(const struct trie *trie, step_id step)
{
    return step_record(trie, step) + 1;
}

static enum census_step step_kind(const struct trie *trie, step_id step)
{
    return (enum census_step)step_record(trie, step)[0];
}

static uint32_t fold_items(const struct trie *trie, uint32_t parent)
{
    uint32_t at = parent;
    for (int run = 0; run < ITEM_RUN_MOST; run++, at = trie->nodes[at].parent)
        if (step_kind(trie, trie->nodes[at].step) != STEP_ITEM)
            return 0;
    return parent;
}

/* The node that stands for this step already, or 0. */
static uint32_t find_fold(const struct trie *trie, uint32_t parent, step_id step, uint32_t source)
{
    if (step_kind(trie, step) == STEP_ITEM)
        return fold_items(trie, parent);
    uint32_t latest = 0, alike = 0;
    for (uint32_t at = parent; at && source; at = trie->nodes[at].parent) {
        const struct trie_node *node = &trie->nodes[at];
        if (node->source != source || step_kind(trie, node->step) == STEP_ITEM)
            continue;
        if (node->step == step)
            return at;
        latest = latest ?: at;
        alike += step_kind(trie, node->step) == STEP_ATTRIBUTE;
    }
    return alike > CLASS_STEPS_MOST ? latest : 0;
}

static uint32_t add_node(struct trie *trie, uint32_t parent, step_id step, uint32_t source)
{
    struct trie_node *above = &trie->nodes[parent];
    struct trie_node node = {.parent = parent,
                             .step = step,
                             .source = source,
                             .depth = above->depth + 1,
                             .is_own_code = above->is_own_code};
    above->children++;
    array_push(trie->nodes, node);
    return array_length(trie->nodes) - 1;
}

static bool is_full(const struct trie *trie, const struct trie_node *node)
{
    size_t most = node->depth < SHALLOW_DEPTH ? 2 * NODES_MOST : NODES_MOST;
    return node->children >= CHILDREN_MOST || array_length(trie->nodes) >= most;
}

static uint32_t overflow(struct trie *trie, uint32_t parent, step_id step)
{
    uint32_t child = quick_map_get(&trie->children, trie_key(parent, step));
    if (!child) {
        child = add_node(trie, parent, step, 0);
        quick_map_put(&trie->children, trie_key(parent, step), child);
    }
    return child;
}

uint32_t trie_grow(struct trie *trie, uint32_t parent, step_id step, uint32_t source)
{
    const struct trie_node *above = &trie->nodes[parent];
    if (above->step == trie->deeper || above->step == trie->other)
        return parent;
    uint32_t child = find_fold(trie, parent, step, source);
    if (child)
        trie->nodes[child].is_folded = true;
    else if (above->depth >= DEPTH_MOST)
        return overflow(trie, parent, trie->deeper);
    else if (is_full(trie, above) && step_kind(trie, step) != STEP_UNROOTED)
        return overflow(trie, parent, trie->other);
    else
        child = add_node(trie, parent, step, source);
    if (map_length(&trie->children.map) < 4 * NODES_MOST || child == array_length(trie->nodes) - 1)
        quick_map_put(&trie->children, trie_key(parent, step), child);
    return child;
}

void trie_vote_against(struct trie *trie, struct trie_node *node, uint32_t type, uint64_t weight)
{
    uint32_t index = node - trie->nodes;
    if (node->lead >= weight) {
        node->lead -= weight;
        map_add(&trie->voters, trie_key(index, type), 1);
        return;
    }
    if (node->voters)
        map_add(&trie->voters, trie_key(index, node->type), node->voters);
    node->type = type;
    node->lead = weight - node->lead;
    node->voters = 1;
}

static uint64_t count_voters(const struct trie *trie, const struct trie_node *node)
{
    const uint64_t *earlier = map_find(&trie->voters, trie_key(node - trie->nodes, node->type));
    return node->voters + (earlier ? *earlier : 0);
}

const char *census_keep(struct census *census, const char *text)
{
    size_t size = strlen(text) + 1;
    return memcpy(arena_allocate(&census->text, size), text, size);
}

static struct census_path path_of(const struct trie *trie, const struct trie_node *node,
                                  const char *const *type_names)
{
    return (struct census_path){.parent = node->parent,
                                .type = node->own.count ? type_names[node->type] : NULL,
                                .own = node->own,
                                .others = node->own.count - count_voters(trie, node),
                                .held = node->own,
                                .shared_bytes = node->shared_bytes,
                                .changed = node->changed,
                                .is_folded = node->is_folded,
                                .is_own_code = node->is_own_code};
}

static void sum_upwards(struct census_path *paths)
{
    for (size_t i = array_length(paths); i-- > 1;) {
        struct census_path *parent = &paths[paths[i].parent];
        parent->held.count += paths[i].held.count;
        parent->held.bytes += paths[i].held.bytes;
        parent->shared_bytes += paths[i].shared_bytes;
        parent->changed += paths[i].changed;
    }
}

void trie_export(const struct trie *trie, const char *const *type_names, struct census *census)
{
    struct census_path *paths = NULL;
    array_push(paths, path_of(trie, &trie->nodes[PATH_TOP], type_names));
    for (size_t i = 1; i < array_length(trie->nodes); i++)
        array_push(paths, path_of(trie, &trie->nodes[i], type_names));
    sum_upwards(paths);
    census->total = paths[PATH_TOP].held;
    census->changed = paths[PATH_TOP].changed;
    AUTO_FREE uint32_t *places = xcalloc(array_length(paths), sizeof(*places));
    size_t kept = 0;
    for (size_t i = 0; i < array_length(paths); i++) {
        struct census_path path = paths[i];
        if (i > 0 && !path.held.count && !path.changed)
            continue;
        path.parent = places[path.parent];
        path.step = step_kind(trie, trie->nodes[i].step);
        path.name = census_keep(census, trie_spelling(trie, trie->nodes[i].step));
        if (path.step == STEP_UNROOTED)
            census->unrooted = path.held;
        places[i] = kept;
        paths[kept++] = path;
    }
    array_resize(paths, kept);
    census->paths = paths;
}
