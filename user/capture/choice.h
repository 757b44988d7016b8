/* Which way of taking snapshots the user asked for. */
#pragma once

enum sampler_choice {
    SAMPLER_AUTO,
    SAMPLER_BPF,
    SAMPLER_POLL,
    SAMPLER_PTRACE,
};
