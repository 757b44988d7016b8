#include "support/turns.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

#include "support/check.h"

struct lock {
    const char *path; /* any that exists */
    int fd;
};

static struct lock machine = {PROJECT_ROOT "/tests", -1};
/* flock lets sharers overtake, so all wait for the machine in this. */
static struct lock queue = {PROJECT_ROOT "/tests/support", -1};
static struct lock fast_timers = {PROJECT_ROOT "/tests/targets", -1};

static enum {
    NO_TURN,
    SHARED,
    ALONE
} turn;

static void change(struct lock *lock, int operation)
{
    if (lock->fd < 0)
        lock->fd = open(lock->path, O_RDONLY | O_CLOEXEC);
    cr_assert_eq(flock(lock->fd, operation), 0, "cannot lock %s: %s", lock->path, strerror(errno));
}

static void wait_for_machine(int operation)
{
    change(&queue, LOCK_EX);
    change(&machine, operation);
    change(&queue, LOCK_UN);
}

void turn_share(void)
{
    if (turn != NO_TURN)
        return;
    wait_for_machine(LOCK_SH);
    turn = SHARED;
}

void turn_share_with_fast_timers(void)
{
    turn_share();
    if (turn == SHARED)
        change(&fast_timers, LOCK_EX);
}

void turn_alone(void)
{
    if (turn == ALONE)
        return;
    /* The test ahead in the queue may be waiting for these. */
    change(&fast_timers, LOCK_UN);
    change(&machine, LOCK_UN);
    wait_for_machine(LOCK_EX);
    turn = ALONE;
}
