#include "dump/dumper.h"

#include "base/array.h"
#include "base/clock.h"
#include "dump/deadlocks.h"
#include "dump/holders.h"
#include "dump/no_threads.h"
#include "dump/second_look.h"
#include "dump/spelling.h"
#include "proc/thread_name.h"

void dumper_init(struct dumper *dumper, struct dump *dump, const struct dump_request *request)
{
    const struct unwind_options *asked = request->unwind;
    struct unwind_options options = {
        .native = asked->native,
        .native_all = true, /* which threads are shown is decided here */
        .keep_cpython_evals = asked->keep_cpython_evals,
        .kernel = asked->kernel,
        /* A core may come from another machine, whose packages are not here. */
        .full_filenames = asked->full_filenames || dump->core,
        .verbatim_files = true,
        .plan = asked->plan,
        .tasks = asked->tasks,
    };
    *dumper = (struct dumper){dump, request, .unwinder = unwinder_create(&options)};
    unwinder_use_tables(dumper->unwinder, dump->tables);
    profile_edit_info(dump->tables)->tells_files_apart = !asked->verbatim_files;
}

void dumper_deinit(struct dumper *dumper)
{
    array_each(dumpee, dumper->dumpees) {
        array_each(search, dumpee->searches)
            array_free(search->wanted);
        array_free(dumpee->searches);
        array_each(sighting, dumpee->sightings)
            sighting_deinit(sighting);
        array_free(dumpee->sightings);
        array_free(dumpee->unlisted);
        array_free(dumpee->states);
        task_search_deinit(&dumpee->tasks);
    }
    array_free(dumper->dumpees);
    descriptors_deinit(&dumper->descriptors);
    unwinder_destroy(dumper->unwinder);
}

static const char *name_thread(struct dumper *dumper, const struct dumpee *dumpee,
                               const struct map *names, const struct py_thread *state)
{
    const struct process_info *process = process_info(dumpee->process);
    const char *name = names ? map_get_pointer(names, state->ident) : NULL;
    if (name || dumper->dump->core || dumper->request->is_for_locks || !state->tid ||
        state->tid == process->pid)
        return dump_keep(dumper->dump, name);
    struct thread_name kernels = thread_name_read(state->tid);
    bool needs_none = state->state || !dumper->request->unwind->native_all;
    return dump_keep(dumper->dump,
                     thread_name_worth_showing(&kernels, process->origin.comm, needs_none));
}

static struct dump_thread *list_threads(struct dumper *dumper, struct dumpee *dumpee)
{
    const struct map *names =
        dumper->request->is_for_locks ? NULL : threads_read_names(process_threads(dumpee->process));
    struct dump_thread *threads = NULL;
    array_each(state, dumpee->states) {
        struct dump_thread thread = {
            .ident = state->state ? state->ident : (uint64_t)state->tid,
            .tid = state->tid,
            .inner_tid = state->inner_tid,
            .interpreter_id = state->interpreter_id,
            .name = name_thread(dumper, dumpee, names, state),
            .state = state->state,
        };
        if (state->state || dumper->request->unwind->native_all)
            array_push(threads, thread);
        else
            array_push(dumpee->unlisted,
                       (struct unlisted_thread){thread, .sighting.call.number = NO_SYSCALL});
    }
    return threads;
}

bool dumper_add(struct dumper *dumper, struct process *process, struct py_thread *states,
                bool whole, const struct dump_process *header, struct error *err)
{
    const struct process_info *info = process_info(process);
    if (!array_length(states) || !(states->state || dumper->request->unwind->native_all)) {
        array_free(states);
        return error_no_threads(err, process);
    }
    if (!whole) {
        error_set(err, "process %d may have more threads: their list could not be read to its end",
                  info->pid);
        array_push(dumper->dump->problems, *err);
    }
    process_locate_gils(process);
    struct dumpee dumpee = {.process = process, .states = states};
    dumpee.threads = list_threads(dumper, &dumpee);
    array_each(thread, dumpee.threads) {
        array_push(dumpee.searches, (struct variables_search){0});
        array_push(dumpee.sightings, (struct sighting){.call.number = NO_SYSCALL});
    }
    array_push(dumper->dumpees, dumpee);
    struct dump_process added = *header;
    added.version = info->runtime.version;
    added.rank = info->origin.rank;
    added.threads = dumpee.threads;
    array_push(dumper->dump->processes, added);
    return true;
}

uint32_t dumper_copy_flags(const struct dumper *dumper)
{
    uint32_t only_live = dumper->dump->core ? COPY_MAPPINGS : 0;
    return (unwinder_copy_flags(dumper->unwinder) & ~only_live) |
           (dumper->request->value_budget ? COPY_LOCALS : 0);
}

struct py_subject dumper_subject(const struct dumper *dumper, const struct dumpee *dumpee,
                                 size_t thread)
{
    const struct process_info *info = process_info(dumpee->process);
    return (struct py_subject){
        .runtime = &info->runtime,
        .program = unwinder_program(dumper->unwinder),
        .pid = info->pid,
        .tid = dumpee->states[thread].tid,
        .image = info->image,
        .copy = dumper_copy_flags(dumper),
        .ident = dumpee->states[thread].ident,
        .state = dumpee->states[thread].state,
        .creator = dumpee->states[thread].creator,
        .value_budget = dumper->request->value_budget,
    };
}

void dumper_find_tasks(struct dumper *dumper)
{
    array_each(dumpee, dumper->dumpees) {
        dumpee->tasks = (struct task_search){
            .dump = dumper->dump,
            .shown = &dumper->dump->processes[dumpee - dumper->dumpees],
            .unwinder = dumper->unwinder,
            .process = dumpee->process,
            .subject = dumper_subject(dumper, dumpee, 0),
            .choice = dumper->request->choice,
            .allow_unsafe_kernel = dumper->request->allow_unsafe_kernel,
        };
        if (dumper->request->tasks == TASKS_NOTICED)
            task_search_glance(&dumpee->tasks);
        else if (dumper->request->tasks == TASKS_LISTED)
            task_search_sweep(&dumpee->tasks);
    }
}

static struct dump_wait spell_wait(struct dumper *dumper, const struct trace *trace)
{
    struct dump *dump = dumper->dump;
    const struct wait *wait = &trace->wait;
    pid_t pid = trace->subject.pid, tid = trace->subject.tid;
    AUTO_FREE char *object =
        wait->fd >= 0 ? descriptor_describe(&dumper->descriptors, pid, tid, wait->fd) : NULL;
    return (struct dump_wait){
        .state = wait_kind_name(wait->kind),
        .call = wait->call[0] ? dump_keep(dump, wait->call) : NULL,
        .object = dump_keep(dump, object),
    };
}

/* Threads are read at different moments, so the GIL is shown with its latest holder. */
static void pass_gil(struct dump_thread *threads, struct dump_thread *holder, bool is_only_gil)
{
    array_each(thread, threads) {
        if (is_only_gil || thread->interpreter_id == holder->interpreter_id)
            thread->owns_gil = thread == holder;
    }
}

/* Naming frames is most of the work, and no lock needs it. Only a lock's file is of interest. */
static struct trace trace_without_frames(const struct dumpee *dumpee,
                                         const struct snapshot *snapshot)
{
    struct trace trace = {
        .subject = {(pid_t)snapshot->pid, .tid = (pid_t)snapshot->tid},
        .verdict = PY_STACK_WHOLE,
        .activity = snapshot->activity,
        .wait = wait_classify(&snapshot->call, process_gils(dumpee->process),
                              process_memory(dumpee->process)),
        .holds_gil = snapshot->flags & SNAPSHOT_HOLDS_GIL,
    };
    trace.wait.fd = trace.wait.kind == WAIT_LOCK ? trace.wait.fd : -1;
    return trace;
}

bool dumper_fill(struct dumper *dumper, struct dumpee *dumpee, size_t index,
                 const struct snapshot *snapshot)
{
    unwinder_trim(dumper->unwinder, clock_now());
    struct trace bare;
    const struct trace *trace = &bare;
    if (dumper->request->is_for_locks)
        bare = trace_without_frames(dumpee, snapshot);
    else
        trace = unwinder_trace(dumper->unwinder, dumpee->process, snapshot);
    if (trace->verdict == PY_STACK_TORN)
        return false;
    const struct py_version *version = &process_info(dumpee->process)->runtime.version;
    struct dump_thread *thread = &dumpee->threads[index];
    dump_frames_free(&thread->frames);
    thread->frames = spell_frames(dumper->dump, trace, version);
    struct variables_request variables = {dumpee->process, snapshot, dumper->request->value_budget,
                                          dumper->dump->core, dumper->request->omits_attributes};
    if (variables.budget)
        variables_add(thread->frames, trace, &variables, &dumpee->searches[index]);
    sighting_note(&dumpee->sightings[index], snapshot);
    task_search_note_thread(&dumpee->tasks, thread->state, trace);
    thread->labels = spell_labels(dumper->dump, trace);
    thread->caveat = spell_verdict(trace->verdict);
    thread->active = !trace_is_waiting(trace);
    thread->wait = thread->active ? (struct dump_wait){0} : spell_wait(dumper, trace);
    thread->owns_gil = false;
    if (trace->holds_gil)
        pass_gil(dumpee->threads, thread, !py_since(version, 12));
    return true;
}

static bool is_blank(const struct dump_thread *thread)
{
    return array_length(thread->frames) == 0 && !thread->caveat;
}

/* A blank state is one whose thread has ended or is yet to start, or a thread's spare state in an
 * interpreter that it is not in. It stays only if it is all that is known of a living thread. */
static void drop_blank_states(struct dump_process *process)
{
    AUTO(map_free) struct map shown = {0};
    array_each(thread, process->threads) {
        if (!is_blank(thread))
            map_put(&shown, thread->tid, 0);
    }
    size_t kept = 0;
    array_each(thread, process->threads) {
        if (!is_blank(thread) || (thread->tid && !map_find(&shown, thread->tid))) {
            process->threads[kept++] = *thread;
            continue;
        }
        dump_frames_free(&thread->frames);
        dump_wait_deinit(&thread->wait);
    }
    array_resize(process->threads, kept);
}

static void tell_files_apart(const struct profile *tables, struct dump_frame *frames)
{
    array_each(frame, frames)
        frame->short_filename = profile_shown_file(tables, frame->short_filename, frame->filename);
}

static void finish_chains(struct dump *dump)
{
    AUTO(interner_free) struct interner stacks = {0};
    array_each(chain, dump->chains) {
        tell_files_apart(dump->tables, chain->frames);
        chain->likeness = dump_identify_stack(&stacks, chain->frames, chain->caveat);
    }
}

static void find_locks(struct dumper *dumper)
{
    struct dump *dump = dumper->dump;
    array_each(dumpee, dumper->dumpees) {
        if (!dump->core)
            second_look_take(dumpee);
    }
    array_each(dumpee, dumper->dumpees)
        holders_find(dump, dumpee);
    deadlocks_find(dump, dumper->dumpees);
}

void dumper_finish(struct dumper *dumper)
{
    unwinder_explain_labels(dumper->unwinder, EXPLAIN_ONE_LOOK);
    struct dump *dump = dumper->dump;
    if (dumper->request->explains_waits || dumper->request->is_for_locks)
        find_locks(dumper);
    array_each(dumpee, dumper->dumpees) {
        struct dump_process *process = &dump->processes[dumpee - dumper->dumpees];
        drop_blank_states(process);
        task_search_finish(&dumpee->tasks);
        array_each(thread, process->threads)
            tell_files_apart(dump->tables, thread->frames);
    }
    finish_chains(dump);
}
