#include "proc/pipes.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/util.h"
#include "proc/procfs.h"

#define PIPE_PREFIX "pipe:["
#define FIFOS_MOST 64
#define LINKS_BETWEEN_CLOCKS 64

static void holders_destroy(struct pipe_holders *holders)
{
    array_free(holders->readers);
    array_free(holders->writers);
    free(holders);
}

void pipe_search_deinit(struct pipe_search *search)
{
    map_free_with(&search->pipes, holders_destroy);
    array_each(fifo, search->fifos) {
        free(fifo->name);
        holders_destroy(fifo->holders);
    }
    array_free(search->fifos);
    map_free(&search->searched);
}

/* The inode in a name like "pipe:[1234]"; else 0. */
static uint64_t pipe_inode(const char *name)
{
    return text_starts_with(name, PIPE_PREFIX) ? strtoull(name + strlen(PIPE_PREFIX), NULL, 10) : 0;
}

/* A descriptor's link has the permissions that it was opened with. */
static mode_t open_mode(int folder, const char *link)
{
    struct stat status;
    return fstatat(folder, link, &status, AT_SYMLINK_NOFOLLOW) ? 0 : status.st_mode;
}

bool pipe_is_writing_end(pid_t tid, int fd)
{
    AUTO_FREE char *link = xasprintf("/proc/%d/fd/%d", tid, fd);
    return (open_mode(AT_FDCWD, link) & (S_IRUSR | S_IWUSR)) == S_IWUSR;
}

/* From what the kernel has cached, since a file system's server may be what hangs. */
static bool identify_fifo(int folder, const char *link, struct fifo *fifo)
{
    struct statx status;
    if (statx(folder, link, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &status) ||
        !S_ISFIFO(status.stx_mode))
        return false;
    *fifo = (struct fifo){(uint64_t)status.stx_dev_major << 32 | status.stx_dev_minor,
                          .inode = status.stx_ino};
    return true;
}

static struct pipe_holders *holders_of_fifo(const struct pipe_search *search, int folder,
                                            const char *link, const char *path)
{
    struct fifo found;
    array_each(fifo, search->fifos) {
        if (text_equal(fifo->name, text_base_name(path)) && identify_fifo(folder, link, &found) &&
            found.device == fifo->device && found.inode == fifo->inode)
            return fifo->holders;
    }
    return NULL;
}

static const struct pipe_holders *want_fifo(struct pipe_search *search, pid_t tid, int fd,
                                            const char *path)
{
    AUTO_FREE char *link = xasprintf("/proc/%d/fd/%d", tid, fd);
    const struct pipe_holders *known = holders_of_fifo(search, AT_FDCWD, link, path);
    struct fifo fifo;
    if (known || array_length(search->fifos) == FIFOS_MOST || !identify_fifo(AT_FDCWD, link, &fifo))
        return known;
    fifo.name = xstrdup(text_base_name(path));
    fifo.holders = xcalloc(1, sizeof(*fifo.holders));
    array_push(search->fifos, fifo);
    return fifo.holders;
}

const struct pipe_holders *pipe_search_want(struct pipe_search *search, pid_t tid, int fd,
                                            const char *name)
{
    uint64_t inode = pipe_inode(name);
    if (!inode)
        return name[0] == '/' ? want_fifo(search, tid, fd, name) : NULL;
    if (!map_find(&search->pipes, inode))
        map_put_pointer(&search->pipes, inode, xcalloc(1, sizeof(struct pipe_holders)));
    return map_get_pointer(&search->pipes, inode);
}

void pipe_search_allow(struct pipe_search *search, uint64_t time)
{
    search->deadline = clock_read(CLOCK_THREAD_CPUTIME_ID) + time;
}

static bool has_time(struct pipe_search *search)
{
    bool is_late = clock_read(CLOCK_THREAD_CPUTIME_ID) > search->deadline;
    search->has_gaps |= is_late;
    return !is_late;
}

static void add_holder(pid_t **holders, pid_t pid)
{
    if (!array_length(*holders) || array_last(*holders) != pid)
        array_push(*holders, pid);
}

static void note_link(struct pipe_search *search, pid_t pid, int folder, const char *link)
{
    char name[PATH_MAX];
    ssize_t length = readlinkat(folder, link, name, sizeof(name) - 1);
    search->has_gaps |= length < 0 && errno != ENOENT;
    name[MAX(length, 0)] = '\0';
    struct pipe_holders *holders = name[0] == '/'
                                       ? holders_of_fifo(search, folder, link, name)
                                       : map_get_pointer(&search->pipes, pipe_inode(name));
    mode_t mode = holders ? open_mode(folder, link) : 0;
    if (mode & S_IRUSR)
        add_holder(&holders->readers, pid);
    if (mode & S_IWUSR)
        add_holder(&holders->writers, pid);
}

bool pipe_search_process(struct pipe_search *search, pid_t pid)
{
    if (map_find(&search->searched, pid))
        return true;
    if (!has_time(search))
        return false;
    map_put(&search->searched, pid, true);
    AUTO_FREE char *path = xasprintf("/proc/%d/fd", pid);
    AUTO_CLOSEDIR DIR *folder = opendir(path);
    search->has_gaps |= !folder && errno != ENOENT;
    size_t count = 0;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (++count % LINKS_BETWEEN_CLOCKS == 0 && !has_time(search))
            return false;
        if (entry->d_name[0] != '.')
            note_link(search, pid, dirfd(folder), entry->d_name);
    }
    return true;
}

/* Where /proc hides other users' processes, it hides the first. */
void pipe_search_all(struct pipe_search *search)
{
    AUTO_CLOSEDIR DIR *folder = opendir("/proc");
    search->has_gaps |= !folder || access("/proc/1", F_OK);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid && !pipe_search_process(search, pid))
            return;
    }
}
