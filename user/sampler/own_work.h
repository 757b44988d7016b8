/* Notices that a worker has work of its own: a job that nobody waits for, or a background task. A
 * line that enters its library meanwhile is not what it works for.
 *
 * The sign is that it runs while no Python thread is in its library. So does one that spins after a
 * call, but a loop that waits is only a few places of code. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define OWN_WORK_TICKS 32

/* A zeroed struct has seen nothing. */
struct own_work {
    uint32_t places[OWN_WORK_TICKS]; /* of its last ticks; 0 for one that was no sign */
    uint32_t next;
    uint64_t last_sign;
    uint64_t lasts_until;
};

/* For each tick. `address` is 0 unless it fell in a library's own code with no possible caller. */
void own_work_on_tick(struct own_work *work, uint64_t time, uint64_t address);

static inline bool own_work_lasts(const struct own_work *work, uint64_t time)
{
    return time < work->lasts_until;
}
