/* Who sent a signal. Only the sending knows: a fatal signal arrives as a bare SIGKILL, and any
 * other with a pid of the victim's namespace and no name. */
#pragma once

#include "death_events.h"
#include "state.h"

#define SIGKILL 9
#define FIRST_REAL_TIME_SIGNAL 32
#define SIGNAL_BIT(number) (1ULL << ((number)&63))
/* SIGCHLD, SIGCONT, the four that stop, SIGURG and SIGWINCH. */
#define HARMLESS_SIGNALS (0x7fULL << 17 | SIGNAL_BIT(28))

#define SI_USER 0
#define SI_QUEUE (-1)
#define SI_TKILL (-6)
#define SI_KERNEL 0x80
/* In place of a pointer to a siginfo. */
#define SEND_SIG_NOINFO 0
#define SEND_SIG_PRIV 1
#define SIGINFO_CODE_OFFSET 8

#define TRACE_SIGNAL_DELIVERED 0
#define TRACE_SIGNAL_LOSE_INFO 4
/* SIGNAL_GROUP_EXIT, and before Linux 5.17 SIGNAL_GROUP_COREDUMP. */
#define SIGNAL_GROUP_ENDING 0xc
#define PF_KTHREAD 0x200000

#define SENDINGS_MOST 4096
/* In place of a signal's number: whichever ended the process as it was sent. */
#define THE_FATAL_SIGNAL 0

/* With the time of birth, no later owner of the pid finds it. */
struct sending {
    __u64 born;
    __u32 host_pid;
    __u32 signal;
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, SENDINGS_MOST);
    __uint(key_size, sizeof(struct sending));
    __uint(value_size, sizeof(struct sender));
} senders SEC(".maps");

static __always_inline struct sending sending_to(struct task_struct *task, __u32 signal)
{
    return (struct sending){BPF_CORE_READ(task, group_leader, start_time),
                            BPF_CORE_READ(task, tgid), signal};
}

/* The wait status that the process is ending with. 0 also while it is not, as when an exec kills
 * its other threads. */
static __always_inline __u32 ending_status(struct task_struct *task)
{
    struct signal_struct *shared = BPF_CORE_READ(task, signal);
    bool is_ending = BPF_CORE_READ(shared, flags) & SIGNAL_GROUP_ENDING;
    return is_ending ? BPF_CORE_READ(shared, group_exit_code) : 0;
}

static __always_inline __s32 signal_code(__u64 info)
{
    __s32 code = info == SEND_SIG_NOINFO ? SI_USER : SI_KERNEL;
    if (info > SEND_SIG_PRIV)
        bpf_probe_read_kernel(&code, sizeof(code), (const char *)info + SIGINFO_CODE_OFFSET);
    return code;
}

/* A timer or a terminal sends from an interrupt, in which the current task is a bystander. */
static __always_inline void describe_sender(struct sender *sender, __u32 victim, __s32 code)
{
    struct task_struct *task = current_task();
    __u32 pid = current_pid();
    *sender = (struct sender){SENDER_KERNEL, .tid = pid == victim ? current_tid() : 0, code};
    if ((code != SI_USER && code != SI_QUEUE && code != SI_TKILL) ||
        BPF_CORE_READ(task, flags) & PF_KTHREAD)
        return;
    sender->kind = SENDER_PROCESS;
    sender->pid = pid;
    BPF_CORE_READ_INTO(&sender->comm, task, group_leader, comm);
}

/* The victim's lock is held, so it cannot take the signal before this is done. */
SEC("raw_tp/signal_generate")
int on_signal_sent(struct bpf_raw_tracepoint_args *context)
{
    __u32 signal = context->args[0], result = context->args[4];
    if (SIGNAL_BIT(signal) & HARMLESS_SIGNALS ||
        (result != TRACE_SIGNAL_DELIVERED && result != TRACE_SIGNAL_LOSE_INFO))
        return 0;
    struct task_struct *task = (struct task_struct *)context->args[2];
    __u32 pid = task_pid(task);
    if (!bpf_map_lookup_elem(&targets, &pid))
        return 0;
    struct sender sender;
    describe_sender(&sender, pid, signal_code(context->args[1]));
    bool is_fatal = ending_status(task) == signal;
    struct sending key = sending_to(task, is_fatal ? THE_FATAL_SIGNAL : signal);
    bpf_map_update_elem(&senders, &key, &sender, is_fatal ? BPF_NOEXIST : BPF_ANY);
    return 0;
}

/* Of a signal to the current process, which has only one of each pending. Leaves `sender` alone
 * when there is no record. */
static __always_inline void find_sender(struct sender *sender, __u32 signal)
{
    struct sending key = sending_to(current_task(), signal);
    const struct sender *noted = bpf_map_lookup_elem(&senders, &key);
    if (noted)
        *sender = *noted;
}
