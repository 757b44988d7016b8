/* What the finder of one kind of lock is given. Finders run in one job for each process, so they
 * may read its memory freely, and must not touch the dump. */
#pragma once

#include "cpython/gil.h"
#include "cpython/threads.h"
#include "dump/dump.h"
#include "dump/sighting.h"
#include "proc/file_locks.h"

struct lock_thread {
    struct py_thread id;
    struct sighting sighting;
    bool waits; /* for a lock or a GIL */
    bool waits_for_gil, may_hold_gil;
    struct dump_lock lock;
    bool is_sighted_again; /* in the course of this pass */
};

struct lock_search {
    pid_t pid;
    bool is_core;
    struct py_runtime runtime;
    struct py_gil_range *gils;   /* array */
    struct lock_thread *threads; /* array: all of the process's, those without Python too */
    struct file_locks file_locks;
    struct memory *live;
    struct memory *fixed;        /* cached, for what does not change: code objects and types */
    char **texts;                /* array */
    struct python_locks *python; /* what that finder keeps */
};

/* False when the thread waits for another kind. `lock` comes with only `has_timeout` and, for a
 * futex, `address` set. The caller proves afterwards that the waiter stood still, or takes the
 * holder back. */
typedef bool lock_finder(struct lock_search *search, const struct lock_thread *waiter,
                         struct dump_lock *lock);

/* Takes over `text`, which may be NULL, and keeps it for a `role`. */
const char *lock_search_keep(struct lock_search *search, char *text);
/* Whether the thread has not run since its sighting, as is so in a core. */
bool lock_search_is_still(const struct lock_search *search, const struct lock_thread *thread);
/* Gives `now` the frames that the thread has in `memory`, with no proof. */
void lock_search_walk(const struct lock_search *search, const struct lock_thread *thread,
                      struct memory *memory, struct sighting *now);
