/* From 5.19, the hardened user-copy check could take a lock that the interrupted code held. 6.1.36,
 * 6.3.10 and 6.4 have the fix. */
#include "capture/kernel.h"

#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

struct kernel_version {
    unsigned major, minor, patch;
};

static bool scan(const char *text, struct kernel_version *version)
{
    *version = (struct kernel_version){0};
    return sscanf(text, "%4u.%4u.%4u", &version->major, &version->minor, &version->patch) >= 2;
}

/* Debian's release always ends in ".0"; the real one follows "Debian" in the version. */
static struct kernel_version real_version(const char *release, const char *version)
{
    struct kernel_version named, real;
    const char *debian = strstr(version, "Debian ");
    scan(release, &named);
    bool stated = debian && scan(debian + strlen("Debian "), &real);
    return stated && real.major == named.major && real.minor == named.minor ? real : named;
}

static bool is_affected(struct kernel_version kernel)
{
    if (kernel.major != 6)
        return kernel.major == 5 && kernel.minor == 19;
    return kernel.minor == 0 || (kernel.minor == 1 && kernel.patch < 36) || kernel.minor == 2 ||
           (kernel.minor == 3 && kernel.patch < 10);
}

bool kernel_is_safe(const char *release, const char *version, struct error *err)
{
    struct kernel_version kernel = real_version(release, version);
    if (!is_affected(kernel))
        return true;
    error_set(err, "BPF sampling can lock up Linux %u.%u.%u", kernel.major, kernel.minor,
              kernel.patch);
    return error_remedy(err, "upgrade to 6.1.36, 6.3.10 or later, or pass --allow-unsafe-kernel if "
                             "this one has the fix");
}

bool running_kernel_is_safe(struct error *err)
{
    struct utsname name = {0};
    uname(&name);
    return kernel_is_safe(name.release, name.version, err);
}
