#include "run/launch.h"

#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "proc/capability.h"
#include "run/caller.h"
#include "servers/auth.h"

#define STATUS_NOT_RUN 127
#define STREAM_COUNT 3

static bool is_same_terminal(int a, int b)
{
    unsigned first, second;
    return isatty(a) && !ioctl(a, TIOCGDEV, &first) && !ioctl(b, TIOCGDEV, &second) &&
           first == second;
}

/* Chooses the descriptor behind each of the command's streams. */
static bool route_streams(struct relay *relay, const struct job_streams *streams,
                          int sources[STREAM_COUNT], struct error *err)
{
    sources[STDIN_FILENO] = STDIN_FILENO;
    sources[STDOUT_FILENO] = streams->output_is_taken ? STDERR_FILENO : STDOUT_FILENO;
    sources[STDERR_FILENO] = streams->errors_are_taken ? STDOUT_FILENO : STDERR_FILENO;
    if (streams->screen == SCREEN_UNUSED)
        return true;
    int screen = streams->screen == SCREEN_WHOLE ? STDOUT_FILENO : STDERR_FILENO;
    bool takes_keys = streams->screen == SCREEN_WHOLE && isatty(STDIN_FILENO);
    if (!relay_start(relay, screen, takes_keys, err))
        return false;
    for (int fd = 0; fd < STREAM_COUNT; fd++)
        if (fd == STDIN_FILENO ? takes_keys : is_same_terminal(sources[fd], screen))
            sources[fd] = relay->stand_in;
    return true;
}

static void run_child(int gate, char *const *words, const int sources[STREAM_COUNT],
                      const sigset_t *mask)
{
    struct error err;
    char go;
    for (int fd = 0; fd < STREAM_COUNT; fd++)
        dup2(sources[fd], fd);
    capabilities_keep_from_children();
    if (caller_become(&err)) {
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

bool launch_prepare(struct launch *launch, const struct launch_config *config,
                    struct job_streams streams, const sigset_t *mask, struct error *err)
{
    char *const *words = config->command;
    int sources[STREAM_COUNT];
    if (!route_streams(&launch->relay, &streams, sources, err))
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
        if (config->hides_credentials)
            auth_unset();
        run_child(theirs, words, sources, mask);
        _exit(STATUS_NOT_RUN);
    }
    if (pid < 0)
        return error_set_errno(err, errno, "cannot run %s", words[0]);
    cleanup_close(&launch->relay.stand_in);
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

void launch_deinit(struct launch *launch)
{
    if (launch->pid && launch->gate >= 0) {
        cleanup_close(&launch->gate);
        kill(launch->pid, SIGKILL);
        waitpid(launch->pid, NULL, 0);
    }
    relay_deinit(&launch->relay);
}
