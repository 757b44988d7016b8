#include "proc/thread.h"

#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/shortage.h"
#include "base/text.h"
#include "base/util.h"
#include "proc/procfs.h"

#define SYSCALL_LINE_WORDS 9

static int open_task_file(pid_t pid, pid_t tid, const char *name)
{
    char path[64];
    snprintf(path, sizeof(path), "task/%d/%s", tid, name);
    return procfs_open(pid, path, O_RDONLY);
}

static bool read_text(int fd, char *text, size_t size)
{
    ssize_t length = fd < 0 ? -1 : pread(fd, text, size - 1, 0);
    text[MAX(length, 0)] = '\0';
    return length > 0;
}

static bool read_task_file(pid_t pid, pid_t tid, const char *name, char *text, size_t size)
{
    AUTO_CLOSE int fd = open_task_file(pid, tid, name);
    return read_text(fd, text, size);
}

static size_t scan_numbers(const char *text, uint64_t *numbers, size_t most)
{
    size_t count = 0;
    for (char *end; count < most; text = end, count++) {
        numbers[count] = strtoull(text, &end, 0);
        if (end == text)
            break;
    }
    return count;
}

static uint64_t number_after(const char *text, const char *key)
{
    const char *at = strstr(text, key);
    return at ? strtoull(at + strlen(key), NULL, 10) : 0;
}

static bool read_status(int fd, struct thread_status *status)
{
    char text[8 * KIB];
    bool has_text = read_text(fd, text, sizeof(text));
    *status = (struct thread_status){strstr(text, "\nState:\tR"),
                                     number_after(text, "\nvoluntary_ctxt_switches:"),
                                     number_after(text, "\nnonvoluntary_ctxt_switches:")};
    return has_text;
}

/* For kernels built without CONFIG_SCHED_INFO. It has no times. */
static bool count_switches(pid_t pid, pid_t tid, struct thread_counts *counts)
{
    AUTO_CLOSE int fd = open_task_file(pid, tid, "status");
    struct thread_status status;
    bool is_there = read_status(fd, &status);
    *counts = (struct thread_counts){.switches = status.sleeps + status.preemptions};
    return is_there;
}

/* Without them, schedstat is missing or all zeros, as it also is for a thread that is yet to run.
 */
bool thread_times_are_kept(void)
{
    static atomic_int answer;
    char text[96];
    if (!answer && read_task_file(getpid(), getpid(), "schedstat", text, sizeof(text)))
        answer = text_equal(text, "0 0 0\n") ? -1 : 1;
    return answer > 0;
}

bool thread_read_counts(pid_t pid, pid_t tid, int *kept, struct thread_counts *counts)
{
    AUTO_CLOSE int fd = kept && *kept >= 0 ? take_fd(kept) : open_task_file(pid, tid, "schedstat");
    char text[96];
    uint64_t numbers[3];
    if (!read_text(fd, text, sizeof(text)) || scan_numbers(text, numbers, 3) < 3 ||
        (!numbers[2] && !thread_times_are_kept()))
        return count_switches(pid, tid, counts);
    *counts = (struct thread_counts){numbers[0], numbers[1], numbers[2]};
    if (kept && descriptor_may_be_kept(fd))
        *kept = take_fd(&fd);
    return true;
}

static enum whereabouts locate_by_state(pid_t pid, pid_t tid)
{
    struct task_stat stat;
    if (!procfs_thread_stat(pid, tid, &stat) || strchr("ZX", stat.state))
        return THREAD_IS_GONE;
    return stat.state == 'R' ? THREAD_IS_ACTIVE : THREAD_IS_BLOCKED;
}

/* A timed call that a stop has interrupted goes on as restart_syscall, with its arguments still in
 * their registers. Where the thread sleeps in the kernel tells which it was. */
static int64_t resumed_call(pid_t pid, pid_t tid)
{
    char place[96];
    read_task_file(pid, tid, "wchan", place, sizeof(place));
#ifdef SYS_poll /* ppoll starts over under its own number */
    if (text_starts_with(place, "poll_schedule_timeout") || text_starts_with(place, "do_poll") ||
        text_starts_with(place, "do_sys_poll"))
        return SYS_poll;
#endif
    return strstr(place, "futex") ? SYS_futex : SYS_restart_syscall;
}

/* The line is "running"; "-1 SP IP"; or a system call's number, its six arguments, SP and IP. */
enum whereabouts thread_locate(pid_t pid, pid_t tid, struct blocked_thread *blocked)
{
    *blocked = (struct blocked_thread){.call.number = NO_SYSCALL};
    char text[256];
    uint64_t words[SYSCALL_LINE_WORDS];
    bool readable = read_task_file(pid, tid, "syscall", text, sizeof(text));
    if (readable && text_starts_with(text, "running"))
        return THREAD_IS_ACTIVE;
    size_t count = scan_numbers(text, words, SYSCALL_LINE_WORDS);
    if (count < 3 || !words[count - 1])
        return locate_by_state(pid, tid);
    if (count == SYSCALL_LINE_WORDS) {
        blocked->call.number =
            words[0] == SYS_restart_syscall ? resumed_call(pid, tid) : (int64_t)words[0];
        memcpy(blocked->call.arguments, &words[1], sizeof(blocked->call.arguments));
    }
    blocked->registers.value[REGISTER_SP] = words[count - 2];
    blocked->registers.ip = words[count - 1];
    blocked->registers.known = UINT64_C(1) << REGISTER_SP;
    return THREAD_IS_BLOCKED;
}

void thread_watch_deinit(struct thread_watch *watch)
{
    cleanup_close(&watch->counts_fd);
    cleanup_close(&watch->status_fd);
}

/* The state is R on a CPU and in the queue for one alike, but only on a CPU has a thread arrived
 * more often than it has left. The kernel misses an arrival now and then. */
static bool is_on_cpu(struct thread_watch *watch, const struct thread_counts *counts,
                      const struct thread_status *status)
{
    uint64_t departures = status->sleeps + status->preemptions;
    int64_t excess = (int64_t)(counts->switches - departures);
    bool has_stayed = departures == watch->status.sleeps + watch->status.preemptions &&
                      counts->switches == watch->counts.switches &&
                      counts->run_time > watch->counts.run_time;
    watch->miscount = MIN(watch->miscount, excess - has_stayed);
    return excess > watch->miscount || !thread_times_are_kept();
}

bool thread_is_on_our_cpu(pid_t pid, pid_t tid)
{
    struct task_stat stat;
    return procfs_thread_stat(pid, tid, &stat) && stat.cpu == sched_getcpu();
}

bool thread_watch_look(struct thread_watch *watch, pid_t pid, pid_t tid)
{
    AUTO_CLOSE int fd =
        watch->status_fd >= 0 ? take_fd(&watch->status_fd) : open_task_file(pid, tid, "status");
    struct thread_status status;
    struct thread_counts counts;
    watch->turn = TURN_NONE;
    bool has_status = read_status(fd, &status);
    if (descriptor_may_be_kept(fd))
        watch->status_fd = take_fd(&fd);
    else
        cleanup_close(&fd);
    if (!has_status || !thread_read_counts(pid, tid, &watch->counts_fd, &counts))
        return false;
    watch->has_stayed_awake = watch->status.is_active && status.sleeps == watch->status.sleeps;
    /* One that has slept too is taken for preempted only where this very look may be the cause. */
    if (is_on_cpu(watch, &counts, &status) && status.is_active)
        watch->turn = TURN_RUNNING;
    else if (status.is_active && status.preemptions != watch->status.preemptions &&
             (watch->has_stayed_awake || thread_is_on_our_cpu(pid, tid)))
        watch->turn = TURN_PREEMPTED;
    watch->counts = counts;
    watch->status = status;
    return watch->turn != TURN_NONE;
}
