/* A thread's state at one instant. Every way of capturing yields this one type:
 *
 *     struct snapshot
 *     struct frame_copy  x frame_count, innermost first
 *     struct copied_range, each followed by its bytes and padded to 8, up to `size`
 */
#pragma once

#include "registers.h"
#include "types.h"

#define SNAPSHOT_MAX_SIZE (256 * 1024 - 8192)
/* The evaluator's own frames count too, so this holds at least half as many Python frames. */
#define SNAPSHOT_MAX_FRAMES 3072
#define SNAPSHOT_MAX_STACK (128 * 1024)
#define SNAPSHOT_MAX_KERNEL_FRAMES 64
/* How many are searched for that of a thread. */
#define MAX_THREAD_STATES 8192

/* What a snapshot is to hold beside the frames. */
enum copy_flags {
    COPY_NATIVE = 1 << 0,      /* the user registers and stack */
    COPY_KERNEL = 1 << 1,      /* the kernel stack */
    COPY_LOCALS = 1 << 2,      /* in BPF: the blocks that hold variables */
    COPY_ALL_THREADS = 1 << 3, /* stacks also of threads that have no Python frame */
    COPY_GIL_ONLY = 1 << 4,    /* no more than the header, unless it holds the GIL */
    COPY_WORKERS = 1 << 6,     /* in BPF: whom native threads may work for (worker_note.h) */
    COPY_MAPPINGS = 1 << 7,    /* outside BPF: the mappings that the user stack leads into */
};

enum snapshot_flags {
    SNAPSHOT_HOLDS_GIL = 1 << 0,
    SNAPSHOT_ATTACHED = 1 << 1, /* may run Python now, with or without a GIL */
    SNAPSHOT_IN_GC = 1 << 2,
    SNAPSHOT_IN_SYSCALL = 1 << 3, /* so it is not between two stores */
    SNAPSHOT_TRUNCATED = 1 << 4,  /* there are more frames than fit */
    SNAPSHOT_BROKEN = 1 << 5,     /* the next frame was unreadable */
    SNAPSHOT_STACK_CUT = 1 << 6,  /* the user stack goes on past the copy */
    SNAPSHOT_NEAR_GC = 1 << 7,    /* in a collection if it is in a finaliser */
    SNAPSHOT_VALUES_CUT = 1 << 8, /* the copy program did not come to its end */
    SNAPSHOT_OF_TASK = 1 << 9,    /* a suspended chain, which whoever took it has proved */

    SNAPSHOT_OF_WORKER = 1 << 10,      /* a native thread's tick that has a RANGE_WORKER */
    SNAPSHOT_IS_LOOK = 1 << 11,        /* no sample: it was taken at a worker's tick */
    SNAPSHOT_BESIDE_WORKERS = 1 << 12, /* workers are busy, so it has the user stack */

    SNAPSHOT_AT_FORK = 1 << 13,  /* no sample: it starts the process whose pid is in `weight` */
    SNAPSHOT_POLLED = 1 << 14,   /* copied as it ran: only its frames were confirmed */
    SNAPSHOT_CHANGING = 1 << 15, /* inner frames are left out, since they were not */
};

/* What a thread is doing, as the scheduler sees it. */
enum activity {
    ACTIVITY_RUNNING,
    ACTIVITY_RUNNABLE,
    ACTIVITY_THROTTLED, /* runnable, but its cgroup has used up its CPU quota */
    ACTIVITY_GIL_WAIT,
    ACTIVITY_ASLEEP,
    ACTIVITY_COUNT,
};

static inline int activity_is_queued(__u32 activity)
{
    return activity == ACTIVITY_RUNNABLE || activity == ACTIVITY_THROTTLED;
}

static inline int activity_is_sleep(__u32 activity)
{
    return activity >= ACTIVITY_GIL_WAIT;
}

/* How far the interpreter's life has come. Read only for a thread that has no frames. */
enum runtime_phase {
    PHASE_UNKNOWN,
    PHASE_UNBORN,
    PHASE_STARTING,
    PHASE_RUNNING,
    PHASE_ENDING,
    PHASE_ENDED,
};

#define THREAD_NAME_SIZE 16
#define NO_SYSCALL (-1)

struct system_call {
    __s64 number;
    __u64 arguments[4];
};

struct snapshot {
    __u32 kind; /* RECORD_SNAPSHOT, in the ring */
    __u32 size; /* of all three parts */
    __u32 pid;  /* both as pybpf sees them */
    __u32 tid;
    __u32 image; /* tells the programs that one pid has run apart */
    __u16 flags; /* enum snapshot_flags */
    __u16 activity;
    __u32 frame_count;
    /* Goes into identities. A process can take over a pid, or an interpreter its place, and then
     * repeat the addresses and version numbers of the one before it. */
    __u32 incarnation;
    __u64 time;
    /* From BPF. Of a tick: the CPU time that it stands for. Of a wait: 1 in how many were copied.
     */
    __u32 weight;
    __u16 phase;                        /* enum runtime_phase */
    __u16 in_kernel;                    /* the tick fell in system time */
    char thread_name[THREAD_NAME_SIZE]; /* the kernel's; empty unless from BPF */
    __u64 run_time; /* how long the thread has been on a CPU, where that is tracked */
    __u64 ident;    /* its thread pointer, which is Python's id for it */
    __u64 thread_state;
    __u64 interpreter;
    __u64 cframe;      /* 3.10 to 3.12 */
    __u64 outer_frame; /* 3.11 and 3.12: the top frame of the evaluator call before this one */
    __u64 base_frame;  /* 3.15: where a whole chain ends */
    struct system_call call; /* unless it is running */
};
_Static_assert(sizeof(struct snapshot) == 160, "shared with BPF");

/* _PyInterpreterFrame.owner. From OWNER_SHIM up, the frame is the evaluator's own, lies on the C
 * stack and has no code. */
enum frame_owner {
    OWNER_THREAD,
    OWNER_GENERATOR,
    OWNER_FRAME_OBJECT,
    OWNER_SHIM,
    OWNER_LAST = 4,
};

enum frame_copy_flags {
    COPY_IS_ENTRY = 1 << 0,       /* 3.11: it was called from C */
    COPY_SUSPENDED = 1 << 1,      /* up to 3.10: the evaluator is not running it */
    COPY_CODE_UNREAD = 1 << 2,    /* its code's page was not resident: it has no identity */
    COPY_NOT_CODE = 1 << 3,       /* its code pointer leads to something else */
    COPY_OFF_STACK = 1 << 4,      /* owned by the thread, but in none of its chunks */
    COPY_POPPED = 1 << 5,         /* above the top of the data stack */
    COPY_FIRST_IN_CHUNK = 1 << 6, /* the next frame of the thread's is in another chunk */
    COPY_STACK_BASE = 1 << 7,     /* the lowest on the data stack */
    COPY_CODE_IS_NEW = 1 << 8,    /* its names have not been through the ring */
    COPY_IN_JIT = 1 << 9,         /* it runs the JIT's code, which lets its position go stale */
    COPY_IS_SITE = 1 << 10,       /* only during a walk: see walk_sites.h */
};

/* The words of a frame that change, and which code object they belong to. */
struct frame_copy {
    __u64 address;
    __u64 code;
    __u64 identity; /* differs between code objects, also at one address */
    __s32 position; /* in bytes into the bytecode; negative before the first instruction */
    __u16 flags;    /* enum frame_copy_flags */
    __u16 owner;    /* enum frame_owner; OWNER_FRAME_OBJECT up to 3.10 */
};
_Static_assert(sizeof(struct frame_copy) == 32, "shared with BPF");

enum range_kind {
    RANGE_OBJECTS,      /* code objects, their names and lines; variables */
    RANGE_STACK,        /* the user stack, from just below the stack pointer */
    RANGE_REGISTERS,    /* a struct user_registers; no address */
    RANGE_KERNEL,       /* return addresses in the kernel, innermost first; no address */
    RANGE_KERNEL_TEXT,  /* the same by name, as /proc/PID/stack has it, with a NUL */
    RANGE_MAPPINGS,     /* see proc/stack_mappings.h; no address */
    RANGE_VALUES,       /* see cpython/stack_values.h; no address */
    RANGE_COPIED_VALUE, /* see copy_program.h */
    RANGE_WORKER,       /* a struct worker_note; no address */
    RANGE_TASK,         /* see copy_program.h */
    RANGE_DESCRIPTOR,   /* see descriptor_copy.h; no address */
};

struct copied_range {
    __u64 address;
    __u32 size;
    __u32 kind;
};
_Static_assert(sizeof(struct copied_range) == 16, "shared with BPF");
