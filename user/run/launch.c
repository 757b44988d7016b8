/* While pybpf draws on the terminal, the command gets a pseudo-terminal in its place, so it still
 * flushes each line and loses none when it is ended. A process of its own, the relay, serves that,
 * so the command neither waits for a busy pybpf nor dies with it. */
#include "run/launch.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <termios.h>

#include "base/file.h"
#include "base/shortage.h"
#include "base/util.h"
#include "proc/capability.h"
#include "run/caller.h"
#include "servers/auth.h"

#define STATUS_NOT_RUN 127
#define STREAM_COUNT 3
/* More than a pseudo-terminal holds, so that only an endless writer is cut off. */
#define MOST_AT_ONCE (256 * KIB)
/* Or a command that prints without end would fill every disk, and then memory. */
#define MOST_HELD (256 * MIB)
#define FOREGROUND_CHECK_MS 500

/* The relay's descriptors, beside standard input and output. */
enum {
    MASTER_FD = STDERR_FILENO + 1,
    CONTROL_FD,
    FIRST_UNUSED_FD
};

struct pump {
    bool has_command; /* something has the other end open */
    bool has_pybpf;
    bool passes_input;
    bool holds;
    struct spill held;
    off_t held_size;
    size_t typed_size; /* read from the keyboard, and not yet passed on */
    char typed[4 * KIB];
};

static void stop_holding(struct pump *pump)
{
    if (pump->holds)
        copy_content(pump->held.fd, STDOUT_FILENO);
    spill_deinit(&pump->held);
    pump->holds = false;
}

/* With nowhere to keep it, a spoilt screen is better than lost output. */
static void put_output(struct pump *pump, const char *data, size_t size)
{
    if (pump->holds && pump->held_size + size <= MOST_HELD &&
        !spill_write(&pump->held, data, size, pump->held_size)) {
        pump->held_size += (off_t)size;
        return;
    }
    UNUSED int trimmed = pump->holds ? ftruncate(pump->held.fd, pump->held_size) : 0;
    stop_holding(pump);
    write_fully(STDOUT_FILENO, data, size);
}

static void take_output(struct pump *pump)
{
    char buffer[4 * KIB];
    for (size_t taken = 0; taken < MOST_AT_ONCE;) {
        ssize_t size = read(MASTER_FD, buffer, sizeof(buffer));
        if (size <= 0) {
            pump->has_command = size < 0 && errno == EAGAIN;
            return;
        }
        put_output(pump, buffer, size);
        taken += size;
    }
}

/* pybpf asks for the output by sending a byte, or by ending. */
static void answer(struct pump *pump)
{
    pump->has_pybpf = read(CONTROL_FD, &(char){0}, 1) == 1;
    stop_holding(pump);
    take_output(pump);
    send(CONTROL_FD, "", 1, MSG_NOSIGNAL);
}

static void take_typed(struct pump *pump, int events)
{
    ssize_t size = events == POLLIN ? read(STDIN_FILENO, pump->typed, sizeof(pump->typed)) : -1;
    if (size == 0)
        pump->typed[size++] = CEOF;
    pump->passes_input = size > 0;
    pump->typed_size = MAX(size, 0);
}

static void pass_typed(struct pump *pump)
{
    ssize_t size = write(MASTER_FD, pump->typed, pump->typed_size);
    if (size <= 0)
        return;
    pump->typed_size -= size;
    memmove(pump->typed, pump->typed + size, pump->typed_size);
}

static void pump_once(struct pump *pump)
{
    /* The keyboard is pybpf's while it draws, and the shell's in the background and afterwards. */
    bool wants_input = pump->passes_input && pump->has_command && pump->has_pybpf && !pump->holds &&
                       !pump->typed_size;
    bool must_wait = wants_input && terminal_is_anothers(STDIN_FILENO);
    struct pollfd fds[] = {
        {pump->has_command ? MASTER_FD : -1, POLLIN | (pump->typed_size ? POLLOUT : 0), 0},
        {pump->has_pybpf ? CONTROL_FD : -1, POLLIN, 0},
        {wants_input && !must_wait ? STDIN_FILENO : -1, POLLIN, 0},
    };
    poll(fds, COUNT_OF(fds), must_wait ? FOREGROUND_CHECK_MS : -1);
    if (fds[0].revents & POLLOUT)
        pass_typed(pump);
    if (fds[0].revents & ~POLLOUT)
        take_output(pump);
    if (fds[1].revents)
        answer(pump);
    else if (fds[2].revents && !terminal_is_anothers(STDIN_FILENO))
        take_typed(pump, fds[2].revents);
}

/* Or it would keep pybpf's pipes and files open, and whoever waits for them waiting. */
static void keep_only(int screen, int master, int control, bool passes_input)
{
    control = fcntl(control, F_DUPFD, FIRST_UNUSED_FD);
    dup2(screen, STDOUT_FILENO);
    dup2(screen, STDERR_FILENO);
    if (!passes_input)
        dup2(screen, STDIN_FILENO);
    dup2(master, MASTER_FD);
    dup2(control, CONTROL_FD);
    closefrom(FIRST_UNUSED_FD);
}

/* The signals that end pybpf are blocked here as they are there. */
static void run_relay(bool passes_input)
{
    struct pump pump = {.has_command = true, .has_pybpf = true, .passes_input = passes_input};
    pump.holds = spill_init(&pump.held, &(struct error){0});
    while (pump.has_command || pump.holds)
        pump_once(&pump);
}

/* The real terminal does the echoing, the signals and the line endings. */
static int open_stand_in(int master, int screen)
{
    AUTO_CLOSE int fd =
        unlockpt(master) ? -1 : ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    struct termios modes;
    if (fd < 0 || tcgetattr(fd, &modes))
        return -1;
    modes.c_oflag &= ~OPOST;
    modes.c_iflag &= ~IXON;
    modes.c_lflag &= ~(ECHO | ISIG);
    tcsetattr(fd, TCSANOW, &modes);
    struct winsize window;
    if (!ioctl(screen, TIOCGWINSZ, &window))
        ioctl(fd, TIOCSWINSZ, &window);
    /* So that the command can open /dev/stdout. */
    UNUSED int given = fchown(fd, caller_owner().uid, (gid_t)-1);
    return take_fd(&fd);
}

static bool fail(struct error *err)
{
    error_set_errno(err, errno, "cannot keep the command's output off the screen");
    return error_remedy(err, "send pybpf's output to a file or a pipe, or mount /dev/pts");
}

/* Holds back what is written to `*stand_in`. `screen` is the real terminal. With `passes_input`,
 * the command's reads wait until launch_show_output, and then get our standard input. */
static bool start_relay(struct launch *launch, int *stand_in, int screen, bool passes_input,
                        struct error *err)
{
    AUTO_CLOSE int master = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    *stand_in = master < 0 ? -1 : open_stand_in(master, screen);
    int ends[2];
    if (*stand_in < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return fail(err);
    launch->relay = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    pid_t pid = fork();
    if (pid == 0) {
        keep_only(screen, master, theirs, passes_input);
        run_relay(passes_input);
        _exit(0);
    }
    return pid > 0 || fail(err);
}

static bool is_same_terminal(int a, int b)
{
    unsigned first, second;
    return isatty(a) && !ioctl(a, TIOCGDEV, &first) && !ioctl(b, TIOCGDEV, &second) &&
           first == second;
}

/* Chooses the descriptor behind each of the command's streams. */
static bool route_streams(struct launch *launch, int *stand_in, const struct job_streams *streams,
                          int sources[STREAM_COUNT], struct error *err)
{
    sources[STDIN_FILENO] = STDIN_FILENO;
    sources[STDOUT_FILENO] = streams->output_is_taken ? STDERR_FILENO : STDOUT_FILENO;
    sources[STDERR_FILENO] = streams->errors_are_taken ? STDOUT_FILENO : STDERR_FILENO;
    if (streams->screen == SCREEN_UNUSED)
        return true;
    int screen = streams->screen == SCREEN_WHOLE ? STDOUT_FILENO : STDERR_FILENO;
    bool takes_keys = streams->screen == SCREEN_WHOLE && isatty(STDIN_FILENO);
    if (!start_relay(launch, stand_in, screen, takes_keys, err))
        return false;
    for (int fd = 0; fd < STREAM_COUNT; fd++)
        if (fd == STDIN_FILENO ? takes_keys : is_same_terminal(sources[fd], screen))
            sources[fd] = *stand_in;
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
        descriptors_restore_limit();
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
    AUTO_CLOSE int stand_in = -1;
    if (!route_streams(launch, &stand_in, &streams, sources, err))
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

void launch_show_output(const struct launch *launch)
{
    if (launch->relay >= 0 && send(launch->relay, "", 1, MSG_NOSIGNAL) == 1)
        TEMP_FAILURE_RETRY(recv(launch->relay, &(char){0}, 1, 0));
}

bool launch_reap(struct launch *launch)
{
    int status;
    if (launch->pid && waitpid(launch->pid, &status, WNOHANG) == launch->pid) {
        launch->status =
            WIFEXITED(status) ? WEXITSTATUS(status) : SIGNAL_STATUS_BASE + WTERMSIG(status);
        launch->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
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
    cleanup_close(&launch->relay);
}
