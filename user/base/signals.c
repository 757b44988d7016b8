/* The C library has these names only from glibc 2.32, and musl not at all. */
#include "base/signals.h"

#include <signal.h>
#include <stdio.h>

#include "base/util.h"

#define NAMED(signal) [signal] = #signal

static const char *const NAMES[] = {
    NAMED(SIGHUP),    NAMED(SIGINT),  NAMED(SIGQUIT),  NAMED(SIGILL),  NAMED(SIGTRAP),
    NAMED(SIGABRT),   NAMED(SIGBUS),  NAMED(SIGFPE),   NAMED(SIGKILL), NAMED(SIGUSR1),
    NAMED(SIGSEGV),   NAMED(SIGUSR2), NAMED(SIGPIPE),  NAMED(SIGALRM), NAMED(SIGTERM),
    NAMED(SIGSTKFLT), NAMED(SIGCHLD), NAMED(SIGCONT),  NAMED(SIGSTOP), NAMED(SIGTSTP),
    NAMED(SIGTTIN),   NAMED(SIGTTOU), NAMED(SIGURG),   NAMED(SIGXCPU), NAMED(SIGXFSZ),
    NAMED(SIGVTALRM), NAMED(SIGPROF), NAMED(SIGWINCH), NAMED(SIGIO),   NAMED(SIGPWR),
    NAMED(SIGSYS),
};

struct signal_name signal_name(int number)
{
    struct signal_name name;
    if ((size_t)number < COUNT_OF(NAMES) && NAMES[number])
        snprintf(name.text, sizeof(name.text), "%s", NAMES[number]);
    else
        snprintf(name.text, sizeof(name.text), "SIG%d", number);
    return name;
}

bool signal_is_fault(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE;
}
