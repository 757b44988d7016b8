#include "support/deaths.h"

json_t *deaths_seen(struct process *watch)
{
    assert_status(process_wait(watch), 0);
    json_t *incidents = parse_lines(watch->out), *deaths = keep(json_array());
    for (size_t i = 0; i < json_array_size(incidents); i++)
        if (text_equal(text_at(json_array_get(incidents, i), "kind"), "death"))
            json_array_append(deaths, json_array_get(incidents, i));
    return deaths;
}

json_t *only_death(struct process *watch)
{
    json_t *deaths = deaths_seen(watch);
    cr_assert(json_array_size(deaths) == 1, "not one death:\n%.3000s\n%s", watch->out, watch->err);
    return json_array_get(deaths, 0);
}

const char *death_cause(json_t *death)
{
    const char *cause = text_at(death, "signal");
    json_t *sender = json_object_get(json_object_get(death, "sender"), "pid");
    json_t *code = json_object_get(death, "exit_code");
    if (sender)
        cause = textf("%s from %lld", cause, json_integer_value(sender));
    if (json_is_integer(code))
        cause = textf("%s%sexit %lld", cause, *cause ? ", " : "", json_integer_value(code));
    return json_is_true(json_object_get(death, "oom")) ? textf("%s, oom", cause) : cause;
}

size_t death_thread_count(json_t *death)
{
    return json_array_size(json_object_get(death, "threads"));
}

/* Without its file, and without the class that only some releases give. */
static const char *function_of(const char *frame)
{
    char *name = textf("%s", frame), *place = strstr(name, " (");
    if (place)
        *place = '\0';
    return strchr(name, '.') && *name != '[' ? strrchr(name, '.') + 1 : name;
}

const char *death_thread(json_t *death, size_t index)
{
    json_t *thread = json_array_get(json_object_get(death, "threads"), index);
    cr_assert(thread, "no thread %zu in %s", index, (char *)keep(json_dumps(death, 0)));
    json_t *stack = json_object_get(thread, "stack");
    const char *text = textf("%s%s:", json_is_true(json_object_get(thread, "culprit")) ? "*" : "",
                             text_at(thread, "name"));
    for (size_t i = 0; i < json_array_size(stack); i++)
        text = textf("%s%s%s", text, i ? ";" : " ",
                     function_of(json_string_value(json_array_get(stack, i))));
    return text;
}
