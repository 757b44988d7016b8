#include "proc/cpu_quota.h"

#include <fcntl.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/util.h"

struct control_file {
    char text[KIB]; /* "" when it cannot be read */
};

void cpu_quota_deinit(struct cpu_quota *quota)
{
    free(quota->folder);
    free(quota->cgroup);
}

void cpu_quotas_free(struct cpu_quota **quotas)
{
    array_each(quota, *quotas)
        cpu_quota_deinit(quota);
    array_free(*quotas);
}

static struct control_file read_control(const char *folder, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s%s", folder, name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct control_file file;
    ssize_t length = fd < 0 ? 0 : read(fd, file.text, sizeof(file.text) - 1);
    file.text[MAX(length, 0)] = '\0';
    return file;
}

/* 0 without a limit, which version 2 spells "max" and version 1 "-1". */
static double read_limit(const char *folder, bool is_unified)
{
    struct control_file limit = read_control(folder, is_unified ? "cpu.max" : "cpu.cfs_quota_us");
    char *rest;
    long long quota = strtoll(limit.text, &rest, 10);
    if (quota <= 0)
        return 0;
    long long period =
        strtoll(is_unified ? rest : read_control(folder, "cpu.cfs_period_us").text, NULL, 10);
    return period > 0 ? (double)quota / (double)period : 0;
}

static uint64_t count_of(const struct control_file *stat, const char *key)
{
    const char *at = strstr(stat->text, key);
    return at ? strtoull(at + strlen(key), NULL, 10) : 0;
}

bool cpu_quota_count(struct cpu_quota *quota)
{
    struct control_file stat = read_control(quota->folder, "cpu.stat");
    if (!strstr(stat.text, "nr_periods "))
        return false;
    quota->counts = (struct quota_counts){
        count_of(&stat, "nr_periods "), count_of(&stat, "\nnr_throttled "),
        count_of(&stat, "\nthrottled_time ") + count_of(&stat, "\nthrottled_usec ") * MICROSECOND};
    return true;
}

static void add_quota(struct cpu_quota **quotas, const struct cgroup_hierarchy *hierarchy,
                      const char *folder)
{
    double cpus = read_limit(folder, hierarchy->is_unified);
    if (cpus <= 0)
        return;
    char *cgroup = xasprintf("%s%s", hierarchy->root, folder + strlen(hierarchy->folder));
    if (cgroup[1])
        *strrchr(cgroup, '/') = '\0';
    array_push(*quotas, (struct cpu_quota){xstrdup(folder), cgroup, .cpus = cpus});
    cpu_quota_count(&array_last(*quotas));
}

struct cpu_quota *cpu_quotas_of(const struct cgroup_hierarchy *hierarchy, pid_t pid,
                                bool *is_reached)
{
    AUTO_FREE char *folder = cgroup_folder_of(hierarchy, pid);
    struct cpu_quota *quotas = NULL;
    *is_reached = folder && *folder && access(folder, X_OK) == 0;
    for (size_t end = *is_reached ? strlen(folder) : 0; end && end > strlen(hierarchy->folder);
         end--) {
        folder[end] = '\0';
        if (folder[end - 1] == '/')
            add_quota(&quotas, hierarchy, folder);
    }
    return quotas;
}
