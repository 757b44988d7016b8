/* Nothing marks a futex as a mutex's. malloc's and stdio's locks sleep in the very same call, and
 * are followed by words that could pass for an owner. So every field has to fit. */
#include "proc/mutex.h"

#include "proc/futex.h"

#define CONTENDED 2
#define OWNER_BITS 0x3fffffff /* of the futex of a robust or priority-inheriting one */
#define HAS_WAITERS 0x80000000
#define TID_MOST (1 << 22)
/* The owner, and those that wait for a condition with it. A pointer's upper half is larger. */
#define USERS_MOST 4096

enum mutex_kind {
    KIND_RECURSIVE = 1,
    KIND_TYPE_BITS = 3,
    KIND_ROBUST = 16,
    KIND_INHERITS_PRIORITY = 32,
    KIND_SHARED = 128,
    KIND_ELISION_BITS = 256 | 512,
};

/* As on every 64-bit processor that we run on. */
struct glibc_mutex {
    uint32_t futex, count;
    int32_t owner;
    uint32_t users, kind, spins;
    uint64_t robust_list[2];
};

static bool fits_call(const struct glibc_mutex *mutex, const struct system_call *call)
{
    bool names_owner = (mutex->futex & OWNER_BITS) == (uint32_t)mutex->owner;
    if (mutex->kind & KIND_INHERITS_PRIORITY)
        return futex_inherits_priority(call) && names_owner;
    /* Only a wait with a deadline takes a bitset, while semaphores and conditions always do. */
    if (futex_command_of(call) != FUTEX_COMMAND_WAIT &&
        !(futex_command_of(call) == FUTEX_COMMAND_WAIT_BITSET && call->arguments[3]))
        return false;
    uint32_t expected = call->arguments[2];
    if (mutex->kind & KIND_ROBUST)
        return expected & HAS_WAITERS && names_owner;
    /* After a release, the next owner may have come in without noticing the waiters. */
    return expected == CONTENDED && (mutex->futex == 1 || mutex->futex == CONTENDED) &&
           futex_is_private(call) == !(mutex->kind & KIND_SHARED);
}

static bool is_plausible(const struct glibc_mutex *mutex)
{
    uint32_t known_bits =
        KIND_TYPE_BITS | KIND_ROBUST | KIND_INHERITS_PRIORITY | KIND_SHARED | KIND_ELISION_BITS;
    bool is_recursive = (mutex->kind & KIND_TYPE_BITS) == KIND_RECURSIVE;
    bool counts_once = mutex->kind & (KIND_ROBUST | KIND_INHERITS_PRIORITY);
    return !(mutex->kind & ~known_bits) && mutex->owner > 0 && mutex->owner <= TID_MOST &&
           mutex->users > 0 && mutex->users <= USERS_MOST &&
           (is_recursive ? mutex->count > 0 : mutex->count == counts_once) &&
           (mutex->kind & KIND_ROBUST || !(mutex->robust_list[0] | mutex->robust_list[1]));
}

bool mutex_read(struct memory *memory, const struct system_call *call, struct mutex_state *state)
{
    struct glibc_mutex mutex;
    uint64_t address = call->arguments[0];
    if (call->number != SYS_futex || address % _Alignof(struct glibc_mutex) ||
        !memory_read(memory, address, &mutex, sizeof(mutex)) || !is_plausible(&mutex) ||
        !fits_call(&mutex, call))
        return false;
    *state = (struct mutex_state){mutex.owner, mutex.kind & KIND_SHARED};
    return true;
}
