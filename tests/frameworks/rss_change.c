/* The change of RSS in `ps -d`. The test must catch it between its looks, which takes time. */
#include <sys/syscall.h>

#include "support/heap.h"

#define PLANTED (8 * MIB)
/* The kernel's CPUs hand in their counts in batches. */
#define SLACK (MIB + 512 * KIB * sysconf(_SC_NPROCESSORS_ONLN))

static bool is_between_looks(const struct process *ps)
{
    const char *call = file_read(textf("/proc/%d/syscall", ps->pid), NULL);
    return strtol(call, NULL, 10) == SYS_clock_nanosleep;
}

Test(rss_change, ps_gives_what_came_between_its_looks, .init = pid_namespace_enter)
{
    struct process *target = START_TARGET(python_default(), "heap/residents.py");
    struct process *ps = START_PYBPF("ps", "--json", "-d", "5");
    wait_until(is_between_looks(ps));
    kill(ps->pid, SIGSTOP);
    process_send(target, "malloc\n");
    process_wait_for(target, "made malloc:");
    kill(ps->pid, SIGCONT);
    assert_status(process_wait(ps), 0);
    json_t *row = json_array_get(keep(json_loads(ps->out, 0, NULL)), 0);
    assert_between(integer_at(row, "rss_change"), PLANTED - SLACK, PLANTED + SLACK);
}
