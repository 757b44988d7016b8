#include "base/array.h"
#include "base/hash.h"
#include "base/util.h"
#include "capture/task_source.h"
#include "cpython/task_list.h"

#define HANDOVERS_MOST 4

struct running_loop {
    uint64_t loop, thread_state;
};

struct asyncio_source {
    struct task_source source;
    struct py_runtime runtime;
    struct py_asyncio asyncio;
    struct py_asyncio_reader *reader, *brief_reader;
    struct page_cache *pages;
    struct running_loop *loops; /* array */
    uint64_t *inherited;        /* array of loops */
    int handovers;              /* in this sweep */
};

static struct asyncio_source *self_of(struct task_source *source)
{
    return CONTAINER_OF(source, struct asyncio_source, source);
}

static void find_loops(struct asyncio_source *self, struct memory *memory, const uint64_t *states)
{
    struct memory *cached = page_cache_reset(self->pages, memory);
    array_clear(self->loops);
    array_clear(self->source.free_states);
    array_reserve(self->source.free_states, 1);
    array_each(state, states) {
        uint64_t loop = py_asyncio_running_loop(&self->asyncio, &self->runtime, cached, *state);
        if (loop)
            array_push(self->loops, (struct running_loop){loop, *state});
        else
            array_push(self->source.free_states, *state);
    }
}

static uint64_t thread_of(const struct asyncio_source *self, uint64_t loop)
{
    array_each(running, self->loops) {
        if (running->loop == loop)
            return running->thread_state;
    }
    return 0;
}

/* Stays the same while each thread keeps to its loop, or makes no step. */
static uint64_t digest_threads(struct asyncio_source *self, struct memory *memory,
                               const uint64_t *states)
{
    struct memory *cached = page_cache_reset(self->pages, memory);
    uint64_t parts[2] = {0};
    array_each(state, states) {
        uint64_t count = memory_word(cached, *state + self->source.context_version);
        parts[1] = py_asyncio_running_loop(&self->asyncio, &self->runtime, cached, *state) ?: count;
        parts[0] = hash_bytes(parts, sizeof(parts));
    }
    return parts[0];
}

static void note_abandoned_steps(struct asyncio_source *self, struct memory *memory)
{
    AUTO_ARRAY uint64_t *loops = py_asyncio_stepping_loops(&self->asyncio, &self->runtime,
                                                           page_cache_reset(self->pages, memory));
    array_clear(self->inherited);
    array_each(loop, loops) {
        if (!thread_of(self, *loop))
            array_push(self->inherited, *loop);
    }
}

/* A child that a task forks, as for a process pool, has copies of its parent's tasks, which never
 * run. Their loop stays amid that step, on no thread. From 3.14 asyncio drops them itself. */
static void find_inherited(struct asyncio_source *self, struct memory *memory,
                           const uint64_t *states)
{
    if (self->asyncio.fork_pid)
        note_abandoned_steps(self, memory);
    if (!array_length(self->inherited))
        return;
    /* A loop that starts or stops between the two looks gives the same picture. */
    uint64_t before = digest_threads(self, memory, states);
    find_loops(self, memory, states);
    note_abandoned_steps(self, memory);
    if (digest_threads(self, memory, states) != before)
        array_clear(self->inherited);
}

static void list(struct task_source *source, struct memory *memory, const uint64_t *states,
                 struct task_listing *listing)
{
    struct asyncio_source *self = self_of(source);
    struct py_task_lister lister = {
        &self->runtime, &self->asyncio,      memory,
        self->pages,    listing->is_patient, .tasks = listing->addresses};
    py_asyncio_reader_refresh(self->reader);
    py_asyncio_reader_refresh(self->brief_reader);
    find_loops(self, memory, states);
    find_inherited(self, memory, states);
    self->handovers = 0;
    py_tasks_list(&lister, states);
    listing->addresses = lister.tasks;
    listing->lost += lister.lost;
}

static enum py_task_outcome read_task(struct task_source *source, struct py_view *view,
                                      uint64_t address, struct py_task *task,
                                      struct task_witness *witness)
{
    struct asyncio_source *self = self_of(source);
    struct py_task_ties ties = {0};
    struct py_asyncio_reader *reader = source->is_brief ? self->brief_reader : self->reader;
    enum py_task_outcome outcome = py_asyncio_read_task(reader, view, address, task, &ties);
    array_each(loop, self->inherited) {
        if (*loop == ties.loop)
            return PY_TASK_FINISHED;
    }
    task->thread_state = thread_of(self, ties.loop);
    witness->thread_state = self->handovers < HANDOVERS_MOST ? task->thread_state : 0;
    witness->entered = ties.context ? ties.context + self->asyncio.layout.context_entered : 0;
    /* A compiled coroutine has no frame to say so. */
    if (outcome == PY_TASK_READ && !array_length(task->frames) && task->awaits.kind == AWAIT_TURN &&
        task_is_entered(view->objects, witness)) {
        task->is_running = true;
        task->awaits.kind = AWAIT_NOTHING;
    }
    return outcome;
}

static bool has_handed_over(struct task_source *source, struct memory *memory,
                            const uint64_t *states)
{
    struct asyncio_source *self = self_of(source);
    if (self->handovers >= HANDOVERS_MOST)
        return false;
    struct memory *cached = page_cache_reset(self->pages, memory);
    bool has_changed = false;
    array_each(running, self->loops)
        has_changed |= py_asyncio_running_loop(&self->asyncio, &self->runtime, cached,
                                               running->thread_state) != running->loop;
    if (has_changed)
        find_loops(self, memory, states);
    self->handovers += has_changed;
    if (self->handovers == HANDOVERS_MOST)
        array_free(source->free_states);
    return has_changed;
}

static bool has_any(struct task_source *source, struct memory *memory, const uint64_t *states)
{
    struct asyncio_source *self = self_of(source);
    struct py_task_lister lister = {&self->runtime, &self->asyncio, memory, .pages = self->pages};
    if (!py_tasks_exist(&lister, states))
        return false;
    if (!self->asyncio.fork_pid)
        return true;
    find_loops(self, memory, states);
    find_inherited(self, memory, states);
    return array_length(self->loops) || !array_length(self->inherited);
}

static void destroy(struct task_source *source)
{
    struct asyncio_source *self = self_of(source);
    py_asyncio_reader_destroy(self->reader);
    py_asyncio_reader_destroy(self->brief_reader);
    page_cache_destroy(self->pages);
    array_free(self->loops);
    array_free(self->inherited);
    array_free(source->free_states);
    free(self);
}

struct task_source *asyncio_source_create(const struct py_runtime *runtime,
                                          const struct py_asyncio *asyncio)
{
    struct asyncio_source *self = xcalloc(1, sizeof(*self));
    self->source = (struct task_source){
        .kind = PY_TASK_ASYNCIO,
        .interpreter = asyncio->interpreter,
        .context_version = asyncio->layout.thread_context_version,
        .list = list,
        .read = read_task,
        .has_handed_over = has_handed_over,
        .has_any = has_any,
        .destroy = destroy,
    };
    self->runtime = *runtime;
    self->asyncio = *asyncio;
    self->reader = py_asyncio_reader_create(runtime, asyncio);
    self->brief_reader = py_asyncio_reader_create(runtime, asyncio);
    py_asyncio_reader_skip_awaited(self->brief_reader);
    self->pages = page_cache_create();
    return &self->source;
}
