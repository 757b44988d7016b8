/* The Debian package, installed by dpkg into a root of its own. */
#include "packages/installed.h"

#define ROOT scratch_path("root")
#define IN_ROOT(path) textf("%s/%s", ROOT, path)
/* That root has no libraries and no shell, so the host's serve. */
#define DPKG(...)                                                                                  \
    SUCCEED("dpkg", "--root", ROOT, "--log", scratch_path("log"), "--force-depends",               \
            "--force-script-chrootless", __VA_ARGS__)

static void install_deb(void)
{
    require_root();
    SUCCEED("mkdir", "-p", IN_ROOT("var/lib/dpkg"));
    DPKG("--install", built_package(".deb"));
}

Test(deb, lintian_passes_it)
{
    SUCCEED("lintian", "--fail-on", "error,warning", built_package(".deb"));
}

Test(deb, records_and_is_purged)
{
    install_deb();
    assert_installed(IN_ROOT("usr"));
    assert_no_links(IN_ROOT("usr"));
    /* As `systemctl enable` does. */
    const char *wanted = IN_ROOT("etc/systemd/system/multi-user.target.wants");
    SUCCEED("mkdir", "-p", wanted);
    SUCCEED("ln", "-s", IN_ROOT("lib/systemd/system/pybpf.service"), wanted);
    DPKG("--purge", "pybpf");
    cr_assert_str_empty(SUCCEED("find", ROOT, "-name", "*pybpf*"));
}

Test(deb, the_schedules_are_present_but_off)
{
    install_deb();
    const char *cron = IN_ROOT("etc/cron.d/pybpf");
    assert_contains(file_read(cron, NULL), "\n#* * * * * root ");
    cr_assert_str_eq(SUCCEED("grep", "^[^#]", cron), "PATH=/usr/bin:/bin\n");
    assert_contains(file_read(IN_ROOT("lib/systemd/system/pybpf.service"), NULL),
                    "ExecStart=/usr/bin/pybpf ");
    cr_assert_str_empty(SUCCEED("find", ROOT, "-type", "l"));
}
