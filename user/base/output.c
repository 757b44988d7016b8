/* A file is drafted without a name, so that even SIGKILL leaves nothing, and is then renamed into
 * place. Every step is relative to a descriptor of the folder, which others may own and change. */
#include "base/output.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/fsuid.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "base/util.h"

#define MAX_LINKS 40
#define BUFFER_SIZE (64 * KIB)

struct output {
    char *path; /* as the user knows it */
    FILE *stream;
    int fd;      /* what `stream` writes to: the draft, or the destination if that is a stream */
    int failure; /* the errno of the first failed write */
    bool is_stream;
    bool is_new;
    uid_t opener;
    int folder;
    char *name; /* in `folder` */
    int pinned; /* an existing file that may be written but not replaced, or -1 */
    char buffer[BUFFER_SIZE];
};

static bool fail(const struct output *output, int code, struct error *err)
{
    error_set_errno(err, code, "cannot write %s", output->path);
    switch (code) {
    case ENOSPC:
    case EDQUOT:
        return error_remedy(err, "free some space, or write to another disk");
    case EFBIG:
        return error_remedy(err, "raise the limit on file size (ulimit -f)");
    case ENOENT:
        return error_remedy(err, "create the folder, or choose another path");
    case EISDIR:
        return error_remedy(err, "name a file, not a folder");
    case EPIPE:
        return error_remedy(err, "keep the reader of the pipe running, or write to a file");
    default:
        return error_remedy(err, "choose a path that you can write to");
    }
}

/* The descriptor of ours that `path` stands for, or -1. Opening such a path anew would lose the
 * shell's position and append mode, and fails on sockets and on another user's pipes. */
static int descriptor_named(const char *path)
{
    if (text_equal(path, "-") || text_equal(path, "/dev/stdout"))
        return STDOUT_FILENO;
    if (text_equal(path, "/dev/stderr"))
        return STDERR_FILENO;
    if (!text_starts_with(path, "/dev/fd/") && !text_starts_with(path, "/proc/self/fd/"))
        return -1;
    const char *number = strstr(path, "/fd/") + strlen("/fd/");
    char *end;
    long fd = strtol(number, &end, 10);
    return end > number && !*end && fd >= 0 && fd <= INT_MAX ? (int)fd : -1;
}

static bool open_descriptor(struct output *output, int fd, struct error *err)
{
    output->is_stream = true;
    output->fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (output->fd < 0 || (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
        return fail(output, EBADF, err);
    return true;
}

/* Moves `folder` and `name` to `path`, which is relative to the present folder. */
static bool step_to(struct output *output, const char *path, struct error *err)
{
    const char *name = text_base_name(path);
    AUTO_FREE char *parent = xasprintf("%.*s.", (int)(name - path), path);
    AUTO_CLOSE int from = output->folder;
    output->folder = openat(from, parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (output->folder < 0)
        return fail(output, errno, err);
    free(output->name);
    output->name = xstrdup(name);
    return *name || fail(output, EISDIR, err);
}

static uid_t acting_user(void)
{
    return (uid_t)setfsuid((uid_t)-1);
}

/* Someone else's link could aim us at any file, and their pipe could hold us for ever. */
static bool check_not_planted(const struct output *output, const struct stat *status,
                              struct error *err)
{
    if (status->st_uid == 0 || status->st_uid == acting_user())
        return true;
    error_set(err, "will not write %s: it is a %s that another user (uid %u) put there",
              output->path, S_ISLNK(status->st_mode) ? "symbolic link" : "pipe", status->st_uid);
    return error_remedy(err, "remove it, or choose another path");
}

static bool open_special(struct output *output, const struct stat *seen, struct error *err)
{
    if (S_ISFIFO(seen->st_mode) && !check_not_planted(output, seen, err))
        return false;
    output->is_stream = true;
    output->fd = openat(output->folder, output->name, O_WRONLY | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
    struct stat opened;
    if (output->fd < 0 || fstat(output->fd, &opened))
        return fail(output, errno, err);
    bool same = opened.st_dev == seen->st_dev && opened.st_ino == seen->st_ino;
    return same || fail(output, ESTALE, err);
}

static bool open_new(struct output *output, mode_t mode, struct error *err)
{
    output->is_new = true;
    output->fd = open_nameless(output->folder, mode);
    return output->fd >= 0 || fail(output, errno, err);
}

/* A file that is mounted by itself, as containers do, or that is another's in a folder like /tmp.
 */
static bool refuses_rename(int folder, int file)
{
    struct statx in = {0}, it = {0};
    statx(folder, "", AT_EMPTY_PATH, STATX_MODE | STATX_UID, &in);
    statx(file, "", AT_EMPTY_PATH, STATX_UID, &it);
    uid_t user = acting_user();
    bool sticky = (in.stx_mode & S_ISVTX) && user && user != in.stx_uid && user != it.stx_uid;
    return sticky || (it.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

static bool open_existing(struct output *output, struct error *err)
{
    AUTO_CLOSE int file = openat(output->folder, output->name,
                                 O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (file < 0 || fstat(file, &status))
        return fail(output, errno, err);
    if (!refuses_rename(output->folder, file))
        output->fd = open_nameless(output->folder, 0600);
    if (output->fd < 0) {
        output->pinned = take_fd(&file);
        output->fd = open_temporary(err);
        return output->fd >= 0;
    }
    /* Only root may give a file away, and some file systems have no modes: neither is fatal. */
    UNUSED int kept_owner = fchown(output->fd, status.st_uid, status.st_gid);
    fchmod(output->fd, status.st_mode & ACCESSPERMS);
    return true;
}

static bool open_path(struct output *output, const char *path, mode_t mode, struct error *err)
{
    char target[PATH_MAX];
    for (int links = 0; links < MAX_LINKS; links++, path = target) {
        if (descriptor_named(path) >= 0 && (!links || path[0] == '/'))
            return open_descriptor(output, descriptor_named(path), err);
        if (!step_to(output, path, err))
            return false;
        AUTO_CLOSE int entry =
            openat(output->folder, output->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        struct stat status;
        if (entry < 0 || fstat(entry, &status))
            return errno == ENOENT ? open_new(output, mode, err) : fail(output, errno, err);
        if (S_ISREG(status.st_mode))
            return open_existing(output, err);
        if (!S_ISLNK(status.st_mode))
            return open_special(output, &status, err);
        if (!check_not_planted(output, &status, err))
            return false;
        ssize_t length = readlinkat(entry, "", target, sizeof(target) - 1);
        if (length < 0)
            return fail(output, errno, err);
        target[length] = '\0';
    }
    return fail(output, ELOOP, err);
}

/* stdio forgets why a write failed, so we do the writing. */
static ssize_t write_for_stream(void *context, const char *data, size_t size)
{
    struct output *output = context;
    if (!output->failure)
        output->failure = write_fully(output->fd, data, size);
    return output->failure ? 0 : (ssize_t)size;
}

static bool attach_stream(struct output *output, struct error *err)
{
    if (isatty(output->fd))
        output->stream = fdopen(fcntl(output->fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "w");
    else
        output->stream =
            fopencookie(output, "w", (cookie_io_functions_t){.write = write_for_stream});
    if (!output->stream)
        return fail(output, errno, err);
    setvbuf(output->stream, output->buffer, _IOFBF, sizeof(output->buffer));
    return true;
}

struct output *output_open(const char *path, mode_t mode, struct error *err)
{
    AUTO(output_destroyp) struct output *output = xcalloc(1, sizeof(*output));
    output->path = xstrdup(text_equal(path, "-") ? "standard output" : path);
    output->fd = output->pinned = -1;
    output->folder = AT_FDCWD;
    output->opener = acting_user();
    survive_file_size_limit();
    if (!open_path(output, path, mode, err) || !attach_stream(output, err))
        return NULL;
    return TAKE(output);
}

FILE *output_stream(struct output *output)
{
    return output->stream;
}

bool output_is_stream(const struct output *output)
{
    return output->is_stream;
}

uid_t output_opener(const struct output *output)
{
    return output->opener;
}

void output_give_new_file(struct output *output, uid_t uid, gid_t gid)
{
    UNUSED int given = output->is_new ? fchown(output->fd, uid, gid) : 0;
}

/* This and the next few give 0 or an errno value. */
static int copy_draft(struct output *output, int to)
{
    for (off_t offset = 0;;) {
        ssize_t size = pread(output->fd, output->buffer, sizeof(output->buffer), offset);
        if (size < 0)
            return errno;
        if (size == 0)
            return ftruncate(to, offset) || fdatasync(to) ? errno : 0;
        int code = write_fully(to, output->buffer, size);
        if (code)
            return code;
        offset += size;
    }
}

/* Takes the room first, so that a full disk leaves the old content whole. */
static int overwrite_pinned(struct output *output)
{
    off_t size = lseek(output->fd, 0, SEEK_END);
    if (size > 0 && fallocate(output->pinned, FALLOC_FL_KEEP_SIZE, 0, size) && errno != EOPNOTSUPP)
        return errno;
    return copy_draft(output, output->pinned);
}

static bool link_draft(const struct output *output, const char *name)
{
    AUTO_FREE char *draft = xasprintf("/proc/self/fd/%d", output->fd);
    return linkat(AT_FDCWD, draft, output->folder, name, AT_SYMLINK_FOLLOW) == 0;
}

/* For file systems that cannot give a name to a nameless file. */
static int copy_draft_as(struct output *output, const char *name)
{
    struct stat status;
    AUTO_CLOSE int copy =
        openat(output->folder, name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
    if (copy < 0 || fstat(output->fd, &status))
        return errno;
    UNUSED int kept_owner = fchown(copy, status.st_uid, status.st_gid);
    fchmod(copy, status.st_mode & ACCESSPERMS);
    return copy_draft(output, copy);
}

static int publish(struct output *output)
{
    if (output->pinned >= 0)
        return overwrite_pinned(output);
    if (fdatasync(output->fd) && errno != EINVAL)
        return errno;
    if (link_draft(output, output->name))
        return 0;
    struct hidden_name hidden = make_hidden_name();
    int code = link_draft(output, hidden.text) ? 0 : copy_draft_as(output, hidden.text);
    if (!code && renameat(output->folder, hidden.text, output->folder, output->name))
        code = errno;
    if (code)
        unlinkat(output->folder, hidden.text, 0);
    return code;
}

bool output_commit(struct output *output, struct error *err)
{
    if ((fflush(output->stream) || ferror(output->stream)) && !output->failure)
        output->failure = EIO;
    if (!output->failure && !output->is_stream)
        output->failure = publish(output);
    return !output->failure || fail(output, output->failure, err);
}

void output_destroy(struct output *output)
{
    if (!output)
        return;
    output->failure = ECANCELED; /* drops what is still buffered */
    cleanup_fclose(&output->stream);
    cleanup_close(&output->fd);
    cleanup_close(&output->pinned);
    cleanup_close(&output->folder);
    free(output->name);
    free(output->path);
    free(output);
}
