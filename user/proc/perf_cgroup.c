#include "proc/perf_cgroup.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"

/* Only the host's root has no type in version 2, and only it has a release agent in version 1. The
 * root of a cgroup namespace is like any other. Threads may be anywhere in a threaded subtree. */
static bool is_fit(const struct cgroup_hierarchy *hierarchy, const char *folder)
{
    AUTO_FREE char *path =
        xasprintf("%s%s", folder, hierarchy->is_unified ? "cgroup.type" : "release_agent");
    if (!hierarchy->is_unified)
        return access(path, F_OK) && access(folder, R_OK) == 0;
    AUTO_FCLOSE FILE *file = fopen(path, "re");
    char type[32];
    return file && fgets(type, sizeof(type), file) && text_starts_with(type, "domain");
}

char *perf_cgroup_of(const struct cgroup_hierarchy *hierarchy, pid_t pid)
{
    char *folder = cgroup_folder_of(hierarchy, pid);
    if (folder && *folder && !is_fit(hierarchy, folder))
        *folder = '\0';
    return folder;
}
