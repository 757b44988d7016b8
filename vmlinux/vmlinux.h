/* The kernel types that the BPF programs read, with only the fields that they read. libbpf moves
 * each access to where the running kernel has that field. A struct that is reached through a
 * pointer must also be named in user/capture/kernel_types.c. */
#pragma once

#define __VMLINUX_H__

typedef unsigned char __u8;
typedef short __s16;
typedef unsigned short __u16;
typedef int __s32;
typedef unsigned int __u32;
typedef long long __s64;
typedef unsigned long long __u64;
typedef __u16 __be16;
typedef __u32 __be32;
typedef __u32 __wsum;
typedef _Bool bool;

enum {
    false,
    true,
};

/* From the stable user interface. */
enum {
    BPF_MAP_TYPE_HASH = 1,
    BPF_MAP_TYPE_ARRAY = 2,
    BPF_MAP_TYPE_PROG_ARRAY = 3,
    BPF_MAP_TYPE_PERCPU_ARRAY = 6,
    BPF_MAP_TYPE_LRU_HASH = 9,
    BPF_MAP_TYPE_QUEUE = 22,
    BPF_MAP_TYPE_STACK = 23,
    BPF_MAP_TYPE_RINGBUF = 27,
    BPF_ANY = 0,
    BPF_NOEXIST = 1,
    BPF_F_MMAPABLE = 1 << 10,
    BPF_RB_AVAIL_DATA = 0,
    BPF_RB_NO_WAKEUP = 1,
    BPF_RB_FORCE_WAKEUP = 2,
    BPF_FUNC_task_pt_regs = 175,
};

struct bpf_pidns_info {
    __u32 pid;
    __u32 tgid;
};

struct bpf_raw_tracepoint_args {
    __u64 args[0];
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

#include "vmlinux_arch.h"

typedef struct {
    int counter;
} atomic_t;

typedef struct {
    long long counter;
} atomic_long_t;

typedef struct {
    atomic_long_t refcnt;
} file_ref_t;

struct ns_common {
    unsigned int inum;
};

struct xa_node {
    unsigned char shift;
    void *slots[64];
};

struct xarray {
    void *xa_head;
};

struct idr {
    struct xarray idr_rt;
};

struct pid_namespace {
    struct idr idr;
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct hlist_node {
    struct hlist_node *next;
};

struct hlist_head {
    struct hlist_node *first;
};

struct pid {
    struct hlist_head tasks[4];
    unsigned int level;
    struct upid numbers[1];
};

struct list_head {
    struct list_head *next;
};

struct signal_struct {
    struct list_head thread_head;
    atomic_t live;
    int group_exit_code;
    unsigned int flags;
    struct mm_struct *oom_mm;
    __u64 cutime;
    __u64 cstime;
    unsigned long long sum_sched_runtime;
};

struct cfs_rq {
    int throttle_count;
    __u64 throttled_clock_self_time;
};

/* Before Linux 6.5 it has one of these. */
struct cfs_rq___old {
    __u64 throttled_clock_pelt_time;
    __u64 throttled_clock_task_time;
};

struct sched_entity {
    struct cfs_rq *cfs_rq;
    __u64 sum_exec_runtime;
    __u64 prev_sum_exec_runtime;
};

struct sched_info {
    unsigned long pcount;
    unsigned long long last_arrival;
};

struct super_block {
    __u32 s_dev;
};

struct inode {
    struct super_block *i_sb;
    unsigned long i_ino;
    __u32 i_generation;
    unsigned short i_mode;
    unsigned int i_nlink;
};

struct qstr {
    const unsigned char *name;
};

struct dentry {
    struct dentry *d_parent;
    struct qstr d_name;
};

struct vfsmount {
    struct dentry *mnt_root;
};

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
};

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};

struct file {
    struct inode *f_inode;
    struct path f_path;
    void *private_data;
    file_ref_t f_ref;
};

/* Before Linux 6.13. */
struct file___old {
    atomic_long_t f_count;
};

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
};

struct files_struct {
    atomic_t count;
    struct fdtable *fdt;
};

struct in6_addr {
    __u8 bytes[16];
};

struct sock_common {
    __be32 skc_daddr;
    __be32 skc_rcv_saddr;
    __be16 skc_dport;
    __u16 skc_num;
    unsigned short skc_family;
    struct in6_addr skc_v6_daddr;
    struct in6_addr skc_v6_rcv_saddr;
};

struct sock {
    __u16 sk_protocol;
    __u32 sk_max_ack_backlog;
};

struct socket {
    struct sock *sk;
};

struct sockaddr_un {
    unsigned short sun_family;
};

struct unix_address {
    int len;
    struct sockaddr_un name[1];
};

struct unix_sock {
    struct unix_address *addr;
    struct sock *peer;
};

struct percpu_counter {
    long long count;
};

struct mm_struct {
    struct percpu_counter rss_stat[4];
    struct file *exe_file;
    unsigned long exec_vm;
    unsigned long start_stack;
    unsigned long arg_start;
    unsigned long env_end;
};

struct mm_rss_stat {
    atomic_long_t count[4];
};

/* Before Linux 6.2. */
struct mm_struct___old {
    struct mm_rss_stat rss_stat;
};

struct cgroup_root {
    int hierarchy_id;
};

struct cgroup {
    struct cgroup_root *root;
};

struct task_struct {
    unsigned int __state;
    void *stack;
    unsigned int flags;
    int on_cpu;
    unsigned long nvcsw;
    unsigned long nivcsw;
    struct list_head thread_node;
    struct sched_entity se;
    bool throttled;
    struct mm_struct *mm;
    struct files_struct *files;
    unsigned int in_execve : 1;
    int pid;
    int tgid;
    __u64 start_time;
    char comm[16];
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct hlist_node pid_links[4];
    struct sched_info sched_info;
    int prio;
    int *clear_child_tid;
    unsigned long min_flt;
    unsigned long maj_flt;
    void *robust_list;
    struct signal_struct *signal;
    void *cgroups;
    struct thread_struct thread;
};

/* Before Linux 5.14. */
struct task_struct___old {
    long state;
};

#pragma clang attribute pop
