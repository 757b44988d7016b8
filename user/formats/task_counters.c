#include "formats/task_counters.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"

/* The names of the task's coroutine and of its [await: KIND]. */
static uint64_t series_of(const struct profile *profile, struct stack stack)
{
    string_id coroutine = 0;
    for (size_t i = 0; i < stack.depth && !coroutine; i++) {
        const struct frame *frame = profile_frame(profile, stack.frames[i]);
        coroutine = frame->kind == FRAME_PYTHON ? frame->name : 0;
    }
    return (uint64_t)coroutine << 32 | profile_frame(profile, stack.frames[stack.depth - 1])->name;
}

static void put_count(const struct task_counters *counters, uint64_t series, uint64_t tasks)
{
    const struct profile *profile = counters->profile;
    uint64_t zero = profile_info(profile)->start;
    AUTO_FREE char *name = xasprintf("%s %s", profile_string(profile, series >> 32),
                                     profile_string(profile, (string_id)series));
    struct json *json = counters->json;
    json_begin_object(json, NULL);
    json_put_string(json, "ph", "C");
    json_put_string(json, "cat", "tasks");
    json_put_string(json, "name", name);
    json_put_uint(json, "pid", counters->pid);
    json_put_uint(json, "ts", (MAX(counters->start, zero) - zero) / MICROSECOND);
    json_begin_object(json, "args");
    json_put_uint(json, "tasks", tasks);
    json_end(json);
    json_end(json);
}

/* Writes the counts that have changed, and moves on to `next`. */
static void put_sweep(struct task_counters *counters, uint64_t next)
{
    for (size_t i = 0; counters->written.entries && i < map_length(&counters->written); i++)
        if (!map_find(&counters->found, counters->written.entries[i].key))
            put_count(counters, counters->written.entries[i].key, 0);
    for (size_t i = 0; counters->found.entries && i < map_length(&counters->found); i++) {
        struct map_entry found = counters->found.entries[i];
        const uint64_t *before = map_find(&counters->written, found.key);
        if (!before || *before != found.value)
            put_count(counters, found.key, found.value);
    }
    map_free(&counters->written);
    counters->written = counters->found;
    counters->found = (struct map){0};
    counters->start = next;
}

void task_counters_add(struct task_counters *counters, const struct sample *sample)
{
    uint64_t period = sample->value / MAX(sample->count, 1);
    if (sample->time > counters->end + period) /* sweeps in between found nothing */
        put_sweep(counters, counters->end);
    if (sample->time != counters->start)
        put_sweep(counters, sample->time);
    counters->end = MAX(counters->end, sample->time + sample->value / MAX(sample->tasks, 1));
    map_add(&counters->found,
            series_of(counters->profile, profile_stack(counters->profile, sample->stack)),
            sample->tasks);
}

void task_counters_finish(struct task_counters *counters)
{
    put_sweep(counters, counters->end);
    put_sweep(counters, counters->end);
    map_free(&counters->written);
}
