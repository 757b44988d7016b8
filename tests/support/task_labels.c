#include "support/task_labels.h"

#include "support/test.h"

/* What follows the last of the prefixes in the stack, up to the end of its frame; or NULL. */
static const char *innermost_task(const char *functions)
{
    const char *found = NULL;
    for (const char *at = strstr(functions, ";_bootstrap;") ?: functions; at;
         at = strchr(at + 1, ';')) {
        const char *name = at + (*at == ';');
        name += text_starts_with(name, "in_") ? strlen("in_") : 0;
        if (text_starts_with(name, "job_") || text_starts_with(name, "plain_"))
            found = name;
    }
    return found ? textf("%.*s", (int)strcspn(found, ";"), found) : NULL;
}

/* Without the part of a qualified name that versions differ in. */
static const char *label_of(const char *text)
{
    if (!text_starts_with(text, "task="))
        return NULL;
    const char *label = textf("%.*s", (int)strcspn(text, ";"), text) + strlen("task=");
    return strrchr(label, '.') ? strrchr(label, '.') + 1 : label;
}

static void assert_right(const char *label, const char *task, const struct folded_stack *stack)
{
    const char *right = task && *task == 'j' ? textf("name of %s ☃", task) : task;
    cr_assert(!label || (right && text_equal(label, right)), "%s", stack->text);
}

/* asyncio then calls the inner task the current one, though none of its frames is there. */
static bool is_starting_eagerly(const char *task, const struct folded_stack *stack)
{
    return text_equal(task, "job_starter") && !strstr(stack->functions, ";spin");
}

double record_task_labels(const struct python *python, const char *sampler, const char *mode,
                          const char *seconds, const char *length)
{
    struct process *target = START_TARGET(python, "record/stepping.py", mode, seconds, length);
    const struct folded *folded =
        RECORD(target, "--tasks", "-s", "--bare-names", "--sampler", sampler, "-r", "10000")
            ->folded;
    long inside = 0, labelled = 0;
    array_each(stack, folded->stacks) {
        const char *label = label_of(stack->text), *task = innermost_task(stack->functions);
        assert_right(label, task, stack);
        if (!task || strstr(stack->text, "[await: ") || is_starting_eagerly(task, stack))
            continue;
        inside += stack->count;
        labelled += label ? stack->count : 0;
    }
    cr_assert_geq(inside, 20, "%s", folded->text);
    cr_assert_gt(folded_count_matching(folded, ";callback;spin"), 0, "%s", folded->text);
    cr_log_info("%s %s %s: %ld of %ld", python->name, sampler, mode, labelled, inside);
    return (double)labelled / (double)inside;
}
