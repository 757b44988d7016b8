/* Puts the samples of native threads below the Python call that they work for. */
#pragma once

#include "sampler/recorder.h"

/* What BPF must copy for that: enum copy_flags. */
uint32_t workers_copy_flags(const struct sampler_options *options);
/* For a process that has busy native threads. False when they must stay by themselves. */
bool workers_expect(struct recorder *recorder, struct process *process);
/* recorder_observe, for a snapshot that BPF took. */
struct observation workers_observe(struct recorder *recorder, struct process *process,
                                   struct thread *thread, const struct snapshot *snapshot);
