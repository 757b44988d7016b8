#include "dump/holders_python.h"

#include <sys/syscall.h>

#include "base/array.h"
#include "base/text.h"
#include "base/util.h"
#include "cpython/object.h"
#include "dump/holders_idents.h"
#include "dump/holders_proof.h"
#include "dump/holders_purposes.h"

#define MODULE_NAME_MOST 200
#define JOINABLE_MOST 16384

static const char *const KINDS[] = {
    [PY_LOCK_PLAIN] = LOCK_KIND_PLAIN, [PY_LOCK_RECURSIVE] = "RLock",
    [PY_LOCK_BUFFER] = "I/O buffer",   [PY_LOCK_SIMPLE_QUEUE] = "SimpleQueue.get",
    [PY_LOCK_SEMAPHORE] = "SemLock",   [PY_LOCK_IMPORT] = "global import lock",
    [PY_LOCK_MODULE] = "import lock",
};

static struct python_locks *locks_of(struct lock_search *search)
{
    if (!search->python) {
        search->python = xcalloc(1, sizeof(*search->python));
        search->python->search = search;
        py_lock_reader_init(&search->python->reader, &search->runtime, search->live, search->fixed);
    }
    return search->python;
}

void python_locks_destroy(struct python_locks *locks)
{
    if (!locks)
        return;
    py_lock_reader_deinit(&locks->reader);
    map_free(&locks->notified_sites);
    map_free(&locks->holders);
    array_free(locks->found);
    array_each(hint, locks->hints)
        py_claims_deinit(hint);
    array_free(locks->hints);
    array_each(reach, locks->reaches)
        array_free(*reach);
    array_free(locks->reaches);
    free(locks);
}

static bool is_in(struct python_locks *locks, const struct lock_thread *waiter,
                  enum py_lock_module module, const char *function)
{
    return py_lock_code_is(py_lock_code(&locks->reader, waiter_frame(waiter, 0)->code), module,
                           function);
}

/* These two are of the waiter's innermost frame. */
static uint64_t variable(struct python_locks *locks, const struct python_wait *wait,
                         const char *name)
{
    return py_lock_variable(&locks->reader, waiter_frame(wait->waiter, 0), name);
}

static uint64_t own_attribute(struct python_locks *locks, const struct python_wait *wait,
                              const char *name)
{
    return py_lock_attribute(&locks->reader, variable(locks, wait, "self"), name);
}

static bool sleeps_on(struct python_locks *locks, const struct python_wait *wait, uint64_t object)
{
    return py_lock_match(&locks->reader, wait->clue, object).kind;
}

/* Condition.wait sleeps in two places: for its notification, and then to have its lock back. Most
 * sleeping threads are in the first, so it is remembered, and costs them no read. */
static bool awaits_notification(struct python_locks *locks, struct python_wait *wait)
{
    if (!is_in(locks, wait->waiter, PY_IN_THREADING, "wait"))
        return false;
    const struct frame_copy *frame = waiter_frame(wait->waiter, 0);
    const uint64_t *code = map_find(&locks->notified_sites, frame->position);
    if (code && *code == frame->code)
        return true;
    wait->clue = py_lock_clue_read(&locks->reader, wait->clue.futex);
    if (!sleeps_on(locks, wait, variable(locks, wait, "waiter")))
        return false;
    if (lock_search_is_still(locks->search, wait->waiter))
        map_put(&locks->notified_sites, frame->position, frame->code);
    return true;
}

static bool awaits_other_process(struct python_locks *locks, const struct python_wait *wait)
{
    return is_in(locks, wait->waiter, PY_IN_PROCESS_LOCKS, "wait") &&
           sleeps_on(locks, wait,
                     py_lock_attribute(&locks->reader,
                                       own_attribute(locks, wait, "_wait_semaphore"), "_semlock"));
}

/* Up to 3.12 a thread holds a lock for as long as it lives. These give its Thread, or 0. */
static uint64_t if_it_lives_by(struct python_locks *locks, const struct python_wait *wait,
                               uint64_t thread)
{
    uint64_t lock = py_lock_attribute(&locks->reader, thread, "_tstate_lock");
    return sleeps_on(locks, wait, lock) ? thread : 0;
}

static uint64_t awaited_at_exit(struct python_locks *locks, const struct python_wait *wait)
{
    struct py_lock_reader *reader = &locks->reader;
    uint64_t modules = memory_word(reader->objects, wait->waiter->id.interpreter +
                                                        reader->runtime->layout.interp.modules);
    uint64_t threading = py_dict_get(reader->runtime, reader->objects, modules, "threading");
    AUTO_ARRAY struct py_item *items =
        py_dict_items(reader->runtime, reader->objects,
                      py_lock_attribute(reader, threading, "_active"), JOINABLE_MOST);
    array_each(item, items) {
        if (if_it_lives_by(locks, wait, item->value))
            return item->value;
    }
    return 0;
}

/* The ident of the thread whose end is awaited, or 0. */
static uint64_t joined_ident(struct python_locks *locks, const struct python_wait *wait)
{
    struct py_lock_reader *reader = &locks->reader;
    const struct lock_thread *waiter = wait->waiter;
    bool is_at_exit = is_in(locks, waiter, PY_IN_THREADING, "_shutdown");
    if (reader->layout.handle_ident != FIELD_ABSENT)
        return is_at_exit || is_in(locks, waiter, PY_IN_THREADING, "join")
                   ? py_lock_joined_ident(reader, wait->clue)
                   : 0;
    uint64_t thread = 0;
    if (is_at_exit)
        thread = awaited_at_exit(locks, wait);
    else if (is_in(locks, waiter, PY_IN_THREADING, "_wait_for_tstate_lock"))
        thread = if_it_lives_by(locks, wait, variable(locks, wait, "self"));
    return py_lock_ident(reader, py_lock_attribute(reader, thread, "_ident"));
}

static bool describe_join(struct python_locks *locks, const struct python_wait *wait,
                          struct dump_lock *lock)
{
    uint64_t ident = joined_ident(locks, wait);
    if (!ident)
        return false;
    const struct lock_thread *thread = ident_thread(locks, ident, wait->waiter->id.interpreter);
    lock->kind = "Thread.join";
    lock->is_for_result = true;
    lock->joined = thread ? thread->id.tid : 0;
    return true;
}

static uint64_t stack_pointer_of(const struct lock_search *search, const struct lock_thread *thread)
{
    struct blocked_thread blocked;
    if (search->is_core)
        return thread->sighting.stack_pointer;
    return thread_locate(search->pid, thread->id.tid, &blocked) == THREAD_IS_BLOCKED
               ? blocked.registers.value[REGISTER_SP]
               : 0;
}

/* Up to 3.11 it is in static variables. These functions take no other lock. */
static bool takes_import_lock(struct python_locks *locks, const struct lock_thread *waiter)
{
    return locks->reader.layout.import_owner == FIELD_ABSENT &&
           (is_in(locks, waiter, PY_IN_IMPORTLIB, "__enter__") ||
            is_in(locks, waiter, PY_IN_IMPORTLIB, "_get_module_lock") ||
            is_in(locks, waiter, PY_IN_IMPORTLIB, "cb"));
}

static struct py_lock identify(struct python_locks *locks, const struct python_wait *wait)
{
    const struct lock_thread *waiter = wait->waiter;
    if (is_in(locks, waiter, PY_IN_IMPORTLIB, "acquire") &&
        sleeps_on(locks, wait, own_attribute(locks, wait, "wakeup")))
        return (struct py_lock){PY_LOCK_MODULE, variable(locks, wait, "self"), 0};
    struct py_lock lock = py_lock_match(&locks->reader, wait->clue, locks->last_lock);
    if (!lock.kind)
        lock = py_lock_find_near(&locks->reader, wait->clue, waiter_frame(waiter, 0),
                                 waiter->id.interpreter);
    if (!lock.kind)
        lock = py_lock_find_on_c_stack(&locks->reader, wait->clue,
                                       stack_pointer_of(locks->search, waiter));
    if (!lock.kind && takes_import_lock(locks, waiter))
        lock = (struct py_lock){PY_LOCK_IMPORT, PY_IMPORT_LOCK, 0};
    return lock;
}

static char *name_descriptor(int fd)
{
    static const char *const standard[] = {"stdin", "stdout", "stderr"};
    if (fd < 0)
        return NULL;
    return fd < (int)COUNT_OF(standard) ? xstrdup(standard[fd]) : xasprintf("descriptor %d", fd);
}

static const char *role_of(struct python_locks *locks, struct python_wait *wait)
{
    struct py_lock_reader *reader = &locks->reader;
    if (wait->lock.kind == PY_LOCK_BUFFER)
        return lock_search_keep(locks->search,
                                name_descriptor(py_lock_descriptor(reader, &wait->lock)));
    if (wait->lock.kind != PY_LOCK_MODULE)
        return purpose_role(locks, wait);
    uint64_t name = py_lock_attribute(reader, wait->lock.object, "name");
    return lock_search_keep(locks->search,
                            py_str_read(reader->runtime, reader->objects, name, MODULE_NAME_MOST));
}

static bool describe_lock(struct python_locks *locks, struct python_wait *wait,
                          struct dump_lock *lock)
{
    wait->lock = identify(locks, wait);
    if (!wait->lock.kind)
        return false;
    locks->last_lock = wait->lock.object;
    lock->kind = KINDS[wait->lock.kind];
    lock->address = wait->lock.kind == PY_LOCK_IMPORT ? 0 : wait->lock.object;
    lock->is_for_work = wait->lock.kind == PY_LOCK_SIMPLE_QUEUE;
    if (lock->is_for_work || wait->lock.kind == PY_LOCK_SEMAPHORE) {
        purpose_refine(locks, wait->waiter, 0, lock);
        /* A thread that has moved on may be parked on the same futex for another object. */
        return lock->role || !wait->clue.parked ||
               lock_search_is_still(locks->search, wait->waiter);
    }
    lock->role = role_of(locks, wait);
    struct holder holder = python_holder_find(locks, wait);
    lock->holder = holder.tid;
    lock->holder_pid = holder.tid ? locks->search->pid : 0;
    lock->holder_is_gone = holder.is_gone;
    lock->is_by_with = holder.is_by_with;
    lock->may_be_heir = holder.may_be_heir;
    return true;
}

static bool describe_notification(struct python_locks *locks, const struct lock_thread *waiter,
                                  struct dump_lock *lock)
{
    lock->kind = "Condition.wait";
    lock->address = 0;
    lock->is_for_work = true;
    purpose_refine(locks, waiter, 1, lock);
    return true;
}

/* glibc's sleeps while its futex is 0, and musl's while it is negative. */
static bool may_be_semaphore(const struct system_call *call)
{
    return call->number == SYS_futex && (int32_t)call->arguments[2] <= 0;
}

bool find_python_lock(struct lock_search *search, const struct lock_thread *waiter,
                      struct dump_lock *lock)
{
    if (waiter->waits_for_gil || !waiter->id.state || !may_be_semaphore(&waiter->sighting.call))
        return false;
    struct python_locks *locks = locks_of(search);
    py_lock_reader_refresh(&locks->reader);
    struct python_wait wait = {waiter, .clue.futex = waiter->sighting.call.arguments[0]};
    if (awaits_notification(locks, &wait))
        return describe_notification(locks, waiter, lock);
    wait.clue = py_lock_clue_read(&locks->reader, wait.clue.futex);
    if (awaits_other_process(locks, &wait))
        return describe_notification(locks, waiter, lock);
    return describe_join(locks, &wait, lock) || describe_lock(locks, &wait, lock);
}
