#include "proc/hierarchy.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "base/util.h"
#include "proc/procfs.h"

static bool lists_controller(const char *names, const char *controller)
{
    AUTO_FREE char *all = xasprintf(",%s,", names);
    AUTO_FREE char *one = xasprintf(",%s,", controller);
    return strstr(all, one);
}

/* `line` is from mountinfo. A path with a space in it is escaped there, and so never found. */
static void consider_mount(struct cgroup_hierarchy *hierarchy, const char *line)
{
    char root[1024], folder[1024], type[16], options[256];
    const char *rest = strstr(line, " - cgroup");
    if (!rest || sscanf(line, "%*s %*s %*s %1023s %1023s", root, folder) != 2 ||
        sscanf(rest, " - %15s %*s %255s", type, options) != 2)
        return;
    const char *controller = hierarchy->controller;
    bool is_unified = text_equal(type, "cgroup2");
    if (is_unified ? hierarchy->folder && !hierarchy->is_unified
                   : !lists_controller(options, controller))
        return;
    cgroup_hierarchy_deinit(hierarchy);
    *hierarchy = (struct cgroup_hierarchy){controller, xstrdup(folder),
                                           xstrdup(text_equal(root, "/") ? "" : root), is_unified};
}

void cgroup_hierarchy_find(struct cgroup_hierarchy *hierarchy, const char *controller)
{
    hierarchy->controller = controller;
    AUTO_FCLOSE FILE *mounts = fopen("/proc/self/mountinfo", "re");
    AUTO_FREE char *line = NULL;
    for (size_t size = 0; mounts && getline(&line, &size, mounts) > 0;)
        consider_mount(hierarchy, line);
}

void cgroup_hierarchy_deinit(struct cgroup_hierarchy *hierarchy)
{
    free(hierarchy->folder);
    free(hierarchy->root);
    *hierarchy = (struct cgroup_hierarchy){0};
}

/* Cuts up `cgroups`. NULL when the controller goes by another hierarchy than the one that is
 * mounted. */
static const char *path_in(const struct cgroup_hierarchy *hierarchy, char *cgroups)
{
    const char *unified = NULL;
    for (char *line; (line = strsep(&cgroups, "\n"));) {
        strsep(&line, ":");
        const char *names = strsep(&line, ":");
        if (line && lists_controller(names, hierarchy->controller))
            return hierarchy->is_unified ? NULL : line;
        if (line && !*names && hierarchy->is_unified)
            unified = line;
    }
    return unified;
}

char *cgroup_folder_of(const struct cgroup_hierarchy *hierarchy, pid_t pid)
{
    pid_t tid = procfs_living_thread(pid);
    AUTO_FREE char *cgroups = tid ? procfs_read(tid, "cgroup", 64 * KIB, NULL) : NULL;
    if (!cgroups)
        return procfs_is_alive(pid) ? xstrdup("") : NULL;
    const char *path = hierarchy->folder ? path_in(hierarchy, cgroups) : NULL;
    if (!path || !text_starts_with(path, hierarchy->root))
        return xstrdup("");
    path += strlen(hierarchy->root);
    AUTO_FREE char *below = xasprintf("%s/", text_equal(path, "/") ? "" : path);
    AUTO_FREE char *folder = xasprintf("%s%s", hierarchy->folder, below);
    bool is_inside = *below == '/' && !strstr(below, "/../");
    return is_inside ? TAKE(folder) : xstrdup("");
}
