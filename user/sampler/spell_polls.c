#include "sampler/spell_polls.h"

#include "base/alloc.h"

/* Looks that are further apart may have missed a poll between them. */
#define BLIND_SHARE 2

struct polled_spell {
    struct stepper stepper;
    struct thread_watch watch;
    struct thread_counts counts; /* at the last look */
    uint64_t looked_at;
    uint64_t version;
    uint64_t first, start; /* when the spell was first seen, and when it may have begun */
    uint64_t snapshot_due;
    bool is_asleep; /* where the last snapshot showed it */
    bool is_idle;   /* so that snapshot showed */
};

static void polled_spell_destroy(struct polled_spell *polled)
{
    stepper_deinit(&polled->stepper);
    thread_watch_deinit(&polled->watch);
    free(polled);
}

void spell_polls_deinit(struct spell_polls *polls)
{
    map_free_with(&polls->threads, polled_spell_destroy);
    reader_deinit(&polls->reader);
}

void spell_polls_move(struct spell_polls *polls, struct copier *copier)
{
    for (size_t i = 0; i < map_length(&polls->threads); i++)
        stepper_move(&((struct polled_spell *)map_pointer_at(&polls->threads, i))->stepper, copier);
}

static void remove_thread(struct spell_polls *polls, struct polled_spell *polled)
{
    stepper_end(&polled->stepper, true);
    map_remove(&polls->threads, polled->stepper.tid);
    polled_spell_destroy(polled);
}

void spell_polls_forget(struct spell_polls *polls, const struct process *process)
{
    for (size_t i = map_length(&polls->threads); i-- > 0;) {
        struct polled_spell *polled = map_pointer_at(&polls->threads, i);
        if (!process || polled->stepper.process == process)
            remove_thread(polls, polled);
    }
}

/* The change came at some time since the last look. */
static uint64_t edge_share(const struct polled_spell *polled, uint64_t now)
{
    struct spell_edge edge = {.gap = polled->looked_at ? now - polled->looked_at : 0};
    return spell_edge_share(&edge, polled->stepper.recorder->period);
}

static void begin_spell(struct polled_spell *polled, uint64_t version, uint64_t now)
{
    struct stepper *stepper = &polled->stepper;
    stepper_extend(stepper, polled->looked_at + edge_share(polled, now), NULL);
    stepper_pause(stepper, MIN(version - polled->version, UINT32_MAX));
    polled->version = version;
    polled->first = now;
    polled->start = now - edge_share(polled, now);
    polled->snapshot_due = stepper->step.phase == STEP_PAUSED ? now : now + 1;
    polled->is_asleep = polled->is_idle = false;
}

static uint64_t read_version(const struct polled_spell *polled, const struct thread *thread)
{
    struct process *process = polled->stepper.process;
    uint64_t counter = step_counter_of(process, thread_info(thread)->state);
    return counter ? memory_word(process_memory(process), counter) : 0;
}

/* A thread that is awake runs if it has had a CPU for most of the time since the last look. */
static bool has_mostly_run(const struct polled_spell *polled, uint64_t now)
{
    uint64_t ran = polled->watch.counts.run_time - polled->counts.run_time;
    return !thread_times_are_kept() || 2 * ran >= now - polled->looked_at;
}

static void take_glimpse(struct spell_polls *polls, struct polled_spell *polled,
                         struct thread *thread, uint64_t now)
{
    struct stepper *stepper = &polled->stepper;
    struct py_subject subject = recorder_subject(polls->recorder, stepper->process, thread);
    subject.copy &= ~COPY_GIL_ONLY;
    struct snapshot *snapshot;
    polled->is_asleep = false;
    if (reader_take_any(&polls->reader, &subject, process_memory(stepper->process), &polled->watch,
                        &snapshot) != CAPTURE_TAKEN ||
        read_version(polled, thread) != polled->version)
        return;
    thread_learn(thread, snapshot);
    polled->is_asleep = snapshot->activity == ACTIVITY_ASLEEP;
    if (!polled->is_asleep)
        snapshot->activity = has_mostly_run(polled, now) ? ACTIVITY_RUNNING : ACTIVITY_RUNNABLE;
    struct glimpse glimpse = stepper_glimpse(stepper, snapshot, polled->version);
    if (polled->is_idle && glimpse.role != LOOP_ROLE_IDLE)
        begin_spell(polled, polled->version, now);
    polled->is_idle = glimpse.role == LOOP_ROLE_IDLE;
    if (polled->is_idle)
        stepper_end(stepper, false);
    else
        stepper_note_spell(stepper, polled->first, polled->start, &glimpse, now);
    polled->snapshot_due = now + (polled->is_idle ? 0 : look_pause(now - polled->first));
}

static bool wants_snapshot(const struct polled_spell *polled, uint64_t now)
{
    const struct loop_step *step = &polled->stepper.step;
    bool is_dismissed =
        step->phase == STEP_DISMISSED && step->spell == polled->first && !polled->is_idle;
    return polled->version > FIRST_VERSION && !is_dismissed &&
           (polled->is_asleep || now >= polled->snapshot_due);
}

static void look_at_counter(struct spell_polls *polls, struct polled_spell *polled,
                            struct thread *thread, uint64_t now)
{
    thread_find_ident(thread, now);
    uint64_t version = read_version(polled, thread);
    bool was_blind = polled->stepper.step.last.role != LOOP_ROLE_STEP &&
                     polled->stepper.step.last.role != LOOP_ROLE_GREENLET &&
                     now - polled->looked_at > polls->recorder->options->stall / BLIND_SHARE &&
                     polled->stepper.step.is_seen;
    if (version && (version != polled->version || was_blind))
        begin_spell(polled, version, now);
    if (version && wants_snapshot(polled, now))
        take_glimpse(polls, polled, thread, now);
}

static void look(struct spell_polls *polls, struct polled_spell *polled, struct thread *thread)
{
    struct stepper *stepper = &polled->stepper;
    struct thread_counts counts;
    if (!thread_read_counts(process_info(stepper->process)->pid, stepper->tid,
                            &polled->watch.counts_fd, &counts))
        return;
    uint64_t now = clock_now();
    if (!polled->is_asleep || !thread_counts_equal(&counts, &polled->watch.counts))
        look_at_counter(polls, polled, thread, now);
    if (stepper->step.phase == STEP_PAUSED && stepper->step.account.end < polled->first &&
        now > polled->first)
        stepper_end(stepper, false);
    if (stepper->step.phase == STEP_OPEN)
        stepper_extend(stepper, now, NULL);
    stepper_check_alarm(stepper);
    polled->counts = counts;
    polled->looked_at = now;
}

static struct polled_spell *note_thread(struct spell_polls *polls, struct process *process,
                                        pid_t tid)
{
    struct polled_spell *polled = map_get_pointer(&polls->threads, tid);
    if (polled && polled->stepper.process == process)
        return polled;
    if (polled)
        remove_thread(polls, polled);
    polled = xcalloc(1, sizeof(*polled));
    polled->stepper = (struct stepper){polls->recorder, process, .tid = tid};
    polled->watch = THREAD_WATCH;
    map_put_pointer(&polls->threads, tid, polled);
    return polled;
}

void spell_polls_round(struct spell_polls *polls, const struct targets *targets)
{
    uint64_t start = clock_now();
    for (size_t i = 0; i < targets_count(targets); i++) {
        struct process *process = targets_at(targets, i);
        struct threads *threads = process_threads(process);
        for (size_t j = 0; j < threads_count(threads) && steps_are_counted(process); j++) {
            struct thread *thread = threads_at(threads, j);
            look(polls, note_thread(polls, process, thread_info(thread)->tid), thread);
        }
    }
    for (size_t i = map_length(&polls->threads); i-- > 0;) {
        struct polled_spell *polled = map_pointer_at(&polls->threads, i);
        if (polled->looked_at < start)
            remove_thread(polls, polled);
    }
}
