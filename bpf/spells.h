/* Follows the spells of Python threads (spell.h), at ticks and context switches. For a healthy loop
 * that is one word read at each, and nothing is sent. */
#pragma once

#include "spell.h"
#include "thread_clocks.h"

#define TASK_IS_EXITING 0x4
#define TASK_IS_KILLED 0x400
#define TASK_IS_STOPPED 0xc /* by a signal or a tracer */

/* A sleep's length is not known as it begins. So a few are copied just in case: after a burst, one
 * for each such stretch of time. Userspace reads the others if they last. */
#define SLEEP_PRICE 50000000ULL
#define SLEEP_BURST 16
#define SLEEP_PRICE_WITHOUT_LOOP 2000000000ULL
#define SLEEP_BURST_WITHOUT_LOOP 4
/* For this long after a thread was starved, its waits for a CPU are treated like sleeps. */
#define STARVATION_MEMORY 30000000000ULL
/* A thread that starts has no frames at first, and a native one never. */
#define EAGER_SEARCHES 32
/* A thread may have got another state, and the counter of the old one stands still. */
#define STATE_CHECK_PAUSE 4000000000ULL

const volatile __u64 shortest_stall = 0; /* 0 when none are sought */
const volatile bool skips_samples = false;

/* By the host's id of a thread, which costs nothing to find in a PID namespace. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct loop_thread);
} loop_threads SEC(".maps");

/* By tid. It is userspace's, which can only write a whole value. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct loop_advice);
} loop_advices SEC(".maps");

static const struct loop_thread no_loop_thread;
static __u64 reader_is_alert_until;

enum spell_need {
    NEEDS_NOTHING,
    NEEDS_SNAPSHOT,
    NEEDS_STATE,
};

static __always_inline struct loop_thread *loop_thread_of(__u32 key)
{
    return bpf_map_lookup_elem(&loop_threads, &key);
}

static __always_inline struct loop_thread *own_loop_thread(void)
{
    return loop_thread_of(bpf_get_current_pid_tgid());
}

static __always_inline struct loop_thread *add_loop_thread(struct task_struct *task)
{
    __u32 key = BPF_CORE_READ(task, pid);
    bpf_map_update_elem(&loop_threads, &key, &no_loop_thread, BPF_ANY);
    struct loop_thread *thread = loop_thread_of(key);
    if (!thread) {
        __sync_fetch_and_add(&counters.spells_lost, 1);
        return 0;
    }
    thread->news.event.kind = RECORD_SPELL;
    thread->news.event.pid = task_pid(task);
    thread->news.event.other = task_tid(task);
    thread->news.key = key;
    return thread;
}

static __always_inline struct loop_thread *find_or_add_own_loop_thread(void)
{
    struct loop_thread *thread = own_loop_thread();
    if (thread)
        return thread;
    const struct target *target = current_target();
    if (!target || !target->image || target->layout.thread_context == FIELD_ABSENT ||
        CURRENT_TASK(flags) & TASK_IS_EXITING)
        return 0;
    return add_loop_thread(current_task());
}

static __noinline void spell_tell(struct loop_thread *thread, __u32 news, __u64 now, bool urgent)
{
    thread->news.event.time = now;
    thread->news.event.value = news;
    if (!ring_has_room(sizeof(thread->news)) ||
        !ring_send(&thread->news, sizeof(thread->news), urgent))
        __sync_fetch_and_add(&counters.spells_lost, 1);
}

static __always_inline bool is_dismissed(const struct loop_thread *thread)
{
    __u64 version = thread->news.spell.version;
    return version <= FIRST_VERSION || version == thread->advice.dismissed;
}

/* False when the spell is then dismissed. */
static __always_inline bool take_advice(struct loop_thread *thread)
{
    const struct loop_advice *advice =
        bpf_map_lookup_elem(&loop_advices, &thread->news.event.other);
    if (advice)
        thread->advice = *advice;
    return !is_dismissed(thread);
}

static __always_inline void spell_begin(struct loop_thread *thread, __u64 version, __u64 now)
{
    struct spell *spell = &thread->news.spell;
    *spell = (struct spell){version, now, now, .waits = spell->waits};
    thread->copy_due = now + shortest_stall / SUSPECT_SHARE;
    thread->is_told = false;
}

static __noinline void spell_turn(struct loop_thread *thread, __u32 activity, __u64 now)
{
    struct spell *spell = &thread->news.spell;
    __u64 stay = now > spell->last ? now - spell->last : 0;
    if (spell->activity == ACTIVITY_RUNNABLE && stay >= shortest_stall / 2)
        thread->starved_at = now;
    if (spell->is_idle) {
        spell_begin(thread, spell->version, now);
        spell->follows_poll = spell->is_copied = true;
    } else {
        spell->spent[activity_index(spell->activity)] += stay;
        spell->last += stay;
    }
    if (spell->activity != ACTIVITY_RUNNING && !spell->is_copied && stay > spell->longest.length)
        spell->longest =
            (struct uncopied_wait){stay, spell->waits, spell->activity, thread->news.place.call};
    spell->activity = activity;
}

static __always_inline __u64 time_on_cpu(void)
{
    return CURRENT_TASK(se.sum_exec_runtime) - CURRENT_TASK(se.prev_sum_exec_runtime);
}

/* Gives whether the next spell may be of the same step. */
static __always_inline bool spell_end(struct loop_thread *thread, __u64 now)
{
    const struct spell *spell = &thread->news.spell;
    const struct spell_edge *edge = &thread->news.edge;
    bool is_long = spell->last - spell->first >= shortest_stall / SUSPECT_SHARE;
    if ((!is_long && !thread->is_told) || is_dismissed(thread))
        return false;
    bool goes_on = !edge->is_poll && !thread->advice.has_no_loop && thread->is_told &&
                   edge->moves <= (is_long || thread->is_sequel ? JOINED_MOVES_MOST : 1);
    bool may_stall = now - spell->first + spell->opening.gap >= shortest_stall;
    spell_tell(thread, goes_on ? SPELL_GOES_ON : SPELL_ENDED, now,
               may_stall && !thread->advice.has_no_loop);
    return goes_on;
}

/* Of the current thread. */
static __always_inline void spell_look(struct loop_thread *thread, bool is_poll, __u64 now)
{
    struct spell *spell = &thread->news.spell;
    if (spell->activity != ACTIVITY_RUNNING) { /* the hook is not run at every switch */
        __u64 ran = time_on_cpu();
        spell_turn(thread, ACTIVITY_RUNNING, ran < now - spell->last ? now - ran : now);
    }
    __u64 version = user_word(thread->counter) ?: spell->version, moves = version - spell->version;
    if (!moves)
        spell_turn(thread, ACTIVITY_RUNNING, now);
    if (!moves && !is_poll)
        return;
    struct spell_edge *edge = &thread->news.edge;
    *edge = (struct spell_edge){now - spell->last, moves >> 31 ? 1U << 31 : moves, is_poll};
    bool goes_on = spell_end(thread, now), is_long = spell->last - spell->first > edge->gap;
    bool left_poll = spell->follows_poll && !spell->spent[ACTIVITY_RUNNING];
    spell_begin(thread, version, now);
    spell->opening = (struct spell_edge){edge->gap, edge->moves, left_poll};
    thread->is_sequel = goes_on && (is_long || edge->moves == 1);
    if (goes_on)
        thread->copy_due = now;
}

static __always_inline int spell_sight(struct loop_thread *thread, __u64 now)
{
    thread->copy_due =
        now +
        (thread->advice.has_no_loop ? LOOK_PAUSE_MOST : look_pause(now - thread->news.spell.first));
    thread->is_told = true;
    /* Until userspace has said where the poll is, sleep there counts as part of a spell. */
    const struct loop_advice *advice = &thread->advice;
    const struct sleep_place *place = &thread->news.place;
    bool may_be_poll = place->stack_pointer && !advice->has_no_loop &&
                       (!advice->poll.stack_pointer || place->call == advice->poll.call);
    spell_tell(thread, SPELL_SIGHTED, now, may_be_poll);
    return NEEDS_SNAPSHOT;
}

static __always_inline int seek_state(struct loop_thread *thread, __u64 now)
{
    if (now < thread->copy_due)
        return NEEDS_NOTHING;
    if (++thread->searches >= EAGER_SEARCHES)
        thread->copy_due = now + LOOK_PAUSE_MOST;
    return NEEDS_STATE;
}

/* Gives an enum spell_need. */
__noinline int spell_on_tick(__u64 now)
{
    struct loop_thread *thread = find_or_add_own_loop_thread();
    if (!thread || !thread->counter)
        return thread ? seek_state(thread, now) : NEEDS_NOTHING;
    spell_look(thread, false, now);
    if (now < thread->copy_due)
        return NEEDS_NOTHING;
    thread->news.place.stack_pointer = 0;
    if (!is_dismissed(thread) && take_advice(thread))
        return spell_sight(thread, now);
    thread->copy_due = now + STATE_CHECK_PAUSE;
    return NEEDS_STATE;
}

/* Userspace may have found Python before it had one. */
static __always_inline bool lacks_gil(void)
{
    const struct target *target = current_target();
    return target && !target->gils[0].end;
}

/* From the walk that has just been made of the current thread. */
__noinline int spell_learn_state(__u32 index)
{
    const struct walk *walk = walk_at(index);
    struct loop_thread *thread = own_loop_thread();
    __u64 state = walk ? walk->snapshot.thread_state : 0;
    if (!thread || !state || state == thread->news.state)
        return 0;
    __u64 now = walk->snapshot.time;
    thread->news.state = state;
    thread->counter = state + walk->layout.thread_context + sizeof(__u64);
    spell_begin(thread, user_word(thread->counter), now);
    thread->news.spell.opening.gap = time_on_cpu();
    thread->is_told = true;
    spell_tell(thread, SPELL_FIRST, now, thread->news.spell.version > FIRST_VERSION || lacks_gil());
    return 0;
}

static __always_inline bool can_afford_sleep(struct loop_thread *thread, __u64 now)
{
    bool has_no_loop = thread->advice.has_no_loop;
    __u64 price = has_no_loop ? SLEEP_PRICE_WITHOUT_LOOP : SLEEP_PRICE;
    __u64 most = now + price * (has_no_loop ? SLEEP_BURST_WITHOUT_LOOP : SLEEP_BURST);
    if (thread->paid_until > most + price) /* at the other price */
        thread->paid_until = now;
    if (thread->paid_until > most)
        return false;
    thread->paid_until = (thread->paid_until > now ? thread->paid_until : now) + price;
    return true;
}

static __always_inline void ask_for_vigil(struct loop_thread *thread, __u64 now)
{
    if (now < thread->vigil_end)
        return;
    thread->vigil_end = now + VIGIL_LENGTH;
    bool urgent = !thread->advice.has_no_loop && now >= reader_is_alert_until;
    if (urgent)
        reader_is_alert_until = thread->vigil_end;
    spell_tell(thread, SPELL_UNCOPIED, now, urgent);
}

/* Notes where the current thread goes to sleep, and gives its activity there. */
static __always_inline __u32 locate_sleep(struct loop_thread *thread, struct system_call *call)
{
    struct cpu *cpu = own_cpu();
    if (!cpu || current_state() & TASK_IS_STOPPED)
        return ACTIVITY_RUNNABLE;
    load_saved_registers(&cpu->registers);
    cpu_system_call(&cpu->registers, call);
    thread->news.place = (struct sleep_place){cpu->registers.sp, call->number, call->arguments[0]};
    return ACTIVITY_ASLEEP;
}

/* Most waits for a CPU are brief, and one for the GIL is renewed at each switch interval. */
static __always_inline int spell_begin_wait(struct loop_thread *thread,
                                            const struct system_call *call, __u64 now)
{
    struct spell *spell = &thread->news.spell;
    const struct target *owner = call->number == SYSCALL_FUTEX ? current_target() : 0;
    if (owner && is_gil_futex(owner, call))
        spell->activity = ACTIVITY_GIL_WAIT;
    bool may_last = spell->activity == ACTIVITY_ASLEEP ||
                    (spell->activity == ACTIVITY_RUNNABLE &&
                     ((thread->starved_at && now < thread->starved_at + STARVATION_MEMORY) ||
                      current_state() & TASK_IS_STOPPED));
    spell->is_copied = now >= thread->copy_due || (may_last && can_afford_sleep(thread, now));
    if (spell->is_copied)
        return spell_sight(thread, now);
    if (may_last)
        ask_for_vigil(thread, now);
    return NEEDS_NOTHING;
}

/* Gives an enum spell_need. */
__noinline int spell_on_leaving(__u32 sleeps, __u64 now)
{
    struct loop_thread *thread = find_or_add_own_loop_thread();
    if (!thread || !thread->counter)
        return thread ? seek_state(thread, now) : NEEDS_NOTHING;
    struct spell *spell = &thread->news.spell;
    struct system_call call = {.number = NO_SYSCALL};
    thread->news.place = (struct sleep_place){.call = NO_SYSCALL};
    bool has_stepped = spell->version > FIRST_VERSION || user_word(thread->counter) > FIRST_VERSION;
    __u32 activity = sleeps && has_stepped ? locate_sleep(thread, &call) : ACTIVITY_RUNNABLE;
    if (has_stepped && !is_at_poll(&thread->news.place, &thread->advice))
        take_advice(thread);
    bool is_poll = is_at_poll(&thread->news.place, &thread->advice);
    if (has_stepped)
        spell_look(thread, is_poll, now);
    else
        spell->last = now;
    spell->activity = activity;
    spell->is_idle = is_poll;
    spell->waits++;
    return is_poll || is_dismissed(thread) ? NEEDS_NOTHING : spell_begin_wait(thread, &call, now);
}

/* The child of a step has its parent's frames, but runs no loop with them. */
__noinline int spell_on_fork(__u64 child)
{
    const struct loop_thread *parent = own_loop_thread();
    struct loop_thread *thread =
        parent && parent->counter ? add_loop_thread((struct task_struct *)child) : 0;
    if (thread && parent)
        thread->advice.dismissed = user_word(parent->counter);
    return 0;
}

/* Or at an exec. */
__noinline int spell_on_exit(void)
{
    __u32 key = bpf_get_current_pid_tgid();
    struct loop_thread *thread = loop_thread_of(key);
    if (!thread)
        return 0;
    __u64 now = bpf_ktime_get_ns();
    thread->news.edge = (struct spell_edge){.gap = now - thread->news.spell.last};
    if (thread->news.spell.version > FIRST_VERSION)
        spell_tell(thread, CURRENT_TASK(flags) & TASK_IS_KILLED ? SPELL_KILLED : SPELL_EXITED, now,
                   false);
    bpf_map_delete_elem(&loop_threads, &key);
    return 0;
}

/* A snapshot without a weight is no sample. */
static __always_inline void walk_leaving_thread(void *context, bool only_finds, __u64 now)
{
    struct cpu *cpu = own_cpu();
    const struct target *target = current_target();
    struct workspace *workspace = cpu && target && target->image ? workspace_take(cpu) : 0;
    if (!workspace)
        return;
    snapshot_begin(workspace, target, current_pid(), now);
    workspace->walk.copy &= ~COPY_GIL_ONLY;
    const struct loop_thread *thread = own_loop_thread();
    workspace->walk.snapshot.activity = thread ? thread->news.spell.activity : ACTIVITY_ASLEEP;
    bool is_new;
    if (only_finds)
        identify_thread(&workspace->walk, &is_new);
    else
        snapshot_finish(context, workspace, false);
    spell_learn_state(workspace->walk.index);
    workspace_release(cpu);
}

/* These two are loaded only to find stalls. */
SEC("raw_tp/sched_switch")
int on_loop_switch(struct bpf_raw_tracepoint_args *context)
{
    __u64 now = bpf_ktime_get_ns();
    struct task_struct *next = (struct task_struct *)context->args[2];
    struct loop_thread *coming = loop_thread_of(BPF_CORE_READ(next, pid));
    if (coming && coming->counter)
        spell_turn(coming, ACTIVITY_RUNNING, now);
    if (!bpf_get_current_pid_tgid())
        return 0;
    bool sleeps = !context->args[0] && current_state();
    int need = spell_on_leaving(sleeps, now);
    if (need == NEEDS_STATE) {
        walk_leaving_thread(context, true, now);
        need = spell_on_leaving(sleeps, now);
    }
    if (need == NEEDS_SNAPSHOT)
        walk_leaving_thread(context, false, now);
    return 0;
}

SEC("raw_tp/sched_wakeup")
int on_loop_wakeup(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *task = (struct task_struct *)context->args[0];
    struct loop_thread *woken = loop_thread_of(BPF_CORE_READ(task, pid));
    if (woken && activity_is_sleep(woken->news.spell.activity))
        spell_turn(woken, ACTIVITY_RUNNABLE, bpf_ktime_get_ns());
    return 0;
}
