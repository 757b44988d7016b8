/* One look at a live process for Python. */
#pragma once

#include "cpython/runtime.h"
#include "targets/origin.h"

struct search {
    enum py_search result;
    struct error why; /* unless it is found */
    /* If it is: */
    struct py_runtime runtime;
    uint64_t cpu_time;            /* of the process, before its app was read */
    struct process_origin origin; /* the caller's to free */
    bool is_mid_exec;             /* it has no arguments yet, from which labels are made */
};

/* `*binaries` starts as NULL, and keeps what one search can spare the next. A process that is set
 * aside is PY_UNREADABLE, with ETIMEDOUT. `forced` is as py_runtime_find's. */
struct search search_for_python(pid_t pid, const struct py_version *forced,
                                struct binary_cache **binaries);

/* What has become of an embedded runtime. */
struct checkup {
    enum py_phase phase; /* PY_PHASE_ALIVE also while the process is set aside */
    bool has_live_rival; /* unless it is alive itself */
};

struct checkup search_check_runtime(const struct py_runtime *runtime, struct memory *memory);

/* Gives the process that `pid` is, or is a thread of. 0 when that is none, or the kernel's. */
pid_t search_for_process(pid_t pid, struct error *err);

/* Says that the process is set aside. Returns false. */
bool error_set_aside(struct error *err, pid_t pid);
