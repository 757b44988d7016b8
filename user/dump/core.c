/* A dump of the process in a core file. */
#include "elf/core.h"

#include <limits.h>
#include <sys/syscall.h>

#include "base/array.h"
#include "base/signals.h"
#include "base/text.h"
#include "cpython/environment.h"
#include "cpython/loans.h"
#include "cpython/object.h"
#include "dump/dumper.h"
#include "dump/second_look.h"
#include "dump/spelling.h"

static const struct core_thread *thread_of(const struct core *core, pid_t tid)
{
    array_each(thread, core->threads) {
        if (thread->tid == tid)
            return thread;
    }
    return NULL;
}

static const struct user_registers *registers_of(const struct core *core, pid_t tid)
{
    const struct core_thread *thread = thread_of(core, tid);
    return thread ? &thread->registers : NULL;
}

static struct user_registers copy_registers(const void *core, pid_t tid)
{
    return *(registers_of(core, tid) ?: &(struct user_registers){0});
}

/* As threads_list_states, but by thread pointer, since a debugger outside a container records other
 * ids than the C library has. */
static struct py_thread *list_states(const struct core *core, const struct py_runtime *runtime,
                                     bool *whole)
{
    AUTO(map_free) struct map by_pointer = {0};
    AUTO_ARRAY struct py_os_thread *os_threads = NULL;
    array_each(thread, core->threads) {
        map_put(&by_pointer, thread->thread_pointer, thread->tid);
        array_push(os_threads, (struct py_os_thread){thread->tid, thread->tid});
    }
    struct py_thread *states = py_threads_list(runtime, core->space.memory, whole);
    array_each(state, states) {
        const uint64_t *tid = NULL;
        for (size_t gap = 0; !tid && gap <= THREAD_RECORD_MOST; gap += sizeof(uint64_t))
            tid = map_find(&by_pointer, state->ident + gap);
        state->tid = state->inner_tid = tid ? *tid : 0;
    }
    py_threads_add_blanks(&states, os_threads);
    py_loans_settle(states, &(struct py_loan_context){runtime, core->space.memory,
                                                      .registers_of = copy_registers, core});
    /* A thread without Python is known by its pthread_t, where that is its thread pointer. */
    array_each(state, states) {
        if (!state->state && !THREAD_RECORD_MOST)
            state->ident = thread_of(core, state->tid)->thread_pointer;
    }
    return states;
}

/* Of all waits, only one on a futex can be explained from memory alone. A core does not say of the
 * other threads whether they ran, so all stay `active`. */
static void note_waits(struct dumpee *dumpee, const struct core *core)
{
    for (size_t i = 0; i < array_length(dumpee->states); i++) {
        const struct core_thread *thread = thread_of(core, dumpee->states[i].tid);
        /* These two show that it is using a file, and so the lock of its buffer. */
        if (thread && (thread->call.number == SYS_read || thread->call.number == SYS_write))
            dumpee_sighting(dumpee, i)->call = thread->call;
        if (!thread || thread->call.number != SYS_futex)
            continue;
        bool is_active = dumpee_thread(dumpee, i)->active;
        second_look_note(dumpee, i, &thread->call);
        dumpee_thread(dumpee, i)->active = is_active;
        dumpee_sighting(dumpee, i)->stack_pointer = thread->registers.value[REGISTER_SP];
    }
}

static void fill_threads(struct dumper *dumper, struct dumpee *dumpee, const struct core *core)
{
    AUTO(py_walker_destroyp) struct py_walker *walker = py_walker_create();
    for (size_t i = 0; i < array_length(dumpee->threads); i++) {
        struct py_subject subject = dumper_subject(dumper, dumpee, i);
        struct snapshot *snapshot =
            py_walker_take(walker, &subject, core->space.memory, registers_of(core, subject.tid));
        /* There will be no other snapshot, so this one gets the benefit of the doubt. */
        snapshot->flags |= SNAPSHOT_IN_SYSCALL;
        if (!dumper_fill(dumper, dumpee, i, snapshot))
            dumpee->threads[i].caveat = spell_verdict(PY_STACK_TORN);
    }
}

/* A core has too little of the command line to tell. */
static bool is_worker_or_launcher(const struct py_runtime *runtime, struct memory *memory)
{
    struct rationed_memory ration;
    memory = rationed_memory_init(&ration, memory, MODULE_READS_MOST);
    uint64_t module = py_module_find(runtime, memory, "multiprocessing.process");
    uint64_t self = py_attribute_get(runtime, memory, module, "_current_process");
    uint64_t parent = py_attribute_get(runtime, memory, self, "_parent_pid");
    if (parent && py_integer_read(runtime, memory, parent, &(struct py_integer){0}))
        return true;
    uint64_t main = py_module_find(runtime, memory, "__main__");
    uint64_t spec = py_attribute_get(runtime, memory, main, "__spec__");
    uint64_t name = py_attribute_get(runtime, memory, spec, "name")
                        ?: py_attribute_get(runtime, memory, main, "__file__");
    AUTO_FREE char *script = name ? py_str_read(runtime, memory, name, PATH_MAX) : NULL;
    return script && script_is_launcher(text_base_name(script));
}

/* Its parent cannot be asked whether the rank is only inherited. */
static struct rank read_rank(const struct core *core, const struct py_runtime *runtime)
{
    struct memory *memory = core->space.memory;
    struct rank_claims claims;
    if (core->is_plain_fork || !rank_claims_read(&claims, runtime, memory) ||
        is_worker_or_launcher(runtime, memory))
        return (struct rank){0};
    return rank_claims_get(&claims, rank_claims_choose(&claims, NULL));
}

static bool read_process(struct dump *dump, struct core *core, const struct dump_request *request,
                         struct error *err)
{
    AUTO(binary_cache_destroyp) struct binary_cache *binaries = binary_cache_create();
    struct process_info info = {.pid = core->space.pid, .image = 1};
    enum py_search result = py_runtime_find(&info.runtime, &core->space, binaries,
                                            &request->targets->python_version, err);
    if (result != PY_FOUND)
        return result == PY_ABSENT ? error_remedy(err, "give the core of a running Python") : false;
    info.origin.rank = read_rank(core, &info.runtime);
    AUTO(process_destroyp) struct process *process = process_create(&info, &core->space, NULL);
    AUTO(dumper_deinit) struct dumper dumper;
    dumper_init(&dumper, dump, request);
    bool whole;
    struct py_thread *states = list_states(core, &info.runtime, &whole);
    struct dump_process header = {.pid = info.pid,
                                  .command_line = dump_keep(dump, core->command_line),
                                  .executable = dump_keep(dump, core->executable)};
    if (!dumper_add(&dumper, process, states, whole, &header, err))
        return false;
    dumper_find_tasks(&dumper);
    fill_threads(&dumper, dumper.dumpees, core);
    note_waits(dumper.dumpees, core);
    dumper_finish(&dumper);
    return true;
}

static bool dumps_core(int signal)
{
    return signal_is_fault(signal) || signal == SIGABRT || signal == SIGQUIT || signal == SIGSYS ||
           signal == SIGXCPU || signal == SIGXFSZ;
}

static struct dump_signal read_signal(const struct core *core)
{
    struct dump_signal signal = {.number = core->signal};
    const siginfo_t *origin = &core->origin;
    if (!dumps_core(core->signal))
        return signal;
    signal.tid = core->threads[0].tid;
    if (origin->si_signo != core->signal)
        return signal;
    signal.is_fault = origin->si_code > 0 && signal_is_fault(core->signal);
    /* A general protection fault has no address. */
    signal.address =
        signal.is_fault && origin->si_code != SI_KERNEL ? (uint64_t)origin->si_addr : NO_ADDRESS;
    if (origin->si_code == SI_USER && origin->si_pid != core->space.pid)
        signal.sender = origin->si_pid;
    return signal;
}

bool dump_read_core(struct dump *dump, const char *path, const struct dump_request *request,
                    struct error *err)
{
    AUTO(core_closep) struct core *core = core_open(path, err);
    if (!core)
        return false;
    dump->tables = profile_create();
    dump->core = dump_keep(dump, path);
    dump->signal = read_signal(core);
    bool read = read_process(dump, core, request, err);
    struct error damage;
    if (core_check_whole(core, &damage)) {
        if (!read)
            error_prefix(err, "%s", path);
    } else if (read) {
        array_push(dump->problems, damage);
    } else {
        *err = damage;
    }
    return read;
}
