#include "unwind/stack_copy.h"

#include <errno.h>

#include "base/util.h"
#include "proc/copied.h"

#define CACHE_LINE_SIZE 64

static bool read_stack_copy(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    const struct copied_range *range = CONTAINER_OF(memory, struct stack_copy, memory)->range;
    uint64_t offset = address - range->address;
    if (offset >= range->size || size > range->size - offset) {
        errno = EFAULT;
        return false;
    }
    const char *bytes = (const char *)range_bytes(range) + offset;
    if (size == sizeof(uint64_t)) /* nearly always, and then no call */
        memcpy(buffer, bytes, sizeof(uint64_t));
    else
        memcpy(buffer, bytes, size);
    return true;
}

/* Another core wrote the copy, and each step of a walk would wait for the next cache line. */
static void prefetch(const struct copied_range *range)
{
    for (size_t at = 0; at < range->size; at += CACHE_LINE_SIZE)
        __builtin_prefetch((const char *)range_bytes(range) + at);
}

const struct copied_range *snapshot_range_or_empty(const struct snapshot *snapshot,
                                                   enum range_kind kind)
{
    static const struct copied_range empty;
    const struct copied_range *range = snapshot_range(snapshot, kind);
    return range ? range : &empty;
}

struct stack_copy stack_copy_of(const struct snapshot *snapshot)
{
    static const struct user_registers unknown;
    const struct copied_range *registers = snapshot_range_or_empty(snapshot, RANGE_REGISTERS);
    const struct copied_range *stack = snapshot_range_or_empty(snapshot, RANGE_STACK);
    prefetch(stack);
    return (struct stack_copy){{read_stack_copy},
                               stack,
                               registers->size == sizeof(unknown) ? range_bytes(registers)
                                                                  : &unknown};
}
