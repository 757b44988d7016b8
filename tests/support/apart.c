#include "support/apart.h"

#include <sched.h>

#include "support/foremost.h"
#include "support/test.h"

/* Keeps this process, and those that it starts, to the first or the last of its CPUs. Gives those
 * that it had. */
static cpu_set_t keep_to_one_cpu(bool last)
{
    cpu_set_t all, one;
    cr_assert_eq(sched_getaffinity(0, sizeof(all), &all), 0);
    CPU_ZERO(&one);
    for (int i = 0; !CPU_COUNT(&one); i++) {
        int cpu = last ? CPU_SETSIZE - 1 - i : i;
        if (CPU_ISSET(cpu, &all))
            CPU_SET(cpu, &one);
    }
    cr_assert_eq(sched_setaffinity(0, sizeof(one), &one), 0);
    return all;
}

struct process *start_apart(const struct python *python, const char *const script_argv[])
{
    require_root();
    const struct process_options *options = foremost_target();
    cpu_set_t all = keep_to_one_cpu(true);
    struct process *target = python_start_target(python, script_argv, options);
    sched_setaffinity(0, sizeof(all), &all);
    return target;
}

struct recording *record_apart(const struct process *target, const char *const flags[])
{
    cpu_set_t all = keep_to_one_cpu(false);
    struct recording *recording =
        recording_start(words_join(ARGS("-p", target->pid_text), flags), foremost_pybpf());
    sched_setaffinity(0, sizeof(all), &all);
    return recording;
}

struct process *run_apart(const char *const argv[])
{
    cpu_set_t all = keep_to_one_cpu(false);
    struct process *process = process_start(argv, foremost_pybpf());
    sched_setaffinity(0, sizeof(all), &all);
    return process_wait(process);
}

void require_two_cpus(void)
{
    cpu_set_t all;
    if (sched_getaffinity(0, sizeof(all), &all) || CPU_COUNT(&all) < 2)
        cr_skip_test("needs two CPUs");
}
