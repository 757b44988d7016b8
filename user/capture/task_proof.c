/* A task is first read from whole pages, each fetched together with the counters. While those stand
 * still, that is the proof. Otherwise the ranges that the reading used are copied in one vectored
 * call, with probes of the counters between them, and the task is read again from that copy. */
#include "capture/task_proof.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/util.h"
#include "capture/task_probes.h"
#include "cpython/stack_values.h"
#include "cpython/walker.h"
#include "proc/footprint.h"
#include "proc/page_cache.h"

#define ATTEMPTS_MOST 128
/* After so many, it does without variables, and settles for finding the task running. */
#define CHOOSY_ATTEMPTS 96
/* When so many tasks in a row have defied that, the next get fewer attempts. */
#define FAILURES_TOLERATED 8
#define HASTY_ATTEMPTS 8
/* So many tasks share pages that prove nothing, before the counters get another chance. */
#define TASKS_PER_CHANCE 64
/* One step can touch two copies that follow each other, and no more. */
#define AGREEING_COPIES 3

struct task_prover {
    struct proof_setting setting;
    struct py_walker *walker;
    struct task_probes probes;
    struct footprint footprint;
    struct page_cache *still_pages, *stray_pages, *fixed_pages;
    struct memory *still, *fixed;
    struct memory watched;       /* the process, with a look at the counters after each read */
    struct memory copy_or_fixed; /* for a walk that needs only frames and their code */
    uint64_t watched_thread;     /* as in task_witness */
    uint64_t watched_count;
    bool has_moved;
    int tasks_since_chance, failures;
    struct py_task second_look;
};

/* One pass of the reader over a task. */
struct reading {
    uint64_t address;
    struct py_task *task;
    enum py_task_outcome outcome;
    struct task_witness witness;
    struct snapshot *snapshot;
    bool wants_values;
};

struct agreement {
    uint64_t count, digest;
    int copies;
};

static bool watched_read(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct task_prover *prover = CONTAINER_OF(memory, struct task_prover, watched);
    if (prover->has_moved || prover->setting.is_still)
        return memory_read(prover->setting.memory, address, buffer, size);
    uint64_t count;
    if (task_probes_count(&prover->probes, prover->watched_thread, &(struct iovec){buffer, size},
                          address, &count)) {
        prover->has_moved = count != prover->watched_count;
        return true;
    }
    prover->has_moved = memory_read(prover->setting.memory, address, buffer, size);
    return prover->has_moved;
}

static bool copy_or_fixed_read(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct task_prover *prover = CONTAINER_OF(memory, struct task_prover, copy_or_fixed);
    return footprint_peek(&prover->footprint, address, buffer, size) ||
           memory_read(prover->fixed, address, buffer, size);
}

struct task_prover *task_prover_create(void)
{
    struct task_prover *prover = xcalloc(1, sizeof(*prover));
    prover->walker = py_walker_create();
    footprint_init(&prover->footprint);
    prover->still_pages = page_cache_create();
    prover->stray_pages = page_cache_create();
    prover->fixed_pages = page_cache_create();
    prover->watched.read = watched_read;
    prover->copy_or_fixed.read = copy_or_fixed_read;
    return prover;
}

void task_prover_destroy(struct task_prover *prover)
{
    if (!prover)
        return;
    py_walker_destroy(prover->walker);
    task_probes_deinit(&prover->probes);
    footprint_deinit(&prover->footprint);
    page_cache_destroy(prover->still_pages);
    page_cache_destroy(prover->stray_pages);
    page_cache_destroy(prover->fixed_pages);
    py_task_deinit(&prover->second_look);
    free(prover);
}

static void watch(struct task_prover *prover, uint64_t thread_state)
{
    prover->watched_thread = thread_state;
    prover->has_moved =
        !prover->setting.is_still &&
        !task_probes_count(&prover->probes, thread_state, NULL, 0, &prover->watched_count);
    prover->still = page_cache_reset(prover->still_pages, &prover->watched);
    prover->tasks_since_chance = 0;
}

void task_prover_begin(struct task_prover *prover, const struct proof_setting *setting)
{
    prover->setting = *setting;
    prover->probes.memory = setting->memory;
    prover->probes.states = setting->states;
    prover->probes.context_version = setting->source->context_version;
    prover->fixed = page_cache_reset(prover->fixed_pages, setting->memory);
    prover->failures = 0;
    bool is_known = !prover->watched_thread;
    array_each(state, setting->states)
        is_known |= *state == prover->watched_thread;
    watch(prover, is_known ? prover->watched_thread : 0);
    prover->tasks_since_chance = TASKS_PER_CHANCE;
}

static bool is_suspended(const struct reading *reading)
{
    return reading->outcome == PY_TASK_READ && !reading->task->is_running;
}

/* So that the copy holds them, whatever the source has read of them. */
static void touch_frames(const struct py_runtime *runtime, struct memory *memory,
                         const uint64_t *frames)
{
    uint8_t head[FRAME_READ_MAX];
    array_each(frame, frames)
        memory_read(memory, *frame, head, runtime->layout.walk.frame_read_size);
}

/* `for_frames` serves a walk that wants nothing but the frames. */
static void take_snapshot(struct task_prover *prover, struct reading *reading,
                          struct memory *for_frames)
{
    const struct py_subject *subject = prover->setting.subject;
    struct memory *noted = &prover->footprint.memory;
    reading->snapshot =
        py_walker_take_chain(prover->walker, subject, subject->program ? noted : for_frames,
                             prover->setting.source->interpreter, reading->task->frames);
    if (reading->wants_values)
        py_stack_values_append_from(reading->snapshot, subject->runtime, noted,
                                    prover->setting.memory, subject->value_budget);
}

static void read_chain(struct task_prover *prover, struct reading *reading, struct memory *behind)
{
    struct task_source *source = prover->setting.source;
    struct py_view view = {footprint_begin(&prover->footprint, behind), prover->fixed, NULL};
    reading->witness = (struct task_witness){0};
    reading->snapshot = NULL;
    reading->outcome =
        source->read(source, &view, reading->address, reading->task, &reading->witness);
    if (reading->outcome == PY_TASK_READ)
        touch_frames(prover->setting.subject->runtime, view.objects, reading->task->frames);
}

static bool is_outside_step(struct memory *memory, const struct task_witness *witness)
{
    int32_t entered = 0;
    return !witness->entered ||
           (memory_read(memory, witness->entered, &entered, sizeof(entered)) && !entered);
}

static bool pages_vouch(struct task_prover *prover, const struct reading *reading)
{
    if (prover->setting.is_still || prover->has_moved)
        return prover->setting.is_still;
    if (!is_suspended(reading))
        return reading->outcome == PY_TASK_FINISHED;
    /* The flag's page may be the one that finds the counter moved. */
    return prover->watched_thread == reading->witness.thread_state &&
           is_outside_step(prover->still, &reading->witness) && !prover->has_moved;
}

/* True if that is the proof. */
static bool read_from_pages(struct task_prover *prover, struct reading *reading)
{
    const struct py_subject *subject = prover->setting.subject;
    footprint_clear(&prover->footprint);
    read_chain(prover, reading, prover->still);
    bool reads_more = subject->program || reading->wants_values;
    if (is_suspended(reading) && (reads_more || pages_vouch(prover, reading)))
        take_snapshot(prover, reading, prover->still);
    reading->task->step = prover->watched_thread ? prover->watched_count : 0;
    return pages_vouch(prover, reading);
}

/* A running task is given only a name and a root. Those must be one task's, and not of two that
 * followed each other at this address. */
static bool is_same_task_again(struct task_prover *prover, const struct reading *reading)
{
    struct task_source *source = prover->setting.source;
    struct py_view view = {page_cache_reset(prover->stray_pages, prover->setting.memory),
                           prover->fixed, NULL};
    const struct py_task *first = reading->task, *second = &prover->second_look;
    if (source->read(source, &view, reading->address, &prover->second_look,
                     &(struct task_witness){0}) != PY_TASK_READ)
        return false;
    return text_equal(first->name ?: "", second->name ?: "") &&
           (!array_length(first->frames) || !array_length(second->frames) ||
            array_last(first->frames) == array_last(second->frames));
}

/* For a task whose Context is entered by another that shares it. While the counter stands still the
 * task takes one step at most, and its root was suspended in each of these copies. */
static bool agrees(struct agreement *agreement, const struct footprint *footprint,
                   const struct probed_copy *copy)
{
    uint64_t digest = hash_bytes(footprint->bytes, array_length(footprint->bytes));
    if (agreement->count != copy->count || agreement->digest != digest)
        *agreement = (struct agreement){copy->count, digest, 0};
    agreement->copies = copy->is_still ? agreement->copies + 1 : 0;
    return agreement->copies >= AGREEING_COPIES;
}

/* Copies what the last pass read, and reads the task from that. True if that is the proof. */
static bool read_from_copy(struct task_prover *prover, struct reading *reading,
                           struct agreement *agreement)
{
    struct footprint *footprint = &prover->footprint;
    struct task_witness probed = reading->witness;
    struct probed_copy copy = {0};
    if (!footprint_plan(footprint) || !task_probes_copy(&prover->probes, &probed, footprint, &copy))
        footprint_clear(footprint);
    read_chain(prover, reading, page_cache_reset(prover->stray_pages, prover->setting.memory));
    if (is_suspended(reading))
        take_snapshot(prover, reading, &prover->copy_or_fixed);
    reading->task->step = probed.thread_state && copy.is_still ? copy.count : 0;
    if (footprint->has_strayed || memcmp(&probed, &reading->witness, sizeof(probed)) != 0) {
        agreement->copies = 0;
        return false;
    }
    return copy.has_not_run || agrees(agreement, footprint, &copy);
}

/* A task that is first found suspended is waited for until it is so again. Else the retries would
 * favour the state that needs no proof. */
static bool read_from_copies(struct task_prover *prover, struct reading *reading)
{
    int attempts = prover->failures < FAILURES_TOLERATED ? ATTEMPTS_MOST : HASTY_ATTEMPTS;
    int choosy = attempts * CHOOSY_ATTEMPTS / ATTEMPTS_MOST;
    struct agreement agreement = {0};
    for (int i = 0; i < attempts; i++) {
        reading->wants_values &= i < choosy;
        bool is_proved = read_from_copy(prover, reading, &agreement);
        if (reading->outcome == PY_TASK_FINISHED)
            return true;
        if (reading->outcome == PY_TASK_READ && reading->task->is_running)
            is_proved = (i == 0 || i >= choosy) && is_same_task_again(prover, reading);
        if (is_proved)
            return true;
    }
    return false;
}

static struct snapshot *take_root(struct task_prover *prover, const struct py_task *task)
{
    struct py_subject subject = *prover->setting.subject;
    subject.program = NULL;
    if (!array_length(task->frames))
        return NULL;
    struct memory *memory = prover->setting.is_still ? prover->still : &prover->copy_or_fixed;
    return py_walker_take_chain(prover->walker, &subject, memory,
                                prover->setting.source->interpreter, task->frames);
}

enum task_verdict task_prover_read(struct task_prover *prover, uint64_t address,
                                   struct py_task *task, const struct snapshot **snapshot)
{
    struct reading reading = {address, task,
                              .wants_values = prover->setting.subject->value_budget > 0};
    prover->tasks_since_chance++;
    bool is_proved = read_from_pages(prover, &reading);
    if (!is_proved) {
        is_proved = read_from_copies(prover, &reading);
        prover->failures = is_proved ? 0 : prover->failures + 1;
        if (prover->tasks_since_chance >= TASKS_PER_CHANCE && reading.outcome == PY_TASK_READ)
            watch(prover, reading.witness.thread_state);
    }
    if (is_proved && reading.outcome == PY_TASK_READ && task->is_running)
        reading.snapshot = take_root(prover, task);
    *snapshot = reading.snapshot;
    if (!is_proved)
        return TASK_UNPROVED;
    if (reading.outcome == PY_TASK_UNREADABLE)
        return TASK_UNREADABLE;
    return reading.outcome == PY_TASK_READ ? TASK_PROVED : TASK_GONE;
}
