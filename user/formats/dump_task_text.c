#include "formats/dump_task_text.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/text.h"
#include "base/util.h"
#include "dump/task_folds.h"

#define CIRCLE_LINES_MOST 20
/* A line of the tree only has to lead to the chain above. */
#define NAMES_IN_TREE 1

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

/* Forked workers have their locks at the same addresses. */
static size_t count_objects(struct dump_task *const *tasks)
{
    AUTO(interner_free) struct interner objects = {0};
    array_each(task, tasks) {
        uint64_t key[] = {(*task)->pid, (*task)->awaits.object};
        if (!key[1])
            return 0;
        interner_add(&objects, key, sizeof(key));
    }
    return interner_count(&objects);
}

static void put_objects(const struct printer *printer, struct dump_task *const *tasks, size_t count)
{
    size_t objects = count == 1 ? tasks[0]->awaits.object != 0 : count_objects(tasks);
    if (objects == 1)
        fprintf(printer->out, " (%sat 0x%" PRIx64 ")", count > 1 ? "the same one, " : "",
                tasks[0]->awaits.object);
    else if (objects)
        fprintf(printer->out, " (%zu different ones)", objects);
}

static void put_delays(const struct printer *printer, struct dump_task *const *tasks, size_t count)
{
    double least = tasks[0]->awaits.delay, most = least;
    for (size_t i = 0; i < count; i++) {
        if (!(tasks[i]->awaits.delay > 0))
            return;
        least = MIN(least, tasks[i]->awaits.delay);
        most = MAX(most, tasks[i]->awaits.delay);
    }
    if (least == most)
        fprintf(printer->out, " (%.8g s)", least);
    else
        fprintf(printer->out, " (%.8g to %.8g s)", least, most);
}

/* As in "audit, awaiting Lock". `tasks` is an array, unless `count` is 1. */
static void put_title(const struct printer *printer, struct dump_task *const *tasks, size_t count)
{
    const struct dump_task *first = tasks[0];
    const struct dump_frame *frames = printer->dump->chains[first->chain].frames;
    const char *unnamed = first->kind == PY_TASK_ASYNCIO ? "task" : "greenlet";
    put(printer, "", BOLD, array_length(frames) ? array_last(frames).qualname : unnamed, "");
    if (first->is_running)
        put(printer, ", ", BOLD_YELLOW, "running", "");
    else if (first->awaits.kind == AWAIT_NOTHING)
        fputs(", suspended", printer->out);
    else if (first->awaits.kind == AWAIT_TURN)
        fputs(", awaiting its turn", printer->out);
    else
        put(printer, ", awaiting ", BOLD, py_await_name(first->awaits.kind), "");
    if (first->awaits.kind == AWAIT_TIMER)
        put_delays(printer, tasks, count);
    else
        put_objects(printer, tasks, count);
    if (first->awaits.is_partial)
        put(printer, " [", DIM, "awaited tasks not all read", "]");
    put_labels(printer, first->labels);
}

struct task_names {
    const char *names[NAMED_MEMBERS_MAX];
    size_t count, most;
    size_t bearers; /* how many tasks have one of them */
};

static void add_name(struct task_names *names, const char *name)
{
    size_t i = 0;
    while (i < names->count && names->names[i] != name)
        i++;
    if (i == names->most)
        return;
    names->names[i] = name;
    names->count += i == names->count;
    names->bearers++;
}

/* Names that the program chose say more than Task-812, so they go first. */
static void put_names(const struct printer *printer, struct dump_task *const *tasks, size_t most)
{
    struct task_names names = {.most = most};
    for (int is_default = 0; is_default <= 1; is_default++) {
        array_each(task, tasks) {
            if ((*task)->name && (*task)->has_default_name == is_default)
                add_name(&names, (*task)->name);
        }
    }
    for (size_t i = 0; i < names.count; i++)
        put(printer, i ? ", \"" : ": \"", PLAIN, names.names[i], "\"");
    if (names.count && names.bearers < array_length(tasks))
        fprintf(printer->out, " and %zu more", array_length(tasks) - names.bearers);
}

static void put_processes_of(const struct printer *printer, struct dump_task *const *tasks)
{
    if (!printer->style->grouped || array_length(printer->dump->processes) == 1)
        return;
    AUTO(map_free) struct map pids = {0};
    array_each(task, tasks)
        map_put(&pids, (*task)->pid, 0);
    if (map_length(&pids) == 1)
        fprintf(printer->out, " in process %d", tasks[0]->pid);
    else
        fprintf(printer->out, " in %zu processes", map_length(&pids));
}

static void put_fold_line(const struct printer *printer, struct dump_task *const *tasks,
                          size_t names)
{
    put_number(printer, "", BOLD, array_length(tasks));
    fputs(" × ", printer->out);
    put_title(printer, tasks, array_length(tasks));
    put_processes_of(printer, tasks);
    put_names(printer, tasks, names);
}

/* The same variable is at the same place, unless one before it is unbound. */
static bool has_equal(const struct py_local *locals, size_t place, const struct py_local *local)
{
    for (size_t i = 0; i < array_length(locals); i++) {
        const struct py_local *other = &locals[(place + i) % array_length(locals)];
        if (text_equal(other->name, local->name))
            return text_equal(other->value, local->value);
    }
    return false;
}

static bool varies(const struct dump *dump, struct dump_task *const *tasks, size_t frame,
                   size_t place)
{
    const struct py_local *local = &dump_task_frame(dump, tasks[0], frame).locals[place];
    array_each(task, tasks) {
        if (!has_equal(dump_task_frame(dump, *task, frame).locals, place, local))
            return true;
    }
    return false;
}

/* The variables are those of the first task. */
static void put_fold(const struct printer *printer, struct dump_task *const *tasks)
{
    const struct dump *dump = printer->dump;
    const struct dump_chain *chain = &dump->chains[tasks[0]->chain];
    put_fold_line(printer, tasks, NAMED_MEMBERS_MAX);
    fputc('\n', printer->out);
    if (printer->style->locals && array_length(tasks) > 1)
        put(printer, "    [the variables of ", DIM, tasks[0]->name ?: "one", "]\n");
    for (size_t i = 0; i < array_length(chain->frames); i++) {
        struct dump_frame frame = dump_task_frame(dump, tasks[0], i);
        AUTO_ARRAY bool *marks = NULL;
        for (size_t place = 0; place < array_length(frame.locals); place++)
            array_push(marks, varies(dump, tasks, i, place));
        put_frame(printer, &frame, marks);
    }
    put_caveat(printer, chain->caveat);
}

static void put_place(const struct printer *printer, const struct dump_thread *thread)
{
    put_thread_id(printer, " on thread ", thread);
    if (thread->name)
        put(printer, " \"", PLAIN, thread->name, "\"");
}

/* Where `thread` is NULL, `place` says where they are. */
static void put_kind(const struct printer *printer, struct dump_task *const *all,
                     enum py_task_kind kind, const struct dump_thread *thread, const char *place)
{
    AUTO_ARRAY struct dump_task **tasks = NULL;
    array_each(task, all) {
        if ((*task)->kind == kind)
            array_push(tasks, *task);
    }
    if (!tasks)
        return;
    put_number(printer, "\n", BOLD_YELLOW, array_length(tasks));
    fprintf(printer->out, " %s%s%s", kind == PY_TASK_ASYNCIO ? "asyncio task" : "greenlet",
            plural(array_length(tasks)), place);
    if (thread)
        put_place(printer, thread);
    fputs(":\n", printer->out);
    AUTO(task_folds_free) struct task_fold *folds = task_folds_make(printer->dump, tasks);
    array_each(fold, folds)
        put_fold(printer, fold->tasks);
}

static void put_tasks(const struct printer *printer, struct dump_task *const *tasks,
                      const struct dump_thread *thread, const char *place)
{
    put_kind(printer, tasks, PY_TASK_ASYNCIO, thread, place);
    put_kind(printer, tasks, PY_TASK_GREENLET, thread, place);
}

static void put_tree(const struct printer *printer, const struct dump_process *processes,
                     size_t count)
{
    static const char *const notes[] = {[ROW_AWAITED] = "",
                                        [ROW_REPEATED] = " [also on another line]",
                                        [ROW_FURTHER_DOWN] = " [at any depth below]"};
    AUTO(task_tree_free) struct task_row *rows = task_tree_make(printer->dump, processes, count);
    if (rows)
        fputs("\nWho awaits whom:\n", printer->out);
    array_each(row, rows) {
        fprintf(printer->out, "%*s", 4 * (int)row->depth, "");
        put_fold_line(printer, row->tasks, NAMES_IN_TREE);
        fprintf(printer->out, "%s\n", notes[row->kind]);
    }
}

void put_tasks_by_thread(const struct printer *printer, const struct dump_process *process)
{
    if (!process->tasks.all)
        return;
    for (size_t i = array_length(process->threads); i-- > 0;)
        put_tasks(printer, process->threads[i].tasks, &process->threads[i], "");
    put_tasks(printer, process->tasks.threadless, NULL, " on no known thread");
    put_tree(printer, process, 1);
}

void put_tasks_together(const struct printer *printer)
{
    const struct dump_process *processes = printer->dump->processes;
    AUTO_ARRAY struct dump_task **tasks = NULL;
    array_each(process, processes) {
        array_each(task, process->tasks.all)
            array_push(tasks, task);
    }
    put_tasks(printer, tasks, NULL, " in all");
    put_tree(printer, processes, array_length(processes));
}

static void put_link(const struct printer *printer, struct dump_task *const *task)
{
    fputs("    ", printer->out);
    put_title(printer, task, 1);
    if ((*task)->name)
        put(printer, ": \"", PLAIN, (*task)->name, "\"");
    fputc('\n', printer->out);
}

static void put_circle(const struct printer *printer, const struct circle_fold *fold)
{
    struct dump_task *const *tasks = fold->first->tasks;
    size_t length = array_length(tasks);
    put(printer, "\n", RED, "Circle", ": ");
    if (length == 1)
        fputs("a task awaits itself", printer->out);
    else
        fprintf(printer->out, "%zu tasks await each other", length);
    put_processes_of(printer, tasks);
    if (fold->count > 1)
        fprintf(printer->out, " (and %zu more circle%s like it)", fold->count - 1,
                plural(fold->count - 1));
    fputc('\n', printer->out);
    for (size_t i = 0; i < MIN(length, CIRCLE_LINES_MOST); i++)
        put_link(printer, &tasks[i]);
    if (length > CIRCLE_LINES_MOST)
        fprintf(printer->out, "    and %zu more\n", length - CIRCLE_LINES_MOST);
}

void put_circles(const struct printer *printer, const struct dump_process *processes, size_t count)
{
    AUTO_ARRAY struct circle_fold *folds = circle_folds_make(printer->dump, processes, count);
    array_each(fold, folds)
        put_circle(printer, fold);
}
