#include "dump/wait_lengths.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/util.h"
#include "unwind/waits.h"

#define SECOND_LOOK_DELAY (100 * MILLISECOND)

void wait_timer_deinit(struct wait_timer *timer)
{
    last_runs_deinit(&timer->runs);
}

static bool may_use_bpf(const struct dump_request *request)
{
    return request->explains_waits &&
           (request->choice == SAMPLER_AUTO || request->choice == SAMPLER_BPF);
}

static bool load(struct wait_timer *timer, struct dumper *dumper)
{
    if (timer->has_tried || !may_use_bpf(dumper->request))
        return timer->runs.skeleton;
    timer->has_tried = true;
    struct error err;
    dumper->dump->has_lengths =
        last_runs_load(&timer->runs, dumper->request->allow_unsafe_kernel, &err);
    dumper->dump->lacks_lengths = !dumper->dump->has_lengths;
    if (dumper->dump->lacks_lengths)
        log_detail("waits are not timed: %s", err.cause);
    return dumper->dump->has_lengths;
}

static bool has_sleeper(const struct dumper *dumper)
{
    struct blocked_thread blocked;
    array_each(dumpee, dumper->dumpees) {
        pid_t pid = process_info(dumpee->process)->pid;
        array_each(thread, dumpee->threads)
            if (thread_locate(pid, thread->tid, &blocked) == THREAD_IS_BLOCKED)
                return true;
    }
    return false;
}

void wait_timer_prepare(struct wait_timer *timer, struct dumper *dumper)
{
    if (may_use_bpf(dumper->request) && has_sleeper(dumper))
        load(timer, dumper);
}

/* A thread that wants the GIL wakes at each switch interval, so its last run says nothing. */
void wait_timer_measure(struct wait_timer *timer, struct dumper *dumper, struct dumpee *dumpee,
                        size_t index)
{
    struct dump_thread *thread = &dumpee->threads[index];
    struct sighting *sighting = &dumpee->sightings[index];
    if (!thread->wait.state || !load(timer, dumper))
        return;
    uint64_t now = clock_now();
    struct sleep sleep = {0};
    thread->wait.has_ended = !last_runs_find(&timer->runs, thread->tid, &sighting->counts, &sleep);
    sighting->is_plain_sleep = sleep.is_plain;
    if (sleep.since && !text_equal(thread->wait.state, wait_kind_name(WAIT_GIL)))
        thread->wait.length = now > sleep.since ? now - sleep.since : 1;
}

void waits_look_again(struct dumper *dumper)
{
    bool has_paused = false;
    array_each(dumpee, dumper->dumpees) {
        pid_t pid = process_info(dumpee->process)->pid;
        array_each(thread, dumpee->threads) {
            if (!thread->wait.state)
                continue;
            if (!has_paused)
                clock_sleep(SECOND_LOOK_DELAY);
            has_paused = true;
            thread->wait.has_ended =
                !sighting_holds(&dumpee->sightings[thread - dumpee->threads], pid, thread->tid);
        }
    }
}
