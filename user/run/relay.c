/* The command gets a pseudo-terminal, so it still flushes each line and loses none when it is
 * ended. A process of its own serves that, so the command neither waits for a busy pybpf nor dies
 * with it. */
#include "run/relay.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <termios.h>

#include "base/file.h"
#include "base/util.h"
#include "run/caller.h"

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

bool relay_start(struct relay *relay, int screen, bool passes_input, struct error *err)
{
    AUTO_CLOSE int master = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    relay->stand_in = master < 0 ? -1 : open_stand_in(master, screen);
    int ends[2];
    if (relay->stand_in < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return fail(err);
    relay->control = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    pid_t pid = fork();
    if (pid == 0) {
        keep_only(screen, master, theirs, passes_input);
        run_relay(passes_input);
        _exit(0);
    }
    return pid > 0 || fail(err);
}

void relay_show(const struct relay *relay)
{
    if (relay->control >= 0 && send(relay->control, "", 1, MSG_NOSIGNAL) == 1)
        TEMP_FAILURE_RETRY(recv(relay->control, &(char){0}, 1, 0));
}

void relay_deinit(struct relay *relay)
{
    cleanup_close(&relay->stand_in);
    cleanup_close(&relay->control);
}
