#include "capture/task_reading.h"

#include "base/array.h"
#include "base/util.h"
#include "cpython/stack_values.h"

/* The frames are in the pages. Their code, which they keep alive, need not be. */
static bool pages_or_fixed_read(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct task_reading *reading = CONTAINER_OF(memory, struct task_reading, pages_or_fixed);
    return page_set_peek(&reading->pages, address, buffer, size) ||
           memory_read(reading->fixed, address, buffer, size);
}

void task_reading_init(struct task_reading *reading)
{
    *reading = (struct task_reading){.walker = py_walker_create(),
                                     .fixed_pages = page_cache_create(),
                                     .pages_or_fixed.read = pages_or_fixed_read};
    page_set_init(&reading->pages);
}

void task_reading_deinit(struct task_reading *reading)
{
    py_walker_destroy(reading->walker);
    page_cache_destroy(reading->fixed_pages);
    page_set_deinit(&reading->pages);
    py_task_deinit(&reading->task);
}

void task_reading_aim(struct task_reading *reading, const struct py_subject *subject,
                      struct task_source *source, struct memory *live)
{
    reading->subject = subject;
    reading->source = source;
    reading->live = live;
    reading->fixed = page_cache_reset(reading->fixed_pages, live);
}

static struct snapshot *take_chain(struct task_reading *reading, const struct py_subject *subject,
                                   struct memory *memory)
{
    return py_walker_take_chain(reading->walker, subject, memory, reading->source->interpreter,
                                reading->task.frames);
}

/* Labels and variables are in objects that can change, so they are part of the pass. */
static void read_values(struct task_reading *reading, bool is_brief)
{
    const struct py_subject *subject = reading->subject;
    struct memory *pages = &reading->pages.memory;
    bool wants_variables = subject->value_budget && !is_brief;
    if (subject->program || wants_variables)
        reading->snapshot = take_chain(reading, subject, pages);
    if (wants_variables)
        py_stack_values_append_from(reading->snapshot, subject->runtime, pages, reading->live,
                                    subject->value_budget);
}

void task_reading_pass(struct task_reading *reading, uint64_t address, bool is_brief,
                       bool keeps_digest)
{
    struct task_source *source = reading->source;
    struct py_view view = {&reading->pages.memory, reading->fixed, NULL};
    page_set_begin_pass(&reading->pages, keeps_digest);
    reading->witness = (struct task_witness){0};
    reading->snapshot = NULL;
    source->is_brief = is_brief;
    reading->outcome = source->read(source, &view, address, &reading->task, &reading->witness);
    reading->is_entered =
        reading->outcome != PY_TASK_FINISHED &&
        (reading->witness.may_have_run || task_is_entered(view.objects, &reading->witness));
    if (task_reading_is_suspended(reading))
        read_values(reading, is_brief);
}

const struct snapshot *task_reading_snapshot(struct task_reading *reading)
{
    if (reading->snapshot || (reading->task.is_running && !array_length(reading->task.frames)))
        return reading->snapshot;
    struct py_subject subject = *reading->subject;
    subject.program = NULL;
    return take_chain(reading, &subject, &reading->pages_or_fixed);
}
