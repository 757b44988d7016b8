#include "dump/task_folds.h"

#include "base/array.h"
#include "base/util.h"

#define TREE_DEPTH_MOST 12

struct fold_key {
    uint32_t likeness, labels, kind, awaits, is_running, is_partial;
};

static struct fold_key key_of(const struct dump *dump, const struct dump_task *task)
{
    return (struct fold_key){dump->chains[task->chain].likeness,
                             task->labels,
                             task->kind,
                             task->awaits.kind,
                             task->is_running,
                             task->awaits.is_partial};
}

static int compare_folds(const void *left, const void *right)
{
    struct dump_task *const *a = ((const struct task_fold *)left)->tasks;
    struct dump_task *const *b = ((const struct task_fold *)right)->tasks;
    return COMPARE(b[0]->is_running, a[0]->is_running)
               ?: COMPARE(array_length(b), array_length(a))
               ?: COMPARE(a[0]->serial, b[0]->serial);
}

struct task_fold *task_folds_make(const struct dump *dump, struct dump_task *const *tasks)
{
    AUTO(interner_free) struct interner keys = {0};
    struct task_fold *folds = NULL;
    array_each(task, tasks) {
        struct fold_key key = key_of(dump, *task);
        uint32_t id = interner_add(&keys, &key, sizeof(key));
        if (id >= array_length(folds))
            array_push(folds, (struct task_fold){0});
        array_push(folds[id].tasks, *task);
    }
    array_sort(folds, compare_folds);
    return folds;
}

void task_folds_free(struct task_fold **folds)
{
    array_each(fold, *folds)
        array_free(fold->tasks);
    array_free(*folds);
}

static uint32_t identify_circle(struct interner *circles, const struct dump *dump,
                                const struct dump_circle *circle)
{
    AUTO_ARRAY struct fold_key *keys = NULL;
    array_each(task, circle->tasks)
        array_push(keys, key_of(dump, *task));
    return interner_add(circles, keys, array_length(keys) * sizeof(*keys));
}

struct circle_fold *circle_folds_make(const struct dump *dump, const struct dump_process *processes,
                                      size_t count)
{
    AUTO(interner_free) struct interner circles = {0};
    struct circle_fold *folds = NULL;
    for (size_t i = 0; i < count; i++) {
        array_each(circle, processes[i].tasks.circles) {
            uint32_t id = identify_circle(&circles, dump, circle);
            if (id >= array_length(folds))
                array_push(folds, (struct circle_fold){circle, 0});
            folds[id].count++;
        }
    }
    return folds;
}

struct task_tree {
    const struct dump *dump;
    struct task_row *rows;
    /* By serial: the last turn that came to the task, or 0. Each fold has a turn, and the tasks
     * that it comes to first are its own to follow, so every edge is followed once. */
    uint32_t *turns;
    uint32_t turn;
};

struct awaited_tasks {
    struct dump_task **fresh, **repeated;
};

static void come_to_awaited(struct task_tree *tree, const struct dump_task *task,
                            struct awaited_tasks *awaited)
{
    array_each(next, task->awaits.tasks) {
        uint32_t *turn = &tree->turns[(*next)->serial];
        if (!*turn)
            array_push(awaited->fresh, *next);
        else if (*turn != tree->turn)
            array_push(awaited->repeated, *next);
        *turn = tree->turn;
    }
}

static void add_leaves(struct task_tree *tree, enum task_row_kind kind, unsigned depth,
                       struct dump_task *const *tasks)
{
    AUTO_ARRAY struct task_fold *folds = task_folds_make(tree->dump, tasks);
    array_each(fold, folds)
        array_push(tree->rows, (struct task_row){kind, depth, fold->tasks});
}

/* NOLINTNEXTLINE(misc-no-recursion): TREE_DEPTH_MOST bounds it */
static void add_branches(struct task_tree *tree, unsigned depth, struct dump_task *const *tasks)
{
    AUTO_ARRAY struct task_fold *folds = task_folds_make(tree->dump, tasks);
    array_each(fold, folds) {
        array_push(tree->rows, (struct task_row){ROW_AWAITED, depth, fold->tasks});
        struct awaited_tasks awaited = {0};
        tree->turn++;
        array_each(task, fold->tasks)
            come_to_awaited(tree, *task, &awaited);
        if (depth < TREE_DEPTH_MOST) {
            add_branches(tree, depth + 1, awaited.fresh);
            add_leaves(tree, ROW_REPEATED, depth + 1, awaited.repeated);
        } else {
            for (size_t i = 0; i < array_length(awaited.fresh); i++)
                come_to_awaited(tree, awaited.fresh[i], &awaited);
            add_leaves(tree, ROW_FURTHER_DOWN, depth + 1, awaited.fresh);
        }
        array_free(awaited.fresh);
        array_free(awaited.repeated);
    }
}

static bool is_root(UNUSED const struct dump_tasks *tasks, const struct dump_task *task)
{
    return !task->awaited_by;
}

static bool starts_circle(const struct dump_tasks *tasks, const struct dump_task *task)
{
    return task->circle && tasks->circles[task->circle - 1].tasks[0] == task;
}

static bool is_any(UNUSED const struct dump_tasks *tasks, UNUSED const struct dump_task *task)
{
    return true;
}

static void add_roots(struct task_tree *tree, const struct dump_process *processes, size_t count,
                      bool (*is_wanted)(const struct dump_tasks *, const struct dump_task *))
{
    AUTO_ARRAY struct dump_task **roots = NULL;
    tree->turn++;
    for (size_t i = 0; i < count; i++) {
        array_each(task, processes[i].tasks.all) {
            if ((task->awaits.tasks || task->awaits.is_partial) && !tree->turns[task->serial] &&
                is_wanted(&processes[i].tasks, task)) {
                tree->turns[task->serial] = tree->turn;
                array_push(roots, task);
            }
        }
    }
    add_branches(tree, 0, roots);
}

struct task_row *task_tree_make(const struct dump *dump, const struct dump_process *processes,
                                size_t count)
{
    AUTO_FREE uint32_t *turns = xcalloc(dump->task_count + 1, sizeof(*turns));
    struct task_tree tree = {dump, .turns = turns};
    add_roots(&tree, processes, count, is_root);
    add_roots(&tree, processes, count, starts_circle);
    add_roots(&tree, processes, count, is_any);
    return tree.rows;
}

void task_tree_free(struct task_row **rows)
{
    array_each(row, *rows)
        array_free(row->tasks);
    array_free(*rows);
}
