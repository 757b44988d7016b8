#include "support/quota.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "support/test.h"

static const char *parent, *child;
static struct process *member;

static bool is_unified(void)
{
    return !file_exists("/sys/fs/cgroup/cpu/cpu.cfs_quota_us");
}

static void control(const char *folder, const char *name, const char *text)
{
    AUTO_CLOSE int fd = open(textf("%s/%s", folder, name), O_WRONLY | O_CLOEXEC);
    if (write(fd, text, strlen(text)) < 0)
        missing("a writable cgroup with the cpu controller");
}

const char *quota_cgroup(void)
{
    return textf("/%s", text_base_name(scratch_folder()));
}

void quota_impose(struct process *process, int milliseconds)
{
    member = process;
    parent = textf("/sys/fs/cgroup%s%s", is_unified() ? "" : "/cpu", quota_cgroup());
    child = textf("%s/inner", parent);
    mkdir(parent, 0755);
    mkdir(child, 0755);
    control(parent, is_unified() ? "cpu.max" : "cpu.cfs_quota_us", textf("%d000", milliseconds));
    control(child, "cgroup.procs", textf("%d", process->pid));
}

static double count_of(const char *key)
{
    const char *at = strstr(RUN("cat", textf("%s/cpu.stat", parent))->out, key);
    cr_assert_not_null(at);
    return strtod(at + strlen(key), NULL);
}

double quota_throttled_seconds(void)
{
    return is_unified() ? count_of("throttled_usec ") / 1e6 : count_of("throttled_time ") / 1e9;
}

double quota_periods(void)
{
    return count_of("nr_periods ");
}

/* A child of the member's may take a moment longer to end. */
void quota_remove(void)
{
    if (!member)
        return;
    process_stop(member, SIGKILL);
    wait_until(rmdir(child) == 0 || errno != EBUSY);
    rmdir(parent);
}
