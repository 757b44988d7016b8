/* The static binary, in a root that holds only itself, /proc and /sys. */
#include <stdlib.h>
#include <sys/stat.h>

#include "packages/installed.h"

#define ROOT scratch_path("root")

/* From now on, the tests' helpers run pybpf in that root. Paths of scratch files hold there too. */
static void move_to_empty_root(void)
{
    require_bpf();
    SUCCEED("mkdir", "-p", textf("%s/proc", ROOT), textf("%s/sys", ROOT),
            textf("%s%s", ROOT, scratch_folder()));
    SUCCEED("cp", STATIC_BINARY, textf("%s/pybpf", ROOT));
    const char *enter = "#!/bin/sh\n"
                        "exec unshare --mount sh -ec 'cd \"${0%/*}/root\"\n"
                        "mount --bind .. \".${0%/*}\"; mount -t proc proc proc\n"
                        "mount -t sysfs sysfs sys; exec chroot . /pybpf \"$@\"' \"$0\" \"$@\"\n";
    setenv("PYBPF", scratch_write("enter", enter), true);
    cr_assert(chmod(pybpf_path(), 0755) == 0);
}

Test(static_binary, is_under_6_mb)
{
    struct stat status;
    cr_assert(stat(STATIC_BINARY, &status) == 0);
    cr_assert_lt(status.st_size, 6000000);
}

Test(static_binary, records_in_an_empty_root)
{
    move_to_empty_root();
    struct process *target = START_TARGET(python_default(), "record/busy.py", "0.2");
    assert_sampled(RECORD(target, "--native", "--nolineno"), "^<module>;work;burn;.", 5);
}

Test(static_binary, keeps_a_timeline_in_a_root_without_a_temporary_folder)
{
    require_bpf();
    SUCCEED("mkdir", ROOT);
    const char *script =
        "mount -t tmpfs none \"$0\"; mkdir \"$0/proc\" \"$0/sys\"; cp \"$1\" \"$0/pybpf\"\n"
        "mount -o remount,ro \"$0\"; mount -t proc proc \"$0/proc\"\n"
        "mount -t sysfs sysfs \"$0/sys\"\n"
        "exec chroot \"$0\" /pybpf record -f speedscope -o - -d 0.3 -p \"$2\"";
    struct process *target = START_TARGET(python_default(), "record/busy.py", "600");
    process_send(target, "\n");
    const char *binary = STATIC_BINARY;
    struct process *pybpf =
        RUN("unshare", "--mount", "sh", "-ec", script, ROOT, binary, target->pid_text);
    assert_status(pybpf, 0);
    assert_contains(pybpf->err, "sampler bpf");
    assert_contains(pybpf->out, "\"burn\"");
}

Test(static_binary, serves_in_an_empty_root)
{
    move_to_empty_root();
    struct process *pybpf =
        START_PYBPF("serve", "--from", scratch_write("stacks.folded", "main;work 3\n"));
    const char *rest = process_wait_for(pybpf, "http://127.0.0.1:");
    const char *url = textf("http://127.0.0.1:%.*s", (int)strcspn(rest, " ;,\n"), rest);
    assert_contains(SUCCEED("curl", "--silent", "--fail", "--noproxy", "*", url), "<script");
}

/* busybox is the launched command. The root still has no /bin/sh, `id` or `getent`. */
Test(static_binary, without_a_shell_the_sudo_caller_keeps_groups_and_home)
{
    move_to_empty_root();
    SUCCEED("install", "-D", "-m", "644", "-t", textf("%s/etc", ROOT),
            scratch_write("passwd", "root:x:0:0::/root:\nann:x:1234:1234::/home/ann:\n"),
            scratch_write("group", "ours:x:77:bob,ann\ntheirs:x:78:bob\n"));
    struct process_options sudo = {.environment = ARGS("SUDO_UID=1234", "HOME=/root")};
    const char *const *argv = ARGS(pybpf_path(), "record", "-o", scratch_path("profile.svg"), "--",
                                   scratch_copy(require_tool("busybox")), "cat",
                                   "/proc/self/status", "/proc/self/environ");
    struct process *pybpf = process_wait(process_start(argv, &sudo));
    assert_contains(pybpf->out, "Groups:\t77 1234 \n");
    cr_assert(memmem(pybpf->out, pybpf->out_size, "HOME=/home/ann", sizeof("HOME=/home/ann")));
}

Test(static_binary, a_library_without_a_notice_stops_the_build)
{
    const char *map = scratch_write("map", "/usr/lib/libz.a(a.o)\n/usr/lib/libnew.a(b.o)\n");
    struct process *notices = RUN(PROJECT_ROOT "/scripts/package/notices", map);
    assert_status(notices, 1);
    assert_contains(notices->err, "libnew.a");
}

Test(static_binary, the_notices_name_only_the_sources_that_were_linked)
{
    const char *ours = file_read(STATIC_BINARY ".NOTICES", NULL);
    assert_contains(ours, "As built: apt-get source elfutils=");
    assert_lacks(ours, "another copy");

    const char *map = scratch_write("map", textf("%s(a.o)\n", scratch_write("libdw.a", "")));
    const char *theirs = SUCCEED(PROJECT_ROOT "/scripts/package/notices", map);
    assert_contains(theirs, "another copy than the building system's, which is elfutils=");
    assert_lacks(theirs, "libevent");
}
