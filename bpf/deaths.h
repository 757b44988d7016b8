/* Last words: a thread's stack as a signal reaches it, while its memory is still there, and then
 * how its process ended. Userspace decides which of them make an incident. */
#pragma once

#include "senders.h"
#include "thread_name.h"

#define SIGABRT 6
#define SIG_DFL 0
#define SIG_IGN 1
/* Those whose handlers tend to end the process: SIGHUP, SIGINT, SIGQUIT, SIGILL, SIGABRT, SIGBUS,
 * SIGFPE, SIGSEGV and SIGTERM. */
#define OMINOUS_SIGNALS (0xfULL << 1 | 0x7ULL << 6 | SIGNAL_BIT(11) | SIGNAL_BIT(15))
#define STATUS_SIGNAL_MASK 0x7f
#define PF_FORKNOEXEC 0x40

/* 0 unless deaths are reported. The ring is larger than the part that samples may fill, and last
 * words may fill it up to here. */
const volatile __u32 last_words_limit = 0;

/* `action` is a k_sigaction, which begins with the handler. */
static __always_inline enum delivery classify_delivery(__u32 signal, __u64 action)
{
    if (signal == SIGKILL)
        return ending_status(current_task()) ? DELIVERY_SWEPT : DELIVERY_NONE;
    if (SIGNAL_BIT(signal) & HARMLESS_SIGNALS)
        return DELIVERY_NONE;
    __u64 handler = SIG_IGN;
    bpf_probe_read_kernel(&handler, sizeof(handler), (const void *)action);
    if (handler == SIG_DFL)
        return DELIVERY_FATAL;
    bool is_ominous = SIGNAL_BIT(signal) & OMINOUS_SIGNALS;
    return handler != SIG_IGN && is_ominous ? DELIVERY_HANDLED : DELIVERY_NONE;
}

/* Only from Linux 6.16 does an exiting thread still have its memory at the tracepoint. */
static __always_inline enum delivery classify_exit(void)
{
    __u32 status = ending_status(current_task());
    if (!status || status & STATUS_SIGNAL_MASK || !CURRENT_TASK(mm))
        return DELIVERY_NONE;
    struct system_call call = {.number = NO_SYSCALL};
    current_system_call(&call);
    return call.number == SYSCALL_EXIT_GROUP ? DELIVERY_EXIT : DELIVERY_NONE;
}

static __always_inline bool is_worth_a_snapshot(enum delivery delivery, __u32 pid)
{
    struct task_struct *task = current_task();
    return delivery != DELIVERY_SWEPT || current_tid() == pid ||
           BPF_CORE_READ(task, signal, live.counter) <= DYING_THREADS_MOST;
}

/* A process that handles signals all day must leave room for those that die. */
static __always_inline bool has_room_for_last_words(__u64 size, enum delivery delivery)
{
    __u64 limit = last_words_limit;
    if (delivery == DELIVERY_HANDLED)
        limit = (limit + settings.ring_size - settings.ring_size / EVENT_SHARE) / 2;
    return size + bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) <= limit;
}

WALK_APART(send_last_words, has_new_code, delivery)
{
    __u64 size = walk->snapshot.size;
    PIN_VALUE(size);
    bool sent = has_room_for_last_words(size, delivery) && size <= SNAPSHOT_MAX_SIZE &&
                ring_send(&walk->snapshot, size, has_new_code);
    if (!sent && has_new_code)
        void_sent_names();
    return sent;
}

/* Of files, anonymous, and of shared memory, but for what CPUs have not yet handed in. */
static __always_inline __s64 resident_pages(void)
{
    struct mm_struct *mm = CURRENT_TASK(mm);
    struct mm_struct___old *old = (void *)mm;
    if (bpf_core_field_exists(mm->rss_stat[0].count))
        return BPF_CORE_READ(mm, rss_stat[0].count) + BPF_CORE_READ(mm, rss_stat[1].count) +
               BPF_CORE_READ(mm, rss_stat[3].count);
    if (bpf_core_field_exists(old->rss_stat.count[0].counter))
        return BPF_CORE_READ(old, rss_stat.count[0].counter) +
               BPF_CORE_READ(old, rss_stat.count[1].counter) +
               BPF_CORE_READ(old, rss_stat.count[3].counter);
    return 0;
}

/* Each of these two has a large record on its stack, which must not lie below a walk's. */
__noinline int report_delivery(__u64 delivery, __u64 signal, __u64 info, __u64 time, __u64 name)
{
    struct delivery_event record = {
        {RECORD_DELIVERY, current_pid(), current_tid(), .time = time, .value = name},
        delivery,
        .signal = signal,
        .resident_pages = resident_pages(),
    };
    /* Real-time signals queue up, so the last one that was sent may be another. */
    if ((delivery == DELIVERY_HANDLED || delivery == DELIVERY_FATAL) &&
        signal < FIRST_REAL_TIME_SIGNAL) {
        find_sender(&record.sender, signal);
        if (record.sender.code != signal_code(info))
            record.sender = (struct sender){0};
    }
    if (delivery == DELIVERY_HANDLED)
        return has_room_for_last_words(0, delivery) && ring_send(&record, sizeof(record), false);
    return ring_send(&record, sizeof(record), false);
}

/* In the last thread of a target. */
__noinline int report_death(__u32 pid, __u32 image)
{
    struct task_struct *task = current_task();
    __u32 status = ending_status(task);
    if (!last_words_limit || !(image || status))
        return 0;
    __u64 now = bpf_ktime_get_ns();
    struct death_event record = {
        {RECORD_DEATH, pid, status, .time = now,
         .value = now - BPF_CORE_READ(task, group_leader, start_time)},
        .is_oom_victim = BPF_CORE_READ(task, signal, oom_mm) != 0,
        .is_plain_fork = (BPF_CORE_READ(task, group_leader, flags) & PF_FORKNOEXEC) != 0,
    };
    find_sender(&record.sender, THE_FATAL_SIGNAL);
    /* After a handled SIGABRT, even an exit with 0 is news. */
    struct sending aborted = sending_to(task, SIGABRT);
    bool is_news = image && (status || bpf_map_lookup_elem(&senders, &aborted));
    if (!ring_send(&record, sizeof(record), is_news))
        __sync_fetch_and_add(&counters.events_lost, 1);
    return 0;
}
