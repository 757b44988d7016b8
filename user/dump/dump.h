/* Every thread's stack at one moment. Lists are arrays (base/array.h), and the dump owns all the
 * text, which is clean UTF-8. */
#pragma once

#include "base/interner.h"
#include "capture/choice.h"
#include "cpython/locals.h"
#include "cpython/task.h"
#include "proc/stops.h"
#include "profile/profile.h"
#include "targets/rank.h"
#include "targets/spec.h"
#include "unwind/options.h"

struct process;

struct dump_frame {
    const char *name;
    const char *qualname;
    const char *filename;
    const char *short_filename;
    const char *module; /* the ELF file of a native frame; NULL for Python's */
    uint32_t line;      /* 0 when unknown */
    bool is_entry;      /* these two are py-spy's, with its meanings */
    bool is_shim_entry;
    uint64_t address; /* of Python's frame; else 0 */
    struct py_local *locals;
};

/* Frames that any number of tasks share. It owns no variables. */
struct dump_chain {
    struct dump_frame *frames; /* the innermost first */
    const char *caveat;
    uint32_t likeness; /* equal for chains that print alike */
};

struct dump_await {
    enum py_await_kind kind;
    uint32_t unseen; /* how many of the tasks that it waits for are not in the dump */
    bool is_partial; /* it may wait for more than those and `tasks` */
    uint64_t object;
    double delay;
    struct dump_task **tasks; /* the others */
};

struct dump_task {
    uint64_t id;     /* its address */
    uint32_t serial; /* numbers the tasks of the whole dump from 0 */
    pid_t pid;
    enum py_task_kind kind;
    bool has_default_name;
    bool is_running;
    const char *name; /* or NULL */
    uint32_t chain;   /* an index into the dump's */
    labels_id labels;
    uint32_t circle;          /* which of its process's it is in, from 1; else 0 */
    struct py_local **locals; /* in step with its frames; NULL when they have their own */
    struct dump_await awaits;
    struct dump_task **awaited_by;
};

/* At one instant each of these awaited the next, and the last the first. */
struct dump_circle {
    struct dump_task **tasks;
};

/* Those of one process. */
struct dump_tasks {
    struct dump_task *all;
    struct dump_task **threadless; /* no thread in the dump is known to run them */
    struct dump_circle *circles;
    size_t unproved, unreadable;     /* how many are left out */
    bool is_refused;                 /* some have a layout that is not known */
    bool has_asyncio, has_greenlets; /* all that TASKS_NOTICED fills in */
};

/* What a thread in a futex or a file lock waits for. */
struct dump_lock {
    const char *kind; /* "RLock", "Lock", "mutex", "flock", "GIL"...; NULL when it is unknown */
    const char *role; /* whose it is, as "logging handler" or "import of a.b"; or NULL */
    uint64_t address;
    bool is_for_work;   /* it awaits a notification or an item, so nobody holds anything */
    bool is_for_result; /* it awaits the end of a thread or a future: no lock, and no idleness */
    bool has_timeout;
    /* The rest is set only where it is certain. */
    pid_t holder_pid;
    pid_t holder;           /* a thread, as pybpf sees it; 0 when only the process is known */
    bool holder_is_gone;    /* no thread of the process is the one that took it */
    bool is_by_with;        /* the lock records no owner, and `holder` is inside `with` on it */
    bool may_be_heir;       /* the owner is `holder`, or an ended thread whose ident that has */
    bool is_abandoned;      /* its holder is unknown, but no thread can run to release it */
    bool is_in_fork;        /* with that: the process is a forked copy of another */
    uint32_t other_holders; /* further processes that hold a lock on a file */
    bool is_inherited;      /* with a descriptor, from the process that took it */
    bool has_other_keys;    /* some other process may be able to release it too */
    pid_t joined;           /* the thread whose end it awaits */
};

#define LOCK_KIND_PLAIN "Lock"

static inline bool dump_lock_is_lost(const struct dump_lock *lock)
{
    return lock->holder_is_gone || lock->is_abandoned;
}

/* Another process. */
struct dump_peer {
    pid_t pid;
    const char *name; /* the kernel's; or NULL */
};

#define NAMED_PEERS_MOST 16

struct dump_peers {
    struct dump_peer *named; /* the first few */
    size_t count;
};

struct dump_descriptor {
    int fd;
    const char *object;
    struct dump_peers peers; /* those that hold a pipe's other end, or the process of a pidfd */
    enum {
        END_NONE, /* it is no pipe */
        END_READS,
        END_WRITES,
    } other_end;
    enum peer_search {
        SEARCHED_PART,
        SEARCHED_NAMESPACE, /* all of pybpf's PID namespace, which is not the host's */
        SEARCHED_HOST,
    } reach;
};

struct dump_dead_child {
    struct dump_peer peer;
    int status; /* as wait() gives it; -1 when it is hidden */
};

struct dump_wait {
    const char *state;  /* "gil wait", "lock", "sleep", "io"...; NULL when it is not waiting */
    const char *call;   /* the system call, or NULL */
    const char *object; /* the file, pipe or socket, or NULL */
    uint64_t length;    /* for how long the thread has not run; 0 when unknown */
    bool has_ended;     /* it was seen to have run since, so the wait was probably brief */
    struct dump_lock lock;
    struct dump_descriptor *descriptors; /* that of `object`, or the first few that it polls */
    size_t descriptor_count;
    bool is_polling;
    bool has_more_descriptors;  /* than were counted */
    struct dump_peers children; /* the end of any of these would end it */
};

struct dump_thread {
    uint64_t ident;
    pid_t tid;       /* as pybpf sees it; 0 when unknown */
    pid_t inner_tid; /* as the process does */
    int64_t interpreter_id;
    const char *name; /* or NULL */
    bool active;
    bool owns_gil;
    bool is_stopped;         /* by a signal, a tracer or a freezer */
    bool is_deadlocked;      /* in a cycle of waits, or its lock's holder has gone */
    bool is_behind_deadlock; /* it waits for ever too, but only for such a thread */
    struct stop stop;
    struct dump_wait wait;
    labels_id labels;          /* of its request, in the dump's tables */
    struct dump_frame *frames; /* the innermost first */
    const char *caveat;        /* why the frames are missing, cut or uncertain; else NULL */
    uint64_t state;            /* its PyThreadState */
    struct dump_task **tasks;  /* that it runs */
};

struct dump_process {
    pid_t pid;
    const char *command_line;
    const char *executable;
    struct py_version version;
    struct rank rank;
    pid_t parent; /* 0 unless it was reached through its parent */
    const char *parent_command_line;
    struct dump_thread *threads; /* the newest first */
    struct dump_tasks tasks;
    struct dump_dead_child *dead_children;
};

#define NO_ADDRESS UINT64_MAX

/* What ended the process in a core. */
struct dump_signal {
    int number; /* a debugger's core may have 0, or the signal that it stopped the process with */
    pid_t tid;  /* of the thread that took it; 0 unless it is one that dumps core */
    bool is_fault;    /* that thread's own instruction raised it */
    uint64_t address; /* of a fault, or NO_ADDRESS */
    pid_t sender;     /* another process, by its id in the dead one's namespace; else 0 */
};

/* A thread of a deadlock. One that runs no Python need not be among the dump's threads. */
struct dump_link {
    pid_t pid, tid;
    uint64_t ident, state;     /* 0 for one that has no state */
    const char *name, *object; /* as in dump_thread and dump_wait */
    struct dump_lock lock;
};

/* At one instant each link waited for the next, and the last for the first. Or else all wait for
 * one lock that is lost. */
struct dump_deadlock {
    struct dump_link *links;
    pid_t *behind; /* the threads that wait for those */
};

struct dump {
    struct dump_process *processes; /* each before its descendants */
    const char *core;               /* the file that this was read from, or NULL */
    struct dump_signal signal;
    struct error *problems; /* what could not be read */
    bool incomplete;        /* one of them concerns a process that was asked for by id */
    struct profile *tables; /* its text */
    struct dump_chain *chains;
    struct dump_deadlock *deadlocks;
    uint32_t task_count;
    bool has_lengths;   /* waits were timed */
    bool lacks_lengths; /* that was tried, and failed */
    bool lists_dead_children;
};

enum dump_task_choice {
    TASKS_IGNORED,
    TASKS_NOTICED, /* only whether there are any */
    TASKS_LISTED,
};

struct dump_request {
    const struct target_spec *targets;
    const struct unwind_options *unwind;
    enum sampler_choice choice;
    bool allow_unsafe_kernel;
    size_t value_budget; /* characters for each variable; 0 leaves variables out */
    bool omits_attributes;
    enum dump_task_choice tasks;
    bool explains_waits; /* their lengths, causes and locks */
    bool ranks_waits;    /* long ones must be told from brief ones, even without BPF */
    bool is_for_locks;   /* threads get neither names nor frames */
};

/* Both fail only when nothing at all could be read. */
bool dump_take(struct dump *dump, const struct dump_request *request, struct error *err);
bool dump_read_core(struct dump *dump, const char *path, const struct dump_request *request,
                    struct error *err);
/* Only what it takes to find the deadlocks among an array of live processes, which are left as they
 * are. It loads nothing. Those that cannot be read are left out. */
void dump_take_locks(struct dump *dump, struct process *const *processes);
void dump_deinit(struct dump *dump);

/* Gives the dump's own copy of `text`, or NULL for NULL. Equal texts share one. */
const char *dump_keep(struct dump *dump, const char *text);
void dump_frames_free(struct dump_frame **frames);
void dump_wait_deinit(struct dump_wait *wait);
void dump_task_deinit(struct dump_task *task);
void dump_tasks_deinit(struct dump_tasks *tasks);

/* With the task's own variables, which it borrows. */
struct dump_frame dump_task_frame(const struct dump *dump, const struct dump_task *task,
                                  size_t index);
/* Gives stacks that print alike one number. */
uint32_t dump_identify_stack(struct interner *stacks, const struct dump_frame *frames,
                             const char *caveat);

struct dump_member {
    const struct dump_process *process;
    const struct dump_thread *thread;
    int suspicion; /* for formats/dump_order.h */
};

/* Threads with equal stacks. */
struct dump_group {
    struct dump_member *members;
};

/* In the order of their oldest threads. */
struct dump_group *dump_groups(const struct dump *dump);
void dump_groups_free(struct dump_group **groups);
