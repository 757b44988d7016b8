#include "unwind/waits.h"

#include <stdio.h>
#include <sys/syscall.h>

#include "base/array.h"
#include "base/util.h"
#include "musl_waiter.h"

#define NO_ARGUMENT (-1)
#define MUSL_QUEUE_MOST 1024

struct known_call {
    const char *name;
    int number;
    enum wait_kind kind;
    int fd_argument;
    int count_argument; /* of descriptors: with none, the call only sleeps */
};

/* clang-format off */
#define CALL(name, kind) {#name, SYS_##name, kind, NO_ARGUMENT, NO_ARGUMENT}
#define ON_FD(name, kind) {#name, SYS_##name, kind, 0, NO_ARGUMENT}
#define POLLING(name, count_argument) {#name, SYS_##name, WAIT_IO, NO_ARGUMENT, count_argument}

static const struct known_call known_calls[] = {
    CALL(futex, WAIT_LOCK), ON_FD(flock, WAIT_LOCK), ON_FD(fcntl, WAIT_LOCK),
    CALL(semop, WAIT_LOCK), CALL(semtimedop, WAIT_LOCK),
    CALL(nanosleep, WAIT_SLEEP), CALL(clock_nanosleep, WAIT_SLEEP),
    POLLING(pselect6, 0), POLLING(ppoll, 1), ON_FD(epoll_pwait, WAIT_IO),
    ON_FD(read, WAIT_IO), ON_FD(readv, WAIT_IO), ON_FD(pread64, WAIT_IO), ON_FD(preadv, WAIT_IO),
    ON_FD(preadv2, WAIT_IO), ON_FD(write, WAIT_IO), ON_FD(writev, WAIT_IO),
    ON_FD(pwrite64, WAIT_IO), ON_FD(pwritev, WAIT_IO), ON_FD(pwritev2, WAIT_IO),
    ON_FD(recvfrom, WAIT_IO), ON_FD(recvmsg, WAIT_IO), ON_FD(recvmmsg, WAIT_IO),
    ON_FD(sendto, WAIT_IO), ON_FD(sendmsg, WAIT_IO), ON_FD(sendmmsg, WAIT_IO),
    ON_FD(accept, WAIT_IO), ON_FD(accept4, WAIT_IO), ON_FD(connect, WAIT_IO),
    ON_FD(sendfile, WAIT_IO), ON_FD(splice, WAIT_IO), ON_FD(copy_file_range, WAIT_IO),
    ON_FD(fsync, WAIT_IO), ON_FD(fdatasync, WAIT_IO), ON_FD(ftruncate, WAIT_IO),
    ON_FD(fallocate, WAIT_IO), ON_FD(getdents64, WAIT_IO), ON_FD(close, WAIT_IO),
    ON_FD(ioctl, WAIT_IO), ON_FD(fstat, WAIT_IO), ON_FD(io_uring_enter, WAIT_IO),
    ON_FD(mq_timedreceive, WAIT_IO), ON_FD(mq_timedsend, WAIT_IO),
    CALL(openat, WAIT_IO), CALL(newfstatat, WAIT_IO), CALL(statx, WAIT_IO),
    CALL(unlinkat, WAIT_IO), CALL(mkdirat, WAIT_IO), CALL(renameat2, WAIT_IO), CALL(sync, WAIT_IO),
    CALL(msync, WAIT_IO), CALL(io_getevents, WAIT_IO), CALL(msgrcv, WAIT_IO), CALL(msgsnd, WAIT_IO),
    CALL(wait4, WAIT_OTHER), CALL(waitid, WAIT_OTHER), CALL(rt_sigtimedwait, WAIT_OTHER),
    CALL(rt_sigsuspend, WAIT_OTHER), CALL(restart_syscall, WAIT_OTHER), CALL(clone, WAIT_OTHER),
    CALL(clone3, WAIT_OTHER), CALL(execve, WAIT_OTHER), CALL(mmap, WAIT_OTHER),
    CALL(munmap, WAIT_OTHER), CALL(mremap, WAIT_OTHER), CALL(mprotect, WAIT_OTHER),
    CALL(madvise, WAIT_OTHER), CALL(brk, WAIT_OTHER), CALL(getrandom, WAIT_OTHER),
    CALL(kill, WAIT_OTHER), CALL(tgkill, WAIT_OTHER), CALL(sched_yield, WAIT_OTHER),
#ifdef SYS_epoll_pwait2
    ON_FD(epoll_pwait2, WAIT_IO),
#endif
#ifdef SYS_select /* the older calls, which newer CPUs lack */
    POLLING(select, 0), POLLING(poll, 1), ON_FD(epoll_wait, WAIT_IO), CALL(open, WAIT_IO),
    CALL(stat, WAIT_IO), CALL(lstat, WAIT_IO), CALL(unlink, WAIT_IO), CALL(rename, WAIT_IO),
    CALL(mkdir, WAIT_IO), CALL(pause, WAIT_OTHER), CALL(vfork, WAIT_OTHER),
#endif
};
/* clang-format on */

static const struct known_call *find_call(int64_t number)
{
    for (size_t i = 0; i < COUNT_OF(known_calls); i++)
        if (known_calls[i].number == number)
            return &known_calls[i];
    return NULL;
}

static bool is_queued_in(uint64_t node, const struct py_gil_range *gils, struct memory *memory)
{
    uint64_t newer;
    for (int i = 0; i < MUSL_QUEUE_MOST && (newer = memory_word(memory, node)); i++)
        node = newer;
    array_each(gil, gils) {
        uint64_t words[GIL_SIZE_MOST / sizeof(uint64_t)] = {0};
        memory_read(memory, gil->start, words, MIN(gil->end - gil->start, sizeof(words)));
        for (size_t i = 0; i < COUNT_OF(words); i++)
            if (words[i] == node)
                return true;
    }
    return false;
}

static bool is_gil_futex(const struct system_call *call, const struct py_gil_range *gils,
                         struct memory *memory)
{
    uint64_t node = musl_waiter_of(call);
    return py_gil_range_at(gils, call->arguments[0]) ||
           (gils && node && is_queued_in(node, gils, memory));
}

struct wait wait_classify(const struct system_call *call, const struct py_gil_range *gils,
                          struct memory *memory)
{
    struct wait wait = {.kind = WAIT_OTHER, .fd = -1};
    const struct known_call *known = find_call(call->number);
    if (!known) {
        if (call->number != NO_SYSCALL)
            snprintf(wait.call, sizeof(wait.call), "syscall %d", (int)call->number);
        return wait;
    }
    snprintf(wait.call, sizeof(wait.call), "%s", known->name);
    wait.kind = known->kind;
    if (known->fd_argument != NO_ARGUMENT)
        wait.fd = (int)call->arguments[known->fd_argument];
    if (known->count_argument != NO_ARGUMENT && !(int)call->arguments[known->count_argument])
        wait.kind = WAIT_SLEEP;
    if (call->number == SYS_futex && is_gil_futex(call, gils, memory))
        wait.kind = WAIT_GIL;
    return wait;
}

const char *wait_kind_name(enum wait_kind kind)
{
    static const char *const names[] = {
        [WAIT_GIL] = "gil wait", [WAIT_LOCK] = "lock",     [WAIT_SLEEP] = "sleep",
        [WAIT_IO] = "io",        [WAIT_OTHER] = "blocked",
    };
    return names[kind];
}

struct wait_label wait_label(const struct wait *wait)
{
    bool names_call = wait->kind >= WAIT_IO && *wait->call;
    struct wait_label label;
    snprintf(label.text, sizeof(label.text), "[%s%s%s]", wait_kind_name(wait->kind),
             names_call ? ": " : "", names_call ? wait->call : "");
    return label;
}
