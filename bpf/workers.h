/* At the tick of a native thread, copies the Python threads that it may be working for
 * (worker_note.h). Which one that is, if any, the reader decides. */
#pragma once

#include "snapshot_current.h"

#define LOOKS_PER_TICK 16
/* Native threads are busy while their ticks are at most this many intervals apart. */
#define BUSY_INTERVALS 4
#define WORKER_SLOTS 1024
/* A Python thread has no frames for less than this as it starts, and as it ends. */
#define FRAMELESS_MOMENT 1000000
/* A worker's library is known from one stack that unwinds well, so few ticks bring one. */
#define FIRST_STACKS 2
#define LATER_STACK_EVERY 32

/* Userspace sets this once it can tell what was mapped at a tick. */
volatile __u32 follows_libraries;

static struct {
    __u32 owner, count;
} worker_ticks[WORKER_SLOTS];

static struct {
    __u32 tid, weight;
    __u64 since;
} frameless_spells[WORKER_SLOTS];

/* Changes if the state's thread leaves the instruction that it is at. Leaves the state, with its
 * frames located, in the walk. */
__noinline __u64 read_whereabouts(__u32 index, __u64 state)
{
    struct walk *walk = walk_at(index);
    if (!walk || !walk_read_state(walk, state))
        return 0;
    walk_locate_frames(walk);
    return mix_word(mix_word(walk->frame, walk_word(walk, walk->frame + walk->layout.frame_code)),
                    walk_word(walk, walk->frame + walk->layout.frame_position));
}

/* False when no thread needs a look. */
__noinline int begin_look(__u32 index)
{
    struct workspace *workspace = workspace_at(index);
    if (!workspace || !workspace->callers.wanted)
        return false;
    struct walk *walk = &workspace->walk;
    struct caller_search *search = &workspace->callers;
    walk_begin(walk, search->tick.pid, search->caller.tid, search->tick.image);
    walk->snapshot.time = search->tick.time;
    walk->snapshot.incarnation = search->tick.incarnation;
    walk->snapshot.flags = SNAPSHOT_IS_LOOK;
    search->whereabouts = read_whereabouts(index, search->wanted);
    if (!search->whereabouts)
        return false;
    adopt_state(index, search->wanted);
    /* Both would go by the current thread: by its registers, and by its page faults. */
    walk->collector.flag = 0;
    begin_frames(index, !walk->roots.is_embedded);
    walk->cursor = 0;
    return true;
}

/* After the frames. False when the thread is running, so that its registers cannot be had. */
__noinline int begin_look_at_stack(__u32 index)
{
    struct workspace *workspace = workspace_at(index);
    if (!workspace)
        return false;
    struct caller_search *search = &workspace->callers;
    search->has_new_code = workspace->walk.cursor;
    if (!look_is_still(search->stamp))
        return false;
    bpf_probe_read_kernel(&workspace->registers, sizeof(workspace->registers),
                          cpu_guess_saved_registers(search->caller.task, page_size));
    cpu_system_call(&workspace->registers, &workspace->walk.snapshot.call);
    return begin_native_state(index);
}

/* A look that moved is sent too, since it may have names. False when the ring had no room. */
__noinline int finish_look(__u32 index)
{
    struct workspace *workspace = workspace_at(index);
    if (!workspace)
        return false;
    struct walk *walk = &workspace->walk;
    struct caller_search *search = &workspace->callers;
    __u32 stamp = search->stamp;
    if (!look_is_still(stamp) || (__u32)caller_stamp(index) != stamp)
        stamp = read_whereabouts(index, search->wanted) == search->whereabouts ? LOOK_RUNNING
                                                                               : LOOK_MOVED;
    search->wanted = 0;
    walk->snapshot.weight = stamp;
    if (!send_snapshot(walk, search->has_new_code, search->has_new_code))
        return false;
    list_caller(search, stamp);
    struct known_caller *known = bpf_map_lookup_elem(&known_callers, &search->key);
    if (known && look_is_still(stamp)) {
        known->sent = stamp;
        known->state = walk->snapshot.thread_state;
    }
    return true;
}

static __always_inline bool look_at_next_caller(struct workspace *workspace)
{
    struct walk *walk = &workspace->walk;
    run_loop(workspace, LOOP_CALLERS);
    if (!begin_look(walk->index))
        return false;
    run_loop(workspace, LOOP_FRAMES);
    copy_values(workspace);
    if (begin_look_at_stack(walk->index))
        run_loop(workspace, LOOP_STACK);
    walk->cursor = 0;
    if (workspace->callers.has_new_code)
        run_loop(workspace, LOOP_OBJECTS);
    return finish_look(walk->index);
}

static __always_inline bool wants_worker_stack(const struct caller_search *search)
{
    __u32 tid = search->tick.tid;
    __u32 owner = search->note.born + tid + (search->tick.time >> RENEWAL_BITS);
    __typeof__(*worker_ticks) *ticks = &worker_ticks[tid % WORKER_SLOTS];
    __u32 count = ticks->owner == owner ? ticks->count + 1 : 0;
    ticks->owner = owner;
    ticks->count = count;
    return count < FIRST_STACKS || count % LATER_STACK_EVERY == 0;
}

/* Whether the thread is past its start, and has had no frames for longer than an end takes. A tick
 * may stand for much time, and a thread may wait between two, so both must show it. */
static __always_inline bool stays_frameless(const struct snapshot *tick)
{
    __typeof__(*frameless_spells) *spell = &frameless_spells[tick->tid % WORKER_SLOTS];
    if (CURRENT_TASK(se.sum_exec_runtime) < FRAMELESS_MOMENT)
        return false;
    if (spell->tid != tick->tid || spell->since < CURRENT_TASK(start_time)) {
        *spell = (__typeof__(*spell)){tick->tid, 0, tick->time};
        return false;
    }
    if (spell->weight < FRAMELESS_MOMENT)
        spell->weight += tick->weight;
    return spell->weight >= FRAMELESS_MOMENT && tick->time - spell->since >= FRAMELESS_MOMENT;
}

/* Tells userspace, once, of a process whose native threads are busy. True from then on. */
static __always_inline bool note_native_tick(struct target *target, const struct snapshot *tick,
                                             bool is_busy)
{
    target->native_tick = tick->time;
    if (!target->has_workers && stays_frameless(tick) && is_busy)
        target->has_workers = send_event(EVENT(RECORD_WORKERS, tick->pid), true);
    return target->has_workers && follows_libraries;
}

/* Of a tick whose thread has been identified. True when it is a worker's, and the search for its
 * callers is to be run. Nothing is added to a ring that is filling, where it would cost samples. */
__noinline int begin_worker(__u32 index)
{
    struct workspace *workspace = workspace_at(index);
    struct target *target =
        workspace ? bpf_map_lookup_elem(&targets, &workspace->walk.snapshot.pid) : 0;
    if (!target)
        return false;
    struct walk *walk = &workspace->walk;
    struct snapshot *tick = &walk->snapshot;
    bool is_busy =
        (__s64)(tick->time - target->native_tick) < (__s64)tick_interval * BUSY_INTERVALS;
    if (tick->thread_state) {
        if (is_busy && target->has_workers && ring_has_room(settings.ring_size / 2)) {
            tick->flags |= SNAPSHOT_BESIDE_WORKERS;
            walk->copy |= COPY_NATIVE;
        }
        return false;
    }
    if (tick->tid == tick->pid || tick->phase != PHASE_RUNNING ||
        !note_native_tick(target, tick, is_busy) || !ring_has_room(settings.ring_size / 2))
        return false;
    /* Among several interpreters, a state does not tell which thread runs it (walk_loan.h). */
    __u64 interpreter = walk_word(walk, walk->roots.interpreters);
    if (walk_word(walk, interpreter + walk->layout.interp_next))
        return false;
    struct caller_search *search = &workspace->callers;
    search->next = walk_word(walk, interpreter + walk->layout.interp_threads);
    search->salt = mix_word(walk->salt, tick->incarnation);
    search->node = search->wanted = search->note.count = search->note.is_complete = 0;
    bpf_probe_read_kernel(&search->tick, sizeof(*tick), tick);
    return true;
}

/* Brings the worker's own snapshot back, and adds the note. */
__noinline int finish_worker(__u32 index)
{
    struct workspace *workspace = workspace_at(index);
    if (!workspace)
        return false;
    struct walk *walk = &workspace->walk;
    struct caller_search *search = &workspace->callers;
    bpf_probe_read_kernel(&walk->snapshot, sizeof(walk->snapshot), &search->tick);
    load_saved_registers(&workspace->registers);
    search->note.ip = cpu_instruction_pointer(&workspace->registers);
    search->note.born = CURRENT_TASK(start_time);
    __u64 size = WORKER_NOTE_SIZE((__u64)search->note.count);
    struct copied_range *range = walk_open_range(walk, RANGE_WORKER, 0, size);
    PIN_VALUE(size);
    if (!range || size > sizeof(search->note))
        return false;
    bpf_probe_read_kernel(range + 1, size, &search->note);
    walk_close_range(walk, range, size);
    walk->snapshot.flags |= SNAPSHOT_OF_WORKER;
    walk->copy |= COPY_ALL_THREADS | (wants_worker_stack(search) ? COPY_NATIVE : 0);
    return true;
}

static __always_inline void look_for_callers(struct workspace *workspace)
{
    if (!begin_worker(workspace->walk.index))
        return;
#pragma clang loop unroll(disable)
    for (int i = 0; i < LOOKS_PER_TICK && look_at_next_caller(workspace); i++)
        continue;
    finish_worker(workspace->walk.index);
}
