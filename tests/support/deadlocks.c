#include "support/deadlocks.h"

#include "support/native.h"

void lockers_build(void)
{
    extension_build(python_default(), target_path("native/lockers.c"), "lockers",
                    ARGS("-D_GNU_SOURCE"));
}

struct process *scene_start(const struct python *python, const char *scene)
{
    /* A free-threaded build would reserve a gigabyte, and gdb would write all of it. */
    struct process_options options = {.environment = ARGS("MIMALLOC_ARENA_RESERVE=0")};
    struct process *target =
        python_start_target(python, ARGS("deadlocks.py", scene, scratch_folder()), &options);
    if (strstr(target->out, "child "))
        wait_until_asleep(scene_id(target, "child"));
    wait_until_asleep(target->pid);
    return target;
}

pid_t scene_id(struct process *scene, const char *word)
{
    return (pid_t)number_after(scene->out, textf("%s ", word));
}

pid_t tid_named(json_t *dump, const char *name)
{
    return (pid_t)json_integer_value(
        json_object_get(dump_thread_named(dump, name), "os_thread_id"));
}

json_t *wait_member(json_t *dump, const char *name, const char *key)
{
    json_t *member = json_object_get(json_object_get(dump_thread_named(dump, name), "wait"), key);
    cr_assert(member, "%s has no wait with %s", name, key);
    return member;
}

json_t *lock_member(json_t *dump, const char *name, const char *key)
{
    json_t *member = json_object_get(wait_member(dump, name, "lock"), key);
    cr_assert(member, "%s has no lock with %s", name, key);
    return member;
}

const char *threads_with(json_t *dump, const char *key)
{
    const char *names = "";
    for (size_t i = json_array_size(dump); i-- > 0;) {
        json_t *thread = json_array_get(dump, i);
        cr_assert(json_is_boolean(json_object_get(thread, key)));
        if (json_is_true(json_object_get(thread, key)))
            names = textf("%s%s%s", names, *names ? " " : "", text_at(thread, "thread_name"));
    }
    return names;
}
