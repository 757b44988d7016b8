#include "unwind/naps.h"

#include <sys/syscall.h>

#include "base/clock.h"

#define LONGEST_POLL (10 * MILLISECOND)

/* A snapshot's call has four arguments. This is the DWARF number of the next one's register. */
#ifdef __x86_64__
#define FIFTH_ARGUMENT 8
#else
#define FIFTH_ARGUMENT 4
#endif

/* Of a timespec or a timeval, which is nearly always on the stack. One that is not, none at all and
 * a deadline all pass for long. */
static bool is_long(struct stack_copy *copy, uint64_t address, uint64_t unit)
{
    struct {
        uint64_t seconds, fraction;
    } length;
    return !memory_read(&copy->memory, address, &length, sizeof(length)) || length.seconds ||
           length.fraction > LONGEST_POLL / unit;
}

static bool is_long_empty_select(const __u64 *arguments, struct stack_copy *copy, uint64_t unit)
{
    bool has_descriptors = (int)arguments[0] && (arguments[1] || arguments[2] || arguments[3]);
    return !has_descriptors && is_long(copy, copy->registers->value[FIFTH_ARGUMENT], unit);
}

bool is_nap(const struct system_call *call, struct stack_copy *copy)
{
    const __u64 *arguments = call->arguments;
    switch (call->number) {
    case SYS_nanosleep:
        return is_long(copy, arguments[0], 1);
    case SYS_clock_nanosleep:
    case SYS_rt_sigtimedwait:
        return is_long(copy, arguments[2], 1);
    case SYS_ppoll:
        return !(int)arguments[1] && is_long(copy, arguments[2], 1);
    case SYS_pselect6:
        return is_long_empty_select(arguments, copy, 1);
#ifdef SYS_select /* the older calls, which newer CPUs lack */
    case SYS_select:
        return is_long_empty_select(arguments, copy, MICROSECOND);
    case SYS_poll:
        return !(int)arguments[1] && (uint32_t)arguments[2] > LONGEST_POLL / MILLISECOND;
    case SYS_pause:
#endif
    case SYS_rt_sigsuspend:
    case SYS_restart_syscall: /* resumes a timed call after a stop, and does not say which */
        return true;
    default:
        return false;
    }
}
