/* Copies the name of the asyncio task that the thread is running.
 *
 * Nothing leads from a frame to its task. From 3.14 the thread state names it, and before that a
 * dict in _asyncio has one for each loop. Either only gives a candidate: it counts if its
 * coroutine's frame is one of the snapshot's, so what is remembered can only save time. */
#pragma once

#include "walk_values.h"

#define TASKS_SINCE 308
#define MODULES_SEARCHED_MOST 8000
#define CANDIDATES_MOST 1024
#define FRAMES_PER_STEP 8
_Static_assert(SNAPSHOT_MAX_FRAMES % FRAMES_PER_STEP == 0, "a step stays within the frames");

/* After its header a Context has the one before it, its variables and its weak references. */
#define CONTEXT_ENTERED (3 * WORD_SIZE)
/* A task has these side by side. */
#define TASK_NAME WORD_SIZE
#define TASK_CONTEXT (2 * WORD_SIZE)

/* Once the frames are copied. False when there is no task to look for. */
WALK_INLINE bool walk_running_begin(struct walk *walk)
{
    if (!WALK_USES(walk, OP_RUNNING_TASK))
        return false;
    walk->run.running.stage = RUNNING_START;
    return walk->layout.version >= TASKS_SINCE && walk->snapshot.thread_state;
}

WALK_INLINE void walk_open_dict(struct walk *walk, __u64 dict, __u64 most, enum running_stage stage)
{
    struct entry_search *entries = &walk->run.entries;
    entries->count = 0;
    walk_enter_dict(walk, dict);
    entries->left = entries->count < most ? entries->count : most;
    walk->run.running.stage = stage;
}

WALK_INLINE void walk_try_task(struct walk *walk, __u64 task)
{
    struct running_search *search = &walk->run.running;
    __u64 type = walk_word(walk, task + walk->layout.object_type);
    search->task = task;
    search->task_size = walk_word(walk, type + walk->layout.type.basic_size);
    search->tried = 0;
    search->stage = RUNNING_COROUTINE;
}

/* What is remembered of sys.modules holds until the next import. */
WALK_INLINE bool walk_modules_begin(struct walk *walk)
{
    struct program_run *run = &walk->run;
    __u64 modules = walk_word(walk, walk->snapshot.interpreter + walk->layout.interp_modules);
    walk_open_dict(walk, modules, MODULES_SEARCHED_MOST, RUNNING_MODULE);
    run->running.memo_key = mix_word(mix_word(walk->salt, run->entries.keys), run->entries.count);
    run->index = run->running.module_hint;
    run->is_unsure = false;
    const struct memo *memo = walk_memo(walk, run->running.memo_key);
    if (memo->key != run->running.memo_key)
        return run->entries.count;
    run->object = memo->value;
    run->running.stage = RUNNING_LOOPS;
    return run->object;
}

/* Each step of a task is made in an entered Context, which spares most other ticks the search. */
WALK_INLINE bool walk_running_start(struct walk *walk)
{
    const struct walk_layout *layout = &walk->layout;
    __u64 state = walk->snapshot.thread_state;
    __u64 context = walk->run.running.context = walk_word(walk, state + layout->thread_context);
    if (!context || !(__u32)walk_word(walk, context + layout->object.payload + CONTEXT_ENTERED))
        return false;
    if (!HAS_FIELD(walk, thread_running_task))
        return walk_modules_begin(walk);
    __u64 task = walk_word(walk, state + layout->thread_running_task);
    walk->run.entries.left = 0;
    if (task)
        walk_try_task(walk, task);
    return task;
}

/* Compares one key, of sys.modules and then of the module. */
WALK_INLINE bool walk_module_step(struct walk *walk)
{
    struct program_run *run = &walk->run;
    struct running_search *search = &run->running;
    bool is_in_module = search->stage == RUNNING_DICT;
    if (!run->entries.left--) {
        /* A module that lacks the dict is still being made. */
        if (!is_in_module && !run->is_unsure)
            *walk_memo(walk, search->memo_key) = (struct memo){search->memo_key, 0};
        return false;
    }
    __u64 index = run->index < run->entries.count ? run->index : 0;
    __u64 slot = run->entries.first_key + index * run->entries.stride, key = walk_word(walk, slot);
    __u64 name = is_in_module ? walk_program(walk)->tasks_dict : walk_program(walk)->tasks_module;
    run->index = index + 1;
    if (!key || !walk_text_is(walk, key, name))
        return true;
    run->object = walk_word(walk, slot + WORD_SIZE);
    if (is_in_module && run->object) {
        *walk_memo(walk, search->memo_key) = (struct memo){search->memo_key, run->object};
        search->stage = RUNNING_LOOPS;
    } else if (run->object) {
        search->module_hint = index;
        run->index = 0;
        walk_open_dict(walk, walk_word(walk, run->object + walk->layout.object.payload),
                       KEYS_SEARCHED_MOST, RUNNING_DICT);
    }
    return true;
}

/* From the newest: where a task runs a loop of its own, the inner loop's task is the one. */
WALK_INLINE bool walk_candidate_step(struct walk *walk)
{
    struct entry_search *entries = &walk->run.entries;
    if (!entries->left--)
        return false;
    __u64 slot = entries->first_key + --entries->count * entries->stride;
    __u64 task = walk_word(walk, slot + WORD_SIZE);
    if (task)
        walk_try_task(walk, task);
    return true;
}

WALK_INLINE void walk_seek_frame(struct walk *walk, __u64 frame)
{
    struct running_search *search = &walk->run.running;
    search->sought = frame;
    search->frames_left = walk->snapshot.frame_count;
    search->stage = frame ? RUNNING_FRAMES : RUNNING_CANDIDATE;
}

/* Tries one word of the task, starting at the one that last had a coroutine in such a build. No
 * header has a task's layout, and _asyncio need not be loaded when a process is found. */
WALK_INLINE void walk_coroutine_step(struct walk *walk)
{
    struct program_run *run = &walk->run;
    struct running_search *search = &run->running;
    const struct walk_layout *layout = &walk->layout;
    __u8 *hint = &search->word_hints[(layout->version + layout->object.payload) % BUILD_HINTS];
    __u64 word = search->tried ? search->tried : *hint, offset = word * WORD_SIZE;
    if (++search->tried > TASK_WORDS)
        search->stage = RUNNING_CANDIDATE;
    if (offset <= layout->object.payload || offset + TASK_CONTEXT >= search->task_size)
        return;
    __u64 coroutine = walk_word(walk, search->task + offset);
    if (coroutine < PAGE_BYTES || coroutine % WORD_SIZE)
        return;
    run->type = walk_word(walk, coroutine + layout->object_type);
    run->type_flags = 0;
    __u64 name = walk_type_name(walk);
    if (name != NAME_OF_COROUTINE && name != NAME_OF_GENERATOR)
        return;
    *hint = word;
    search->slot = search->task + offset;
    __u64 frame = coroutine + layout->coroutine.frame;
    search->root = layout->frame_style == FRAMES_ON_HEAP ? walk_word(walk, frame) : frame;
    search->is_elsewhere = false;
    walk_seek_frame(walk, search->root);
}

/* A greenlet's frames do not lead to the coroutine that switched to it. It works for the task if it
 * has the task's Context, and that coroutine has callers which are not the snapshot's: one that is
 * only being entered or left has those. The first may be the evaluator's own, still unlinked. */
WALK_INLINE void walk_try_elsewhere(struct walk *walk)
{
    struct running_search *search = &walk->run.running;
    __u64 previous = walk->layout.frame_previous;
    bool has_context = walk_word(walk, search->slot + TASK_CONTEXT) == search->context;
    __u64 caller = has_context ? walk_word(walk, search->root + previous) : 0;
    search->is_elsewhere = true;
    walk_seek_frame(walk, caller ? walk_word(walk, caller + previous) ?: caller : 0);
}

/* Looks at a few frames, from the outermost. */
WALK_INLINE bool walk_meets_frame(struct walk *walk)
{
    struct running_search *search = &walk->run.running;
    __u64 end = search->frames_left, first = (end - 1) & ~(FRAMES_PER_STEP - 1ULL);
    search->frames_left = first;
    PIN_VALUE(first);
    if (first > SNAPSHOT_MAX_FRAMES - FRAMES_PER_STEP)
        return false;
    const struct frame_copy *copies = walk_frame_at(walk, first);
    for (__u64 i = 0; i < FRAMES_PER_STEP; i++)
        if (copies[i].address == search->sought && first + i < end)
            return true;
    return false;
}

WALK_INLINE void walk_root_step(struct walk *walk)
{
    struct running_search *search = &walk->run.running;
    walk->run.slot = search->slot + TASK_NAME;
    if (!search->frames_left && search->is_elsewhere)
        search->stage = RUNNING_TEXT;
    else if (!search->frames_left)
        walk_try_elsewhere(walk);
    else if (walk_meets_frame(walk))
        search->stage = search->is_elsewhere ? RUNNING_CANDIDATE : RUNNING_TEXT;
}

/* Of the object in `slot`. From 3.12 a default name is a number. */
WALK_INLINE bool walk_running_text_step(struct walk *walk)
{
    struct program_run *run = &walk->run;
    run->object = walk_word(walk, run->slot);
    run->type = walk_word(walk, run->object + walk->layout.object_type);
    run->type_flags = walk_word(walk, run->type + walk->layout.type.flags);
    run->value = (struct copied_value){.outcome = VALUE_OTHER_TYPE};
    run->depth = 0;
    if (run->type_flags & PY_TYPE_UNICODE)
        walk_give_text(walk);
    else if (run->type_flags & PY_TYPE_LONG)
        walk_give(walk, walk_load_number(walk), 0, sizeof(run->number));
    run->running.stage = RUNNING_REPORT;
    return run->value.outcome < VALUE_UNSET;
}

WALK_INLINE bool walk_running_report_step(struct walk *walk)
{
    struct program_run *run = &walk->run;
    struct running_search *search = &run->running;
    struct copied_range *range = walk_open_range(walk, RANGE_TASK, search->task,
                                                 sizeof(struct copied_task) + VALUE_BYTES_MOST);
    if (!range)
        return false;
    struct copied_task *copied = (struct copied_task *)(range + 1);
    bool is_nested = walk_word(walk, search->slot + TASK_CONTEXT) != search->context;
    *copied = (struct copied_task){run->value, search->root, is_nested};
    if (!walk_copy_content(walk, copied + 1))
        return false;
    walk_close_range(walk, range, sizeof(*copied) + run->content_size);
    if (!search->is_elsewhere)
        return false;
    const struct walk_layout *layout = &walk->layout;
    run->slot = walk_reference(walk, search->root + layout->frame_code) +
                (HAS_FIELD(walk, code_qualname) ? layout->code_qualname : layout->code_name);
    search->is_elsewhere = false;
    search->stage = RUNNING_TEXT;
    return true;
}

/* False when the search is over. */
WALK_INLINE bool walk_running_step(struct walk *walk)
{
    __u64 stage = walk->run.running.stage;
    if (stage == RUNNING_START)
        return walk_running_start(walk);
    if (stage == RUNNING_CANDIDATE)
        return walk_candidate_step(walk);
    if (stage == RUNNING_TEXT)
        return walk_running_text_step(walk);
    if (stage == RUNNING_REPORT)
        return walk_running_report_step(walk);
    if (stage == RUNNING_LOOPS)
        walk_open_dict(walk, walk->run.object, CANDIDATES_MOST, RUNNING_CANDIDATE);
    else if (stage == RUNNING_COROUTINE)
        walk_coroutine_step(walk);
    else if (stage == RUNNING_FRAMES)
        walk_root_step(walk);
    else
        return walk_module_step(walk);
    return true;
}
