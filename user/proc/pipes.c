#include "proc/pipes.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "proc/procfs.h"

#define PIPE_PREFIX "pipe:["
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
    map_free(&search->searched);
}

uint64_t pipe_inode(const char *name)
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

const struct pipe_holders *pipe_search_want(struct pipe_search *search, uint64_t inode)
{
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
    char name[32] = "";
    if (readlinkat(folder, link, name, sizeof(name) - 1) < 0)
        search->has_gaps |= errno != ENOENT;
    struct pipe_holders *holders = map_get_pointer(&search->pipes, pipe_inode(name));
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
