/* Accounts for the CPU time of followed processes while no Python is known in them. That is either
 * the start of a Python or another program. No tick could say more of it, so its clock is enough.
 *
 * Each `cpu_time` is the process's so far, or 0 when that is unknown. */
#pragma once

#include "sampler/program_name.h"
#include "sampler/starters.h"

struct other_programs {
    struct recorder *recorder;
    struct targets *targets;
    struct starters starters;
    bool is_polled;
    struct map by_pid; /* struct other_program */
    uint64_t counted;  /* as kept, lost or left out */
    uint64_t read_at, read_due;
};

void other_programs_init(struct other_programs *others, struct recorder *recorder,
                         struct targets *targets, bool is_polled);
void other_programs_deinit(struct other_programs *others);

/* Counts from now for all that are followed. */
void other_programs_start(struct other_programs *others);
/* After a scan: counts from their birth for those that are new. */
void other_programs_adopt(struct other_programs *others);

/* Call these three before the targets hear of it. */
void other_programs_on_fork(struct other_programs *others, pid_t parent, pid_t pid, bool is_python);
/* `unclaimed` is how much of its time before the exec has not been counted as Python's. */
void other_programs_on_exec(struct other_programs *others, pid_t pid, uint64_t cpu_time,
                            uint64_t unclaimed);
void other_programs_on_exit(struct other_programs *others, pid_t pid, uint64_t cpu_time);

void other_programs_on_names(struct other_programs *others, const struct exec_names *names);
void other_programs_on_reaped(struct other_programs *others, pid_t pid, uint64_t cpu_time);
/* It has mapped more code at `time`, which may be libpython. */
void other_programs_on_new_code(struct other_programs *others, pid_t pid, uint64_t time);
void other_programs_on_found(struct other_programs *others, struct process *process);

/* Call the first before the ring is drained and the second after, so that no reading is taken for
 * that of a program that has since been replaced. */
void other_programs_read(struct other_programs *others, bool at_once);
void other_programs_count(struct other_programs *others, bool for_good);

/* All the time that is known not to be Python's. */
uint64_t other_programs_total(const struct other_programs *others);
/* Whether a child that counts is still at work, or is being taken apart. */
bool other_programs_are_awaited(const struct other_programs *others);
