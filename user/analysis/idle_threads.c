#include "analysis/idle_threads.h"

#include "base/hash.h"
#include "base/text.h"
#include "base/util.h"
#include "profile/names.h"

#define IDLE_SHARE 0.99
#define SERVER_SHARE 0.5

static bool is_in(const struct profile *profile, const struct frame *frame, const char *file)
{
    return text_equal(text_base_name(profile_string(profile, frame->file)), file);
}

/* Where a profile does not name its threads, they are told by the function that they were started
 * with. */
static uint64_t thread_key(const struct profile *profile, const struct sample *sample)
{
    const struct origin *origin = profile_origin(profile, sample->origin);
    uint64_t key[] = {origin->pid, origin->tid, 0, 0};
    struct stack stack = profile_stack(profile, sample->stack);
    for (size_t i = 0; i < stack.depth && !origin->tid; i++) {
        const struct frame *frame = profile_frame(profile, stack.frames[i]);
        if (frame->kind == FRAME_PROCESS || frame->kind == FRAME_THREAD)
            key[2] = stack.frames[i];
        if (frame->kind == FRAME_PYTHON && !is_in(profile, frame, "threading.py"))
            key[3] = (uint64_t)frame->file << 32 | frame->name;
        if (frame->kind == FRAME_THREAD || key[3])
            break;
    }
    return hash_bytes(key, sizeof(key));
}

/* "" when the stack does not say. */
static const char *wait_of(const struct profile *profile, struct stack stack)
{
    const struct frame *leaf =
        profile_frame(profile, stack.depth ? stack.frames[stack.depth - 1] : 0);
    return profile_string(profile, leaf->kind == FRAME_WAIT ? leaf->name : 0);
}

/* Not for a CPU or the GIL, which it needs because it has work. Folded files have no states. */
static bool is_asleep(const struct profile *profile, const struct sample *sample)
{
    const char *name = wait_of(profile, profile_stack(profile, sample->stack));
    if (!*name)
        return sample->state == THREAD_WAITING;
    return !text_equal(name, "[gil wait]") && !text_equal(name, RUNNABLE_NAME) &&
           !text_equal(name, THROTTLED_NAME);
}

/* Such time says how busy the others are, and nothing of this thread. */
static bool is_queued(const struct profile *profile, const struct sample *sample)
{
    return !is_asleep(profile, sample) &&
           (sample->state == THREAD_RUNNABLE || sample->state == THREAD_WAITING_GIL ||
            *wait_of(profile, profile_stack(profile, sample->stack)));
}

/* A main thread's one long wait is what the program is slow for, unless it waits for its threads.
 */
static bool is_bystander(const struct profile *profile, struct stack stack)
{
    const struct frame *first = NULL, *last = NULL;
    for (size_t i = 0; i < stack.depth; i++) {
        const struct frame *frame = profile_frame(profile, stack.frames[i]);
        last = frame->kind == FRAME_PYTHON ? frame : last;
        first = first ?: last;
    }
    return !first || is_in(profile, last, "threading.py") ||
           (!text_equal(profile_string(profile, first->name), "<module>") &&
            !text_equal(profile_string(profile, first->name), "_run_module_as_main"));
}

/* It runs only the standard library, and is at a queue or a lock. */
static bool is_pool_at_rest(const struct own_code *own, const struct profile *profile,
                            struct stack stack)
{
    const struct frame *last = NULL;
    for (size_t i = 0; i < stack.depth; i++) {
        const struct frame *frame = profile_frame(profile, stack.frames[i]);
        if (frame->kind == FRAME_PYTHON && !own_code_is_standard(own, frame))
            return false;
        last = frame->kind == FRAME_PYTHON ? frame : last;
    }
    return last && (is_in(profile, last, "threading.py") ||
                    text_equal(profile_string(profile, last->name), "_worker") ||
                    (is_in(profile, last, "pool.py") &&
                     text_equal(profile_string(profile, last->name), "worker")));
}

/* It runs none of the user's code, and waits for any event, not for an answer such as a
 * database's. */
static bool may_be_server_at_rest(const struct own_code *own, const struct profile *profile,
                                  struct stack stack)
{
    static const char *const waits[] = {"[io: epoll_", "[io: select", "[io: pselect",
                                        "[io: accept", "[lock]",      "[sleep]"};
    for (size_t i = 0; i < stack.depth; i++)
        if (own_code_has(own, profile, profile_frame(profile, stack.frames[i])))
            return false;
    for (size_t i = 0; i < COUNT_OF(waits); i++)
        if (text_starts_with(wait_of(profile, stack), waits[i]))
            return true;
    return false;
}

struct thread_times {
    struct map lives; /* by thread */
    struct map waits; /* by thread and stack */
};

static void thread_times_deinit(struct thread_times *times)
{
    map_free(&times->lives);
    map_free(&times->waits);
}

static double share_of_life(const struct thread_times *times, uint64_t thread, stack_id stack)
{
    const uint64_t *wait = map_find(&times->waits, thread + stack);
    return wait ? (double)*wait / (double)MAX(*map_find(&times->lives, thread), 1) : 0;
}

void idle_threads_find(struct map *idle, const struct own_code *own, const struct profile *profile)
{
    AUTO(thread_times_deinit) struct thread_times times = {0};
    each_total(total, profile) {
        if (stack_is_of_task(profile, total->stack))
            continue;
        uint64_t thread = thread_key(profile, total);
        map_add(&times.lives, thread, is_queued(profile, total) ? 0 : total->count);
        if (is_asleep(profile, total))
            map_add(&times.waits, thread + total->stack, total->count);
    }
    each_total(total, profile) {
        /* A task that spends its life in one await may be a request that hangs. */
        if (!is_asleep(profile, total) || stack_is_of_task(profile, total->stack))
            continue;
        struct stack stack = profile_stack(profile, total->stack);
        double share = share_of_life(&times, thread_key(profile, total), total->stack);
        if ((share >= IDLE_SHARE && is_bystander(profile, stack)) ||
            is_pool_at_rest(own, profile, stack) ||
            (share >= SERVER_SHARE && may_be_server_at_rest(own, profile, stack)))
            map_put(idle, idle_key(total), true);
    }
}
