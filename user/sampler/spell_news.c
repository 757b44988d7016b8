#include "sampler/spell_news.h"

#include "base/array.h"
#include "base/log.h"
#include "proc/procfs.h"

/* A wait that lasts for three quarters of a stall is then met by a round, and is old enough. */
#define ROUNDS_PER_STALL 2
/* For the sighting that follows a SPELL_GOES_ON. */
#define SEQUEL_PATIENCE (100 * MILLISECOND)
/* Between two checks that the end of a step was not lost. */
#define CHECK_PAUSE (2 * SECOND)
#define LIST_ATTEMPTS 2

struct spell_thread {
    struct stepper stepper;
    uint32_t key; /* 0 until BPF has met it; until then it has not run */
    struct loop_advice advice;
    uint64_t version;            /* of the step's spell */
    struct spell_event sighting; /* whose snapshot is to come */
    uint64_t read_waits;         /* a bit for each, by its number */
    uint64_t vigil_end, due;
};

void spell_news_init(struct spell_news *news, struct recorder *recorder,
                     struct bpf_capture *capture)
{
    *news = (struct spell_news){recorder, capture, .due = NEVER};
}

static void spell_thread_destroy(struct spell_thread *thread)
{
    stepper_deinit(&thread->stepper);
    free(thread);
}

void spell_news_deinit(struct spell_news *news)
{
    map_free_with(&news->threads, spell_thread_destroy);
    map_free(&news->watched);
    reader_deinit(&news->reader);
    last_runs_deinit(&news->runs);
}

void spell_news_move(struct spell_news *news, struct copier *copier)
{
    for (size_t i = 0; i < map_length(&news->threads); i++)
        stepper_move(&((struct spell_thread *)map_pointer_at(&news->threads, i))->stepper, copier);
}

static void remove_thread(struct spell_news *news, struct spell_thread *thread)
{
    stepper_end(&thread->stepper, true);
    bpf_capture_advise(news->capture, thread->stepper.tid, NULL);
    map_remove(&news->threads, thread->stepper.tid);
    map_remove(&news->watched, thread->stepper.tid);
    spell_thread_destroy(thread);
}

static struct spell_thread *note_thread(struct spell_news *news, struct process *process, pid_t tid)
{
    struct spell_thread *thread = map_get_pointer(&news->threads, tid);
    if (thread && thread->stepper.process == process)
        return thread;
    if (thread)
        remove_thread(news, thread);
    thread = xcalloc(1, sizeof(*thread));
    thread->stepper = (struct stepper){news->recorder, process, .tid = tid};
    map_put_pointer(&news->threads, tid, thread);
    return thread;
}

static bool is_open(const struct spell_thread *thread)
{
    return thread->stepper.step.phase == STEP_OPEN;
}

static void visit_by(struct spell_news *news, struct spell_thread *thread, uint64_t time)
{
    thread->due = map_find(&news->watched, thread->stepper.tid) ? MIN(thread->due, time) : time;
    map_put_pointer(&news->watched, thread->stepper.tid, thread);
    news->due = MIN(news->due, time);
}

static struct snapshot *read_thread(struct spell_news *news, const struct spell_thread *thread,
                                    const struct py_thread *id,
                                    const struct blocked_thread *blocked)
{
    struct process *process = thread->stepper.process;
    struct py_subject subject = recorder_subject(news->recorder, process, NULL);
    subject.copy &= ~COPY_GIL_ONLY;
    subject.tid = id->tid;
    subject.ident = id->ident;
    subject.state = id->state;
    subject.find_state = false;
    return reader_take_unchecked(&news->reader, &subject, process_memory(process), blocked);
}

static void advise(struct spell_news *news, struct spell_thread *thread, uint64_t version,
                   const struct sleep_place *place, const struct glimpse *glimpse)
{
    struct loop_advice advice = thread->advice;
    advice.has_no_loop = thread->stepper.role == LOOP_ROLE_NONE;
    if (glimpse->role == LOOP_ROLE_NONE)
        advice.dismissed = version;
    if (glimpse->role == LOOP_ROLE_IDLE && place->stack_pointer) {
        advice.poll = *place;
        advice.is_epoll = glimpse->is_in_epoll;
    }
    if (memcmp(&advice, &thread->advice, sizeof(advice)) != 0)
        bpf_capture_advise(news->capture, thread->stepper.tid, &advice);
    thread->advice = advice;
}

/* The step is at least as old as its present sleep. */
static uint64_t sleep_start(struct spell_news *news, pid_t tid, const struct thread_counts *counts,
                            uint64_t now)
{
    if (!news->has_tried_runs)
        last_runs_load(&news->runs, news->recorder->options->allow_unsafe_kernel,
                       &(struct error){0});
    news->has_tried_runs = true;
    struct sleep sleep = {0};
    bool is_known = news->runs.skeleton && last_runs_find(&news->runs, tid, counts, &sleep);
    return is_known && sleep.since ? MIN(sleep.since, now) : now;
}

/* One that runs, or waits for a CPU or the GIL, is soon met by BPF. */
static void look_at_sleeper(struct spell_news *news, struct process *process,
                            const struct py_thread *id)
{
    pid_t pid = process_info(process)->pid;
    struct thread_counts before, after;
    struct blocked_thread blocked;
    uint64_t counter = id->tid ? step_counter_of(process, id->state) : 0, now = clock_now();
    uint64_t version = counter ? memory_word(process_memory(process), counter) : 0;
    if (version <= FIRST_VERSION || !thread_read_counts(pid, id->tid, NULL, &before) ||
        thread_locate(pid, id->tid, &blocked) != THREAD_IS_BLOCKED)
        return;
    struct spell_thread *thread = note_thread(news, process, id->tid);
    const struct snapshot *snapshot = read_thread(news, thread, id, &blocked);
    if (!snapshot || memory_word(process_memory(process), counter) != version ||
        !thread_read_counts(pid, id->tid, NULL, &after) || !thread_counts_equal(&before, &after))
        return;
    struct glimpse glimpse = stepper_glimpse(&thread->stepper, snapshot, version);
    struct sleep_place place = {blocked.registers.value[REGISTER_SP], blocked.call.number,
                                blocked.call.arguments[0]};
    advise(news, thread, version, &place, &glimpse);
    thread->version = version;
    uint64_t start = glimpse.role > LOOP_ROLE_IDLE ? sleep_start(news, id->tid, &before, now) : now;
    if (stepper_note_spell(&thread->stepper, 0, start, &glimpse, now))
        visit_by(news, thread, now);
}

void spell_news_on_found(struct spell_news *news, struct process *process)
{
    if (!steps_are_counted(process))
        return;
    uint64_t now = clock_now();
    AUTO_ARRAY pid_t *tids = procfs_threads(process_info(process)->pid);
    array_each(tid, tids)
        threads_note(process_threads(process), *tid, now);
    bool is_whole;
    AUTO_ARRAY struct py_thread *ids =
        threads_list_states(process_threads(process), LIST_ATTEMPTS, &is_whole);
    array_each(id, ids)
        look_at_sleeper(news, process, id);
}

void spell_news_on_lost(struct spell_news *news, const struct process *process, uint64_t time)
{
    for (size_t i = map_length(&news->threads); i-- > 0;) {
        struct spell_thread *thread = map_pointer_at(&news->threads, i);
        if (thread->stepper.process != process)
            continue;
        if (!thread->key)
            stepper_extend(&thread->stepper, time, NULL);
        remove_thread(news, thread);
    }
}

/* Gives whether the step is open, and is of that spell. News may be older than a round's look. */
static bool follow(struct spell_news *news, struct spell_thread *thread, const struct spell *spell,
                   const struct glimpse *glimpse)
{
    struct stepper *stepper = &thread->stepper;
    if (spell->first < stepper->step.spell)
        return false;
    if (spell->first != stepper->step.spell)
        thread->read_waits = 0;
    thread->version = spell->version;
    uint64_t start = spell->first - spell_edge_share(&spell->opening, news->recorder->period);
    if (!stepper_note_spell(stepper, spell->first, start, glimpse, spell->last))
        return false;
    stepper_extend(stepper, spell->last, spell->spent);
    visit_by(news, thread, MIN(stepper_alarm_due(stepper), clock_now() + CHECK_PAUSE));
    return true;
}

static void take_snapshot(struct spell_news *news, struct spell_thread *thread,
                          const struct spell_event *event, const struct snapshot *snapshot)
{
    struct glimpse glimpse = stepper_glimpse(&thread->stepper, snapshot, event->spell.version);
    advise(news, thread, event->spell.version, &event->place, &glimpse);
    follow(news, thread, &event->spell, &glimpse);
}

void spell_news_on_snapshot(struct spell_news *news, const struct snapshot *snapshot)
{
    struct spell_thread *thread = map_get_pointer(&news->threads, snapshot->tid);
    if (thread && snapshot->time == thread->sighting.event.time &&
        snapshot->thread_state == thread->sighting.state)
        take_snapshot(news, thread, &thread->sighting, snapshot);
}

/* The step that it was asleep in when we came goes on, or ended soon after it woke. */
static void on_first(struct spell_thread *thread, const struct spell *spell)
{
    struct loop_step *step = &thread->stepper.step;
    stepper_extend(&thread->stepper, spell->first - MIN(spell->first, spell->opening.gap), NULL);
    if (spell->version != thread->version) {
        stepper_end(&thread->stepper, false);
        return;
    }
    step->spell = spell->first;
    step->spent_before[step->last.place.activity] = step->account.end - step->account.start;
    stepper_extend(&thread->stepper, spell->last, spell->spent);
}

static uint64_t wait_bit(uint32_t number)
{
    return UINT64_C(1) << number % 64;
}

/* What was neither copied nor read must not be put down to a stack that was. False when it may
 * have been the loop's poll, at a place that was not known yet. */
static bool count_unseen_wait(struct spell_thread *thread, const struct spell *spell)
{
    struct stepper *stepper = &thread->stepper;
    const struct uncopied_wait *wait = &spell->longest;
    if (wait->length < (spell->last - spell->first) / 2 ||
        thread->read_waits & wait_bit(wait->number) || wait->activity != ACTIVITY_ASLEEP)
        return true;
    stall_account_add_wait(&stepper->step.account, (struct stall_place){.activity = wait->activity},
                           spell->last - spell->first + wait->length);
    return thread->advice.poll.stack_pointer && wait->call != thread->advice.poll.call;
}

/* A spell that no stack has shown is a stall if the thread was last seen to run a loop. */
static void presume_loop(struct spell_thread *thread, const struct spell *spell)
{
    struct stepper *stepper = &thread->stepper;
    if (stepper->step.is_seen || stepper->role <= LOOP_ROLE_NONE)
        return;
    stepper->step.is_seen = true;
    if (spell->follows_poll && spell->longest.length < (spell->last - spell->first) / 2)
        stall_account_add(&stepper->step.account, stepper->poll, spell->first);
}

static void on_end(struct spell_news *news, struct spell_thread *thread,
                   const struct spell_event *event)
{
    struct stepper *stepper = &thread->stepper;
    const struct spell *spell = &event->spell;
    enum spell_report what = event->event.value;
    if (!follow(news, thread, spell, NULL))
        return;
    stepper_extend(stepper, spell->last + spell_edge_share(&event->edge, news->recorder->period),
                   NULL);
    if (what <= SPELL_GOES_ON)
        presume_loop(thread, spell);
    /* A thread exits in its main greenlet, which may have been too quick to be asked. */
    if (what == SPELL_EXITED && stepper->step.last.role == LOOP_ROLE_GREENLET &&
        !stepper->clues.main.root && !stepper->step.time_unix)
        stepper->step.is_seen = false;
    stepper->step.is_seen &= count_unseen_wait(thread, spell);
    if (what == SPELL_GOES_ON) {
        stepper_pause(stepper, event->edge.moves);
        visit_by(news, thread, event->event.time + SEQUEL_PATIENCE);
    } else {
        stepper_end(stepper, what == SPELL_KILLED);
        if (event->event.time >= thread->vigil_end)
            map_remove(&news->watched, stepper->tid);
    }
}

void spell_news_on_event(struct spell_news *news, struct process *process,
                         const struct spell_event *event)
{
    if (event->spell.version <= FIRST_VERSION)
        return;
    struct spell_thread *thread = note_thread(news, process, (pid_t)event->event.other);
    enum spell_report what = event->event.value;
    if (!thread->key && is_open(thread))
        on_first(thread, &event->spell);
    thread->key = event->key;
    if (what == SPELL_SIGHTED) {
        thread->sighting = *event;
    } else if (what == SPELL_UNCOPIED) {
        thread->vigil_end = event->event.time + VIGIL_LENGTH;
        visit_by(news, thread, event->event.time);
    } else if (what != SPELL_FIRST) {
        on_end(news, thread, event);
    }
    if (what >= SPELL_EXITED)
        remove_thread(news, thread);
}

static bool is_unknown_wait(const struct spell_thread *thread, const struct spell *spell)
{
    return spell->activity != ACTIVITY_RUNNING && !spell->is_idle && !spell->is_copied &&
           spell->version > FIRST_VERSION && spell->version != thread->advice.dismissed &&
           !(spell->first == thread->stepper.step.spell &&
             thread->read_waits & wait_bit(spell->waits));
}

/* BPF's record proves that the thread did not run meanwhile. */
static void read_wait(struct spell_news *news, struct spell_thread *thread,
                      const struct spell_event *present)
{
    struct process *process = thread->stepper.process;
    const struct spell *spell = &present->spell;
    struct py_thread id = {present->state, .tid = thread->stepper.tid};
    struct blocked_thread blocked;
    bool is_blocked =
        thread_locate(process_info(process)->pid, id.tid, &blocked) == THREAD_IS_BLOCKED;
    struct snapshot *snapshot = read_thread(news, thread, &id, is_blocked ? &blocked : NULL);
    struct spell_event after;
    if (!snapshot || !bpf_capture_read_spell(news->capture, thread->key, &after) ||
        after.spell.waits != spell->waits || after.spell.activity != spell->activity ||
        (!is_blocked && spell->activity != ACTIVITY_RUNNABLE))
        return;
    snapshot->activity = spell->activity;
    take_snapshot(news, thread, present, snapshot);
    thread->read_waits |= wait_bit(spell->waits);
}

/* Brings an open step up to now, or ends it if the news of its end was lost. */
static void catch_up(struct spell_thread *thread, struct spell spell, uint64_t now)
{
    struct stepper *stepper = &thread->stepper;
    if (spell.first != stepper->step.spell || spell.is_idle) {
        if (spell.first < now)
            stepper_end(stepper, false);
        return;
    }
    uint64_t end = spell.activity == ACTIVITY_RUNNING ? spell.last : MAX(now, spell.last);
    spell.spent[spell.activity % ACTIVITY_COUNT] += end - spell.last;
    stepper_extend(stepper, end, spell.spent);
}

static uint64_t round_pause(const struct spell_news *news, const struct spell_thread *thread)
{
    return thread->advice.has_no_loop ? VIGIL_LENGTH
                                      : news->recorder->options->stall / ROUNDS_PER_STALL;
}

/* Gives whether the thread is in a wait that may yet have to be read. */
static bool consult_bpf(struct spell_news *news, struct spell_thread *thread, uint64_t now)
{
    struct spell_event present;
    if (!bpf_capture_read_spell(news->capture, thread->key, &present))
        return false;
    const struct spell *spell = &present.spell;
    if (is_unknown_wait(thread, spell) && spell->last + round_pause(news, thread) / 2 <= now)
        read_wait(news, thread, &present);
    if (is_open(thread))
        catch_up(thread, *spell, now);
    return is_unknown_wait(thread, spell);
}

/* Gives when the next visit is due. */
static uint64_t visit(struct spell_news *news, struct spell_thread *thread, uint64_t now)
{
    struct stepper *stepper = &thread->stepper;
    bool is_paused = stepper->step.phase == STEP_PAUSED;
    if (is_paused && now >= stepper->step.account.end + SEQUEL_PATIENCE)
        stepper_end(stepper, false);
    bool waits = thread->key && consult_bpf(news, thread, now);
    if (!thread->key)
        stepper_extend(stepper, now, NULL);
    stepper_check_alarm(stepper);
    uint64_t due = waits || now < thread->vigil_end ? now + round_pause(news, thread) : NEVER;
    if (stepper->step.phase == STEP_PAUSED)
        return MIN(due, now + SEQUEL_PATIENCE);
    if (is_open(thread))
        due = MIN(due,
                  MIN(MAX(stepper_alarm_due(stepper), now + SEQUEL_PATIENCE), now + CHECK_PAUSE));
    return due;
}

static void tell_of_loss(struct spell_news *news)
{
    if (news->has_told_of_loss || !bpf_capture_counters(news->capture).spells_lost)
        return;
    news->has_told_of_loss = true;
    log_warning("some stalls may be missed: pybpf fell behind, or there are over %d threads",
                SPELL_THREADS_MOST);
}

/* Those that are nearly due come too, so that threads share their rounds. */
void spell_news_round(struct spell_news *news, uint64_t now)
{
    tell_of_loss(news);
    if (now < news->due)
        return;
    uint64_t soon = now + news->recorder->options->stall / ROUNDS_PER_STALL, next = NEVER;
    for (size_t i = map_length(&news->watched); i-- > 0;) {
        struct spell_thread *thread = map_pointer_at(&news->watched, i);
        if (thread->due <= soon)
            thread->due = visit(news, thread, now);
        next = MIN(next, thread->due);
        if (thread->due == NEVER)
            map_remove(&news->watched, thread->stepper.tid);
    }
    news->due = next;
}

void spell_news_finish(struct spell_news *news, uint64_t now)
{
    while (map_length(&news->threads)) {
        struct spell_thread *thread = map_pointer_at(&news->threads, 0);
        if (!thread->key)
            stepper_extend(&thread->stepper, now, NULL);
        else if (map_find(&news->watched, thread->stepper.tid))
            consult_bpf(news, thread, now);
        remove_thread(news, thread);
    }
}
