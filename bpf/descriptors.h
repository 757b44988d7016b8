/* Copies the path or the addresses behind the descriptor that the current thread starts to wait on.
 * By the time that userspace could look, it may be closed, and its number another's. */
#pragma once

#include "descriptor_copy.h"
#include "walk_ranges.h"
#include "workspace.h"

#define PATH_STEPS_MOST 32
#define MODE_KIND 0170000
#define MODE_SOCKET 0140000
#define MODE_PIPE 0010000
#define FAMILY_UNIX 1
#define FAMILY_INET 2
#define FAMILY_INET6 10

const volatile bool copies_descriptors = false;
const volatile __u8 descriptor_places[DESCRIPTOR_CALLS] = {};

/* By a system call's number and arguments. Negative when there is not just one. */
static __always_inline int awaited_descriptor(__u64 number, __u64 first, __u64 second)
{
    barrier_var(number);
    __u32 place = number < DESCRIPTOR_CALLS ? descriptor_places[number] : DESCRIPTOR_NOWHERE;
    if (place == DESCRIPTOR_IN_ARGUMENT)
        return (int)first;
    int fd;
    bool is_read = place == DESCRIPTOR_IN_POLLFD && (__u32)second == 1 &&
                   !bpf_probe_read_user(&fd, sizeof(fd), (const void *)first);
    return is_read ? fd : -1;
}

static __always_inline bool has_several_references(struct file *file)
{
    if (bpf_core_field_exists(file->f_ref))
        return BPF_CORE_READ(file, f_ref.refcnt.counter) > 0; /* which starts at 0 */
    return BPF_CORE_READ((struct file___old *)file, f_count.counter) > 1;
}

/* Another thread may have closed it and opened another since the call began. Where that can happen
 * the call holds a reference of its own, which the newcomer lacks. */
static __always_inline struct file *file_in_use(int fd)
{
    struct files_struct *files = BPF_CORE_READ(current_task(), files);
    struct fdtable *table = BPF_CORE_READ(files, fdt);
    struct file *file = 0;
    if (fd >= 0 && (__u32)fd < BPF_CORE_READ(table, max_fds))
        bpf_probe_read_kernel(&file, sizeof(__u64), BPF_CORE_READ(table, fd) + fd);
    bool is_shared = BPF_CORE_READ(files, count.counter) > 1;
    return file && (!is_shared || has_several_references(file)) ? file : 0;
}

static __always_inline bool copy_component(struct descriptor_copy *copy, struct dentry *entry)
{
    __u64 at = *(volatile __u32 *)&copy->size;
    barrier_var(at);
    if (at > DESCRIPTOR_NAMES_MOST)
        return false;
    long size = bpf_probe_read_kernel_str(copy->names + at, DESCRIPTOR_NAME_SIZE,
                                          BPF_CORE_READ(entry, d_name.name));
    copy->size += size;
    return size > 0;
}

/* Up to the root of its mounts. False when it has no path, as an eventfd, or too long a one. */
static __always_inline bool copy_path(struct descriptor_copy *copy, struct file *file)
{
    struct dentry *entry = BPF_CORE_READ(file, f_path.dentry);
    struct mount *mount = (struct mount *)((char *)BPF_CORE_READ(file, f_path.mnt) -
                                           bpf_core_field_offset(struct mount, mnt));
#pragma clang loop unroll(disable)
    for (int i = 0; i < PATH_STEPS_MOST; i++) {
        if (entry == BPF_CORE_READ(mount, mnt.mnt_root)) {
            struct mount *above = BPF_CORE_READ(mount, mnt_parent);
            if (above == mount)
                return true;
            entry = BPF_CORE_READ(mount, mnt_mountpoint);
            mount = above;
            continue;
        }
        struct dentry *parent = BPF_CORE_READ(entry, d_parent);
        if (parent == entry || !copy_component(copy, entry))
            return false;
        entry = parent;
    }
    return false;
}

/* A client has no address of its own, and goes by its server's. */
static __always_inline void copy_unix_address(struct descriptor_copy *copy, struct unix_sock *own)
{
    if (!bpf_core_field_exists(own->addr))
        return;
    struct unix_sock *peer = (struct unix_sock *)BPF_CORE_READ(own, peer);
    struct unix_address *address = BPF_CORE_READ(own, addr) ?: BPF_CORE_READ(peer, addr);
    __u64 size = (__u32)BPF_CORE_READ(address, len) - sizeof(copy->family);
    const char *name = (const char *)address + bpf_core_field_offset(struct unix_address, name);
    barrier_var(size);
    if (size <= DESCRIPTOR_NAME_SIZE &&
        !bpf_probe_read_kernel(copy->names, size, name + sizeof(copy->family)))
        copy->size = size;
}

static __always_inline void copy_socket(struct descriptor_copy *copy, struct file *file)
{
    struct socket *socket = BPF_CORE_READ(file, private_data);
    struct sock *sock = BPF_CORE_READ(socket, sk);
    struct sock_common *common = (struct sock_common *)sock;
    copy->kind = DESCRIPTOR_SOCKET;
    copy->family = BPF_CORE_READ(common, skc_family);
    copy->protocol = BPF_CORE_READ(sock, sk_protocol);
    copy->local_port = BPF_CORE_READ(common, skc_num);
    copy->peer_port = BPF_CORE_READ(common, skc_dport);
    /* A connection inherits its listener's. */
    copy->is_accepted = BPF_CORE_READ(sock, sk_max_ack_backlog) != 0;
    if (copy->family == FAMILY_UNIX) {
        copy_unix_address(copy, (struct unix_sock *)sock);
    } else if (copy->family == FAMILY_INET) {
        bpf_core_read(copy->local, sizeof(__be32), &common->skc_rcv_saddr);
        bpf_core_read(copy->peer, sizeof(__be32), &common->skc_daddr);
    } else if (copy->family == FAMILY_INET6 && bpf_core_field_exists(common->skc_v6_daddr)) {
        bpf_core_read(copy->local, sizeof(copy->local), &common->skc_v6_rcv_saddr);
        bpf_core_read(copy->peer, sizeof(copy->peer), &common->skc_v6_daddr);
    }
}

static __always_inline bool copy_file(struct descriptor_copy *copy, struct file *file)
{
    struct inode *inode = BPF_CORE_READ(file, f_inode);
    __u32 kind = BPF_CORE_READ(inode, i_mode) & MODE_KIND;
    __builtin_memset(copy, 0, __builtin_offsetof(struct descriptor_copy, names));
    if (kind == MODE_SOCKET) {
        copy_socket(copy, file);
        return true;
    }
    copy->is_deleted = !BPF_CORE_READ(inode, i_nlink);
    if (copy_path(copy, file))
        return true;
    copy->kind = DESCRIPTOR_PIPE;
    copy->size = 0;
    return kind == MODE_PIPE;
}

/* For every wait, copied or not: it proves a name that userspace looks up later. */
__noinline __u64 awaited_inode(__u64 number, __u64 first, __u64 second)
{
    int fd = copies_descriptors ? awaited_descriptor(number, first, second) : -1;
    struct file *file = fd >= 0 ? file_in_use(fd) : 0;
    return file ? BPF_CORE_READ(file, f_inode, i_ino) : 0;
}

__noinline int copy_descriptor(__u32 index)
{
    struct walk *walk = copies_descriptors ? walk_at(index) : 0;
    if (!walk || walk->snapshot.activity != ACTIVITY_ASLEEP)
        return 0;
    const struct system_call *call = &walk->snapshot.call;
    int fd = awaited_descriptor(call->number, call->arguments[0], call->arguments[1]);
    struct file *file = fd >= 0 ? file_in_use(fd) : 0;
    struct copied_range *range =
        file ? walk_open_range(walk, RANGE_DESCRIPTOR, 0, sizeof(struct descriptor_copy)) : 0;
    if (!range)
        return 0;
    struct descriptor_copy *copy = (struct descriptor_copy *)(range + 1);
    if (copy_file(copy, file))
        walk_close_range(walk, range,
                         __builtin_offsetof(struct descriptor_copy, names) + copy->size);
    return 0;
}
