#include "cli/launch.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/file.h"
#include "cli/caller.h"

#define STATUS_NOT_RUN 127
#define SIGNAL_STATUS_BASE 128

static bool hold_back_output(FILE *captured, struct error *err)
{
    AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (dup2(nothing, STDIN_FILENO) < 0 || dup2(fileno(captured), STDOUT_FILENO) < 0 ||
        dup2(fileno(captured), STDERR_FILENO) < 0)
        return error_set_errno(err, errno, "cannot capture the command's output");
    return true;
}

static void run_child(int gate, char *const *words, FILE *captured, const sigset_t *mask)
{
    struct error err;
    char go;
    if (caller_become(&err) && (!captured || hold_back_output(captured, &err))) {
        /* Where only ancestors may trace, this admits the helper that --blocking uses. */
        prctl(PR_SET_PTRACER, getppid());
        if (read(gate, &go, 1) != 1)
            return;
        sigprocmask(SIG_SETMASK, mask, NULL);
        execvp(words[0], words);
        error_set_errno(&err, errno, "cannot run %s", words[0]);
        error_remedy(&err, "check its path, and that it may be executed");
    }
    send(gate, &err, sizeof(err), MSG_NOSIGNAL);
}

bool launch_prepare(struct launch *launch, char *const *words, bool capture, const sigset_t *mask,
                    struct error *err)
{
    if (capture && !(launch->captured = temporary_file(err)))
        return false;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return error_set_errno(err, errno, "cannot run %s", words[0]);
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    fflush(NULL);
    pid_t pid = fork();
    if (pid == 0) {
        close(ours);
        run_child(theirs, words, launch->captured, mask);
        _exit(STATUS_NOT_RUN);
    }
    if (pid < 0)
        return error_set_errno(err, errno, "cannot run %s", words[0]);
    launch->pid = pid;
    launch->gate = take_fd(&ours);
    return true;
}

bool launch_release(struct launch *launch, struct error *err)
{
    AUTO_CLOSE int gate = take_fd(&launch->gate);
    send(gate, "", 1, MSG_NOSIGNAL);
    ssize_t size;
    do
        size = recv(gate, err, sizeof(*err), 0);
    while (size < 0 && (errno == EINTR || errno == ECONNRESET));
    if (size != sizeof(*err))
        return true;
    waitpid(launch->pid, NULL, 0);
    launch->pid = 0;
    return false;
}

bool launch_reap(struct launch *launch)
{
    int status;
    if (launch->pid && waitpid(launch->pid, &status, WNOHANG) == launch->pid) {
        launch->status =
            WIFEXITED(status) ? WEXITSTATUS(status) : SIGNAL_STATUS_BASE + WTERMSIG(status);
        launch->pid = 0;
    }
    return !launch->pid;
}

void launch_replay(struct launch *launch)
{
    char buffer[BUFSIZ];
    off_t offset = 0;
    for (ssize_t size; launch->captured &&
                       (size = pread(fileno(launch->captured), buffer, sizeof(buffer), offset)) > 0;
         offset += size)
        write_fully(STDERR_FILENO, buffer, size);
}

void launch_deinit(struct launch *launch)
{
    if (launch->pid && launch->gate >= 0) {
        cleanup_close(&launch->gate);
        kill(launch->pid, SIGKILL);
        waitpid(launch->pid, NULL, 0);
    }
    cleanup_fclose(&launch->captured);
}
