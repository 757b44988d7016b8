/* Sweeps of tests/targets/busy_loop.py, whose chains show when they are torn. */
#pragma once

#include "support/test.h"

struct chain_tally {
    size_t sweeps, true_chains, torn, running, unproved;
    size_t unreadable; /* runs of sweeps that had some */
    size_t miscounted; /* sweeps that missed a lasting task, or gave one twice */
};

struct busy_loop;

/* `words` are the target's, or NULL. With "greenlets" first it is greenlets/switching.py. */
struct busy_loop *busy_loop_start(const struct python *python, int tasks,
                                  const char *const words[]);
/* Sweeps until so many more tasks were met. */
struct chain_tally busy_loop_sweep(struct busy_loop *loop, size_t tasks, bool with_proof);
/* No chain is torn, no task is missed or given twice, and at least 97% are kept. */
void assert_chains_true(const struct python *python, int tasks, const char *const words[]);
