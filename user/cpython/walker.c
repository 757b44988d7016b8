#include "cpython/walker.h"

#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/util.h"
#include "cpython/c_stack.h"
#include "cpython/strays.h"
#include "proc/copied.h"
#include "proc/stack_mappings.h"
#include "walk_phase.h"
#include "walk_program.h"
#include "walk_task.h"
#include "walk_thread.h"

/* A step of a scan costs that much less than one along the lists. */
#define SCAN_STEPS_PER_STATE 16
#define PROGRAM_STEPS_MOST 32768

struct py_walker {
    struct walk walk; /* first, so that it leads back here */
    const struct py_subject *subject;
    const struct copy_program *program;     /* which the walk's memos are of; or NULL */
    const struct user_registers *registers; /* or NULL */
    uint64_t stack_pointer;                 /* 0 when unknown */
    struct mappings_copier mappings;
    struct py_strays strays;
};

WALK_INLINE bool walk_read(struct walk *walk, void *to, __u32 size, __u64 from)
{
    return memory_read((struct memory *)walk->source, from, to, size);
}

WALK_INLINE const void *walk_peek(struct walk *walk, __u64 address, __u64 size)
{
    __u8 *copy = walk->arena + walk->peeked;
    if (size > PEEK_MOST || !walk_read(walk, copy, size, address))
        return NULL;
    walk->peeked += PEEK_MOST;
    return copy;
}

/* The process may run between two reads here, so nothing is remembered. */
WALK_INLINE void walk_recall_code(UNUSED struct walk *walk, UNUSED struct frame_copy *copy)
{
}

WALK_INLINE void walk_note_code(struct walk *walk, struct frame_copy *copy)
{
    copy->flags |= walk_site_verdict(walk, copy->identity) == SITE_NO ? 0 : COPY_IS_SITE;
}

WALK_INLINE const struct copy_program *walk_program(const struct walk *walk)
{
    static struct copy_program none;
    return ((const struct py_walker *)walk)->program ?: &none;
}

WALK_INLINE void walk_find_stack(struct walk *walk)
{
    const struct py_walker *walker = (const struct py_walker *)walk;
    if (walker->stack_pointer) {
        walk_stack_from_pointer(walk, walker->stack_pointer);
        return;
    }
    struct py_c_stack stack =
        py_c_stack_guess(walker->subject, &walk->snapshot, (struct memory *)walk->source);
    walk->scan.low = stack.low;
    walk->scan.high = stack.high;
    walk->scan.certain = stack.certain;
    walk->scan.is_guess = true;
}

static uint64_t interpreter_key(const struct walk *walk)
{
    return mix_word(walk->salt, walk->snapshot.interpreter);
}

WALK_INLINE bool walk_may_trust_guess(struct walk *walk)
{
    struct py_walker *walker = (struct py_walker *)walk;
    return !walker->stack_pointer &&
           !py_strays_are_possible(&walker->strays, walker->subject->pid, interpreter_key(walk));
}

WALK_INLINE bool walk_keeps_in_register(struct walk *walk, __u64 one, __u64 other)
{
    const struct py_walker *walker = (const struct py_walker *)walk;
    return walker->registers && registers_preserve(walker->registers, one, other);
}

struct py_walker *py_walker_create(void)
{
    return xcalloc(1, sizeof(struct py_walker));
}

void py_walker_destroy(struct py_walker *walker)
{
    if (walker)
        mappings_copier_deinit(&walker->mappings);
    free(walker);
}

static void aim(struct walk *walk, const struct py_runtime *runtime, struct memory *memory)
{
    walk->layout = runtime->layout.walk;
    walk->roots = runtime->roots;
    walk->source = (uintptr_t)memory;
}

static struct walk *begin(struct py_walker *walker, const struct py_subject *subject,
                          struct memory *memory, const struct user_registers *registers)
{
    struct walk *walk = &walker->walk;
    walker->subject = subject;
    if (walker->program != subject->program)
        memset(walk->run.memos, 0, sizeof(walk->run.memos));
    walker->program = subject->program;
    walker->registers = registers;
    bool has_pointer = registers && registers->known >> REGISTER_SP & 1;
    walker->stack_pointer = has_pointer ? registers->value[REGISTER_SP] : 0;
    aim(walk, subject->runtime, memory);
    walk_begin(walk, subject->pid, subject->tid, subject->image);
    walk->snapshot.time = clock_now();
    walk->snapshot.incarnation = subject->incarnation;
    walk->snapshot.ident = subject->ident;
    return walk;
}

static void place_state(struct walk *walk, uint64_t state)
{
    if (state && walk_read_state(walk, state))
        walk_loan_examine(walk, state);
    while (walk_is_scanning(walk))
        walk_loan_scan(walk);
}

/* `outer` is a state of the thread's own that must lie further out, or 0. */
static bool runs_state(struct walk *walk, uint64_t state, uint64_t outer)
{
    walk_loan_open(walk);
    place_state(walk, outer);
    place_state(walk, state);
    return walk->loan.proven == state;
}

bool py_walker_runs_state(struct py_walker *walker, const struct py_subject *subject,
                          struct memory *memory, const struct user_registers *registers,
                          uint64_t state)
{
    struct walk *walk = begin(walker, subject, memory, registers);
    /* Only a search can be misled by what earlier calls have left. */
    return runs_state(walk, state, HAS_FIELD(walk, thread_cframe) ? 0 : subject->state);
}

bool py_walker_is_lendable(struct py_walker *walker, const struct py_subject *subject,
                           struct memory *memory)
{
    struct walk *walk = begin(walker, subject, memory, NULL);
    return subject->state && walk_read_state(walk, subject->state) && walk_is_lendable(walk) &&
           walk_locate_frames(walk);
}

static uint64_t find_state(struct walk *walk, uint64_t guess)
{
    if (walk_try_state(walk, guess) == RANK_CERTAIN)
        return guess;
    walk_search_begin(walk);
    for (int left = MAX_THREAD_STATES * SCAN_STEPS_PER_STATE; left > 0 && walk_search_step(walk);)
        left -= walk->loan.is_on && walk_is_scanning(walk) ? 1 : SCAN_STEPS_PER_STATE;
    return walk_try_state(walk, walk->best) >= RANK_HAS_FRAMES ? walk->best : 0;
}

static uint64_t load_state(struct walk *walk, const struct py_subject *subject)
{
    if (subject->find_state)
        return subject->ident ? find_state(walk, subject->state) : 0;
    if (!subject->state)
        return 0;
    if (!walk_read_state(walk, subject->state)) {
        walk->snapshot.flags |= SNAPSHOT_BROKEN;
        return 0;
    }
    /* A borrowed state may have changed hands since it was listed. */
    if (!walk_locate_frames(walk) ||
        (subject->creator && subject->tid && !runs_state(walk, subject->state, 0)))
        walk->frame = walk->snapshot.outer_frame = 0;
    return subject->state;
}

void py_walker_add_range(struct py_walker *walker, enum range_kind kind, const void *bytes,
                         size_t size)
{
    struct copied_range *range = walk_open_range(&walker->walk, kind, 0, size);
    if (!range)
        return;
    memcpy(range + 1, bytes, size);
    walk_close_range(&walker->walk, range, size);
}

static void copy_native_state(struct py_walker *walker, const struct user_registers *registers)
{
    struct walk *walk = &walker->walk;
    py_walker_add_range(walker, RANGE_REGISTERS, registers, sizeof(*registers));
    walk_stack_begin(walk, registers->value[REGISTER_SP], walk->snapshot.ident);
    while (walk_stack_step(walk))
        continue;
}

/* An empty range says that none are known. */
static void copy_mappings(struct py_walker *walker, struct memory *memory)
{
    const uint8_t *bytes = mappings_copy(&walker->mappings, &walker->walk.snapshot, memory);
    size_t size =
        walk_room(&walker->walk, PAGE_BYTES + array_length(bytes)) ? array_length(bytes) : 0;
    py_walker_add_range(walker, RANGE_MAPPINGS, size ? (const void *)bytes : "", size);
}

static void run_program(struct walk *walk)
{
    int left = walk_program_begin(walk) ? PROGRAM_STEPS_MOST : 0;
    while (left-- > 0 && walk_program_step(walk))
        continue;
    left = walk_running_begin(walk) ? PROGRAM_STEPS_MOST : 0;
    while (left-- > 0 && walk_running_step(walk))
        continue;
}

static bool has_equal(struct cursor ranges, const struct copied_range *wanted)
{
    for (const struct copied_range *range; (range = snapshot_next_range(&ranges));)
        if (range->size == wanted->size && memcmp(range, wanted, sizeof(*range) + range->size) == 0)
            return true;
    return false;
}

void py_walker_confirm_values(struct py_walker *walker, struct memory *afresh)
{
    struct walk *walk = &walker->walk;
    struct snapshot *snapshot = &walk->snapshot;
    struct cursor first = snapshot_ranges(snapshot);
    uint32_t size = snapshot->size, was_cut = snapshot->flags & SNAPSHOT_VALUES_CUT;
    uint64_t source = walk->source;
    walk->source = (uintptr_t)afresh;
    run_program(walk);
    struct cursor second = cursor_over((const char *)snapshot + size, snapshot->size - size);
    for (const struct copied_range *range; (range = snapshot_next_range(&first));)
        if ((range->kind == RANGE_COPIED_VALUE || range->kind == RANGE_TASK) &&
            !has_equal(second, range))
            ((struct copied_value *)range_bytes(range))->outcome = VALUE_UNREADABLE;
    walk->source = source;
    snapshot->size = size;
    snapshot->flags |= was_cut;
}

struct snapshot *py_walker_take(struct py_walker *walker, const struct py_subject *subject,
                                struct memory *memory, const struct user_registers *registers)
{
    struct walk *walk = begin(walker, subject, memory, registers);
    uint64_t state = load_state(walk, subject);
    if (state) {
        walk_adopt_state(walk, state);
        if (walk->snapshot.flags & SNAPSHOT_ATTACHED && !walk->collector.flag)
            py_strays_note_clear(&walker->strays, interpreter_key(walk));
        walk->frame = subject->frame ?: walk->frame;
        walk_frames_begin(walk);
        while (walk_frames_step(walk))
            continue;
        run_program(walk);
    } else if (subject->tid == subject->pid) {
        walk_note_phase(walk);
    }
    if (subject->copy & COPY_NATIVE && registers && registers->known)
        copy_native_state(walker, registers);
    if (subject->copy & COPY_MAPPINGS && registers && registers->known)
        copy_mappings(walker, memory);
    return &walk->snapshot;
}

static void copy_listed_frames(struct walk *walk, const uint64_t *frames)
{
    walk->window_start = walk->window_end = walk->chunk = walk->chunk_end = 0;
    walk->chunk_previous = 0;
    walk_jit_begin(walk);
    array_each(frame, frames) {
        walk->frame = *frame;
        if (walk->snapshot.flags & (SNAPSHOT_TRUNCATED | SNAPSHOT_BROKEN) || !walk->frame)
            break;
        walk_frames_step(walk);
    }
    /* A greenlet's are on a data stack of its own. */
    for (size_t i = 0; i < walk->snapshot.frame_count; i++)
        walk->frames[i].flags &= ~COPY_OFF_STACK;
}

struct snapshot *py_walker_take_chain(struct py_walker *walker, const struct py_subject *subject,
                                      struct memory *memory, uint64_t interpreter,
                                      const uint64_t *frames)
{
    struct walk *walk = begin(walker, subject, memory, NULL);
    struct snapshot *snapshot = &walk->snapshot;
    snapshot->flags = SNAPSHOT_OF_TASK;
    snapshot->activity = ACTIVITY_ASLEEP;
    snapshot->interpreter = interpreter;
    walk_incarnate(walk, snapshot->incarnation + walk_interpreter_id(walk, interpreter));
    walk->collector = (struct collector_search){0};
    memset(walk->thread, 0, sizeof(walk->thread));
    copy_listed_frames(walk, frames);
    run_program(walk);
    return snapshot;
}

uint64_t py_walker_identify(struct py_walker *walker, const struct py_runtime *runtime,
                            const struct snapshot *like, struct memory *memory, uint64_t address)
{
    struct walk *walk = &walker->walk;
    aim(walk, runtime, memory);
    walk_begin(walk, like->pid, like->tid, like->image);
    walk_incarnate(walk, like->incarnation);
    return walk_load_code(walk, address) ? 0 : walk->last_identity;
}
