/* What the arguments of a futex call say of its wait. */
#pragma once

#include <sys/syscall.h>

#include "snapshot.h"

/* As in <linux/futex.h>, which not every C library's headers bring. */
enum futex_command {
    FUTEX_COMMAND_WAIT = 0,
    FUTEX_COMMAND_WAKE = 1,
    FUTEX_COMMAND_LOCK_PI = 6,
    FUTEX_COMMAND_WAIT_BITSET = 9,
    FUTEX_COMMAND_LOCK_PI2 = 13,
};
#define FUTEX_COMMAND_BITS 127
#define FUTEX_IS_PRIVATE 128

static inline enum futex_command futex_command_of(const struct system_call *call)
{
    return call->arguments[1] & FUTEX_COMMAND_BITS;
}

static inline bool futex_inherits_priority(const struct system_call *call)
{
    return futex_command_of(call) == FUTEX_COMMAND_LOCK_PI ||
           futex_command_of(call) == FUTEX_COMMAND_LOCK_PI2;
}

/* Whether it is a futex wait without a timeout. */
static inline bool futex_waits_for_ever(const struct system_call *call)
{
    enum futex_command command = futex_command_of(call);
    return call->number == SYS_futex && !call->arguments[3] &&
           (command == FUTEX_COMMAND_WAIT || command == FUTEX_COMMAND_WAIT_BITSET ||
            futex_inherits_priority(call));
}

/* Whether no other process can end the wait. */
static inline bool futex_is_private(const struct system_call *call)
{
    return call->arguments[1] & FUTEX_IS_PRIVATE;
}
