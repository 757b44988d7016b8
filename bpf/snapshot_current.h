/* Takes a snapshot of the current thread and sends it.
 *
 * The verifier checks a global function once, however often it is called, but a loop once for each
 * turn. So there is one loop, of three short ones around a global step, and it serves every
 * purpose. That loads in milliseconds and needs no bpf_loop.
 */
#pragma once

#include "caller_search.h"
#include "current_stack.h"
#include "descriptors.h"
#include "embedders.h"
#include "known_code.h"
#include "spans.h"
#include "variables.h"
#include "walk_phase.h"
#include "walk_program.h"
#include "walk_task.h"
#include "walk_thread.h"

#define REPEATS 20
/* A thread that had no frames searches only the newest states, until this much time has passed. */
#define FULL_SEARCH_INTERVAL 50000000

/* A string or a bytes object, to the byte after its content. */
WALK_APART(copy_text, object, is_text)
{
    struct text_header header;
    if (!walk_read(walk, &header, sizeof(header), object + walk->layout.text_length))
        return false;
    return walk_copy_range(walk, object,
                           walk_content_end(walk, object, &header, is_text) + 1 - object) != 0;
}

/* Names travel with the first snapshot that needs them: by the time that it is read, the code
 * object may have been freed, or the process may be gone. */
static __always_inline void copy_names(struct walk *walk, __u64 address)
{
    const __u8 *code = walk_copy_range(walk, address, walk->layout.code_read_size);
    if (!code)
        return;
    copy_text(walk, CODE_WORD(walk, code, code_name), true);
    copy_text(walk, CODE_WORD(walk, code, code_filename), true);
    if (HAS_FIELD(walk, code_qualname))
        copy_text(walk, CODE_WORD(walk, code, code_qualname), true);
    copy_text(walk, CODE_WORD(walk, code, code_lines), false);
}

/* `cursor` is the frame's index. */
static __always_inline bool copy_next_objects(struct walk *walk)
{
    __u64 index = walk->cursor++;
    PIN_VALUE(index);
    if (index >= SNAPSHOT_MAX_FRAMES || index > walk->last_new)
        return false;
    const struct frame_copy *copy = walk_frame_at(walk, index);
    if (copy->flags & COPY_CODE_IS_NEW)
        copy_names(walk, copy->code);
    return true;
}

__noinline int program_step(__u32 index)
{
    struct walk *walk = walk_at(index);
    return walk && WALK_USES(walk, OP_LOCAL) && walk_program_step(walk);
}

__noinline int task_step(__u32 index)
{
    struct walk *walk = walk_at(index);
    return walk && WALK_USES(walk, OP_RUNNING_TASK) && walk_running_step(walk);
}

/* False when the loop is over. */
__noinline int step(__u32 index)
{
    struct workspace *workspace = workspace_at(index);
    if (!workspace)
        return false;
    if (workspace->walk.loop == LOOP_FRAMES)
        return walk_frames_step(&workspace->walk);
    if (workspace->walk.loop == LOOP_PROGRAM)
        return program_step(index);
    if (WALK_USES(&workspace->walk, OP_RUNNING_TASK) && workspace->walk.loop == LOOP_TASK)
        return task_step(index);
    if (workspace->walk.loop == LOOP_SEARCH)
        return walk_search_step(&workspace->walk);
    if (workspace->walk.loop == LOOP_OBJECTS)
        return copy_next_objects(&workspace->walk);
    if (settings.copy & COPY_LOCALS && workspace->walk.loop == LOOP_VARIABLES)
        return copy_next_variable(&workspace->walk);
    if (settings.copy & COPY_WORKERS && workspace->walk.loop == LOOP_CALLERS)
        return search_callers(index);
    return settings.copy & (COPY_NATIVE | COPY_WORKERS) && walk_stack_step(&workspace->walk);
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define DEFINE_REPEAT(name, body, times)                                                           \
    __noinline int name(__u32 index)                                                               \
    {                                                                                              \
        _Pragma("clang loop unroll(disable)") for (int i = 0; i < (times);                         \
                                                   i++) if (!body(index)) return false;            \
        return true;                                                                               \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_REPEAT(some_steps, step, REPEATS)
DEFINE_REPEAT(many_steps, some_steps, REPEATS)
DEFINE_REPEAT(all_steps, many_steps, MAX_THREAD_STATES / (REPEATS * REPEATS) + 1)

static __always_inline void run_loop(struct workspace *workspace, enum loop loop)
{
    workspace->walk.loop = loop;
    all_steps(workspace->walk.index);
}

__noinline int try_state(__u32 index, __u64 state)
{
    struct walk *walk = walk_at(index);
    return walk ? walk_try_state(walk, state) : RANK_NONE;
}

/* Gives the current thread's state if it has frames, and leaves it in the walk; else 0. */
static __always_inline __u64 find_state(struct walk *walk, bool *is_new)
{
    struct snapshot *snapshot = &walk->snapshot;
    struct state_hint *hint = &state_hints[snapshot->tid & (STATE_HINT_SLOTS - 1)];
    __u64 hinted = hint->state;
    int rank = try_state(walk->index, hinted);
    if (rank == RANK_CERTAIN)
        return hinted;

    __u64 owner = snapshot->ident ^ walk->salt;
    bool lately_frameless = rank != RANK_HAS_FRAMES && hint->ident == owner &&
                            snapshot->time - hint->searched < FULL_SEARCH_INTERVAL;
    walk_search_begin(walk);
    walk->loop = LOOP_SEARCH;
    if (!lately_frameless || (some_steps(walk->index) && walk->loan.is_likely)) {
        all_steps(walk->index);
        hint->ident = owner;
        hint->searched = snapshot->time;
    }
    __u64 best = walk->best;
    if (best)
        hint->state = best;
    if (walk->best_rank < RANK_HAS_FRAMES)
        return 0;
    *is_new = best != hinted;
    hint->searched = 0;
    return try_state(walk->index, best) >= RANK_HAS_FRAMES ? best : 0;
}

__noinline int adopt_state(__u32 index, __u64 state)
{
    struct walk *walk = walk_at(index);
    if (walk)
        walk_adopt_state(walk, state);
    return 0;
}

__noinline int begin_frames(__u32 index, __u32 may_recall_code)
{
    struct walk *walk = walk_at(index);
    if (!walk)
        return 0;
    __u64 epoch = walk_code_epoch(walk);
    walk->epoch = epoch && may_recall_code
                      ? mix_word(known_code_salt(walk), epoch << 32 | seen_code_clearings)
                      : 0;
    walk_frames_begin(walk);
    return 0;
}

static __always_inline void copy_values(struct workspace *workspace)
{
    if (walk_program_begin(&workspace->walk))
        run_loop(workspace, LOOP_PROGRAM);
    if (walk_running_begin(&workspace->walk))
        run_loop(workspace, LOOP_TASK);
}

static __always_inline void copy_frames(struct workspace *workspace)
{
    begin_frames(workspace->walk.index, true);
    run_loop(workspace, LOOP_FRAMES);
    copy_values(workspace);
}

/* Goes by the workspace's registers. False when there is no room. */
__noinline int begin_native_state(__u32 index)
{
    struct workspace *workspace = workspace_at(index);
    if (!workspace)
        return false;
    struct walk *walk = &workspace->walk;
    struct copied_range *range =
        walk_open_range(walk, RANGE_REGISTERS, 0, sizeof(struct user_registers));
    if (!range)
        return false;
    struct user_registers *registers = (struct user_registers *)(range + 1);
    cpu_user_registers(&workspace->registers, registers);
    walk_close_range(walk, range, sizeof(*registers));

    /* The C library puts a thread's own record just above its stack. */
    __u64 pointer = registers->value[REGISTER_SP];
    struct task_struct *task = current_task();
    __u64 top = walk->snapshot.ident > pointer ? walk->snapshot.ident
                                               : BPF_CORE_READ(task, mm, start_stack);
    walk_stack_begin(walk, pointer, top);
    return true;
}

static __always_inline void copy_native_state(struct workspace *workspace)
{
    load_saved_registers(&workspace->registers);
    if (begin_native_state(workspace->walk.index))
        run_loop(workspace, LOOP_STACK);
}

static __always_inline void copy_kernel_stack(void *context, struct walk *walk)
{
    const __u32 most = SNAPSHOT_MAX_KERNEL_FRAMES * sizeof(__u64);
    struct copied_range *range = walk_open_range(walk, RANGE_KERNEL, 0, most);
    long size = range ? bpf_get_stack(context, range + 1, most, 0) : 0;
    if (size > 0)
        walk_close_range(walk, range, size);
}

/* Fills in the snapshot's ids and time. */
static __always_inline void snapshot_begin(struct workspace *workspace, const struct target *target,
                                           __u32 pid, __u64 now)
{
    struct walk *walk = &workspace->walk;
    walk->layout = target->layout;
    walk->roots = target->roots;
    walk->copy = settings.copy;
    walk_begin(walk, pid, current_tid(), target->image);
    walk->snapshot.time = now;
    walk->snapshot.incarnation = target->incarnation;
    walk->snapshot.ident = cpu_thread_pointer();
    bpf_get_current_comm(walk->snapshot.thread_name, THREAD_NAME_SIZE);
    current_system_call(&walk->snapshot.call);
    if (walk->snapshot.call.number != NO_SYSCALL)
        walk->snapshot.flags |= SNAPSHOT_IN_SYSCALL;
}

/* Gives the state if it has frames. C code can hold the GIL without any. */
static __always_inline __u64 identify_thread(struct walk *walk, bool *is_new)
{
    /* Some kernels let an exiting task's memory be read while it is being taken apart. */
    if (!CURRENT_TASK(mm)) {
        walk->snapshot.phase = PHASE_ENDED;
        return 0;
    }
    walk->best = 0;
    __u64 state = walk->snapshot.ident ? find_state(walk, is_new) : 0;
    if (state) {
        adopt_state(walk->index, state);
        return state;
    }
    if (try_state(walk->index, walk->best) == RANK_FRAMELESS)
        walk->snapshot.flags |= walk_gil_flags(walk, walk->best);
    walk_note_phase(walk);
    return 0;
}

/* True when there is code that the reader has not seen. */
static __always_inline bool copy_stacks(void *context, struct workspace *workspace, __u64 state)
{
    struct walk *walk = &workspace->walk;
    walk->cursor = 0;
    if (state)
        copy_frames(workspace);
    bool has_new_code = walk->cursor;
    if (context && settings.copy & COPY_KERNEL)
        copy_kernel_stack(context, walk);
    if (settings.copy & (COPY_NATIVE | COPY_WORKERS) && walk->copy & COPY_NATIVE)
        copy_native_state(workspace);
    walk->cursor = 0;
    if (has_new_code)
        run_loop(workspace, LOOP_OBJECTS);
    walk->cursor = 0;
    if (state && settings.copy & COPY_LOCALS)
        run_loop(workspace, LOOP_VARIABLES);
    return has_new_code;
}

/* False when the ring had no room. */
WALK_APART(send_snapshot, has_new_code, urgent)
{
    __u64 size = walk->snapshot.size;
    PIN_VALUE(size);
    bool refused = refuses_first_names && has_new_code && !unsent_names;
    bool sent =
        !refused && size <= SNAPSHOT_MAX_SIZE && ring_send_snapshot(&walk->snapshot, size, urgent);
    if (!sent && has_new_code)
        void_sent_names();
    return sent;
}

/* In workers.h, which builds on this file. */
static __always_inline void look_for_callers(struct workspace *workspace);

/* A thread whose stack is not wanted still sends the header, so that its time is accounted for.
 * False when the ring had no room. */
static __always_inline bool snapshot_finish(void *context, struct workspace *workspace,
                                            bool is_tick)
{
    struct walk *walk = &workspace->walk;
    if (!ring_has_room(SNAPSHOT_MAX_SIZE))
        return false;
    bool is_new_thread = false;
    __u64 state = identify_thread(walk, &is_new_thread);
    if (is_tick && settings.copy & COPY_WORKERS)
        look_for_callers(workspace);
    bool is_wanted = walk_is_wanted(walk);
    bool has_new_code = is_wanted && copy_stacks(context, workspace, state);
    if (copies_descriptors && !is_tick && is_wanted)
        copy_descriptor(walk->index);
    /* The reader probes new files' paths, and fetches what did not fit, while the process lives. */
    bool urgent = has_new_code || (is_wanted && is_new_thread && settings.wake_for_threads);
    return send_snapshot(walk, has_new_code, urgent);
}
