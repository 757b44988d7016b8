#include "support/greenlets.h"

static const char *chain_of(json_t *greenlet)
{
    if (json_is_true(json_object_get(greenlet, "running")))
        return "running";
    const char *chain = NULL;
    size_t i;
    json_t *frame;
    json_array_foreach(json_object_get(greenlet, "frames"), i, frame)
    {
        const char *name = text_at(frame, "name"), *dot = strrchr(name, '.');
        chain = textf("%s:%lld%s%s", dot ? dot + 1 : name,
                      json_integer_value(json_object_get(frame, "line")), chain ? ";" : "",
                      chain ?: "");
    }
    return chain ?: "";
}

void assert_greenlets_expected(const struct process *target, json_t *dump)
{
    const char *found = "";
    size_t i, j;
    json_t *thread, *greenlet;
    json_array_foreach(dump, i, thread)
    {
        json_array_foreach(json_object_get(thread, "tasks"), j, greenlet)
        {
            cr_assert_str_eq(text_at(greenlet, "kind"), "greenlet");
            cr_assert_str_eq(text_at(greenlet, "caveat"), "");
            const char *line = textf("expect %s %s %s\n", text_at(thread, "thread_name"),
                                     text_at(greenlet, "name"), chain_of(greenlet));
            assert_contains(target->out, line);
            assert_lacks(found, line);
            found = textf("%s%s", found, line);
        }
        cr_assert_eq(json_integer_value(json_object_get(thread, "unreadable_tasks")), 0);
        cr_assert_eq(json_integer_value(json_object_get(thread, "unproved_tasks")), 0);
    }
    cr_assert_eq(count_occurrences(found, "expect "), count_occurrences(target->out, "expect "),
                 "only:\n%s", found);
}
