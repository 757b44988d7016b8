#include "dump/task_search.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/util.h"
#include "dump/spelling.h"
#include "dump/variables.h"

#define CAVEAT_CUT "it awaits something whose frames cannot be read"
#define CAVEAT_RAN_ON "it ran on before its inner frames could be read"
#define LATER_LOOKS_MOST 4
#define PAUSE (500 * MICROSECOND)

void task_search_deinit(struct task_search *search)
{
    task_sweeper_destroy(search->sweeper);
    sightings_free(&search->sightings);
    map_free_with(&search->runs, free);
    interner_free(&search->keys);
    array_free(search->chains);
    array_free(search->key);
}

static struct sweep_request request_for(const struct task_search *search)
{
    struct sweep_request request = {search->subject, process_memory(search->process),
                                    .is_still = search->dump->core, .greenlets = true};
    request.subject.copy = 0;
    request.choice = search->choice;
    request.allow_unsafe_kernel = search->allow_unsafe_kernel;
    request.core_mappings = search->dump->core ? process_mappings(search->process) : NULL;
    return request;
}

void task_search_glance(const struct task_search *search)
{
    AUTO(task_sweeper_destroyp) struct task_sweeper *sweeper = task_sweeper_create();
    struct sweep_request request = request_for(search);
    struct task_presence presence = task_sweeper_glance(sweeper, &request);
    search->shown->tasks.has_asyncio = presence.has_tasks;
    search->shown->tasks.has_greenlets = presence.has_greenlets;
}

static uint32_t share_chain(struct task_search *search, const struct trace *trace,
                            const char *caveat)
{
    array_clear(search->key);
    array_push(search->key, (uintptr_t)caveat);
    array_each(frame, trace->frames)
        array_push(search->key, frame->id);
    uint32_t id =
        interner_add(&search->keys, search->key, array_length(search->key) * sizeof(*search->key));
    if (id == array_length(search->chains)) {
        struct dump *dump = search->dump;
        struct dump_frame *frames = spell_frames(dump, trace, &search->subject.runtime->version);
        array_push(search->chains, array_length(dump->chains));
        array_push(dump->chains, (struct dump_chain){frames, .caveat = caveat});
    }
    return search->chains[id];
}

static void add_frames(struct task_search *search, struct dump_task *task, bool is_cut,
                       const struct trace *trace, const struct snapshot *snapshot)
{
    if (task->is_running) {
        task->chain = share_chain(search, trace, CAVEAT_RAN_ON);
        array_each(frame, search->dump->chains[task->chain].frames)
            frame->line = 0;
        return;
    }
    task->chain =
        share_chain(search, trace, spell_verdict(trace->verdict) ?: (is_cut ? CAVEAT_CUT : NULL));
    task->labels = spell_labels(search->dump, trace);
    if (snapshot && search->subject.value_budget)
        task->locals = variables_of_task(trace, snapshot);
}

static void add_task(void *context, const struct py_task *seen, const struct snapshot *snapshot)
{
    struct task_search *search = context;
    struct dump_task task = {
        .id = seen->address,
        .pid = search->subject.pid,
        .kind = seen->kind,
        .has_default_name = seen->has_default_name,
        .is_running = seen->is_running,
        .name = dump_keep(search->dump, seen->name),
        .awaits = {seen->awaits.kind, .is_partial = seen->awaits.is_partial,
                   .object = seen->awaits.object, .delay = seen->awaits.delay},
    };
    const struct trace *trace =
        snapshot ? unwinder_trace(search->unwinder, search->process, snapshot) : &(struct trace){0};
    add_frames(search, &task, seen->is_cut, trace, snapshot);
    array_push(search->shown->tasks.all, task);
    struct task_sighting sighting = sighting_of(seen);
    if (seen->kind == PY_TASK_GREENLET && !seen->is_running) {
        array_each(frame, trace->frames)
            array_push(sighting.frames, frame->python ? frame->python->copy->address : 0);
    }
    array_push(search->sightings, sighting);
}

static bool add_tasks(struct task_search *search, const uint64_t *only, struct error *err)
{
    struct sweep_request request = request_for(search);
    request.only = only;
    request.visit = add_task;
    request.context = search;
    struct sweep_totals totals;
    bool is_whole = task_sweeper_sweep(search->sweeper, &request, &totals, err);
    search->shown->tasks.unproved += totals.unproved;
    search->shown->tasks.unreadable += totals.unreadable;
    return is_whole;
}

void task_search_sweep(struct task_search *search)
{
    search->sweeper = task_sweeper_create();
    struct error err;
    if (add_tasks(search, NULL, &err))
        return;
    search->shown->tasks.is_refused = true;
    if (memory_is_set_aside(process_memory(search->process)))
        return; /* which is said of the whole process */
    error_prefix(&err, "process %d", search->subject.pid);
    array_push(search->dump->problems, err);
}

void task_search_note_thread(struct task_search *search, uint64_t state, const struct trace *trace)
{
    if (!search->sightings || !state)
        return;
    const struct running_task *task = &trace->task;
    struct thread_run run = {
        .step = task_sweeper_step(search->sweeper, process_memory(search->process), state),
        .task = task->address,
        .name = dump_keep(search->dump, task->name),
        .root = task->root ? task->root->copy->address : 0,
    };
    free(map_get_pointer(&search->runs, state));
    map_put_pointer(&search->runs, state, xmemdup(&run, sizeof(run)));
}

/* Gives an array of their addresses. */
static uint64_t *remove_frameless(struct task_search *search)
{
    struct dump_task *tasks = search->shown->tasks.all;
    uint64_t *addresses = NULL;
    size_t kept = 0;
    for (size_t i = 0; i < array_length(tasks); i++) {
        if (search->sightings[i].lacks_frames) {
            array_push(addresses, tasks[i].id);
            array_free(search->sightings[i].awaited);
        } else {
            tasks[kept] = tasks[i];
            search->sightings[kept++] = search->sightings[i];
        }
    }
    array_resize(search->shown->tasks.all, kept);
    array_resize(search->sightings, kept);
    return addresses;
}

/* A task that the sweep found running, and its thread's snapshot did not, has most likely been
 * suspended since. */
static void look_again(struct task_search *search)
{
    for (int i = 0; i < LATER_LOOKS_MOST; i++) {
        AUTO_ARRAY uint64_t *addresses = remove_frameless(search);
        if (!addresses)
            return;
        if (i)
            clock_sleep(PAUSE);
        add_tasks(search, addresses, &(struct error){0});
    }
}

static void add_sighting(void *context, const struct py_task *task,
                         UNUSED const struct snapshot *snapshot)
{
    struct task_sighting **sightings = context;
    array_push(*sightings, sighting_of(task));
}

static struct task_sighting *sight_again(void *context, const uint64_t *addresses)
{
    const struct task_search *search = context;
    struct task_sighting *sightings = NULL;
    struct sweep_request request = request_for(search);
    request.subject.value_budget = 0;
    request.subject.program = NULL;
    request.only = addresses;
    request.visit = add_sighting;
    request.context = &sightings;
    task_sweeper_sweep(search->sweeper, &request, &(struct sweep_totals){0}, &(struct error){0});
    return sightings;
}

static void give_to_threads(const struct task_search *search)
{
    struct dump_tasks *tasks = &search->shown->tasks;
    AUTO(map_free) struct map threads = {0};
    array_each(thread, search->shown->threads) {
        if (thread->state)
            map_put_pointer(&threads, thread->state, thread);
    }
    array_each(task, tasks->all) {
        uint64_t state = search->sightings[task - tasks->all].thread_state;
        struct dump_thread *thread = map_get_pointer(&threads, state);
        task->serial = search->dump->task_count++;
        if (thread)
            array_push(thread->tasks, task);
        else
            array_push(tasks->threadless, task);
    }
}

void task_search_finish(struct task_search *search)
{
    if (!search->sightings)
        return;
    array_each(thread, search->shown->threads) {
        struct thread_run *run = map_get_pointer(&search->runs, thread->state);
        if (run)
            run->thread = thread;
    }
    running_tasks_fill(search->dump, search->shown, &search->sightings, &search->runs);
    if (!search->dump->core)
        look_again(search);
    tasks_link(&search->shown->tasks, search->sightings, search->dump->core ? NULL : sight_again,
               search);
    give_to_threads(search);
}
