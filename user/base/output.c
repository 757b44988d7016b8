/* A file is drafted without a name, so that even SIGKILL leaves nothing, and is then renamed into
 * place. Every step is relative to a descriptor of the folder, which others may own and change. */
#include "base/output.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio_ext.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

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
    bool replaces_nothing;
    output_guard *guard; /* or NULL */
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
    case EEXIST:
        return error_remedy(err, "move that file away, or choose another path");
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

/* Only root may give a file away, and some file systems have no modes: neither is fatal. */
static void copy_permissions(int fd, const struct stat *model)
{
    bool same_group =
        !fchown(fd, model->st_uid, model->st_gid) || !fchown(fd, (uid_t)-1, model->st_gid);
    mode_t mode = model->st_mode & ACCESSPERMS;
    /* Another group gets no more than everybody had. */
    fchmod(fd, same_group ? mode : mode & (~S_IRWXG | (mode & S_IRWXO) << 3));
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
    copy_permissions(output->fd, &status);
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
    __fsetlocking(output->stream, FSETLOCKING_BYCALLER); /* or any worker makes it take locks */
    return true;
}

/* For a file that is written in place, where no trial can be made. */
static bool is_on_full_disk(int fd)
{
    struct stat status;
    struct statvfs disk;
    return !fstat(fd, &status) && S_ISREG(status.st_mode) && !status.st_blocks &&
           !fstatvfs(fd, &disk) && disk.f_blocks && !(acting_user() ? disk.f_bavail : disk.f_bfree);
}

/* The file that the result ends up in. */
static int final_fd(const struct output *output)
{
    return output->pinned >= 0 ? output->pinned : output->fd;
}

static bool check_disk(const struct output *output, struct error *err)
{
    bool in_place = output->is_stream || output->pinned >= 0;
    int code = !in_place ? check_room(output->fd) : is_on_full_disk(final_fd(output)) ? ENOSPC : 0;
    return !code || fail(output, code, err);
}

static struct output *create(const char *path)
{
    struct output *output = xcalloc(1, sizeof(*output));
    output->path = xstrdup(text_equal(path, "-") ? "standard output" : path);
    output->fd = output->pinned = -1;
    output->folder = AT_FDCWD;
    output->opener = acting_user();
    survive_file_size_limit();
    return output;
}

struct output *output_open(const char *path, mode_t mode, struct error *err)
{
    AUTO(output_destroyp) struct output *output = create(path);
    if (!open_path(output, path, mode, err) || !check_disk(output, err) ||
        !attach_stream(output, err))
        return NULL;
    return TAKE(output);
}

struct output *output_open_new(const char *path, mode_t mode, struct error *err)
{
    AUTO(output_destroyp) struct output *output = create(path);
    output->replaces_nothing = true;
    if (!step_to(output, path, err) || !open_new(output, mode, err) || !check_disk(output, err) ||
        !attach_stream(output, err))
        return NULL;
    return TAKE(output);
}

const char *output_path(const struct output *output)
{
    return output->path;
}

FILE *output_stream(struct output *output)
{
    return output->stream;
}

bool output_is_stream(const struct output *output)
{
    return output->is_stream;
}

/* Of the stream, or of the file that would be replaced. False when there is none. */
static bool stat_destination(const struct output *output, struct stat *status)
{
    if (output->is_stream)
        return !fstat(output->fd, status);
    return !output->replaces_nothing &&
           !fstatat(output->folder, output->name, status, AT_SYMLINK_NOFOLLOW);
}

bool output_collides_with(const struct output *output, int fd)
{
    struct stat ours, theirs;
    return stat_destination(output, &ours) && !fstat(fd, &theirs) && !S_ISCHR(ours.st_mode) &&
           ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

uid_t output_opener(const struct output *output)
{
    return output->opener;
}

void output_give_new_file(struct output *output, struct owner owner)
{
    UNUSED int given = output->is_new ? fchown(output->fd, owner.uid, owner.gid) : 0;
}

void output_keep_private(struct output *output, struct owner owner)
{
    int fd = final_fd(output);
    struct stat status;
    if (fstat(fd, &status) || !S_ISREG(status.st_mode))
        return;
    UNUSED int given = fchown(fd, owner.uid, owner.gid);
    fchmod(fd, status.st_mode & S_IRWXU);
    /* Some file systems accept both and do neither. */
    if (fstat(fd, &status) || status.st_mode & (S_IRWXG | S_IRWXO) ||
        (status.st_uid != owner.uid && status.st_uid != geteuid()))
        output->failure = EPERM;
}

static bool guard_agrees(const struct output *output)
{
    struct stat status;
    if (!output->guard || !stat_destination(output, &status))
        return true;
    if (output->is_stream)
        return !S_ISBLK(status.st_mode);
    if (!S_ISREG(status.st_mode))
        return false;
    AUTO_CLOSE int file =
        openat(output->folder, output->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return !status.st_size || (file >= 0 && output->guard(file));
}

bool output_set_guard(struct output *output, output_guard *guard)
{
    output->guard = guard;
    return guard_agrees(output);
}

/* This and the next few give 0 or an errno value. */
static int copy_draft(const struct output *output, int to)
{
    int code = copy_content(output->fd, to);
    if (code)
        return code;
    return ftruncate(to, lseek(to, 0, SEEK_CUR)) || fdatasync(to) ? errno : 0;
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
    copy_permissions(copy, &status);
    return copy_draft(output, copy);
}

static int rename_to_free_name(int folder, const char *from, const char *to)
{
    if (!renameat2(folder, from, folder, to, RENAME_NOREPLACE))
        return 0;
    if (errno != EINVAL && errno != ENOSYS)
        return errno;
    /* NFS and FUSE lack that flag, so an empty file claims the name first. */
    int claim = openat(folder, to, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
    if (claim < 0)
        return errno;
    close(claim);
    int code = renameat(folder, from, folder, to) ? errno : 0;
    if (code)
        unlinkat(folder, to, 0);
    return code;
}

/* The number goes before an ending such as ".pb.gz", which says what the file is. */
static char *numbered(const char *name, unsigned number)
{
    if (number == 1)
        return xstrdup(name);
    const char *ending = name + strlen(name);
    for (const char *at = ending - 1; at > name && (*at == '.' || isalpha((unsigned char)*at));
         at--)
        ending = *at == '.' ? at : ending;
    return xasprintf("%.*s-%u%s", (int)(ending - name), name, number, ending);
}

static int take_free_name(struct output *output, const char *hidden)
{
    for (unsigned number = 1;; number++) {
        AUTO_FREE char *name = numbered(output->name, number);
        int code = rename_to_free_name(output->folder, hidden, name);
        if (!code) {
            AUTO_FREE char *old = output->path;
            output->path = xasprintf("%.*s%s", (int)(text_base_name(old) - old), old, name);
        }
        if (code != EEXIST)
            return code;
    }
}

static int put_in_place(struct output *output, const char *hidden)
{
    if (output->replaces_nothing)
        return take_free_name(output, hidden);
    return renameat(output->folder, hidden, output->folder, output->name) ? errno : 0;
}

static int publish(struct output *output)
{
    if (!guard_agrees(output))
        return EEXIST;
    if (output->pinned >= 0)
        return overwrite_pinned(output);
    if (fdatasync(output->fd) && errno != EINVAL)
        return errno;
    if (link_draft(output, output->name))
        return 0;
    struct hidden_name hidden = make_hidden_name();
    int code = link_draft(output, hidden.text) ? 0 : copy_draft_as(output, hidden.text);
    code = code ?: put_in_place(output, hidden.text);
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
