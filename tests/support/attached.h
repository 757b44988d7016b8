/* A Python process, opened as pybpf opens one. */
#pragma once

#include "cpython/runtime.h"
#include "support/test.h"

struct attached {
    struct live_space live;
    struct memory *memory;
    struct py_runtime runtime;
    enum py_search result;
    struct error error;
};

/* `forced` is a version, or NULL. */
struct attached *attach_try(pid_t pid, const char *forced);
/* Asserts that Python was found. */
struct attached *attach(const struct process *target);

/* The number of the system call that a thread sleeps in, or -1, and its first argument. */
long thread_syscall(pid_t tid, uint64_t *argument);
