#include "support/task_zoo.h"

#include "base/array.h"
#include "support/dump.h"

#define TASKS_AT_LEAST 40
#define DAMAGED 3

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static const char *join_sorted(const char **texts)
{
    const char *joined = "";
    array_sort(texts, compare_texts);
    array_each(text, texts)
        joined = textf("%s%s", joined, *text);
    return joined;
}

static json_int_t integer_at(json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

/* An array of every thread's tasks, each with its thread's id, or 0. */
static json_t **gather_tasks(json_t *dump)
{
    json_t **tasks = NULL, *thread, *task;
    size_t i, k;
    json_array_foreach(dump, i, thread)
    {
        json_array_foreach(json_object_get(thread, "tasks"), k, task)
        {
            if (json_is_true(json_object_get(task, "has_thread")))
                json_object_set(task, "thread_id", json_object_get(thread, "thread_id"));
            array_push(tasks, task);
        }
    }
    return tasks;
}

static const char *spell_awaited(json_t **tasks, json_t *awaits)
{
    AUTO_ARRAY const char **names = NULL;
    json_t *id;
    size_t i;
    json_array_foreach(json_object_get(awaits, "tasks"), i, id)
    {
        array_each(task, tasks) {
            if (json_equal(json_object_get(*task, "id"), id))
                array_push(names, textf("%s;", text_at(*task, "name")));
        }
    }
    cr_assert_eq(integer_at(awaits, "unseen_tasks"), 0);
    return join_sorted(names);
}

/* As the script's `describe` does. */
static const char *spell_task(json_t **tasks, json_t *task)
{
    json_t *awaits = json_object_get(task, "awaits"), *frame;
    const char *frames = "";
    size_t i;
    json_array_foreach(json_object_get(task, "frames"), i, frame)
    {
        const char *name = text_at(frame, "name");
        frames = textf("%s%s:%lld;", frames, name, integer_at(frame, "line"));
    }
    return textf("%s|%s|%s|%lld %g %lld|%s|%s\n", text_at(task, "name"), text_at(awaits, "kind"),
                 *text_at(task, "caveat") ? "cut" : "", integer_at(awaits, "object"),
                 json_number_value(json_object_get(awaits, "delay")), integer_at(task, "thread_id"),
                 spell_awaited(tasks, awaits), frames);
}

/* Gives the number of tasks. No two have the same line in `truth`. */
static size_t assert_all_are_true(const struct process *program, const char *truth)
{
    AUTO_ARRAY json_t **tasks = gather_tasks(dump_parse(program));
    const char *seen = "";
    array_each(task, tasks) {
        const char *line = textf("\n%s", spell_task(tasks, *task));
        cr_assert(strstr(truth, line), "the dump has%sbut the target has%s", line, truth);
        assert_lacks(seen, line);
        seen = textf("%s%s", seen, line);
    }
    return array_length(tasks);
}

void assert_zoo_is_dumped(const struct python *python, const char *argument)
{
    struct process *zoo = START_TARGET(python, "task_zoo.py", argument);
    wait_until_asleep(zoo->pid);
    const struct process *whole = RUN_PYBPF("dump", "--tasks", "--json", "-p", zoo->pid_text);
    process_send(zoo, "\n");
    process_wait_for(zoo, "described\n");
    const char *truth = textf("%s", zoo->out);
    size_t count = count_occurrences(truth, "\n") - 2;
    cr_assert_geq(count, TASKS_AT_LEAST);
    cr_assert_eq(assert_all_are_true(whole, truth), count, "%s\n%s", whole->err, truth);
    assert_lacks(whole->err, "left out");

    process_send(zoo, "\n");
    process_wait_for(zoo, "damaged\n");
    wait_until_asleep(zoo->pid);
    const struct process *rest = RUN_PYBPF("dump", "--tasks", "--json", "-p", zoo->pid_text);
    cr_assert_eq(assert_all_are_true(rest, truth), count - DAMAGED, "%s", rest->err);
    assert_contains(rest->err, textf("%d could not be read", DAMAGED));
}
