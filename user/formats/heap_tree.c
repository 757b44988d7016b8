#include "formats/heap_tree.h"

#include "base/array.h"
#include "base/util.h"

#define NEARLY_ALL 0.9

struct heap_branch {
    bool is_hidden, is_unrooted, is_shown;
    uint32_t first_child, next_sibling; /* among those that are shown; 0 for none */
};

static int largest_first(const void *left, const void *right, void *paths)
{
    const struct heap_path *all = paths;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return COMPARE(all[b].held.bytes, all[a].held.bytes) ?: COMPARE(a, b);
}

static void sort_by_size(const struct heap_tally *tally, uint32_t *indexes)
{
    if (indexes)
        qsort_r(indexes, array_length(indexes), sizeof(*indexes), largest_first, tally->paths);
}

/* A container stays beside its items, since it is what the user knows by name. */
static void hide_passages(const struct heap_tally *tally, struct heap_branch *branches)
{
    for (uint32_t i = 1; i < array_length(tally->paths); i++) {
        const struct heap_path *path = &tally->paths[i], *parent = &tally->paths[path->parent];
        branches[i].is_unrooted = path->step == STEP_UNROOTED || branches[path->parent].is_unrooted;
        if (path->own.count <= parent->own.count + 1 && path->step != STEP_ITEM &&
            parent->step != STEP_ITEM &&
            (double)path->held.bytes >= NEARLY_ALL * (double)parent->held.bytes)
            branches[path->parent].is_hidden = true;
    }
}

static void list_rows(const struct heap_branch *branches, uint32_t parent, uint32_t depth,
                      struct heap_tree_row **rows)
{
    for (uint32_t i = branches[parent].first_child; i; i = branches[i].next_sibling) {
        array_push(*rows, (struct heap_tree_row){i, depth});
        list_rows(branches, i, depth + 1, rows);
    }
}

struct heap_tree_row *heap_tree_rows(const struct heap_tally *tally, size_t limit, uint64_t least)
{
    AUTO_FREE struct heap_branch *branches = xcalloc(array_length(tally->paths), sizeof(*branches));
    hide_passages(tally, branches);
    AUTO_ARRAY uint32_t *chosen = NULL;
    for (uint32_t i = 1; i < array_length(tally->paths); i++)
        if (!branches[i].is_hidden && !branches[i].is_unrooted &&
            tally->paths[i].held.bytes >= MAX(least, 1))
            array_push(chosen, i);
    sort_by_size(tally, chosen);
    size_t count = MIN(array_length(chosen), limit);
    for (size_t i = 0; i < count; i++)
        branches[chosen[i]].is_shown = true;
    for (size_t i = count; i-- > 0;) {
        uint32_t above = tally->paths[chosen[i]].parent;
        while (above && !branches[above].is_shown)
            above = tally->paths[above].parent;
        branches[chosen[i]].next_sibling = branches[above].first_child;
        branches[above].first_child = chosen[i];
    }
    struct heap_tree_row *rows = NULL;
    list_rows(branches, 0, 0, &rows);
    return rows;
}

uint32_t *heap_tree_children(const struct heap_tally *tally, uint32_t parent)
{
    uint32_t *children = NULL;
    for (uint32_t i = parent + 1; i < array_length(tally->paths); i++)
        if (tally->paths[i].parent == parent && tally->paths[i].held.bytes)
            array_push(children, i);
    sort_by_size(tally, children);
    return children;
}
