/* Tasks are read from whole pages, each fetched together with the counter. While that stands still,
 * it is the proof. Once it has moved, a reading only shows which pages a task is in. Those of a
 * group are then copied at once, between two reads of the counter or during an interrupt, and the
 * group is read again from the copy. Where that fails, the groups get smaller. */
#include "capture/task_proof.h"

#include "base/array.h"
#include "base/util.h"
#include "capture/task_interrupt.h"
#include "capture/task_probes.h"
#include "capture/task_reading.h"
#include "cpython/task_list.h"
#include "instant_copy.h"

/* It sets how long an interrupt lasts. */
#define GROUP_PAGES 128
#define PAGES_KEPT 512
#define GROUP_FAILURES_MOST 2
#define GROUP_PARTS 8
#define ATTEMPTS_MOST 48
/* After so many, a task that no thread runs is not held up by threads that run others. */
#define STRICT_ATTEMPTS 2
/* When so many tasks in a row have stayed unproved, the next get fewer attempts. */
#define FAILURES_TOLERATED 8
#define HASTY_ATTEMPTS 8
#define LARGE_ATTEMPTS 2
#define AGREEING_INSTANTS 2
#define AGREEING_COPIES 3

/* What is known of the pages that were copied at once, or fetched while the counter stood still. */
struct evidence {
    uint64_t thread_state; /* as in task_witness */
    enum {
        EVIDENCE_NONE,
        EVIDENCE_OF_ONE_TASK, /* the counter moved, but not by a step of the task of `entered` */
        EVIDENCE_STILL,       /* the counter stayed at `count` */
        EVIDENCE_INSTANT,     /* the thread was interrupted, with the counter at `count` */
    } kind;
    uint64_t count, entered;
    bool covers_fetched; /* also those pages that are fetched later */
};

struct waiting_task {
    uint64_t address, mark;
    struct task_witness witness;
    size_t first_page, page_count;       /* in the set's `used` */
    size_t first_earlier, earlier_count; /* those of the reading before, if they are kept */
    int attempts;
    bool was_entered;
    bool is_large;      /* too much so for an interrupt */
    bool was_suspended; /* in the first copy that was made for it */
    struct {
        uint64_t count, digest;
        int copies;
    } agreement;
};

struct task_prover {
    struct proof_setting setting;
    struct task_reading reading;
    struct task_probes probes;
    struct task_interrupter interrupter;
    struct memory watched; /* the process, with a look at the counter after each read */
    struct evidence evidence;
    struct waiting_task *waiting; /* array */
    size_t pages_before_group;
    uint64_t *planned;    /* array of pages */
    uint64_t last_thread; /* that ran the last task */
    bool prefers_interrupt;
    int failures; /* in a row */
};

static bool watched_read(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct task_prover *prover = CONTAINER_OF(memory, struct task_prover, watched);
    struct evidence *evidence = &prover->evidence;
    uint64_t count;
    bool is_counted = evidence->covers_fetched &&
                      task_probes_count(&prover->probes, evidence->thread_state,
                                        &(struct iovec){buffer, size}, address, &count);
    if (!is_counted && !memory_read(prover->setting.memory, address, buffer, size))
        return false;
    if (evidence->covers_fetched && (!is_counted || count != evidence->count))
        *evidence = (struct evidence){0};
    return true;
}

struct task_prover *task_prover_create(void)
{
    struct task_prover *prover = xcalloc(1, sizeof(*prover));
    task_reading_init(&prover->reading);
    prover->watched.read = watched_read;
    return prover;
}

void task_prover_destroy(struct task_prover *prover)
{
    if (!prover)
        return;
    task_reading_deinit(&prover->reading);
    task_probes_deinit(&prover->probes);
    task_interrupter_deinit(&prover->interrupter);
    array_free(prover->waiting);
    array_free(prover->planned);
    free(prover);
}

static void start_afresh(struct task_prover *prover)
{
    struct evidence *evidence = &prover->evidence;
    page_set_plan(&prover->reading.pages, &prover->watched, NULL);
    array_clear(prover->reading.pages.used);
    prover->probes.states = prover->setting.states;
    *evidence = (struct evidence){.thread_state = prover->last_thread};
    evidence->covers_fetched =
        !prover->setting.is_still &&
        task_probes_count(&prover->probes, evidence->thread_state, NULL, 0, &evidence->count);
    evidence->kind = evidence->covers_fetched ? EVIDENCE_STILL : EVIDENCE_NONE;
}

void task_prover_begin(struct task_prover *prover, const struct proof_setting *setting)
{
    prover->setting = *setting;
    prover->probes.memory = setting->memory;
    prover->probes.context_version = setting->source->context_version;
    task_reading_aim(&prover->reading, setting->subject, setting->source, setting->memory);
    prover->failures = 0;
    prover->interrupter.has_threads = false;
    prover->interrupter.last_state = 0;
    bool is_known = false;
    array_each(state, setting->states)
        is_known |= *state == prover->last_thread;
    prover->last_thread = is_known ? prover->last_thread : 0;
    start_afresh(prover);
}

static int attempts_most(const struct task_prover *prover)
{
    return prover->failures < FAILURES_TOLERATED ? ATTEMPTS_MOST : HASTY_ATTEMPTS;
}

/* It then makes do with a brief reading, or with finding the task running. */
static bool is_late(const struct task_prover *prover, const struct waiting_task *waiting)
{
    return waiting->attempts > (waiting->is_large ? LARGE_ATTEMPTS : attempts_most(prover) / 2);
}

/* For a task that is suspended in a Context that is entered: it is about to run, has just run, or
 * shares the Context with one that runs. While the counter stands still it takes one step at most,
 * so one of three equal copies is clean. An interrupt can only split the few stores of a yield. */
static bool agrees(const struct task_prover *prover, struct waiting_task *waiting)
{
    const struct page_set *pages = &prover->reading.pages;
    bool is_instant = prover->evidence.kind == EVIDENCE_INSTANT;
    bool is_same = pages->keeps_digest && waiting->agreement.digest == pages->digest &&
                   (is_instant || waiting->agreement.count == prover->evidence.count);
    waiting->agreement.copies = is_same ? waiting->agreement.copies + 1 : 1;
    waiting->agreement.digest = pages->digest;
    waiting->agreement.count = prover->evidence.count;
    return waiting->agreement.copies >= (is_instant ? AGREEING_INSTANTS : AGREEING_COPIES);
}

/* Whether what was read is of a time in which the task did not change. */
static bool evidence_holds(const struct task_prover *prover, struct waiting_task *waiting)
{
    const struct task_reading *reading = &prover->reading;
    const struct evidence *evidence = &prover->evidence;
    if (evidence->kind == EVIDENCE_NONE || reading->outcome == PY_TASK_SWITCHING ||
        evidence->thread_state != reading->witness.thread_state ||
        (reading->pages.has_strayed && !evidence->covers_fetched))
        return false;
    if (evidence->kind == EVIDENCE_OF_ONE_TASK)
        return evidence->entered == reading->witness.entered;
    /* The thread may be halfway through a change, which a second look tells from damage. */
    if (reading->outcome == PY_TASK_UNREADABLE)
        return evidence->kind == EVIDENCE_STILL && !reading->is_entered && waiting->attempts > 1;
    if (reading->task.is_running || !reading->is_entered)
        return true;
    /* A root that is being resumed has the value that it is sent on top of what it awaits. */
    return !reading->task.is_cut && agrees(prover, waiting);
}

static bool is_settled(const struct task_prover *prover, struct waiting_task *waiting)
{
    const struct task_reading *reading = &prover->reading;
    bool is_running = task_reading_is_running(reading);
    if (prover->setting.is_still)
        return true;
    /* Whether a task is there at all is told by the same look for all, or short ones would lose. */
    bool is_no_task = reading->outcome == PY_TASK_FINISHED ||
                      (reading->outcome == PY_TASK_UNREADABLE && !reading->witness.entered &&
                       !reading->witness.thread_state);
    if (is_no_task)
        return waiting->attempts || prover->evidence.covers_fetched;
    /* Else the retries would favour the state that is easiest to prove. */
    if (waiting->attempts == 1)
        waiting->was_suspended = !is_running;
    if (is_running && waiting->was_suspended && !is_late(prover, waiting))
        return false;
    /* A greenlet has no root, so only the counter ties it to its thread's frames. */
    if (reading->task.kind == PY_TASK_GREENLET && !is_late(prover, waiting))
        return evidence_holds(prover, waiting);
    /* Only its name and its root are given, which last as long as it does. */
    return evidence_holds(prover, waiting) ||
           (is_running && waiting->attempts && !reading->pages.has_strayed &&
            reading->task.mark == waiting->mark);
}

static void judge(struct task_prover *prover, uint64_t address, enum task_verdict verdict)
{
    struct task_reading *reading = &prover->reading;
    const struct evidence *evidence = &prover->evidence;
    reading->task.address = address;
    reading->task.step = evidence->kind >= EVIDENCE_STILL && evidence->thread_state &&
                                 evidence->thread_state == reading->task.thread_state
                             ? evidence->count
                             : 0;
    prover->failures = verdict == TASK_UNPROVED ? prover->failures + 1 : 0;
    prover->setting.judged(prover->setting.context, verdict, &reading->task,
                           verdict == TASK_PROVED ? task_reading_snapshot(reading) : NULL);
}

/* Reads the task from the pages as they are. True if it is done with. */
static bool attempt(struct task_prover *prover, struct waiting_task *waiting)
{
    static const enum task_verdict verdicts[] = {[PY_TASK_READ] = TASK_PROVED,
                                                 [PY_TASK_FINISHED] = TASK_GONE,
                                                 [PY_TASK_SWITCHING] = TASK_UNPROVED,
                                                 [PY_TASK_UNREADABLE] = TASK_UNREADABLE};
    struct task_reading *reading = &prover->reading;
    /* Two functions of a chain may push each other out of the walker's memos. Readings then take
     * turns at fetching them, and each would leave a copy of just the last one's pages. */
    waiting->first_earlier = waiting->first_page;
    waiting->earlier_count = waiting->attempts > 1 ? waiting->page_count : 0;
    waiting->first_page = array_length(reading->pages.used);
    prover->setting.source->is_instant =
        prover->setting.is_still || prover->evidence.kind == EVIDENCE_INSTANT;
    task_reading_pass(reading, waiting->address, is_late(prover, waiting), waiting->was_entered);
    waiting->page_count = array_length(reading->pages.used) - waiting->first_page;
    if (reading->outcome == PY_TASK_READ)
        prover->last_thread = reading->witness.thread_state;
    bool is_final = is_settled(prover, waiting);
    if (is_final || waiting->attempts >= attempts_most(prover)) {
        judge(prover, waiting->address, is_final ? verdicts[reading->outcome] : TASK_UNPROVED);
        return true;
    }
    waiting->earlier_count = reading->pages.has_strayed ? waiting->earlier_count : 0;
    waiting->witness = reading->witness;
    waiting->mark = reading->task.mark;
    waiting->was_entered = reading->is_entered;
    waiting->is_large |= waiting->page_count >= INSTANT_PAGES;
    waiting->attempts++;
    return false;
}

static void plan(struct task_prover *prover, const struct waiting_task *group, size_t count,
                 uint64_t thread_state)
{
    struct page_set *pages = &prover->reading.pages;
    array_clear(prover->planned);
    for (const struct waiting_task *waiting = group; waiting < group + count; waiting++) {
        for (size_t i = 0; i < waiting->page_count; i++)
            array_push(prover->planned, pages->used[waiting->first_page + i]);
        for (size_t i = 0; i < waiting->earlier_count; i++)
            array_push(prover->planned, pages->used[waiting->first_earlier + i]);
    }
    if (thread_state)
        array_push(prover->planned,
                   (thread_state + prover->probes.context_version) & -(uint64_t)SET_PAGE_SIZE);
    addresses_sort(prover->planned);
    page_set_plan(pages, &prover->watched, prover->planned);
}

static bool copy_by_interrupt(struct task_prover *prover)
{
    const struct proof_setting *setting = &prover->setting;
    struct evidence *evidence = &prover->evidence;
    struct interrupt_request request = {setting->subject, setting->memory, evidence->thread_state,
                                        setting->allow_unsafe_kernel};
    struct page_set *pages = &prover->reading.pages;
    prover->prefers_interrupt =
        setting->may_interrupt && task_interrupter_copy(&prover->interrupter, &request, pages) &&
        page_set_peek(pages, evidence->thread_state + prover->probes.context_version,
                      &evidence->count, sizeof(evidence->count));
    if (prover->prefers_interrupt)
        evidence->kind = EVIDENCE_INSTANT;
    return prover->prefers_interrupt;
}

static bool copy_between_probes(struct task_prover *prover, const struct task_witness *witness,
                                bool *is_filled)
{
    struct probed_copy copy = {0};
    *is_filled = task_probes_copy(&prover->probes, witness, &prover->reading.pages, &copy);
    prover->evidence.count = copy.count;
    if (copy.is_still || copy.has_not_run)
        prover->evidence.kind = copy.is_still ? EVIDENCE_STILL : EVIDENCE_OF_ONE_TASK;
    return prover->evidence.kind != EVIDENCE_NONE;
}

/* Copies the group's pages again, with evidence if it can. */
static bool copy_group(struct task_prover *prover, const struct waiting_task *group, size_t count)
{
    struct task_witness witness = group->witness;
    for (size_t i = 1; i < count; i++)
        witness = (struct task_witness){.thread_state =
                                            witness.thread_state ?: group[i].witness.thread_state};
    const uint64_t *free_states = prover->setting.source->free_states;
    prover->probes.states =
        free_states && group->attempts > STRICT_ATTEMPTS ? free_states : prover->setting.states;
    plan(prover, group, count, witness.thread_state);
    prover->evidence = (struct evidence){witness.thread_state, .entered = witness.entered};
    bool is_filled = true, has_tried = prover->prefers_interrupt;
    if ((has_tried && copy_by_interrupt(prover)) ||
        copy_between_probes(prover, &witness, &is_filled))
        return true;
    if (is_filled)
        return !has_tried && copy_by_interrupt(prover);
    page_set_plan(&prover->reading.pages, &prover->watched, NULL);
    return false;
}

/* Gives how many are left, which it moves to the front. */
static size_t attempt_group(struct task_prover *prover, struct waiting_task *group, size_t count)
{
    size_t left = 0;
    for (size_t i = 0; i < count; i++)
        if (!attempt(prover, &group[i]))
            group[left++] = group[i];
    return left;
}

/* NOLINTNEXTLINE(misc-no-recursion): each level divides the count by GROUP_PARTS */
static void settle(struct task_prover *prover, struct waiting_task *group, size_t count)
{
    for (int failures = 0; count > 1 && failures < GROUP_FAILURES_MOST;) {
        size_t before = count;
        if (copy_group(prover, group, count))
            count = attempt_group(prover, group, count);
        failures += count == before;
    }
    while (count == 1) {
        copy_group(prover, group, count);
        count = attempt_group(prover, group, count);
    }
    for (size_t done = 0, part = howmany(count, GROUP_PARTS); done < count; done += part)
        settle(prover, group + done, MIN(part, count - done));
}

void task_prover_flush(struct task_prover *prover)
{
    settle(prover, prover->waiting, array_length(prover->waiting));
    array_clear(prover->waiting);
    start_afresh(prover);
}

void task_prover_add(struct task_prover *prover, uint64_t address)
{
    struct waiting_task waiting = {.address = address};
    const struct page_set *pages = &prover->reading.pages;
    if (!array_length(prover->waiting))
        prover->pages_before_group = array_length(pages->pages);
    if (!attempt(prover, &waiting))
        array_push(prover->waiting, waiting);
    if (array_length(pages->pages) >= MIN(prover->pages_before_group + GROUP_PAGES, PAGES_KEPT))
        task_prover_flush(prover);
}
