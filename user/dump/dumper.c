#include "dump/dumper.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "dump/no_threads.h"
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
    };
    *dumper = (struct dumper){dump, request, unwinder_create(&options), NULL};
    unwinder_use_tables(dumper->unwinder, dump->tables);
    profile_edit_info(dump->tables)->tells_files_apart = !asked->verbatim_files;
}

void dumper_deinit(struct dumper *dumper)
{
    array_each(dumpee, dumper->dumpees) {
        array_each(search, dumpee->searches)
            array_free(search->wanted);
        array_free(dumpee->searches);
        array_free(dumpee->states);
        descriptors_deinit(&dumpee->descriptors);
    }
    array_free(dumper->dumpees);
    unwinder_destroy(dumper->unwinder);
}

static const char *name_thread(struct dumper *dumper, const struct dumpee *dumpee,
                               const struct map *names, const struct py_thread *state)
{
    const struct process_info *process = process_info(dumpee->process);
    const char *name = names ? map_get_pointer(names, state->ident) : NULL;
    if (name || dumper->dump->core || !state->tid || state->tid == process->pid)
        return dump_keep(dumper->dump, name);
    struct thread_name kernels = thread_name_read(state->tid);
    return dump_keep(dumper->dump,
                     thread_name_worth_showing(&kernels, process->origin.comm, state->state));
}

static struct dump_thread *list_threads(struct dumper *dumper, struct dumpee *dumpee)
{
    const struct map *names = threads_read_names(process_threads(dumpee->process));
    struct dump_thread *threads = NULL;
    array_each(state, dumpee->states) {
        if (!state->state && !dumper->request->unwind->native_all)
            break;
        struct dump_thread thread = {
            .ident = state->state ? state->ident : (uint64_t)state->tid,
            .tid = state->tid,
            .inner_tid = state->inner_tid,
            .interpreter_id = state->interpreter_id,
            .name = name_thread(dumper, dumpee, names, state),
        };
        array_push(threads, thread);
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
    array_each(thread, dumpee.threads)
        array_push(dumpee.searches, (struct variables_search){0});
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

static struct dump_frame spell_frame(struct dump *dump, const struct trace_frame *traced,
                                     const struct py_version *version)
{
    const struct frame *frame = profile_frame(dump->tables, traced->id);
    const struct py_frame *python = traced->python;
    bool is_native = !python && frame->kind != FRAME_GC;
    const char *name = profile_string(dump->tables, frame->name);
    bool is_bare = frame->kind != FRAME_PYTHON || !python || text_equal(python->code->name, name);
    return (struct dump_frame){
        .name = is_bare ? name : dump_keep(dump, python->code->name),
        .qualname = name,
        .filename = profile_string(dump->tables, frame->file ?: frame->binary),
        .short_filename = profile_string(dump->tables, frame->short_file),
        .module = is_native ? profile_string(dump->tables, frame->binary) : NULL,
        .line = frame->line,
        .is_entry = python ? python->is_entry && !py_since(version, 12) : is_native,
        .is_shim_entry = python ? python->is_entry && py_since(version, 12) : is_native,
    };
}

static struct dump_frame *spell_frames(struct dump *dump, const struct trace *trace,
                                       const struct py_version *version)
{
    struct dump_frame *frames = NULL, *outermost = NULL;
    array_reserve(frames, array_length(trace->frames) + 1);
    array_each(frame, trace->frames) {
        array_push(frames, spell_frame(dump, frame, version));
        outermost = frame->python ? &array_last(frames) : outermost;
    }
    if (outermost)
        outermost->is_shim_entry = true;
    return frames;
}

static struct dump_wait spell_wait(struct dump *dump, struct dumpee *dumpee,
                                   const struct trace *trace)
{
    const struct wait *wait = &trace->wait;
    pid_t pid = trace->subject.pid, tid = trace->subject.tid;
    AUTO_FREE char *object =
        wait->fd >= 0 ? descriptor_describe(&dumpee->descriptors, pid, tid, wait->fd) : NULL;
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

bool dumper_fill(struct dumper *dumper, struct dumpee *dumpee, size_t index,
                 const struct snapshot *snapshot)
{
    static const char *const caveats[] = {
        [PY_STACK_TRUNCATED] = "outer frames are cut",
        [PY_STACK_BROKEN] = "outer frames are unreadable",
    };
    unwinder_trim(dumper->unwinder, clock_now());
    const struct trace *trace = unwinder_trace(dumper->unwinder, dumpee->process, snapshot);
    if (trace->verdict == PY_STACK_TORN)
        return false;
    const struct py_version *version = &process_info(dumpee->process)->runtime.version;
    struct dump_thread *thread = &dumpee->threads[index];
    dump_frames_free(&thread->frames);
    thread->frames = spell_frames(dumper->dump, trace, version);
    struct variables_request variables = {dumpee->process, snapshot, dumper->request->value_budget,
                                          dumper->dump->core};
    if (variables.budget)
        variables_add(thread->frames, trace, &variables, &dumpee->searches[index]);
    thread->labels = trace->labels;
    thread->caveat = caveats[trace->verdict];
    thread->active = !trace_is_waiting(trace);
    thread->wait = thread->active ? (struct dump_wait){0} : spell_wait(dumper->dump, dumpee, trace);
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
        if (!is_blank(thread) || (thread->tid && !map_find(&shown, thread->tid)))
            process->threads[kept++] = *thread;
        else
            dump_frames_free(&thread->frames);
    }
    array_resize(process->threads, kept);
}

static void tell_files_apart(const struct profile *tables, struct dump_process *process)
{
    array_each(thread, process->threads)
        array_each(frame, thread->frames)
            frame->short_filename =
                profile_shown_file(tables, frame->short_filename, frame->filename);
}

void dumper_finish(struct dumper *dumper)
{
    unwinder_explain_labels(dumper->unwinder, EXPLAIN_ONE_LOOK);
    array_each(process, dumper->dump->processes) {
        drop_blank_states(process);
        tell_files_apart(dumper->dump->tables, process);
    }
}
