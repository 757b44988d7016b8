/* Labels, filters and the table of followed processes. */
#include <sched.h>
#include <sys/mount.h>

#include "base/array.h"
#include "base/text.h"
#include "base/util.h"
#include "support/check.h"
#include "targets/filter.h"
#include "targets/programs.h"
#include "targets/targets.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
/* Above any pid that Linux gives out. */
#define NO_PID 5000000

static const char *or_none(char *text)
{
    return text ? keep(text) : "none";
}

/* '|' parts the arguments. */
static const char *script_of(const char *command_line)
{
    char *arguments = textf("%s|", command_line);
    size_t size = strlen(arguments);
    for (char *bar = arguments; (bar = strchr(bar, '|'));)
        *bar++ = '\0';
    return or_none(script_from_arguments(arguments, size));
}

Test(origin, a_service_is_the_script_or_module_and_never_an_argument)
{
    static const char *const cases[][2] = {
        {"python3|/srv/app.py|secret", "app.py"},
        {"/usr/bin/python3.11-dbg|-uB|-W|error|-Xdev|app.py|secret", "app.py"},
        {"python3.13t|--check-hash-based-pycs|never|--|app.py", "app.py"},
        {"python2.7|-Q|new|app.py", "app.py"},
        {"python|-m|celery|secret", "celery"},
        {"python|-umhttp.server|secret", "http.server"},
        {"python|caf\xe9.py", "caf\xef\xbf\xbd.py"},
        {"python|-c|secret|secret", "none"},
        {"python|-Bcsecret|secret", "none"},
        {"python|-|secret", "none"},
        {"python|-X|secret", "none"},
        {"python|-m", "none"},
        {"python", "none"},
        {"uwsgi|secret", "none"},
        {"python-backup|secret", "none"},
        {"worker /bin/python|secret", "none"},
        {"", "none"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_expect_str_eq(script_of(cases[i][0]), cases[i][1], "%s", cases[i][0]);
}

Test(origin, a_unit_is_the_innermost_service)
{
    static const char *const cases[][2] = {
        {"0::/system.slice/shop.service\n", "shop.service"},
        {"2:cpu:/\n1:name=systemd:/system.slice/a@1.service/workers\n", "a@1.service"},
        {"0::/user.slice/user@1000.service/app.slice/sync.service\n", "sync.service"},
        {"0::/user.slice/user@1000.service/app.slice/terminal.scope\n", "none"},
        {"0::/.service\n", "none"},
        {"", "none"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_expect_str_eq(or_none(unit_from_cgroups(cases[i][0])), cases[i][1], "%s", cases[i][0]);
}

Test(origin, a_container_is_the_id_in_a_cgroup)
{
    static const char *const cases[][2] = {
        {"0::/system.slice/docker-" ID ".scope\n", ID},
        {"4:memory:/docker/" ID "\n", ID},
        {"0::/kubepods.slice/kubepods-pod12_ab.slice/cri-containerd-" ID ".scope\n", ID},
        {"0::/machine.slice/libpod-" ID ".scope/container\n", ID},
        {"0::/" ID "0\n", "none"},
        {"0::/system.slice/docker.service\n", "none"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_expect_str_eq(or_none(container_from_cgroups(cases[i][0])), cases[i][1], "%s",
                         cases[i][0]);
}

Test(filter, a_cgroup_includes_what_is_below_it_in_its_own_hierarchy)
{
    static const char cgroups[] = "3:cpu,cpuacct:/batch/night\n2:cpuset:/\n0::/web/shop\n";
    cr_expect(cgroups_include(cgroups, "", "/web"));
    cr_expect(cgroups_include(cgroups, "", "/web/shop"));
    cr_expect(cgroups_include(cgroups, "", "/"));
    cr_expect(cgroups_include(cgroups, NULL, "/batch"));
    cr_expect(cgroups_include(cgroups, "rw,cpu,cpuacct", "/batch"));
    cr_expect_not(cgroups_include(cgroups, "", "/we"));
    cr_expect_not(cgroups_include(cgroups, "", "/web/shop/cart"));
    cr_expect_not(cgroups_include(cgroups, "", "/batch"));
    cr_expect_not(cgroups_include(cgroups, "rw,cpuset", "/batch"));
    cr_expect_not(cgroups_include("", NULL, "/"));
}

Test(programs, one_run_with_python_outweighs_all_without)
{
    AUTO(programs_deinit) struct programs programs = {0};
    cr_assert_not(programs_note(&programs, 7, false));
    cr_assert_not(programs_is_non_python(&programs, 7));
    int changes = 0;
    for (int i = 0; i < 20; i++)
        changes += programs_note(&programs, 7, false) + programs_note(&programs, 0, false);
    cr_assert(changes == 1 && programs_is_non_python(&programs, 7) &&
              !programs_is_non_python(&programs, 0));
    cr_assert(programs_note(&programs, 7, true));
    for (int i = 0; i < 20; i++)
        cr_assert(!programs_note(&programs, 7, false) && !programs_is_non_python(&programs, 7));
}

Test(programs, only_so_many_are_remembered)
{
    AUTO(programs_deinit) struct programs programs = {0};
    for (uint32_t program = 1; program < 20000; program++)
        programs_note(&programs, program, false);
    cr_assert_lt(map_length(&programs.misses), 10000);
}

static void count_judgement(void *count, UNUSED uint32_t program, UNUSED bool is_non_python)
{
    ++*(int *)count;
}

Test(targets, ended_processes_leave_nothing_behind)
{
    struct error err;
    int judgements = 0;
    struct target_spec spec = {.all = true};
    AUTO(targets_destroyp) struct targets *targets = targets_create(&spec, false, &err);
    /* With /proc hidden, it attaches to none of the host's processes. */
    require_root();
    cr_assert(!unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) &&
              !mount("none", "/proc", "tmpfs", 0, NULL));
    targets_attach(targets, &(struct target_hooks){&judgements, .judged = count_judgement});
    cr_assert(!umount("/proc"));
    for (pid_t pid = NO_PID + 1; pid < NO_PID + 20000; pid++) {
        targets_on_fork(targets, NO_PID, pid, 0, 0);
        targets_on_exec(targets, pid, pid < NO_PID + 10 ? 1 : pid, 0);
        targets_on_exit(targets, pid, 0);
    }
    AUTO_ARRAY pid_t *left = targets_pids(targets);
    cr_assert_eq(array_length(left), 0);
    cr_assert(judgements == 1 && targets_tally(targets)->skipped == 0);
}
