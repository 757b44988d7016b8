/* Child processes of a test. */
#include "support/process.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/array.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "support/check.h"
#include "support/files.h"
#include "support/namespace.h"

#define POLL_MICROSECONDS 3000

static int capture_create(void)
{
    int fd = memfd_create("captured", MFD_CLOEXEC);
    if (fd < 0 || fcntl(fd, F_SETFL, O_APPEND) != 0)
        cr_assert_fail("cannot capture output: %s", strerror(errno));
    return fd;
}

/* Earlier values of `*text` stay valid. Gives the size. */
static size_t capture_read(int fd, char **text)
{
    struct stat status = {0};
    fstat(fd, &status);
    if (*text && strlen(*text) == (size_t)status.st_size)
        return status.st_size;
    *text = keep(xcalloc(status.st_size + 1, 1));
    return pread(fd, *text, status.st_size, 0);
}

static bool become_nobody(void)
{
    return setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0;
}

/* The test may have inherited ignored or blocked signals, as from a shell's `&`. */
static void reset_signals(void)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
}

static void execute(const char *const argv[], const struct process_options *options)
{
    reset_signals();
    /* Under `sudo make test`, pybpf would run launched commands as the calling user. */
    unsetenv("SUDO_UID");
    unsetenv("SUDO_GID");
    unsetenv("SUDO_USER");
    unsetenv("BXFI_MAP"); /* marks a Criterion worker */
    setenv("PYTHONDONTWRITEBYTECODE", "1", true);
    if (text_ends_with(argv[0], "strace")) /* LeakSanitizer needs to be the tracer itself */
        setenv("LSAN_OPTIONS", "detect_leaks=0", true);
    for (const char *const *entry = options->environment; entry && *entry; entry++)
        putenv((char *)*entry);
    if (options->prepare)
        options->prepare();
    if (options->folder && chdir(options->folder) != 0)
        return;
    if (options->as_nobody && geteuid() == 0 && !become_nobody())
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* in case it leaves the janitor's group */
    execvp(argv[0], (char *const *)argv);
}

static const char *join_words(const char *const words[])
{
    const char *line = words[0];
    while (*++words)
        line = textf("%s %.200s", line, *words);
    return line;
}

/* The child writes its id to `report`, and then errno if it cannot execute. */
static void read_report(struct process *process, int report)
{
    pid_t own_pid = 0;
    int code = 0;
    if (read(report, &own_pid, sizeof(own_pid)) <= 0 || read(report, &code, sizeof(code)) != 0)
        cr_assert_fail("cannot run `%s`: %s", process->command, strerror(code));
    process->pid_text = textf("%d", own_pid);
}

struct process *process_start(const char *const argv[], const struct process_options *options)
{
    struct process *process = keep(xcalloc(1, sizeof(*process)));
    process->command = join_words(argv);
    process->out = process->err = "";
    process->out_fd = capture_create();
    process->err_fd = capture_create();
    int input[2] = {-1, -1};
    int report[2] = {-1, -1};
    cr_assert(pipe2(input, O_CLOEXEC) == 0 && pipe2(report, O_CLOEXEC) == 0);

    process->pid = fork_for_test();
    if (process->pid == 0) {
        dup2(input[0], STDIN_FILENO);
        dup2(process->out_fd, STDOUT_FILENO);
        dup2(process->err_fd, STDERR_FILENO);
        if (write(report[1], &(pid_t){getpid()}, sizeof(pid_t)) > 0)
            execute(argv, options ? options : &(struct process_options){0});
        _exit(write(report[1], &errno, sizeof(errno)) > 0 ? 127 : 126);
    }
    close(input[0]);
    close(report[1]);
    process->in_fd = input[1];
    read_report(process, report[0]);
    close(report[0]);
    return process;
}

void process_send(struct process *process, const char *text)
{
    cr_assert(write(process->in_fd, text, strlen(text)) == (ssize_t)strlen(text));
}

static bool reap(struct process *process)
{
    int status = 0;
    if (wait4(process->pid, &status, WNOHANG, &process->usage) != process->pid)
        return false;
    process->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    return true;
}

static void read_output(struct process *process)
{
    process->out_size = capture_read(process->out_fd, &process->out);
    capture_read(process->err_fd, &process->err);
}

bool process_is_alive(struct process *process)
{
    process->ended = process->ended || reap(process);
    read_output(process);
    return !process->ended;
}

static void fail_waiting(struct process *process, const char *what)
{
    read_output(process);
    cr_assert_fail("`%s` %s before %s:\n%.2000s\n%.4000s", process->command,
                   process->ended ? textf("gave %d", process->status) : "timed out", what,
                   process->out, process->err);
}

const char *process_wait_for(struct process *process, const char *text)
{
    for (uint64_t deadline = clock_now() + WAIT_LIMIT;; usleep(POLL_MICROSECONDS)) {
        bool alive = process_is_alive(process);
        const char *found = strstr(process->out, text) ?: strstr(process->err, text);
        if (found)
            return found + strlen(text);
        if (!alive || clock_now() > deadline)
            fail_waiting(process, textf("writing \"%s\"", text));
    }
}

static struct process *wait_for_end(struct process *process)
{
    uint64_t deadline = clock_now() + WAIT_LIMIT;
    while (!process->ended && !reap(process)) {
        if (clock_now() > deadline)
            fail_waiting(process, "ending");
        usleep(POLL_MICROSECONDS);
    }
    process->ended = true;
    read_output(process);
    cleanup_close(&process->in_fd);
    return process;
}

struct process *process_wait(struct process *process)
{
    cleanup_close(&process->in_fd);
    return wait_for_end(process);
}

struct process *process_stop(struct process *process, int signal_number)
{
    if (!process->ended)
        kill(process->pid, signal_number);
    return wait_for_end(process);
}

char pid_state(pid_t pid)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/stat", pid);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    char line[256] = "";
    const char *name_end =
        fd >= 0 && read(fd, line, sizeof(line) - 1) > 0 ? strrchr(line, ')') : NULL;
    return name_end ? name_end[2] : 0;
}

double pid_cpu_seconds(pid_t pid)
{
    clockid_t clock = 0;
    if (clock_getcpuclockid(pid, &clock) != 0)
        cr_assert_fail("process %d has no CPU clock", pid);
    return (double)clock_read(clock) / SECOND;
}

void wait_a_moment(uint64_t wait_began, const char *condition)
{
    if (clock_now() - wait_began > WAIT_LIMIT)
        cr_assert_fail("timed out waiting until %s", condition);
    usleep(POLL_MICROSECONDS);
}

const char *const *words_join(const char *const first[], const char *const second[])
{
    AUTO_ARRAY const char **words = NULL;
    for (; *first; first++)
        array_push(words, *first);
    for (; *second; second++)
        array_push(words, *second);
    array_push(words, (const char *)NULL);
    return keep(xmemdup(words, array_length(words) * sizeof(*words)));
}

long pid_status_number(pid_t pid, const char *field)
{
    const char *status = file_read(textf("/proc/%d/status", pid), NULL);
    const char *label = textf("\n%s:", field);
    const char *line = strstr(status, label);
    if (line)
        return strtol(line + strlen(label), NULL, 10);
    cr_assert_fail("process %d has no %s", pid, field);
    return 0;
}

void wait_for_cpu(pid_t pid, double seconds)
{
    double goal = pid_cpu_seconds(pid) + seconds;
    wait_until(pid_cpu_seconds(pid) >= goal);
}
