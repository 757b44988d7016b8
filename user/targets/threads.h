/* The threads of a process, and who they are to Python. A lookup reads all of them at once, and is
 * repeated ever more rarely for a thread that Python does not know. */
#pragma once

#include "cpython/threads.h"
#include "snapshot.h"

struct threads;
struct thread;

/* Borrows `runtime` and `memory`. `parent` is that of the process it was forked from, or NULL. */
struct threads *threads_create(pid_t pid, const struct py_runtime *runtime, struct memory *memory,
                               const struct threads *parent);
void threads_destroy(struct threads *threads);

/* Notes that the thread was seen at `now`, and adds it if it is new. */
struct thread *threads_note(struct threads *threads, pid_t tid, uint64_t now);
struct thread *threads_find(const struct threads *threads, pid_t tid);
size_t threads_count(const struct threads *threads);
/* A removal moves the last thread into the gap. */
struct thread *threads_at(const struct threads *threads, size_t index);
/* Removes those that have not been seen since `time`. */
void threads_prune(struct threads *threads, uint64_t time);

/* An array of the thread states, newest first, with the ids of the threads that run them. After
 * them comes a blank state for each thread that has none. `*whole` is as py_threads_list's, after
 * `attempts`. */
struct py_thread *threads_list_states(struct threads *threads, int attempts, bool *whole);
/* Reads the names again, and gives them by ident. NULL when the process is set aside. */
const struct map *threads_read_names(struct threads *threads);

struct thread_info {
    pid_t tid;
    uint64_t ident;     /* 0 until known */
    uint64_t state;     /* where its PyThreadState last was */
    char *name;         /* NULL when it has none */
    uint64_t ident_due; /* when it is worth looking for its ident again */
    uint64_t last_seen;
    bool uses_gil; /* by thread_note_gil_use */
};

const struct thread_info *thread_info(const struct thread *thread);
void thread_remove(struct thread *thread);
/* Takes its ident and state from a snapshot that has them. */
void thread_learn(struct thread *thread, const struct snapshot *snapshot);
void thread_note_gil_use(struct thread *thread);
/* These bring the ident, and the name of a thread that has an ident, up to date. False when it has
 * none and the look had to be put off, as while the process is set aside. */
bool thread_find_ident(struct thread *thread, uint64_t now);
bool thread_find_name(struct thread *thread, uint64_t now);
/* For a sleeper: whether a look since its name was last asked for has found one. */
bool thread_has_new_name(struct thread *thread, uint64_t now);
/* Has the next thread_find_ident look, however recent the last was. */
void thread_hasten_ident(struct thread *thread);
/* Likewise for thread_find_name, if it has found none. */
void thread_hasten_name(struct thread *thread, uint64_t now);

/* What the way of sampling keeps for the thread, or NULL. It lives as long as the thread. */
void *thread_attachment(const struct thread *thread);
void thread_attach(struct thread *thread, void *attachment, void (*destroy)(void *attachment));
