/* What /proc says of processes and threads. Ids are those of pybpf's own PID namespace.
 * "cmdline", "environ", "maps" and "map_files" wait for a process's memory or its lock, so a worker
 * reads them. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "proc/task_stat.h"

/* Fails when /proc is absent or belongs to another PID namespace. */
bool procfs_check(struct error *err);
/* The inode of our PID namespace; 0 for the host's. */
uint32_t procfs_own_pid_namespace(void);

/* Opens /proc/PID/NAME. -1 sets errno. */
int procfs_open(pid_t pid, const char *name, int flags);
/* The whole of /proc/PID/NAME with a NUL after it, up to `limit` bytes. NULL sets errno. `size` may
 * be NULL. */
char *procfs_read(pid_t pid, const char *name, size_t limit, size_t *size);

struct task_status {
    char name[64];
    char state; /* R, S, D, T, t, Z... */
    pid_t pid;  /* of the process that this thread belongs to */
    pid_t parent;
    pid_t tracer;
    pid_t inner_tid; /* as it sees itself, in its own PID namespace */
    uid_t uid;       /* effective */
    gid_t gid;
    uint64_t capabilities;   /* effective, in its own user namespace */
    size_t descriptor_slots; /* at least as many as it has ever had open */
    bool kernel_thread;
};

/* `tid` is any process or thread. False sets errno. */
bool procfs_status(pid_t tid, struct task_status *status);
/* An array of its supplementary groups. */
gid_t *procfs_groups(pid_t tid);
/* An array of its ids, from our PID namespace down to its own. */
pid_t *procfs_namespace_ids(pid_t tid);
/* As task_stat_read. The first sums the faults and times of all its threads. */
bool procfs_stat(pid_t pid, struct task_stat *stat);
bool procfs_thread_stat(pid_t pid, pid_t tid, struct task_stat *stat);
/* One that is exiting has. */
bool procfs_thread_has_ended(pid_t pid, pid_t tid);
/* One of its threads that has not, or 0. */
pid_t procfs_living_thread(pid_t pid);
/* Whether it has such a thread. */
bool procfs_is_alive(pid_t pid);
/* Whether it only waits to be reaped, given the state of its main thread. */
bool procfs_is_zombie(pid_t pid, char state);
/* What getpid() gives in it, if it has not called exec since its fork; else 0. */
pid_t procfs_pid_if_forked(pid_t pid);
/* The time from boot, which tells the owners of one pid apart. 0 when it is gone. */
uint64_t procfs_birth(pid_t pid);

/* These give arrays (base/array.h), empty when the process is gone. */
pid_t *procfs_threads(pid_t pid);
/* Without listing them. 0 when it is gone. */
size_t procfs_thread_count(pid_t pid);
pid_t *procfs_children(pid_t pid);
pid_t *procfs_processes(void);
/* The id of the newest process or thread; 0 when unknown. */
pid_t procfs_last_pid(void);

/* The arguments joined by spaces, as clean UTF-8 of at most 4 KiB; "[name]" when there are none. */
char *procfs_command_line(pid_t pid);
/* The same without its secrets, for what is kept or passed on. */
char *procfs_masked_command_line(pid_t pid);
/* The path of the executable, or NULL. */
char *procfs_executable(pid_t pid);
