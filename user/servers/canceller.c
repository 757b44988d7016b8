#include "servers/canceller.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/util.h"

#define TIMEOUT (5 * SECOND)

/* It must hold open nothing by whose end others tell that its parent has gone. */
static void keep_only(int lifeline)
{
    dup2(lifeline, STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    /* These take the lowest numbers, which curl's own descriptors will need. */
    for (int fd = 0; fd >= 0 && fd < 4;)
        fd = open("/dev/null", O_RDWR);
}

static _Noreturn void await_end(struct server server, int lifeline)
{
    char byte;
    keep_only(lifeline);
    while (read(STDIN_FILENO, &byte, 1) < 0 && errno == EINTR) {
    }
    server.timeout = TIMEOUT;
    server.kind->reader->cancel(&server);
    /* A query may have been on its way. */
    clock_sleep(SECOND);
    server.kind->reader->cancel(&server);
    _exit(0);
}

void canceller_start(struct canceller *canceller, const struct server *server)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return;
    pid_t pid = fork();
    if (pid == 0)
        await_end(*server, ends[0]);
    close(ends[0]);
    if (pid < 0) {
        close(ends[1]);
        return;
    }
    /* Out of the group that is killed, before any query is sent. */
    setpgid(pid, pid);
    *canceller = (struct canceller){pid, ends[1]};
}

void canceller_stop(struct canceller *canceller)
{
    if (!canceller->pid)
        return;
    kill(canceller->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(canceller->pid, NULL, 0));
    close(canceller->lifeline);
    canceller->pid = 0;
}
