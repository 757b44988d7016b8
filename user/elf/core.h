/* An ELF core file as an address space with threads. */
#pragma once

#include <signal.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "proc/space.h"
#include "snapshot.h"

struct core_thread {
    pid_t tid; /* as the process saw it, or as the debugger did */
    uint64_t thread_pointer;
    struct user_registers registers;
    struct system_call call; /* that it was in, or NO_SYSCALL */
};

struct core {
    struct space space; /* pages that the core leaves out come from the mapped files */
    /* An array, the signalled thread first. Empty when a cut took the notes. */
    struct core_thread *threads;
    int signal;         /* 0 when there was none */
    siginfo_t origin;   /* of that signal; zeroed when the core does not tell */
    bool is_plain_fork; /* it had not called exec since */
    char *command_line; /* clean UTF-8; a core holds its first 80 bytes */
    char *executable;   /* the path as it was mapped; "" when unknown */
};

/* Fails for what is not a core of this machine's kind. One that is cut off still opens. */
struct core *core_open(const char *path, struct error *err);
void core_close(struct core *core);
DEFINE_CLEANUP(struct core, core_close)

/* False when the core is cut off, or binaries that it needs are missing or have changed: `err` then
 * says so, as a warning or as the reason why nothing could be read. */
bool core_check_whole(struct core *core, struct error *err);
