/* The sampler's settings, maps and ring, and the ids of tasks. */
#pragma once

#include "pace.h"
#include "protocol.h"
#include "walk.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#ifdef __TARGET_ARCH_x86
#include "cpu_x86_64.h"
#else
#include "cpu_aarch64.h"
#endif

#define MAX_NAMESPACE_DEPTH 32 /* the kernel allows no more */
#define STATE_HINT_SLOTS 8192
/* One part in this many of the ring is left to process events, which must not be lost. */
#define EVENT_SHARE 16

const volatile struct capture_settings settings = {};
const volatile struct copy_program copy_program = {};
const volatile __u32 page_size = 0;
const volatile bool refuses_first_names = false; /* for tests, which cannot fill the ring in time */
const volatile bool misses_returns = false;      /* likewise: it is rare, and the kernel's choice */

/* A tick and a context switch both run with interrupts off, so they never nest. */
struct cpu {
    struct pace pace;
    __u32 workspace;
    __u32 has_workspace;
    struct saved_registers registers;
};

struct capture_counters counters;
__u32 unsent_names; /* counts the snapshots with names that the ring refused, and so voids all */
__u32 seen_code_clearings;
/* Programs in which userspace has never found Python. */
__u32 non_python_programs[NON_PYTHON_SLOTS];
static struct state_hint state_hints[STATE_HINT_SLOTS];
__u32 namespace_level; /* of pybpf's own PID namespace; 0 until learnt */

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct target);
} targets SEC(".maps");

/* Marks of the code objects whose names have been through the ring. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32[SEEN_CODE_WAYS]);
} seen_code SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct cpu);
} cpus SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, PAGE_BYTES);
} ring SEC(".maps");

WALK_INLINE bool walk_read(struct walk *walk, void *to, __u32 size, __u64 from)
{
    return bpf_probe_read_user(to, size, (const void *)from) == 0;
}

WALK_INLINE const volatile struct copy_program *walk_program(const struct walk *walk)
{
    return &copy_program;
}

static __always_inline __u64 user_word(__u64 address)
{
    __u64 word;
    bpf_probe_read_user(&word, sizeof(word), (const void *)address);
    return word;
}

static __always_inline struct cpu *own_cpu(void)
{
    return bpf_map_lookup_elem(&cpus, &(__u32){0});
}

/* A task's id as pybpf sees it, also from a namespace nested in pybpf's; 0 when it cannot see it.
 */
__noinline int id_in_own_namespace(__u64 task_address)
{
    struct pid *pid = BPF_CORE_READ((struct task_struct *)task_address, thread_pid);
    __u32 deepest = BPF_CORE_READ(pid, level);
    const char *numbers = (const char *)pid + bpf_core_field_offset(struct pid, numbers);
    for (__u32 level = 1; level <= MAX_NAMESPACE_DEPTH && level <= deepest; level++) {
        if (namespace_level && level != namespace_level)
            continue;
        struct upid *id = (struct upid *)(numbers + level * bpf_core_type_size(struct upid));
        if (BPF_CORE_READ(id, ns, ns.inum) == settings.pid_namespace) {
            namespace_level = level;
            return BPF_CORE_READ(id, nr);
        }
    }
    return 0;
}

static __always_inline __u32 task_tid(struct task_struct *task)
{
    return settings.pid_namespace ? id_in_own_namespace((__u64)task) : BPF_CORE_READ(task, pid);
}

static __always_inline __u32 task_pid(struct task_struct *task)
{
    if (settings.pid_namespace)
        return id_in_own_namespace((__u64)BPF_CORE_READ(task, group_leader));
    return BPF_CORE_READ(task, tgid);
}

static __always_inline __u32 current_pid(void)
{
    return settings.pid_namespace ? task_pid(current_task()) : bpf_get_current_pid_tgid() >> 32;
}

static __always_inline __u32 current_tid(void)
{
    return settings.pid_namespace ? task_tid(current_task()) : (__u32)bpf_get_current_pid_tgid();
}

static __always_inline void load_saved_registers(struct saved_registers *saved)
{
    const void *at = has_task_pt_regs ? (const void *)bpf_task_pt_regs(bpf_get_current_task_btf())
                                      : cpu_guess_saved_registers(current_task(), page_size);
    bpf_probe_read_kernel(saved, sizeof(*saved), at);
}

static __always_inline void current_system_call(struct system_call *call)
{
    if (has_task_pt_regs) {
        cpu_system_call((const void *)bpf_task_pt_regs(bpf_get_current_task_btf()), call);
        return;
    }
    struct cpu *cpu = own_cpu();
    if (!cpu)
        return;
    load_saved_registers(&cpu->registers);
    cpu_system_call(&cpu->registers, call);
}

/* The reader is woken only when it must be: it otherwise drains the ring by its own clock. */
static __always_inline bool ring_send(void *record, __u64 size, bool urgent)
{
    __u64 waiting = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
    /* The size is a power of two, so passing an eighth of it changes a high bit. */
    bool passes_mark = ((waiting + size) ^ waiting) >= settings.ring_size / 8;
    bool wake = urgent || settings.wake_always || passes_mark;
    return !bpf_ringbuf_output(&ring, record, size, wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

static __always_inline bool ring_has_room(__u64 size)
{
    return size + bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) <=
           settings.ring_size - settings.ring_size / EVENT_SHARE;
}

/* Each CPU counts what the others are about to send, or all could take the same last room. */
static __always_inline bool ring_send_snapshot(struct snapshot *snapshot, __u64 size, bool urgent)
{
    __sync_fetch_and_add(&counters.arriving, size);
    bool sent =
        ring_has_room(*(volatile __u64 *)&counters.arriving) && ring_send(snapshot, size, urgent);
    __sync_fetch_and_add(&counters.arriving, -size);
    return sent;
}

static __always_inline bool send_event(struct process_event *event, bool urgent)
{
    event->time = bpf_ktime_get_ns();
    bool sent = ring_send(event, sizeof(*event), urgent);
    if (!sent)
        __sync_fetch_and_add(&counters.events_lost, 1);
    return sent;
}

#define EVENT(...) (&(struct process_event){.kind = __VA_ARGS__})

/* For what can be done without: it leaves room for the rest. */
static __always_inline bool ring_offer(void *record, __u64 size)
{
    return ring_has_room(size) && ring_send(record, size, false);
}
