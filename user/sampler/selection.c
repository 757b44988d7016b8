#include "sampler/selection.h"

#include <mntent.h>
#include <regex.h>

#include "base/array.h"
#include "base/text.h"
#include "proc/procfs.h"
#include "sampler/origin.h"

struct selection {
    const struct target_spec *spec;
    char *cgroup;     /* within its hierarchy */
    char *controller; /* as cgroups_include takes it */
    bool has_pattern;
    regex_t pattern;
};

static bool is_within(const char *path, size_t length, const char *folder)
{
    size_t prefix = text_equal(folder, "/") ? 0 : strlen(folder);
    return length >= prefix && !strncmp(path, folder, prefix) &&
           (length == prefix || path[prefix] == '/');
}

/* Whether any of the comma-separated `names` is among the comma-separated `options`. */
static bool names_hierarchy(const char *names, size_t length, const char *options)
{
    if (!*options || !length)
        return !*options && !length;
    AUTO_FREE char *first = xasprintf(",%.*s,", (int)strcspn(names, ",:"), names);
    AUTO_FREE char *all = xasprintf(",%s,", options);
    return strstr(all, first);
}

bool cgroups_include(const char *cgroups, const char *controller, const char *path)
{
    for (const char *line = cgroups, *end; *line; line = *end ? end + 1 : end) {
        end = strchrnul(line, '\n');
        const char *names = memchr(line, ':', end - line);
        const char *own = names ? memchr(names + 1, ':', end - names - 1) : NULL;
        if (own && is_within(own + 1, end - own - 1, path) &&
            (!controller || names_hierarchy(names + 1, own - names - 1, controller)))
            return true;
    }
    return false;
}

/* `given` is a folder of a cgroup file system, or a path as /proc/PID/cgroup spells it. */
static bool try_mount(struct selection *selection, const struct mntent *mount, const char *given)
{
    AUTO_FREE char *folder = realpath(given, NULL);
    if (!folder || !is_within(folder, strlen(folder), mount->mnt_dir)) {
        AUTO_FREE char *joined = xasprintf("%s/%s", mount->mnt_dir, given);
        free(folder);
        folder = realpath(joined, NULL);
        if (!folder || !is_within(folder, strlen(folder), mount->mnt_dir))
            return false;
    } else {
        selection->controller =
            xstrdup(text_equal(mount->mnt_type, "cgroup") ? mount->mnt_opts : "");
    }
    const char *inside = folder + strlen(mount->mnt_dir);
    free(selection->cgroup);
    selection->cgroup = xstrdup(*inside ? inside : "/");
    return selection->controller;
}

static bool resolve_cgroup(struct selection *selection, const char *given, struct error *err)
{
    AUTO_FCLOSE FILE *mounts = fopen("/proc/self/mounts", "re");
    for (const struct mntent *mount; mounts && (mount = getmntent(mounts));)
        if (text_starts_with(mount->mnt_type, "cgroup") && try_mount(selection, mount, given))
            break;
    if (selection->cgroup)
        return true;
    error_set(err, "there is no cgroup %s", given);
    return error_remedy(err, "give a folder under /sys/fs/cgroup, or a path from /proc/PID/cgroup");
}

static bool compile_pattern(struct selection *selection, const char *pattern, struct error *err)
{
    int code = regcomp(&selection->pattern, pattern, REG_EXTENDED | REG_NOSUB);
    selection->has_pattern = !code;
    if (!code)
        return true;
    char reason[128];
    regerror(code, &selection->pattern, reason, sizeof(reason));
    error_set(err, "--match '%s': %s", pattern, reason);
    error_remedy(err, "write a POSIX extended regular expression");
    err->code = EINVAL;
    return false;
}

struct selection *selection_create(const struct target_spec *spec, struct error *err)
{
    AUTO(selection_destroyp) struct selection *selection = xcalloc(1, sizeof(*selection));
    selection->spec = spec;
    if ((spec->cgroup && !resolve_cgroup(selection, spec->cgroup, err)) ||
        (spec->match && !compile_pattern(selection, spec->match, err)))
        return NULL;
    return TAKE(selection);
}

void selection_destroy(struct selection *selection)
{
    if (!selection)
        return;
    if (selection->has_pattern)
        regfree(&selection->pattern);
    free(selection->cgroup);
    free(selection->controller);
    free(selection);
}

static bool is_in_place(const struct selection *selection, pid_t pid)
{
    AUTO_FREE char *cgroups = process_cgroups(pid);
    if (selection->cgroup && !cgroups_include(cgroups, selection->controller, selection->cgroup))
        return false;
    AUTO_FREE char *container = selection->spec->container ? process_container(pid, cgroups) : NULL;
    return !container || text_starts_with(container, selection->spec->container);
}

bool selection_admits(const struct selection *selection, pid_t pid)
{
    if (pid == getpid())
        return false;
    if ((selection->cgroup || selection->spec->container) && !is_in_place(selection, pid))
        return false;
    if (!selection->has_pattern)
        return true;
    AUTO_FREE char *command_line = procfs_command_line(pid);
    return command_line && regexec(&selection->pattern, command_line, 0, NULL, 0) == 0;
}

pid_t *selection_list(const struct selection *selection)
{
    AUTO_ARRAY pid_t *every = procfs_processes();
    pid_t *admitted = NULL;
    array_each(pid, every)
        if (selection_admits(selection, *pid))
            array_push(admitted, *pid);
    return admitted;
}
