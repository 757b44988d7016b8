#include "targets/pod.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "base/util.h"
#include "proc/procfs.h"

#define ENTRIES_MOST 65536
#define MOUNTS_MOST MIB
/* A static pod's is a hash, without dashes. */
#define UID_LEAST 32
#define UID_MOST 36

#define SPELLED(number) #number
#define FIELD(most, characters) "%" SPELLED(most) "[-a-z0-9" characters "]"
#define LABEL_FIELD FIELD(DNS_LABEL_MOST, "")
#define NAME_FIELD FIELD(DNS_NAME_MOST, ".")

/* In a container with the host's PID namespace, the node's files are below PID 1's root. */
static DIR *open_logs(const char *folder)
{
    AUTO_FREE char *theirs = xasprintf("/proc/1/root/var/log/%s", folder);
    AUTO_FREE char *ours = xasprintf("/var/log/%s", folder);
    return opendir(theirs) ?: opendir(ours);
}

/* What comes before `ending` in the name of a log that ends so, or NULL. */
static char *find_log(const char *folder, const char *ending)
{
    DIR *logs = open_logs(folder);
    if (!logs)
        return NULL;
    char *found = NULL;
    const struct dirent *entry;
    for (int i = 0; !found && i < ENTRIES_MOST && (entry = readdir(logs)); i++)
        if (text_ends_with(entry->d_name, ending))
            found = xasprintf("%.*s", (int)(strlen(entry->d_name) - strlen(ending)), entry->d_name);
    closedir(logs);
    return found;
}

/* /var/log/containers/POD_NAMESPACE_CONTAINER-ID.log, made only once the container runs. */
static bool find_by_container(struct pod *pod, const char *id)
{
    AUTO_FREE char *ending = id ? xasprintf("-%s.log", id) : NULL;
    AUTO_FREE char *log = ending ? find_log("containers", ending) : NULL;
    struct pod found;
    if (!log || sscanf(log, NAME_FIELD "_" LABEL_FIELD "_" LABEL_FIELD "%c", found.name,
                       found.namespace, found.container, &(char){0}) != 3)
        return false;
    *pod = found;
    return true;
}

/* From .../podUID/..., or with systemd's cgroups from ...-podUID.slice, with _ for each dash. */
static char *uid_from_cgroups(const char *cgroups)
{
    const char *last = NULL;
    size_t last_length = 0;
    for (const char *at = cgroups; (at = strstr(at, "pod"));) {
        size_t length = strspn(at += strlen("pod"), DIGITS "abcdef-_");
        if (length >= UID_LEAST && length <= UID_MOST) {
            last = at;
            last_length = length;
        }
    }
    char *uid = last ? xasprintf("%.*s", (int)last_length, last) : NULL;
    for (char *at = uid; at && (at = strchr(at, '_'));)
        *at = '-';
    return uid;
}

/* /var/log/pods/NAMESPACE_POD_UID */
static void find_by_uid(struct pod *pod, const char *uid)
{
    AUTO_FREE char *ending = xasprintf("_%s", uid);
    AUTO_FREE char *log = find_log("pods", ending);
    struct pod found = {0};
    if (log &&
        sscanf(log, LABEL_FIELD "_" NAME_FIELD "%c", found.namespace, found.name, &(char){0}) == 2)
        *pod = found;
}

/* Its termination log is mounted from .../pods/UID/containers/CONTAINER/. */
static void find_container(struct pod *pod, pid_t pid, const char *uid)
{
    AUTO_FREE char *mounts = procfs_read(pid, "mountinfo", MOUNTS_MOST, NULL);
    AUTO_FREE char *folder = xasprintf("/%s/containers/", uid);
    const char *at = mounts ? strstr(mounts, folder) : NULL;
    char name[sizeof(pod->container)], after;
    if (at && sscanf(at + strlen(folder), LABEL_FIELD "%c", name, &after) == 2 && after == '/')
        snprintf(pod->container, sizeof(pod->container), "%s", name);
}

struct pod pod_read(pid_t pid, const char *id, const char *cgroups)
{
    struct pod pod = {0};
    if (find_by_container(&pod, id))
        return pod;
    AUTO_FREE char *uid = uid_from_cgroups(cgroups);
    if (uid) {
        find_by_uid(&pod, uid);
        find_container(&pod, pid, uid);
    }
    return pod;
}
