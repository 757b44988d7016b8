/* /proc/locks names the process that took a lock. But flock's locks, and fcntl's OFD ones, belong
 * to an open file, which lives on in whoever inherited it. Only fdinfo tells who has that. */
#include "proc/file_locks.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/array.h"
#include "base/map.h"
#include "base/text.h"
#include "base/util.h"
#include "proc/procfs.h"

#define TABLE_SIZE_MAX (4 * MIB)
#define FDINFO_SIZE_MAX (64 * KIB)
#define DESCRIPTORS_MOST 20000 /* in one search */
#define NO_PID (-1)            /* of an OFD lock */

enum lock_class {
    CLASS_FLOCK,
    CLASS_POSIX,
    CLASS_OFD,
    CLASS_COUNT,
};

struct file_lock {
    uint64_t number; /* a waiter has that of the lock that it is queued at */
    bool is_waiter;
    bool is_exclusive;
    enum lock_class class;
    pid_t pid;
    uint64_t device, inode;
    uint64_t start, end;
};

struct file_info {
    uint64_t mount, inode;   /* older kernels do not tell the inode */
    struct file_lock *locks; /* array: those that are held through it */
};

/* A search for the processes that hold a lock. Without a `mount` that is `lock` itself. With one,
 * it is any on that file which keeps `lock` waiting. */
struct lock_sharers {
    struct file_lock lock;
    uint64_t mount;
    size_t descriptors_left;
    struct file_lock_holder found;
};

void file_locks_deinit(struct file_locks *locks)
{
    array_free(locks->table);
    array_free(locks->searches);
}

const char *file_lock_kind(const struct system_call *call)
{
    int command = (int)call->arguments[1];
    if (call->number == SYS_fcntl && (command == F_SETLKW || command == F_OFD_SETLKW))
        return "fcntl lock";
    return call->number == SYS_flock && !(command & (LOCK_NB | LOCK_UN)) ? "flock" : NULL;
}

/* As in "3: -> FLOCK  ADVISORY  WRITE 712 fe:01:5243 0 EOF". False for a lease. */
static bool parse_lock(char *line, struct file_lock *lock)
{
    static const char *const classes[] = {"FLOCK", "POSIX", "OFDLCK"};
    *lock = (struct file_lock){.is_waiter = strstr(line, "->")};
    lock->number = strtoull(line, &line, 10);
    line += strspn(line, ": ->");
    const char *words[7];
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (!(words[i] = strtok_r(NULL, " ", &line)))
            return false;
    while (lock->class < CLASS_COUNT && !text_equal(words[0], classes[lock->class]))
        lock->class ++;
    lock->is_exclusive = text_equal(words[2], "WRITE");
    lock->pid = (pid_t)strtol(words[3], NULL, 10);
    char *at;
    lock->device = strtoull(words[4], &at, 16) << 32;
    lock->device |= strtoull(at + (*at == ':'), &at, 16);
    lock->inode = strtoull(at + (*at == ':'), NULL, 10);
    lock->start = strtoull(words[5], NULL, 10);
    lock->end = text_equal(words[6], "EOF") ? UINT64_MAX : strtoull(words[6], NULL, 10);
    return lock->class < CLASS_COUNT;
}

static void read_table(struct file_locks *locks)
{
    locks->is_read = true;
    AUTO_FREE char *text = procfs_read(getpid(), "../locks", TABLE_SIZE_MAX, NULL);
    struct file_lock lock;
    for (char *lines = text; lines;)
        if (parse_lock(strsep(&lines, "\n"), &lock))
            array_push(locks->table, lock);
}

static void file_info_deinit(struct file_info *file)
{
    array_free(file->locks);
}

static struct file_info read_file_info(pid_t tid, int fd)
{
    char name[32];
    snprintf(name, sizeof(name), "fdinfo/%d", fd);
    AUTO_FREE char *text = procfs_read(tid, name, FDINFO_SIZE_MAX, NULL);
    struct file_info file = {0};
    for (char *lines = text; lines;) {
        char *value = strsep(&lines, "\n");
        const char *key = strsep(&value, "\t");
        struct file_lock lock;
        if (value && text_equal(key, "mnt_id:"))
            file.mount = strtoull(value, NULL, 10);
        else if (value && text_equal(key, "ino:"))
            file.inode = strtoull(value, NULL, 10);
        else if (value && text_equal(key, "lock:") && parse_lock(value, &lock))
            array_push(file.locks, lock);
    }
    return file;
}

/* For a kernel before 5.14. It does not ask a file system's server. */
static uint64_t inode_of(pid_t tid, int fd)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/fd/%d", tid, fd);
    struct statx status;
    return statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_INO, &status) ? 0 : status.stx_ino;
}

static bool locks_equal(const struct file_lock *a, const struct file_lock *b)
{
    return a->class == b->class && a->pid == b->pid && a->is_exclusive == b->is_exclusive &&
           a->device == b->device && a->inode == b->inode && a->start == b->start &&
           a->end == b->end;
}

static bool locks_conflict(const struct file_lock *a, const struct file_lock *b)
{
    return a->inode == b->inode && (a->class == CLASS_FLOCK) == (b->class == CLASS_FLOCK) &&
           (a->is_exclusive || b->is_exclusive) && a->start <= b->end && b->start <= a->end;
}

static bool file_has(const struct lock_sharers *search, pid_t pid, int fd)
{
    AUTO(file_info_deinit) struct file_info file = read_file_info(pid, fd);
    array_each(lock, file.locks) {
        if (search->mount ? file.mount == search->mount && locks_conflict(lock, &search->lock)
                          : locks_equal(lock, &search->lock))
            return true;
    }
    return false;
}

static bool process_has(struct lock_sharers *search, pid_t pid)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/fd", pid);
    DIR *folder = opendir(path);
    bool has = false;
    for (struct dirent *entry;
         folder && !has && search->descriptors_left && (entry = readdir(folder));
         search->descriptors_left--) {
        char first;
        has = readlinkat(dirfd(folder), entry->d_name, &first, 1) == 1 && first == '/' &&
              file_has(search, pid, (int)strtol(entry->d_name, NULL, 10));
    }
    if (folder)
        closedir(folder);
    return has;
}

static struct file_lock_holder search_sharers(struct lock_sharers *search)
{
    pid_t locker = search->lock.pid;
    if (locker > 0 && process_has(search, locker))
        return (struct file_lock_holder){.pid = locker};
    struct file_lock_holder holder = {.is_inherited = locker > 0 && search->descriptors_left};
    AUTO_ARRAY pid_t *pids = procfs_processes();
    array_each(pid, pids) {
        if (!search->descriptors_left || !process_has(search, *pid))
            continue;
        holder.others += holder.pid != 0;
        holder.pid = holder.pid ?: *pid;
    }
    holder.has_other_keys = holder.others || !search->descriptors_left;
    return holder;
}

static struct file_lock_holder find_sharers(struct file_locks *locks, const struct file_lock *lock,
                                            uint64_t mount)
{
    array_each(search, locks->searches) {
        if (search->mount == mount && locks_equal(&search->lock, lock))
            return search->found;
    }
    struct lock_sharers search = {*lock, mount, .descriptors_left = DESCRIPTORS_MOST};
    search.found = search_sharers(&search);
    array_push(locks->searches, search);
    return search.found;
}

/* Rows name no thread, so all that could be this one's must be queued at the same lock. `*waiter`
 * is set if there is any. */
static const struct file_lock *find_blocker(const struct file_locks *locks,
                                            const struct file_lock *wanted,
                                            const struct file_lock **waiter)
{
    const struct file_lock *held = NULL, *blocker = NULL;
    array_each(row, locks->table) {
        if (!row->is_waiter)
            held = row;
        if (!row->is_waiter || row->class != wanted->class || row->pid != wanted->pid ||
            row->inode != wanted->inode)
            continue;
        *waiter = row;
        if (!held || held->number != row->number || (blocker && blocker != held))
            return NULL;
        blocker = held;
    }
    return blocker;
}

static uint32_t count_others(const struct file_locks *locks, const struct file_lock *waiter,
                             const struct file_lock *blocker)
{
    AUTO(map_free) struct map pids = {0};
    array_each(row, locks->table) {
        if (!row->is_waiter && row->device == waiter->device && locks_conflict(row, waiter) &&
            row->pid > 0 && row->pid != blocker->pid && row->pid != waiter->pid)
            map_put(&pids, row->pid, 0);
    }
    return map_length(&pids);
}

static struct file_lock describe_request(const struct system_call *call, pid_t pid, uint64_t inode)
{
    int command = (int)call->arguments[1];
    struct file_lock lock = {.inode = inode, .end = UINT64_MAX};
    lock.class = call->number == SYS_flock ? CLASS_FLOCK
                 : command == F_SETLKW     ? CLASS_POSIX
                                           : CLASS_OFD;
    lock.pid = lock.class == CLASS_OFD ? NO_PID : pid;
    lock.is_exclusive = lock.class == CLASS_FLOCK && command & LOCK_EX;
    return lock;
}

struct file_lock_holder file_locks_find_holder(struct file_locks *locks, pid_t pid, pid_t tid,
                                               const struct system_call *call)
{
    int fd = (int)call->arguments[0];
    AUTO(file_info_deinit) struct file_info file = read_file_info(tid, fd);
    struct file_lock wanted = describe_request(call, pid, file.inode ?: inode_of(tid, fd));
    if (!locks->is_read)
        read_table(locks);
    const struct file_lock *waiter = NULL, *blocker = find_blocker(locks, &wanted, &waiter);
    /* In a PID namespace the table hides a lock whose taker has gone, and its queue. A file that
     * has a lock itself is past its wait. */
    wanted.pid = 0;
    if (!waiter && wanted.class == CLASS_FLOCK && file.mount && !file.locks)
        return find_sharers(locks, &wanted, file.mount);
    if (!blocker)
        return (struct file_lock_holder){0};
    struct file_lock_holder holder = blocker->class == CLASS_POSIX
                                         ? (struct file_lock_holder){.pid = MAX(blocker->pid, 0)}
                                         : find_sharers(locks, blocker, 0);
    holder.others += count_others(locks, waiter, blocker);
    return holder;
}
