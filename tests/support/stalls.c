#include "support/stalls.h"

#include "base/text.h"

/* A loop is sure to be seen only while it has a CPU, and polling only while pybpf has one. */
#define SHORTFALL_MOST 0.25

struct stall_run watch_stalls_of(struct process *target, const char *const options[])
{
    const char *const *command = ARGS(pybpf_path(), "watch", "--json", "-p", target->pid_text);
    struct process *watch = watch_when_ready(process_start(words_join(command, options), NULL));
    process_send(target, "\n");
    assert_status(process_wait(target), 0);
    assert_status(process_wait(watch), 0);
    assert_contains(watch->err, textf("sampler %s, ", options[1]));
    struct stall_run run = {target, parse_lines(watch->out)};
    for (size_t i = json_array_size(run.stalls); i-- > 0;)
        if (!json_is_false(json_object_get(json_array_get(run.stalls, i), "ongoing")))
            json_array_remove(run.stalls, i);
    return run;
}

static const char *spell_all(json_t *value)
{
    return keep(json_dumps(value, 0));
}

bool stall_has_frame(json_t *stall, const char *function)
{
    const char *stack = spell_all(json_object_get(stall, "stack"));
    return strstr(stack, textf("\"%s", function)) || strstr(stack, textf(".%s", function));
}

static json_t *take_stall(struct stall_run *run, const char *frame, double least)
{
    for (size_t i = 0; i < json_array_size(run->stalls); i++) {
        json_t *stall = json_array_get(run->stalls, i);
        if (!stall_has_frame(stall, frame) ||
            json_number_value(json_object_get(stall, "seconds")) < least)
            continue;
        json_incref(stall);
        json_array_remove(run->stalls, i);
        return stall;
    }
    cr_assert_fail("no stall of %g s in %s:\n%s\n%s", least, frame, spell_all(run->stalls),
                   run->target->out);
    return NULL;
}

json_t *assert_stalls(struct stall_run *run, const char *act, const char *frame, const char *cause)
{
    json_t *stall = NULL;
    const char *label = textf("\n%s ", act);
    bool sleeps = text_equal(cause, "blocking") || text_equal(cause, "gil");
    for (char *line = strstr(run->target->out, label); line; line = strstr(line, label)) {
        double seconds = strtod(line + strlen(label), &line), used = strtod(line, &line);
        stall = take_stall(run, frame, seconds * (1 - SHORTFALL_MOST));
        bool may_starve = !sleeps && used < 0.75 * seconds;
        const char *found = text_at(stall, "cause");
        cr_assert(text_equal(found, cause) || (may_starve && text_equal(found, "starved")),
                  "%s took %g s of CPU in %g s, but: %s", act, used, seconds, spell_all(stall));
    }
    cr_assert(stall, "%s was not timed:\n%s", act, run->target->out);
    return stall;
}

void assert_no_more_stalls(const struct stall_run *run)
{
    for (size_t i = 0; i < json_array_size(run->stalls); i++) {
        json_t *stall = json_array_get(run->stalls, i);
        const char *cause = text_at(stall, "cause");
        cr_assert(text_equal(cause, "starved") || text_equal(cause, "gil"), "%s", spell_all(stall));
    }
}
