/* A sweep is a series of jobs. Each proves a batch of tasks, which the caller then visits. */
#include "capture/task_sweep.h"

#include <errno.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/util.h"
#include "capture/task_proof.h"
#include "capture/task_round.h"
#include "cpython/task_list.h"
#include "cpython/threads.h"
#include "proc/procfs.h"

#define BATCH_TASKS 2048
#define BATCH_BYTES MIB
#define LISTINGS_MOST 4
#define NO_SNAPSHOT SIZE_MAX

struct found_task {
    struct py_task task;
    size_t snapshot; /* its place in `snapshots` */
};

/* An interpreter's next life may have the same address and id. */
struct known_interpreter {
    uint64_t address, modules;
    int64_t id;
};

struct kept_round {
    struct known_interpreter interpreter;
    struct task_round round;
};

/* All that the jobs touch. It goes with one that is abandoned. */
struct sweep {
    struct py_runtime runtime;
    struct py_subject subject;
    bool is_still, wants_greenlets, may_interrupt, allow_unsafe_kernel;
    const struct mapping *core_mappings; /* borrowed, since no job on a core is abandoned */
    uint64_t *only;                      /* sorted array, or NULL */
    pid_t caller;                        /* the thread, on which a job may run too */
    struct task_prover *prover;
    struct kept_round *rounds; /* array */
    struct py_asyncio absent;  /* the last search that failed, which makes the next one short */

    bool has_begun, is_listed;
    size_t round; /* the one that is under way */
    struct sweep_totals totals;
    struct task_presence presence;
    bool is_refused;
    struct error refusal;

    struct found_task *found; /* array; those past `found_count` are kept for their arrays */
    size_t found_count;
    uint64_t *snapshots; /* array */
};

struct task_sweeper {
    struct sweep *sweep; /* or NULL */
};

static void drop_rounds(struct kept_round **rounds)
{
    array_each(kept, *rounds) {
        if (kept->round.source)
            task_round_deinit(&kept->round);
    }
    array_free(*rounds);
}

static void discard_sweep(void *state)
{
    struct sweep *sweep = ((struct task_sweeper *)state)->sweep;
    if (!sweep)
        return;
    task_prover_destroy(sweep->prover);
    drop_rounds(&sweep->rounds);
    array_each(found, sweep->found)
        py_task_deinit(&found->task);
    array_free(sweep->found);
    array_free(sweep->only);
    array_free(sweep->snapshots);
    free(sweep);
}

struct task_sweeper *task_sweeper_create(void)
{
    return xcalloc(1, sizeof(struct task_sweeper));
}

void task_sweeper_destroy(struct task_sweeper *sweeper)
{
    if (sweeper)
        discard_sweep(sweeper);
    free(sweeper);
}

/* NULL when the interpreter has none of that kind, or of a layout that is known. */
static struct task_source *find_asyncio(struct sweep *sweep, struct memory *memory,
                                        uint64_t interpreter)
{
    struct error err;
    struct py_asyncio asyncio = {0};
    if (sweep->absent.interpreter == interpreter)
        asyncio = sweep->absent;
    enum py_asyncio_search search =
        py_asyncio_find(&asyncio, &sweep->runtime, memory, interpreter, &err);
    if (search == PY_ASYNCIO_ABSENT)
        sweep->absent = asyncio;
    if (search == PY_ASYNCIO_REFUSED) {
        sweep->is_refused = true;
        sweep->refusal = err;
    }
    if (search != PY_ASYNCIO_FOUND)
        return NULL;
    /* gcore writes the pid of its own namespace, which the process may never have had. */
    asyncio.fork_pid = sweep->is_still ? 0 : procfs_pid_if_forked(sweep->subject.pid);
    return asyncio_source_create(&sweep->runtime, &asyncio);
}

/* greenlet is for the main interpreter alone. */
static struct task_source *find_source(struct sweep *sweep, struct memory *memory,
                                       const struct known_interpreter *interpreter,
                                       enum py_task_kind kind)
{
    if (kind == PY_TASK_ASYNCIO)
        return find_asyncio(sweep, memory, interpreter->address);
    return interpreter->id == 0 ? greenlet_source_create(&sweep->runtime, interpreter->address,
                                                         sweep->subject.pid, sweep->core_mappings)
                                : NULL;
}

static struct task_round take_round(struct kept_round *rounds,
                                    const struct known_interpreter *interpreter,
                                    enum py_task_kind kind)
{
    array_each(kept, rounds) {
        if (kept->round.source && kept->round.source->kind == kind &&
            memcmp(&kept->interpreter, interpreter, sizeof(*interpreter)) == 0) {
            struct task_round round = kept->round;
            kept->round.source = NULL;
            return round;
        }
    }
    return (struct task_round){0};
}

/* `threads` are the `count` that one interpreter has. */
static void add_rounds(struct sweep *sweep, struct memory *memory, struct kept_round *old,
                       const struct py_thread *threads, size_t count)
{
    uint64_t address = threads->interpreter;
    struct known_interpreter interpreter = {
        address, memory_word(memory, address + sweep->runtime.layout.interp.modules),
        threads->interpreter_id};
    enum py_task_kind last = sweep->wants_greenlets ? PY_TASK_GREENLET : PY_TASK_ASYNCIO;
    for (enum py_task_kind kind = PY_TASK_ASYNCIO; kind <= last; kind++) {
        struct task_round round = take_round(old, &interpreter, kind);
        round.source = round.source ?: find_source(sweep, memory, &interpreter, kind);
        if (!round.source)
            continue;
        array_clear(round.states);
        for (size_t i = 0; i < count && threads[i].state; i++)
            array_push(round.states, threads[i].state);
        array_push(sweep->rounds, (struct kept_round){interpreter, round});
    }
}

/* An interpreter that has no thread state just now gets one entry without a state. */
static struct py_thread *list_threads(const struct py_runtime *runtime, struct memory *memory)
{
    bool whole = false;
    struct py_thread *threads = NULL;
    for (int i = 0; i < LISTINGS_MOST && !whole; i++) {
        array_free(threads);
        threads = py_threads_list(runtime, memory, &whole);
    }
    AUTO(map_free) struct map has_threads = {0};
    array_each(thread, threads)
        map_put(&has_threads, thread->interpreter, 0);
    AUTO_ARRAY uint64_t *interpreters = py_interpreters_list(runtime, memory, &whole);
    array_each(interpreter, interpreters) {
        if (!map_find(&has_threads, *interpreter))
            array_push(threads, (struct py_thread){.interpreter = *interpreter});
    }
    return threads;
}

static void find_rounds(struct sweep *sweep, struct memory *memory)
{
    AUTO(drop_rounds) struct kept_round *old = TAKE(sweep->rounds);
    AUTO_ARRAY struct py_thread *threads = list_threads(&sweep->runtime, memory);
    for (size_t first = 0, end = 0; first < array_length(threads); first = end) {
        while (end < array_length(threads) &&
               threads[end].interpreter == threads[first].interpreter)
            end++;
        add_rounds(sweep, memory, old, threads + first, end - first);
    }
}

static size_t keep_snapshot(struct sweep *sweep, const struct snapshot *snapshot)
{
    size_t place = array_length(sweep->snapshots);
    if (!snapshot)
        return NO_SNAPSHOT;
    memcpy(array_extend(sweep->snapshots, howmany(snapshot->size, sizeof(uint64_t))), snapshot,
           snapshot->size);
    return place;
}

static void note_verdict(void *context, enum task_verdict verdict, struct py_task *task,
                         const struct snapshot *snapshot)
{
    struct sweep *sweep = context;
    sweep->totals.unproved += verdict == TASK_UNPROVED;
    if (verdict == TASK_UNREADABLE)
        array_push(sweep->rounds[sweep->round].round.unreadable, task->address);
    if (verdict != TASK_PROVED)
        return;
    if (sweep->found_count == array_length(sweep->found))
        array_push(sweep->found, (struct found_task){0});
    struct found_task *found = &sweep->found[sweep->found_count++];
    struct py_task spare = found->task;
    *found = (struct found_task){*task, keep_snapshot(sweep, snapshot)};
    *task = spare;
}

static void read_batch(struct sweep *sweep, struct task_round *round, struct memory *memory)
{
    task_prover_begin(sweep->prover,
                      &(struct proof_setting){&sweep->subject, round->source, round->states, memory,
                                              sweep->is_still, sweep->may_interrupt,
                                              sweep->allow_unsafe_kernel, note_verdict, sweep});
    sweep->found_count = 0;
    array_clear(sweep->snapshots);
    size_t end = MIN(round->next + BATCH_TASKS, array_length(round->queue));
    while (round->next < end && array_length(sweep->snapshots) < BATCH_BYTES / sizeof(uint64_t)) {
        task_prover_add(sweep->prover, round->queue[round->next++]);
        if (task_round_is_urgent(round))
            task_prover_flush(sweep->prover);
    }
    task_prover_flush(sweep->prover);
}

/* A batch is void if the thread that was watched may not have been the one that ran its tasks. */
static void advance(struct sweep *sweep, struct task_round *round, struct memory *memory)
{
    if (!sweep->is_listed && sweep->only)
        task_round_revisit(round, sweep->only);
    else if (!sweep->is_listed)
        task_round_begin(round, memory, &sweep->totals.unreadable);
    size_t first = round->next, unproved = sweep->totals.unproved;
    read_batch(sweep, round, memory);
    while (round->source->has_handed_over &&
           round->source->has_handed_over(round->source, memory, round->states)) {
        round->next = first;
        sweep->totals.unproved = unproved;
        read_batch(sweep, round, memory);
    }
    sweep->totals.proved += sweep->found_count;
    sweep->is_listed = task_round_goes_on(round, memory, &sweep->totals.unreadable);
    sweep->round += !sweep->is_listed;
    if (round->source->problem && !sweep->only) {
        sweep->is_refused = true;
        sweep->refusal = *round->source->problem;
    }
}

/* Each task that is left would fail, and be tried again. */
static bool has_exited(const struct sweep *sweep, struct memory *memory)
{
    uint8_t byte;
    return sweep->round < array_length(sweep->rounds) &&
           !memory_read(memory, sweep->rounds[sweep->round].interpreter.address, &byte, 1) &&
           errno == ESRCH;
}

static void run_batch(void *state, struct memory *memory)
{
    struct sweep *sweep = ((struct task_sweeper *)state)->sweep;
    uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
    if (!sweep->has_begun)
        find_rounds(sweep, memory);
    sweep->has_begun = true;
    if (sweep->round < array_length(sweep->rounds))
        advance(sweep, &sweep->rounds[sweep->round].round, memory);
    if (has_exited(sweep, memory))
        sweep->round = array_length(sweep->rounds);
    if (gettid() != sweep->caller)
        sweep->totals.cpu_time += clock_read(CLOCK_THREAD_CPUTIME_ID) - start;
}

static void run_glance(void *state, struct memory *memory)
{
    struct sweep *sweep = ((struct task_sweeper *)state)->sweep;
    find_rounds(sweep, memory);
    array_each(kept, sweep->rounds) {
        struct task_source *source = kept->round.source;
        bool *has = source->kind == PY_TASK_ASYNCIO ? &sweep->presence.has_tasks
                                                    : &sweep->presence.has_greenlets;
        *has = *has || source->has_any(source, memory, kept->round.states);
    }
}

static bool is_same_program(const struct sweep *sweep, const struct py_subject *subject)
{
    return sweep->subject.pid == subject->pid && sweep->subject.image == subject->image &&
           sweep->subject.incarnation == subject->incarnation &&
           py_runtime_is_same(&sweep->runtime, subject->runtime);
}

static struct sweep *prepare(struct task_sweeper *sweeper, const struct sweep_request *request)
{
    if (sweeper->sweep && !is_same_program(sweeper->sweep, &request->subject)) {
        discard_sweep(sweeper);
        sweeper->sweep = NULL;
    }
    if (!sweeper->sweep) {
        sweeper->sweep = xcalloc(1, sizeof(*sweeper->sweep));
        sweeper->sweep->prover = task_prover_create();
    }
    struct sweep *sweep = sweeper->sweep;
    sweep->runtime = *request->subject.runtime;
    sweep->subject = request->subject;
    sweep->subject.runtime = &sweep->runtime;
    sweep->is_still = request->is_still;
    sweep->wants_greenlets = request->greenlets;
    sweep->core_mappings = request->core_mappings;
    array_free(sweep->only);
    array_each(address, request->only)
        array_push(sweep->only, *address);
    addresses_sort(sweep->only);
    sweep->may_interrupt = request->choice == SAMPLER_AUTO || request->choice == SAMPLER_BPF;
    sweep->allow_unsafe_kernel = request->allow_unsafe_kernel;
    sweep->caller = gettid();
    sweep->has_begun = sweep->is_listed = sweep->is_refused = false;
    sweep->round = sweep->found_count = 0;
    sweep->totals = (struct sweep_totals){0};
    sweep->presence = (struct task_presence){0};
    return sweep;
}

static void visit_batch(const struct sweep *sweep, const struct sweep_request *request)
{
    for (size_t i = 0; i < sweep->found_count; i++) {
        const struct found_task *found = &sweep->found[i];
        const void *snapshot =
            found->snapshot == NO_SNAPSHOT ? NULL : sweep->snapshots + found->snapshot;
        request->visit(request->context, &found->task, snapshot);
    }
}

bool task_sweeper_sweep(struct task_sweeper *sweeper, const struct sweep_request *request,
                        struct sweep_totals *totals, struct error *err)
{
    uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
    const struct sweep *sweep = prepare(sweeper, request);
    bool has_run;
    *totals = sweep->totals;
    while ((has_run = MEMORY_RUN(request->memory, run_batch, discard_sweep, sweeper))) {
        visit_batch(sweep, request);
        *totals = sweep->totals;
        if (sweep->round >= array_length(sweep->rounds))
            break;
    }
    totals->cpu_time += clock_read(CLOCK_THREAD_CPUTIME_ID) - start;
    if (!has_run)
        return error_set_errno(err, ETIMEDOUT, "cannot read the tasks of process %d",
                               request->subject.pid);
    if (sweep->is_refused)
        *err = sweep->refusal;
    return !sweep->is_refused;
}

struct task_presence task_sweeper_glance(struct task_sweeper *sweeper,
                                         const struct sweep_request *request)
{
    const struct sweep *sweep = prepare(sweeper, request);
    return MEMORY_RUN(request->memory, run_glance, discard_sweep, sweeper)
               ? sweep->presence
               : (struct task_presence){0};
}

uint64_t task_sweeper_step(const struct task_sweeper *sweeper, struct memory *memory,
                           uint64_t thread_state)
{
    const struct kept_round *rounds = sweeper->sweep ? sweeper->sweep->rounds : NULL;
    return rounds ? memory_word(memory, thread_state + rounds->round.source->context_version) : 0;
}
