#include "support/lock_zoo.h"

struct lock_zoo lock_zoo_start(const struct python *python, const char *scene)
{
    struct process *target = START_TARGET(python, "lock_zoo.py", scene);
    char *rest;
    pid_t pid = (pid_t)strtol(target->out, &rest, 10);
    json_t *expected = json_loads(rest, JSON_DISABLE_EOF_CHECK, NULL);
    cr_assert_gt(json_object_size(expected), 0, "%s", target->out);
    wait_until_asleep(pid);
    return (struct lock_zoo){target, textf("%d", pid), expected};
}

static json_t *name_of(json_t *dump, json_t *tid)
{
    size_t i;
    json_t *thread;
    json_array_foreach(dump, i, thread)
    {
        if (json_equal(json_object_get(thread, "os_thread_id"), tid))
            return json_object_get(thread, "thread_name");
    }
    return tid;
}

/* In the target's terms; null without a lock. */
static json_t *summarise(json_t *dump, json_t *wait)
{
    json_t *lock = json_object_get(wait, "lock");
    if (!json_is_object(lock))
        return json_null();
    bool is_join = text_equal(text_at(lock, "kind"), "Thread.join");
    json_t *holder =
        name_of(dump, is_join ? json_object_get(lock, "joins") : json_object_get(wait, "holder"));
    if (json_is_true(json_object_get(lock, "holder_gone")) && json_is_null(holder))
        holder = json_string("(gone)");
    if (json_is_true(json_object_get(lock, "abandoned")) && json_is_null(holder))
        holder = json_string("(abandoned)");
    json_t *heir = name_of(dump, json_object_get(lock, "holder_or_heir"));
    if (json_is_string(heir) && json_is_null(holder))
        holder = json_string(textf("%s (or heir)", json_string_value(heir)));
    return json_pack("{sO sO sO sO sO}", "kind", json_object_get(lock, "kind"), "holder", holder,
                     "role", json_object_get(lock, "role"), "awaits",
                     json_object_get(lock, "awaits"), "timeout", json_object_get(lock, "timeout"));
}

void lock_zoo_check(const struct lock_zoo *zoo, json_t *dump)
{
    size_t i, waiters = 0;
    json_t *thread;
    json_array_foreach(dump, i, thread)
    {
        const char *name = text_at(thread, "thread_name");
        json_t *expected = json_object_get(zoo->expected, name) ?: json_null();
        json_t *shown = summarise(dump, json_object_get(thread, "wait"));
        cr_assert(json_equal(shown, expected), "\"%s\" has %s, not %s", name,
                  json_dumps(shown, JSON_ENCODE_ANY), json_dumps(expected, JSON_ENCODE_ANY));
        waiters += json_is_object(expected);
    }
    cr_assert_eq(waiters, json_object_size(zoo->expected));
}
