#include "proc/polled.h"

#include <poll.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/util.h"
#include "proc/procfs.h"

#define POLL_ENTRIES_MOST 4096
#define SELECT_BITS_MOST 4096
#define SELECT_SETS 3
#define EPOLL_SLOTS_MOST 256
#define EPOLL_SOCKETS_MOST 2048
#define EPOLL_TEXT_MOST (64 * KIB)
#define EPOLL_ENTRY "\ntfd:"

static void add(struct polled *polled, int fd)
{
    if (polled->listed < POLLED_LISTED_MOST)
        polled->fds[polled->listed++] = fd;
    polled->count++;
}

static struct polled read_poll(const struct system_call *call, struct memory *memory)
{
    size_t count = MIN((uint32_t)call->arguments[1], POLL_ENTRIES_MOST);
    AUTO_FREE struct pollfd *entries = xcalloc(count + 1, sizeof(*entries));
    if (!count || !memory_read(memory, call->arguments[0], entries, count * sizeof(*entries)))
        return (struct polled){0};
    struct polled polled = {.is_cut = count < (uint32_t)call->arguments[1]};
    for (size_t i = 0; i < count; i++)
        if (entries[i].fd >= 0)
            add(&polled, entries[i].fd);
    return polled;
}

/* The kernel changes the sets only as the call returns. */
static struct polled read_select(const struct system_call *call, struct memory *memory)
{
    size_t bits = MIN((uint32_t)call->arguments[0], SELECT_BITS_MOST);
    uint8_t sets[SELECT_SETS][SELECT_BITS_MOST / 8] = {0};
    for (size_t i = 0; bits && i < SELECT_SETS; i++) {
        uint64_t set = call->arguments[1 + i];
        if (set && !memory_read(memory, set, sets[i], (bits + 7) / 8))
            return (struct polled){0};
    }
    struct polled polled = {.is_cut = bits < (uint32_t)call->arguments[0]};
    for (size_t fd = 0; fd < bits; fd++)
        if ((sets[0][fd / 8] | sets[1][fd / 8] | sets[2][fd / 8]) >> fd % 8 & 1)
            add(&polled, (int)fd);
    return polled;
}

/* An entry outlives its descriptor while the file is open elsewhere, and the number may be another
 * file's by now. Its inode would tell, but asking for that can wait on a file system. So an entry
 * is listed only if its descriptor's link has that inode, as a socket's or a pipe's does. */
static bool is_same_file(pid_t tid, int fd, const char *entry)
{
    AUTO_FREE char *link = xasprintf("/proc/%d/fd/%d", tid, fd);
    char name[32] = "";
    const char *inode = strstr(entry, " ino:");
    const char *number = readlink(link, name, sizeof(name) - 1) > 0 ? strstr(name, ":[") : NULL;
    return inode && number &&
           strtoull(number + strlen(":["), NULL, 10) == strtoull(inode + strlen(" ino:"), NULL, 16);
}

/* The kernel writes the whole list to give any of it, and holds the set's lock meanwhile. That
 * would delay a server with many connections, which has a large table of descriptors. */
static bool has_few_descriptors(pid_t tid)
{
    struct task_status status;
    return procfs_status(tid, &status) && status.descriptor_slots <= EPOLL_SLOTS_MOST;
}

/* Naming one socket takes a list of all, and every idle event loop has some. */
static bool has_few_sockets(pid_t tid)
{
    AUTO_FREE char *text = procfs_read(tid, "net/sockstat", KIB, NULL);
    const char *count = text ? strpbrk(text, DIGITS) : NULL;
    return count && strtoul(count, NULL, 10) <= EPOLL_SOCKETS_MOST;
}

static struct polled read_epoll(pid_t tid, int epoll)
{
    AUTO_FREE char *name = xasprintf("fdinfo/%d", epoll);
    AUTO_FREE char *text = has_few_descriptors(tid) && has_few_sockets(tid)
                               ? procfs_read(tid, name, EPOLL_TEXT_MOST, NULL)
                               : NULL;
    struct polled polled = {.is_cut = text && strlen(text) == EPOLL_TEXT_MOST};
    for (const char *at = text; at && (at = strstr(at, EPOLL_ENTRY)); polled.count++) {
        at += strlen(EPOLL_ENTRY);
        int fd = (int)strtol(at, NULL, 10);
        if (polled.listed < POLLED_LISTED_MOST && is_same_file(tid, fd, at))
            polled.fds[polled.listed++] = fd;
    }
    return polled;
}

struct polled polled_read(pid_t tid, const struct system_call *call, struct memory *memory)
{
    switch (call->number) {
#ifdef SYS_poll /* the older calls, which newer CPUs lack */
    case SYS_poll:
        return read_poll(call, memory);
    case SYS_select:
        return read_select(call, memory);
    case SYS_epoll_wait:
#endif
#ifdef SYS_epoll_pwait2
    case SYS_epoll_pwait2:
#endif
    case SYS_epoll_pwait:
        return read_epoll(tid, (int)call->arguments[0]);
    case SYS_ppoll:
        return read_poll(call, memory);
    case SYS_pselect6:
        return read_select(call, memory);
    default:
        return (struct polled){0};
    }
}
