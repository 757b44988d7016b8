/* empty_tick RATE: runs a BPF program that does nothing on pybpf's own timers, until SIGINT. It is
 * the least that any sampler on those timers can take from a target. */
#include <bpf/bpf.h>
#include <signal.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/util.h"
#include "capture/timers.h"

static int load_empty_program(void)
{
    static const struct bpf_insn return_zero[] = {
        {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0},
        {.code = BPF_JMP | BPF_EXIT},
    };
    return bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, "on_tick", "Dual MIT/GPL", return_zero,
                         COUNT_OF(return_zero), NULL);
}

int main(int argc, char **argv)
{
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGINT);
    sigprocmask(SIG_BLOCK, &ending, NULL);

    struct timers timers;
    struct error err;
    if (argc != 2)
        return 2;
    if (!timers_init(&timers, load_empty_program(), strtoul(argv[1], NULL, 10), &err)) {
        log_error(&err);
        return 1;
    }
    timers_enable(&timers, true);
    sigwaitinfo(&ending, NULL);
    timers_deinit(&timers);
    return 0;
}
