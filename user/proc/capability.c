#include "proc/capability.h"

#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/util.h"

bool capability_is_held(unsigned capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) == 0 &&
           sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

/* The kernel also sets AT_SECURE when SELinux or AppArmor moves a process to another domain. */
bool rights_are_borrowed(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    if (!getauxval(AT_SECURE))
        return false;
    if (getuid() != geteuid() || getgid() != getegid())
        return true;
    return getuid() &&
           (syscall(SYS_capget, &header, sets) || sets[0].permitted || sets[1].permitted);
}

void capabilities_keep_from_children(void)
{
    static const unsigned long ours[] = {
        CAP_BPF,          CAP_PERFMON, CAP_SYS_PTRACE,      CAP_SYS_ADMIN,
        CAP_SYS_RESOURCE, CAP_SYSLOG,  CAP_DAC_READ_SEARCH, CAP_CHECKPOINT_RESTORE,
    };
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_LOWER, ours[i], 0UL, 0UL);
}

bool capabilities_drop_on_this_thread(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capset, &header, none) == 0;
}
