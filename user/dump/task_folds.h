/* Equal tasks as one, and the tree of who awaits whom in those terms. Lists are arrays. */
#pragma once

#include "dump/dump.h"

/* Tasks with equal chains and labels, which wait for the same kind of thing. */
struct task_fold {
    struct dump_task **tasks;
};

/* One that runs first, and then the largest. */
struct task_fold *task_folds_make(const struct dump *dump, struct dump_task *const *tasks);
void task_folds_free(struct task_fold **folds);

/* Circles whose tasks are equal one by one. */
struct circle_fold {
    const struct dump_circle *first;
    size_t count;
};

struct circle_fold *circle_folds_make(const struct dump *dump, const struct dump_process *processes,
                                      size_t count);

enum task_row_kind {
    ROW_AWAITED,  /* its tasks are awaited by those of the nearest row above that is less deep */
    ROW_REPEATED, /* likewise, but they have had a row, and what they await is there */
    ROW_FURTHER_DOWN, /* they are awaited through others: the tree grows no deeper */
};

struct task_row {
    enum task_row_kind kind;
    unsigned depth;
    struct dump_task **tasks; /* of one fold */
};

/* In the order of printing. It leaves out tasks that neither await another nor are awaited. */
struct task_row *task_tree_make(const struct dump *dump, const struct dump_process *processes,
                                size_t count);
void task_tree_free(struct task_row **rows);
