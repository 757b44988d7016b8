#include "base/array.h"
#include "base/util.h"
#include "capture/task_source.h"
#include "cpython/greenlet.h"

struct greenlet_source {
    struct task_source source;
    struct py_runtime runtime;
    pid_t pid;
    const struct mapping *core_mappings;
    struct py_greenlet_reader *reader;
    struct error problem;
};

static struct greenlet_source *self_of(struct task_source *source)
{
    return CONTAINER_OF(source, struct greenlet_source, source);
}

static bool search(struct greenlet_source *self, struct memory *memory, uint64_t **greenlets)
{
    if (self->core_mappings)
        return py_greenlets_list(self->reader, memory, self->core_mappings, 0, greenlets,
                                 &self->problem);
    struct live_space live;
    live_space_init(&live, self->pid);
    bool is_whole = live.space.refresh(&live.space, &self->problem) &&
                    py_greenlets_list(self->reader, memory, live.space.mappings, live.memory.reader,
                                      greenlets, &self->problem);
    space_deinit(&live.space);
    return is_whole;
}

static void list(struct task_source *source, struct memory *memory, UNUSED const uint64_t *states,
                 struct task_listing *listing)
{
    struct greenlet_source *self = self_of(source);
    py_greenlet_reader_refresh(self->reader);
    bool is_whole =
        !py_greenlet_is_imported(self->reader, memory) || search(self, memory, &listing->addresses);
    source->problem = is_whole ? NULL : &self->problem;
}

static enum py_task_outcome read_task(struct task_source *source, struct py_view *view,
                                      uint64_t address, struct py_task *task,
                                      struct task_witness *witness)
{
    struct py_greenlet_look look = {.is_instant = source->is_instant};
    enum py_task_outcome outcome =
        py_greenlet_read(self_of(source)->reader, view, address, task, &look);
    witness->may_have_run = look.is_amid_switch;
    witness->thread_state = task->thread_state;
    return outcome;
}

static bool has_any(struct task_source *source, struct memory *memory,
                    UNUSED const uint64_t *states)
{
    return py_greenlets_are_likely(&self_of(source)->runtime, memory);
}

static void destroy(struct task_source *source)
{
    py_greenlet_reader_destroy(self_of(source)->reader);
    free(self_of(source));
}

struct task_source *greenlet_source_create(const struct py_runtime *runtime, uint64_t interpreter,
                                           pid_t pid, const struct mapping *core_mappings)
{
    struct greenlet_source *self = xcalloc(1, sizeof(*self));
    self->source = (struct task_source){
        .kind = PY_TASK_GREENLET,
        .interpreter = interpreter,
        .context_version = py_context_version_offset(runtime),
        .list = list,
        .read = read_task,
        .has_any = has_any,
        .destroy = destroy,
    };
    self->runtime = *runtime;
    self->pid = pid;
    self->core_mappings = core_mappings;
    self->reader = py_greenlet_reader_create(runtime);
    return &self->source;
}
