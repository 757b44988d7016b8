#include "support/watching.h"

struct process *start_troubled(void)
{
    require_bpf();
    return START_TARGET(python_default(), "watch/troubled.py");
}

struct process *watch_when_ready(struct process *watch)
{
    process_wait_for(watch, WATCH_IS_READY);
    return watch;
}

static json_t *parse_line(const char *line)
{
    json_error_t problem;
    json_t *object = json_loadb(line, strcspn(line, "\n"), JSON_REJECT_DUPLICATES, &problem);
    cr_assert(json_is_object(object), "%s in:\n%.2000s", problem.text, line);
    return keep(object);
}

json_t *parse_lines(const char *text)
{
    json_t *objects = keep(json_array());
    for (const char *end; (end = strchr(text, '\n')); text = end + 1)
        json_array_append(objects, parse_line(text));
    cr_assert_str_empty(text);
    return objects;
}

json_t *await_line(struct process *watch, const char *part)
{
    process_wait_for(watch, part);
    wait_until(process_is_alive(watch) && strchr(strstr(watch->out, part), '\n'));
    const char *start = strstr(watch->out, part);
    while (start > watch->out && start[-1] != '\n')
        start--;
    return parse_line(start);
}

const char *demand_page(struct process *watch)
{
    cr_assert(process_is_alive(watch), "%s", watch->err);
    size_t seen = strlen(watch->err);
    kill(watch->pid, SIGUSR2);
    wait_until(process_is_alive(watch) && strstr(watch->err + seen, ".html\n"));
    const char *path = strstr(watch->err + seen, "wrote ");
    cr_assert(path, "%s", watch->err);
    path += strlen("wrote ");
    return textf("%.*s", (int)strcspn(path, "\n"), path);
}

json_t *page_read(const char *path)
{
    struct process *reader = RUN(python_default()->path, target_path("watch/read_page.py"), path);
    assert_status(reader, 0);
    return parse_line(reader->out);
}

double page_seconds(json_t *page, const char *name)
{
    return json_number_value(json_object_get(json_object_get(page, "seconds"), name));
}
