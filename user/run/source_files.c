/* Decides which source files may be shown, and reads them. */
#include "run/source_files.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>

#include "base/array.h"
#include "base/log.h"
#include "base/text.h"
#include "base/util.h"
#include "proc/capability.h"
#include "proc/lookup.h"
#include "proc/procfs.h"
#include "proc/space.h"
#include "run/caller.h"

#define MOST_FILE_BYTES (2 * MIB)
#define MOST_BYTES (32 * MIB)
#define MOST_TRIED_BYTES (8 * MIB)
#define MOST_AUXV_BYTES (4 * KIB)

void source_files_deinit(struct source_files *files)
{
    array_each(source, files->texts) {
        free(source->path);
        free(source->text);
    }
    array_free(files->texts);
    array_free(files->caller_groups);
    interner_free(&files->tried);
}

void source_files_protect(const struct source_files *files, struct output *output)
{
    if (files->has_private)
        output_keep_private(output, caller_owner());
    if (files->withheld)
        log_warning("left out %zu source file%s that the page's owner cannot read; for a page "
                    "that is root's, run 'sudo env -u SUDO_UID pybpf ...'",
                    files->withheld, files->withheld == 1 ? "" : "s");
}

static bool is_python_source(const char *path, const char *text)
{
    static const char *const endings[] = {".py", ".pyw", ".pyx", ".pxd", ".pxi"};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (text_ends_with(path, endings[i]))
            return true;
    return text_starts_with(text, "#!") &&
           memmem(text, strcspn(text, "\n"), "python", strlen("python"));
}

static bool is_wanted(const struct source_files *files, const char *path)
{
    uint32_t id;
    return path[0] && path[0] != '<' && files->tried.bytes < MOST_TRIED_BYTES &&
           !interner_find(&files->tried, path, strlen(path), &id);
}

/* `fd` may be -1. Files of the kernel's, such as those under /proc, have no size and so no text. */
static void take_file(struct source_files *files, const char *path, int fd)
{
    interner_add(&files->tried, path, strlen(path));
    struct statx status;
    if (fd < 0 || !stat_cached(fd, &status) || !status.stx_size ||
        status.stx_size > MIN(MOST_FILE_BYTES, MOST_BYTES - MIN(MOST_BYTES, files->bytes)))
        return;
    AUTO_FREE char *bytes = xcalloc(status.stx_size + 1, 1);
    ssize_t size = read(fd, bytes, status.stx_size);
    if (size <= 0 || !is_python_source(path, bytes))
        return;
    array_push(files->texts, (struct source_text){xstrdup(path), utf8_clean(bytes, size)});
    files->has_private = files->has_private || !lookup_is_public(fd);
    files->bytes += strlen(array_last(files->texts).text);
}

static bool ignores_file_permissions(void)
{
    return geteuid() == 0 || capability_is_held(CAP_DAC_OVERRIDE) ||
           capability_is_held(CAP_DAC_READ_SEARCH);
}

/* Only root can take on another user's rights. */
static bool can_read_as(pid_t pid)
{
    struct task_status status;
    return geteuid() == 0 ||
           (!ignores_file_permissions() && procfs_status(pid, &status) && status.uid == geteuid());
}

/* A process could name a file, and then run a set-user-ID program to lend us that one's rights. */
static bool has_own_rights(pid_t pid)
{
    size_t size = 0;
    AUTO_FREE Elf64_auxv_t *entries = (void *)procfs_read(pid, "auxv", MOST_AUXV_BYTES, &size);
    for (size_t i = 0; entries && i < size / sizeof(*entries); i++)
        if (entries[i].a_type == AT_SECURE)
            return !entries[i].a_un.a_val;
    return false;
}

/* Only the lookup of an absolute path is confined to the process's root. */
static char *absolute_path(pid_t pid, const char *path)
{
    if (path[0] == '/')
        return xstrdup(path);
    AUTO_FREE char *link = xasprintf("/proc/%d/cwd", pid);
    char folder[PATH_MAX];
    ssize_t length = readlink(link, folder, sizeof(folder));
    return length > 0 && folder[0] == '/' ? xasprintf("%.*s/%s", (int)length, folder, path) : NULL;
}

/* Whether the caller could open the same file, if they were in the process's root. */
static bool caller_can_read(const struct source_files *files, pid_t pid, const char *path, int fd)
{
    struct owner caller = caller_owner();
    struct credentials rights = {caller.uid, caller.gid, files->caller_groups,
                                 array_length(files->caller_groups), false};
    AUTO_CLOSE int root = procfs_open(pid, "root", O_PATH);
    AUTO_CLOSE int theirs = root < 0 ? -1 : lookup_open(root, path, &rights);
    struct statx first, second;
    return theirs >= 0 && stat_cached(fd, &first) && stat_cached(theirs, &second) &&
           is_same_file(&first, &second);
}

static void read_as_process(struct source_files *files, pid_t pid, const char *path)
{
    /* Not counted as a try: another process may be able to give us the file. */
    if (!can_read_as(pid) || !has_own_rights(pid))
        return;
    struct live_space live;
    live_space_init(&live, pid);
    AUTO_FREE char *absolute = absolute_path(pid, path);
    AUTO_CLOSE int fd = absolute ? live.space.open_path(&live.space, absolute) : -1;
    if (fd >= 0 && files->caller_groups && !caller_can_read(files, pid, absolute, fd)) {
        cleanup_close(&fd);
        files->withheld++;
    }
    if (has_own_rights(pid))
        take_file(files, path, fd);
}

size_t source_files_read_live(struct source_files *files, const struct profile *profile,
                              size_t first)
{
    size_t count;
    const struct sample *totals = profile_totals(profile, &count);
    AUTO_FREE uint32_t *last_asked = xcalloc(profile_string_count(profile), sizeof(*last_asked));
    for (size_t i = first; i < count; i++) {
        uint32_t pid = profile_origin(profile, totals[i].origin)->pid;
        struct stack stack = profile_stack(profile, totals[i].stack);
        for (size_t depth = 0; depth < stack.depth; depth++) {
            string_id file = profile_frame(profile, stack.frames[depth])->file;
            if (last_asked[file] != pid && is_wanted(files, profile_string(profile, file)))
                read_as_process(files, pid, profile_string(profile, file));
            last_asked[file] = pid;
        }
    }
    return count;
}

bool source_files_read_stored(struct source_files *files, const struct profile *profile,
                              struct error *err)
{
    if (ignores_file_permissions()) {
        error_set(err, "the files that a stored profile names are not read with root's rights");
        return error_remedy(err, "run this as an ordinary user");
    }
    AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
    AUTO_CLOSE int here = open(".", O_PATH | O_CLOEXEC);
    for (frame_id id = 0; id < profile_frame_count(profile); id++) {
        const char *path = profile_string(profile, profile_frame(profile, id)->file);
        if (!is_wanted(files, path))
            continue;
        AUTO_CLOSE int fd = lookup_open(path[0] == '/' ? root : here, path, NULL);
        take_file(files, path, fd);
    }
    return true;
}
