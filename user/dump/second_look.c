#include "dump/second_look.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "proc/file_locks.h"
#include "proc/futex.h"

/* A waiter for the GIL is awake for microseconds, but may then have to wait for a CPU. */
#define GIL_PATIENCE (100 * MILLISECOND)
#define PAUSE MILLISECOND

bool call_waits_for_ever(const struct system_call *call)
{
    return futex_waits_for_ever(call) || file_lock_kind(call);
}

static enum wait_kind kind_of(const struct dumpee *dumpee, const struct system_call *call)
{
    return wait_classify(call, process_gils(dumpee->process), process_memory(dumpee->process)).kind;
}

void second_look_note(struct dumpee *dumpee, size_t index, const struct system_call *call)
{
    dumpee_sighting(dumpee, index)->call = *call;
    struct dump_thread *thread = dumpee_thread(dumpee, index);
    thread->active = false;
    thread->wait = (struct dump_wait){.state = wait_kind_name(kind_of(dumpee, call)),
                                      .call = call->number == SYS_futex ? "futex" : NULL};
}

static void look_at_unlisted(struct dumpee *dumpee, pid_t pid)
{
    for (size_t i = array_length(dumpee->threads); i < array_length(dumpee->states); i++) {
        struct sighting *sighting = dumpee_sighting(dumpee, i);
        pid_t tid = dumpee->states[i].tid;
        struct blocked_thread blocked;
        sighting->has_counts = thread_read_counts(pid, tid, NULL, &sighting->counts) &&
                               thread_locate(pid, tid, &blocked) == THREAD_IS_BLOCKED;
        if (sighting->has_counts && call_waits_for_ever(&blocked.call))
            second_look_note(dumpee, i, &blocked.call);
    }
}

static bool may_want_gil(const struct dump_thread *thread)
{
    return thread->active ||
           (thread->wait.state && text_equal(thread->wait.state, wait_kind_name(WAIT_GIL)));
}

/* False while the thread is awake. */
static bool look_at_rival(struct dumpee *dumpee, size_t index, const struct py_thread *holder)
{
    const struct process_info *info = process_info(dumpee->process);
    struct blocked_thread blocked;
    enum whereabouts where = thread_locate(info->pid, dumpee->states[index].tid, &blocked);
    if (where != THREAD_IS_BLOCKED || kind_of(dumpee, &blocked.call) != WAIT_GIL)
        return where != THREAD_IS_ACTIVE;
    const struct py_gil_range *gils = process_gils(dumpee->process);
    if (py_holds_gil(&info->runtime, process_memory(dumpee->process), holder, gils,
                     blocked.call.arguments[0])) {
        second_look_note(dumpee, index, &blocked.call);
        dumpee->sightings[index].gil_holder = holder->tid;
    }
    return true;
}

static void look_at_rivals(struct dumpee *dumpee, size_t holder, uint64_t deadline)
{
    const struct py_thread *id = &dumpee->states[holder];
    AUTO_ARRAY size_t *awake = NULL;
    array_each(thread, dumpee->threads) {
        if (thread->tid && thread->state && thread->tid != id->tid && may_want_gil(thread))
            array_push(awake, thread - dumpee->threads);
    }
    for (;; clock_sleep(PAUSE)) {
        size_t kept = 0;
        array_each(index, awake) {
            if (!look_at_rival(dumpee, *index, id))
                awake[kept++] = *index;
        }
        array_resize(awake, kept);
        if (!kept || clock_now() > deadline ||
            !sighting_holds(&dumpee->sightings[holder], process_info(dumpee->process)->pid,
                            id->tid))
            return;
    }
}

static bool sleeps_with_gil(const struct dumpee *dumpee, size_t index)
{
    const struct dump_thread *thread = &dumpee->threads[index];
    const struct sighting *sighting = &dumpee->sightings[index];
    return sighting->has_counts && call_waits_for_ever(&sighting->call) && !may_want_gil(thread) &&
           dumpee_may_hold_gil(dumpee, index) &&
           py_holds_gil(&process_info(dumpee->process)->runtime, process_memory(dumpee->process),
                        &dumpee->states[index], NULL, 0);
}

void second_look_take(struct dumpee *dumpee)
{
    look_at_unlisted(dumpee, process_info(dumpee->process)->pid);
    uint64_t deadline = clock_now() + GIL_PATIENCE;
    for (size_t i = 0; i < array_length(dumpee->threads); i++)
        if (sleeps_with_gil(dumpee, i))
            look_at_rivals(dumpee, i, deadline);
}
