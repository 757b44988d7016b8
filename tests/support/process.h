/* Child processes of a test. They and their descendants are killed when the test ends. Every wait
 * fails the test after WAIT_LIMIT. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "base/clock.h"

#define WAIT_LIMIT (120 * SECOND)
#define NOBODY 65534

#define ARGS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define START(...) process_start(ARGS(__VA_ARGS__), NULL)
#define RUN(...) process_wait(START(__VA_ARGS__))

/* Polls until `condition` holds. */
#define wait_until(condition)                                                                      \
    for (uint64_t wait_began = clock_now(); !(condition);)                                         \
    wait_a_moment(wait_began, #condition)

#define assert_status(child, expected)                                                             \
    ({                                                                                             \
        const struct process *ended = (child);                                                     \
        cr_assert(ended->status == (expected), "`%s` gave %d, not %d:\n%.4000s", ended->command,   \
                  ended->status, expected, ended->err);                                            \
    })

struct process_options {
    const char *folder;
    const char *const *environment; /* ARGS("NAME=value"), added to the test's */
    bool as_nobody;                 /* give it only files from scratch_copy */
    void (*prepare)(void);          /* runs in the child, before it gives up root */
};

struct process {
    pid_t pid;
    const char *pid_text; /* for `-p`: its id in its own PID namespace */
    const char *command;
    /* What it had written when it was last waited for. */
    char *out;
    size_t out_size;
    char *err;
    /* Set when it has ended. */
    bool ended;
    int status; /* the exit status, or 128 plus the signal */
    struct rusage usage;

    int in_fd, out_fd, err_fd;
};

/* Searches PATH. `options` may be NULL. Standard input is a pipe that process_send fills. */
struct process *process_start(const char *const argv[], const struct process_options *options);
void process_send(struct process *process, const char *text);
/* Waits until `text` is in its standard output or error, and gives what follows `text`. */
const char *process_wait_for(struct process *process, const char *text);
/* Closes its standard input and waits for its end. */
struct process *process_wait(struct process *process);
/* Sends a signal and waits for its end. */
struct process *process_stop(struct process *process, int signal_number);
/* Also brings `out` and `err` up to date. */
bool process_is_alive(struct process *process);

/* The state letter in /proc/PID/stat, or 0 when there is no such process. */
char pid_state(pid_t pid);
/* CPU time of all its threads so far, by the kernel's count. */
double pid_cpu_seconds(pid_t pid);
/* A number in /proc/PID/status, such as "RssAnon". */
long pid_status_number(pid_t pid, const char *field);
/* Waits until a process has used this much more CPU time. */
void wait_for_cpu(pid_t pid, double seconds);

/* Joins two lists of words. */
const char *const *words_join(const char *const first[], const char *const second[]);

void wait_a_moment(uint64_t wait_began, const char *condition);
