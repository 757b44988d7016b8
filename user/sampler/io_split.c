#include "sampler/io_split.h"

#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/text.h"
#include "proc/copied.h"
#include "proc/descriptor.h"
#include "proc/procfs.h"

/* Reading the kernel's tables of sockets may take one part in this many of a CPU. */
#define TABLES_SHARE 20
#define SOCKET_PREFIX "socket:["

struct io_split {
    struct io_names names;
    uint32_t epoch; /* of the tables that have them */
    struct descriptors descriptors;
    struct map listeners; /* the TCP ports of those among them that have no peer */
    uint64_t tables_due;
};

/* Not close, whose descriptor is free already, nor splice and its like, which have two. */
/* clang-format off */
#define ON_FD(name) [SYS_##name] = DESCRIPTOR_IN_ARGUMENT
static const uint8_t places[DESCRIPTOR_CALLS] = {
    ON_FD(read), ON_FD(readv), ON_FD(pread64), ON_FD(preadv), ON_FD(preadv2),
    ON_FD(write), ON_FD(writev), ON_FD(pwrite64), ON_FD(pwritev), ON_FD(pwritev2),
    ON_FD(recvfrom), ON_FD(recvmsg), ON_FD(recvmmsg),
    ON_FD(sendto), ON_FD(sendmsg), ON_FD(sendmmsg),
    ON_FD(accept), ON_FD(accept4), ON_FD(connect),
    ON_FD(fsync), ON_FD(fdatasync), ON_FD(ftruncate), ON_FD(fallocate),
    ON_FD(getdents64), ON_FD(ioctl), ON_FD(fstat),
    [SYS_ppoll] = DESCRIPTOR_IN_POLLFD,
#ifdef SYS_poll
    [SYS_poll] = DESCRIPTOR_IN_POLLFD,
#endif
};
/* clang-format on */

const uint8_t *io_split_places(void)
{
    return places;
}

struct io_split *io_split_create(void)
{
    return xcalloc(1, sizeof(struct io_split));
}

static void forget_sockets(struct io_split *io)
{
    descriptors_deinit(&io->descriptors);
    map_free(&io->listeners);
}

void io_split_destroy(struct io_split *io)
{
    if (!io)
        return;
    io_names_deinit(&io->names);
    forget_sockets(io);
    free(io);
}

static struct observation split(struct recorder *recorder, struct observation seen,
                                const struct snapshot *snapshot, struct io_name *name)
{
    struct io_split *io = recorder->io;
    if (io->epoch != recorder->epoch)
        io_names_deinit(&io->names);
    io->epoch = recorder->epoch;
    if (!io_names_admit(&io->names, name))
        return seen;
    struct wait wait = wait_classify(&snapshot->call, NULL, NULL);
    char frame[sizeof(struct wait_label) + sizeof(name->text)];
    snprintf(frame, sizeof(frame), "[%s: %s %s]", wait_kind_name(wait.kind), wait.call, name->text);
    return recorder_change_wait(recorder, seen, ACTIVITY_ASLEEP, frame);
}

static bool may_split(const struct recorder *recorder, const struct observation *seen,
                      const struct snapshot *snapshot)
{
    return recorder->io && outcome_has_stack(seen->outcome) &&
           snapshot->activity == ACTIVITY_ASLEEP;
}

struct observation io_split_copied(struct recorder *recorder, struct observation seen,
                                   const struct snapshot *snapshot)
{
    const struct copied_range *range =
        may_split(recorder, &seen, snapshot) ? snapshot_range(snapshot, RANGE_DESCRIPTOR) : NULL;
    if (!range)
        return seen;
    struct io_name name;
    io_name_from_copy(&name, range_bytes(range), range->size);
    return split(recorder, seen, snapshot, &name);
}

/* Negative when there is not just one. */
static int awaited_descriptor(const struct system_call *call, struct memory *memory)
{
    int place = (uint64_t)call->number < DESCRIPTOR_CALLS ? places[call->number] : 0;
    if (place == DESCRIPTOR_IN_ARGUMENT)
        return (int)call->arguments[0];
    int fd;
    bool is_read = place == DESCRIPTOR_IN_POLLFD && (uint32_t)call->arguments[1] == 1 &&
                   memory_read(memory, call->arguments[0], &fd, sizeof(fd));
    return is_read ? fd : -1;
}

/* Of "tcp 10.0.0.4:8000" and what may follow; 0 for any other socket. */
static uint64_t local_tcp_port(const char *socket)
{
    if (!socket || !text_starts_with(socket, "tcp "))
        return 0;
    const char *local = socket + strlen("tcp ");
    const char *colon = memrchr(local, ':', strcspn(local, " "));
    return colon ? strtoul(colon + 1, NULL, 10) : 0;
}

/* False when it is too early to. */
static bool list_sockets(struct io_split *io, const struct snapshot *snapshot, int fd)
{
    uint64_t now = clock_now(), began = clock_read(CLOCK_THREAD_CPUTIME_ID);
    if (now < io->tables_due)
        return false;
    forget_sockets(io);
    free(descriptor_describe(&io->descriptors, (pid_t)snapshot->pid, (pid_t)snapshot->tid, fd));
    for (size_t i = 0; i < map_length(&io->descriptors.sockets); i++) {
        const char *socket = map_pointer_at(&io->descriptors.sockets, i);
        if (local_tcp_port(socket) && !strstr(socket, " -> "))
            map_put(&io->listeners, local_tcp_port(socket), true);
    }
    uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
    io->tables_due = MAX(io->tables_due, now - MIN(now, SECOND)) + TABLES_SHARE * cost;
    return true;
}

/* `name` is its link in /proc, and stays so if it has no address. No other socket will have its
 * inode, but it may get another peer by UDP, or by connecting again. */
static bool name_socket(struct io_split *io, const struct snapshot *snapshot, int fd,
                        struct io_name *name)
{
    uint64_t inode = strtoull(name->text + strlen(SOCKET_PREFIX), NULL, 10);
    const struct map *sockets = &io->descriptors.sockets;
    const char *socket = map_get_pointer(sockets, inode);
    bool is_known = map_find(sockets, inode) && snapshot->call.number != SYS_connect &&
                    !(socket && text_starts_with(socket, "udp "));
    if (!is_known && !list_sockets(io, snapshot, fd))
        return false;
    socket = map_get_pointer(sockets, inode);
    if (socket)
        snprintf(name->text, sizeof(name->text), "%s", socket);
    name->is_accepted = map_find(&io->listeners, local_tcp_port(socket));
    return true;
}

/* Without stat, which a file system may never answer. 0 for a file before Linux 5.14. */
static uint64_t inode_behind(pid_t tid, int fd, const char *link)
{
    if (*link != '/')
        return strtoull(strchr(link, '[') ? strchr(link, '[') + 1 : "", NULL, 10);
    char name[32];
    snprintf(name, sizeof(name), "fdinfo/%d", fd);
    AUTO_FREE char *info = procfs_read(tid, name, 4 * KIB, NULL);
    const char *at = info ? strstr(info, "\nino:") : NULL;
    return at ? strtoull(at + strlen("\nino:"), NULL, 10) : 0;
}

struct observation io_split_live(struct recorder *recorder, struct observation seen,
                                 struct process *process, const struct snapshot *snapshot,
                                 const __u64 *inode)
{
    int fd = may_split(recorder, &seen, snapshot)
                 ? awaited_descriptor(&snapshot->call, process_memory(process))
                 : -1;
    if (fd < 0)
        return seen;
    char link[64];
    struct io_name name = {0};
    snprintf(link, sizeof(link), "/proc/%u/fd/%d", snapshot->tid, fd);
    if (readlink(link, name.text, sizeof(name.text) - 1) > DESCRIPTOR_NAMES_MOST ||
        (inode && (!*inode || *inode != inode_behind((pid_t)snapshot->tid, fd, name.text))))
        return seen;
    if (!text_starts_with(name.text, SOCKET_PREFIX) ||
        name_socket(recorder->io, snapshot, fd, &name))
        return split(recorder, seen, snapshot, &name);
    seen.is_provisional = true;
    return seen;
}
