#include "base/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/random.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/util.h"

int write_fully(int fd, const void *data, size_t size)
{
    for (const char *at = data, *end = at + size; at < end;) {
        ssize_t written = write(fd, at, end - at);
        if (written >= 0)
            at += written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

static void do_nothing(UNUSED int signal)
{
}

/* Unlike SIG_IGN, a handler is not passed on to commands. */
void survive_file_size_limit(void)
{
    struct sigaction action;
    if (sigaction(SIGXFSZ, NULL, &action) == 0 && action.sa_handler == SIG_DFL)
        sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = do_nothing}, NULL);
}

struct hidden_name make_hidden_name(void)
{
    uint64_t random;
    if (getrandom(&random, sizeof(random), GRND_NONBLOCK) != sizeof(random))
        random = clock_now();
    struct hidden_name name;
    snprintf(name.text, sizeof(name.text), ".pybpf-%016" PRIx64, random);
    return name;
}

int open_nameless(int folder, mode_t mode)
{
    int fd = openat(folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
    if (fd >= 0 || errno != EOPNOTSUPP)
        return fd;
    struct hidden_name name = make_hidden_name();
    fd = openat(folder, name.text, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
    if (fd >= 0)
        unlinkat(folder, name.text, 0);
    return fd;
}

int open_temporary(struct error *err)
{
    survive_file_size_limit();
    const char *chosen = getenv("TMPDIR");
    const char *const folders[] = {chosen && *chosen ? chosen : "/var/tmp", "/var/tmp", "/tmp"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        AUTO_CLOSE int folder = open(folders[i], O_PATH | O_DIRECTORY | O_CLOEXEC);
        int fd = folder < 0 ? -1 : open_nameless(folder, 0600);
        if (fd >= 0)
            return fd;
    }
    int fd = memfd_create("spool", MFD_CLOEXEC);
    if (fd < 0) {
        error_set_errno(err, errno, "cannot make a temporary file");
        error_remedy(err, "set TMPDIR to a folder that you can write to");
    }
    return fd;
}

FILE *temporary_file(struct error *err)
{
    AUTO_CLOSE int fd = open_temporary(err);
    if (fd < 0)
        return NULL;
    FILE *file = fdopen(fd, "w+");
    if (file)
        take_fd(&fd);
    else
        error_set_errno(err, errno, "cannot make a temporary file");
    return file;
}
