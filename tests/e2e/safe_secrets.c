/* pybpf lends nobody its rights, and its results tell no secrets. */
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "support/recording.h"
#include "support/test.h"

#define WORK CODE_THAT_WORKS(0.05)
/* Source is read while its process runs. */
#define RECORD_SOURCE "pybpf record --source --idle -d 0.3"
#define AS_NOBODY "setpriv --reuid 65534 --regid 65534 --clear-groups"

TestSuite(safe_secrets, .init = require_bpf);

/* Whatever its format, without its NULs. */
static const char *text_of(const char *name)
{
    const char *unpack = text_ends_with(name, ".html")
                             ? "sed -n 's/.*application.gzip\">\\([^<]*\\)<.*/\\1/p' | base64 -d"
                             : "cat";
    return RUN_SCRIPT("(%s) <%s | zcat -f | tr '\\0' ' '", unpack, name)->out;
}

static void assert_page(const char *name, mode_t mode, uid_t owner, bool has_source)
{
    struct stat status;
    cr_assert_eq(stat(scratch_path(name), &status), 0);
    cr_assert_eq(status.st_mode & ALLPERMS, mode, "%s has mode %o", name, status.st_mode);
    cr_assert_eq(status.st_uid, owner);
    cr_assert_eq(strstr(text_of(name), "s3cret") != NULL, has_source, "%s", name);
}

Test(safe_secrets, borrowed_rights_are_refused_under_every_name)
{
    const char *copy = scratch_copy(pybpf_path());
    struct vfs_cap_data capabilities = {VFS_CAP_REVISION_2, {{.permitted = 1 << CAP_SYS_PTRACE}}};
    const mode_t modes[] = {S_ISUID | 0755, S_ISGID | 0755, 0755};
    static const char *const names[] = {"pybpf", "py-spy", "pyflame"};
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        cr_assert_eq(chmod(copy, modes[i]), 0);
        if (modes[i] == 0755)
            cr_assert_eq(setxattr(copy, "security.capability", &capabilities, XATTR_CAPS_SZ_2, 0),
                         0);
        for (size_t j = 0; j < COUNT_OF(names); j++)
            assert_refused(RUN_SCRIPT(AS_NOBODY " bash -c 'exec -a %s %s --help'", names[j], copy),
                           1, "then use sudo");
    }
}

Test(safe_secrets, a_command_gets_none_of_the_capabilities_that_profiling_takes)
{
    scratch_write("job.py", WORK "print(open('/proc/self/status').read())\n");
    struct process *shell =
        RUN_SCRIPT("C=+bpf,+perfmon,+sys_admin,+sys_ptrace,+net_bind_service; " AS_NOBODY
                   " --inh-caps $C --ambient-caps $C %s record --sampler bpf $PY job.py",
                   scratch_copy(pybpf_path()));
    assert_status(shell, 0);
    assert_contains(shell->out, textf("CapEff:\t%016x\n", 1 << CAP_NET_BIND_SERVICE));
}

Test(safe_secrets, nor_the_credentials_of_a_push)
{
    scratch_write("job.py", WORK "import os; print(os.environ.get('PYBPF_TOKEN'))\n");
    struct process *server = START_TARGET(python_default(), "canned_server.py", scratch_folder());
    scratch_write("answer", "HTTP/1.1 200 OK\r\nX-ClickHouse-Summary: {}\r\n\r\n");
    struct process *shell =
        RUN_SCRIPT("export no_proxy='*' PYBPF_TOKEN=hunter2; "
                   "pybpf record --store s --push clickhouse+http://127.0.0.1:%ld/p $PY job.py",
                   strtol(process_wait_for(server, "port "), NULL, 10));
    assert_status(shell, 0);
    assert_contains(shell->out, "None\n");
}

Test(safe_secrets, a_title_holds_no_arguments)
{
    scratch_write("job.py", WORK);
    static const char *const runs[][2] = {
        {"record --thread MainThread --thread hunter2", "p.svg"},
        {"record", "p.html"},
        {"record", "p.pb.gz"},
        {"record", "p.speedscope.json"},
        {"record -f text", "p.txt"},
        {"top -f text", "top.txt"},
    };
    for (size_t i = 0; i < COUNT_OF(runs); i++) {
        struct process *shell =
            RUN_SCRIPT("pybpf %s -o %s $PY job.py hunter2", runs[i][0], runs[i][1]);
        assert_status(shell, 0);
        assert_lacks(shell->out, "hunter2");
        const char *text = text_of(runs[i][1]);
        assert_contains(text, textf("%s job.py", text_base_name(python_default()->path)));
        if (!text_starts_with(runs[i][0], "top")) /* whose frames name the process */
            assert_lacks(text, "hunter2");
        else
            cr_assert_gt(strstr(text, "hunter2"), strchr(text, '\n'));
    }
}

Test(safe_secrets, a_command_line_in_a_profile_is_masked_but_matched_in_full)
{
    pid_namespace_enter();
    START_TARGET(python_default(), "busy_and_waiting.py", "--password", "hunter2 x",
                 textf("db://me:%05000d@host", 0));
    static const char *const commands[] = {"record -s --idle", "top"};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        assert_status(RUN_SCRIPT("pybpf %s --match hunter2 -d 0.3 -o p.svg", commands[i]), 0);
        assert_contains(text_of("p.svg"), "--password *** db://me:***...");
        assert_lacks(text_of("p.svg"), "hunter2");
    }
}

static const char *start_source(const char *name, mode_t mode, uid_t owner)
{
    const char *path = scratch_write(name, "KEY = 's3cret'\nprint('ready', flush=True)\ninput()\n");
    cr_assert(chmod(path, mode) == 0 && chown(path, owner, 0) == 0);
    struct process *target = START(python_default()->path, path);
    process_wait_for(target, "ready");
    return target->pid_text;
}

Test(safe_secrets, a_page_is_as_private_as_its_source)
{
    umask(022);
    cr_assert_eq(mkdir(scratch_path("closed"), 0700), 0);
    const char *open = start_source("open.py", 0644, 0), *shut = start_source("shut.py", 0640, 0),
               *inside = start_source("closed/open.py", 0644, 0);
    assert_status(RUN_SCRIPT(RECORD_SOURCE " -p %s -o p.html", open), 0);
    assert_page("p.html", 0644, 0, true);
    assert_status(RUN_SCRIPT(RECORD_SOURCE " -p %s -p %s -o p.html", open, shut), 0);
    assert_page("p.html", 0600, 0, true);
    assert_status(RUN_SCRIPT(RECORD_SOURCE " -p %s -f html -o - >stream.html", inside), 0);
    assert_page("stream.html", 0600, 0, true);
}

Test(safe_secrets, a_users_page_holds_only_what_they_can_read)
{
    umask(022);
    const char *own = start_source("own.py", 0600, NOBODY),
               *roots = start_source("roots.py", 0640, 0);
    struct process *shell =
        RUN_SCRIPT("SUDO_UID=65534 " RECORD_SOURCE " -p %s -o roots.html", roots);
    assert_contains(shell->err, "left out 1 source file");
    assert_page("roots.html", 0644, NOBODY, false);
    assert_status(RUN_SCRIPT("SUDO_UID=65534 " RECORD_SOURCE " -p %s -o own.html", own), 0);
    assert_page("own.html", 0600, NOBODY, true);
    assert_status(RUN_SCRIPT("pybpf record --idle -d 0.1 -p %s -o p.pb.gz && " AS_NOBODY
                             " %s report --source -o report.html p.pb.gz",
                             own, scratch_copy(pybpf_path())),
                  0);
    assert_page("report.html", 0600, NOBODY, true);
}
