#include "dump/wait_lengths.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/quiet_thread.h"
#include "base/shortage.h"
#include "base/text.h"
#include "base/util.h"
#include "unwind/waits.h"

#define LOADER_STACK_SIZE (256 * KIB)
#define AMPLE_DESCRIPTORS 64
#define AMPLE_MEMORY (256 * MIB)
#define SECOND_LOOK_DELAY (100 * MILLISECOND)

static void *load(void *context)
{
    struct wait_timer *timer = context;
    last_runs_load(&timer->runs, timer->allow_unsafe_kernel, &timer->failure);
    return NULL;
}

void wait_timer_start(struct wait_timer *timer, const struct dump_request *request)
{
    bool may_use_bpf = request->choice == SAMPLER_AUTO || request->choice == SAMPLER_BPF;
    *timer = (struct wait_timer){.allow_unsafe_kernel = request->allow_unsafe_kernel,
                                 .is_wanted = request->explains_waits && may_use_bpf};
    if (!timer->is_wanted)
        return;
    /* Near a limit, what the loader holds for a moment could be what the dump then lacks. */
    timer->is_loading = descriptors_have_room(AMPLE_DESCRIPTORS, &(struct error){0}) &&
                        memory_has_room(AMPLE_MEMORY) &&
                        quiet_thread_start(&timer->loader, LOADER_STACK_SIZE, load, timer);
    if (!timer->is_loading)
        load(timer);
}

static void finish_loading(struct wait_timer *timer)
{
    if (timer->is_loading)
        pthread_join(timer->loader, NULL);
    timer->is_loading = false;
}

void wait_timer_deinit(struct wait_timer *timer)
{
    finish_loading(timer);
    array_free(timer->postponed);
    last_runs_deinit(&timer->runs);
}

static bool can_measure(const struct wait_timer *timer, struct dump *dump)
{
    dump->has_lengths = timer->runs.skeleton;
    if (timer->is_wanted && !dump->has_lengths && !dump->lacks_lengths) {
        log_detail("waits are not timed: %s", timer->failure.cause);
        dump->lacks_lengths = true;
    }
    return dump->has_lengths;
}

/* A thread that wants the GIL wakes at each switch interval, so its last run says nothing. */
static void measure(const struct wait_timer *timer, struct dump *dump, struct dumpee *dumpee,
                    size_t index)
{
    struct dump_thread *thread = &dumpee->threads[index];
    struct sighting *sighting = &dumpee->sightings[index];
    if (!thread->wait.state || !can_measure(timer, dump))
        return;
    uint64_t now = clock_now();
    struct sleep sleep = {0};
    thread->wait.has_ended = !last_runs_find(&timer->runs, thread->tid, &sighting->counts, &sleep);
    sighting->is_plain_sleep = sleep.is_plain;
    if (sleep.since && !text_equal(thread->wait.state, wait_kind_name(WAIT_GIL)))
        thread->wait.length = now > sleep.since ? now - sleep.since : 1;
}

void wait_timer_catch_up(struct wait_timer *timer, struct dump *dump)
{
    finish_loading(timer);
    array_each(place, timer->postponed)
        measure(timer, dump, place->dumpee, place->index);
    array_free(timer->postponed);
}

/* As soon as it can be, since a short wait ends meanwhile. */
void wait_timer_measure(struct wait_timer *timer, struct dump *dump, struct dumpee *dumpee,
                        size_t index)
{
    array_push(timer->postponed, (struct sleeper_place){dumpee, index});
    timer->is_loading = timer->is_loading && pthread_tryjoin_np(timer->loader, NULL) != 0;
    if (!timer->is_loading)
        wait_timer_catch_up(timer, dump);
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
