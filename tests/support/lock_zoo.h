/* Compares dumps of tests/targets/lock_zoo.py with what it says of itself. */
#pragma once

#include "support/dump.h"

struct lock_zoo {
    struct process *target;
    const char *pid; /* of the process that waits, which may be the target's child */
    json_t *expected;
};

/* Comes back once all its threads sleep. `scene` may be NULL. */
struct lock_zoo lock_zoo_start(const struct python *python, const char *scene);
/* Every thread must wait as expected, and the others for no lock. */
void lock_zoo_check(const struct lock_zoo *zoo, json_t *dump);
