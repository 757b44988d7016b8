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

int copy_content(int from, int to)
{
    char buffer[32 * KIB];
    for (off_t offset = 0;;) {
        ssize_t size = pread(from, buffer, sizeof(buffer), offset);
        if (size <= 0)
            return size ? errno : 0;
        int code = write_fully(to, buffer, size);
        if (code)
            return code;
        offset += size;
    }
}

/* Only a write takes account of quotas, and of the blocks that are kept for root. */
int check_room(int fd)
{
    static const char block[4 * KIB];
    return pwrite(fd, block, sizeof(block), 0) < 0 || ftruncate(fd, 0) ? errno : 0;
}

bool terminal_is_anothers(int fd)
{
    pid_t foreground = tcgetpgrp(fd);
    return foreground > 0 && foreground != getpgrp();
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

const char *temporary_folder(size_t index)
{
    const char *chosen = getenv("TMPDIR");
    const char *const folders[] = {chosen, "/var/tmp", "/tmp"};
    index += !chosen || !*chosen;
    return index < COUNT_OF(folders) ? folders[index] : NULL;
}

/* Starts at the folder `*index`, and leaves that at the one used: past the last for memory. */
static int open_temporary_from(size_t *index, struct error *err)
{
    survive_file_size_limit();
    for (const char *path; (path = temporary_folder(*index)); ++*index) {
        AUTO_CLOSE int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
        AUTO_CLOSE int fd = folder < 0 ? -1 : open_nameless(folder, 0600);
        if (fd >= 0 && !check_room(fd))
            return take_fd(&fd);
    }
    int fd = memfd_create("spool", MFD_CLOEXEC);
    if (fd < 0) {
        error_set_errno(err, errno, "cannot make a temporary file");
        error_remedy(err, "set TMPDIR to a folder that you can write to");
    }
    return fd;
}

int open_temporary(struct error *err)
{
    return open_temporary_from(&(size_t){0}, err);
}

bool spill_init(struct spill *spill, struct error *err)
{
    spill->place = 0;
    spill->fd = open_temporary_from(&spill->place, err);
    return spill->fd >= 0;
}

void spill_deinit(struct spill *spill)
{
    cleanup_close(&spill->fd);
}

/* Takes everything along, which also gives the full disk its room back. */
static bool move_on(struct spill *spill)
{
    while (temporary_folder(spill->place)) {
        spill->place++;
        AUTO_CLOSE int next = open_temporary_from(&spill->place, &(struct error){0});
        if (next >= 0 && !copy_content(spill->fd, next)) {
            close(spill->fd);
            spill->fd = take_fd(&next);
            return true;
        }
    }
    return false;
}

int spill_write(struct spill *spill, const void *data, size_t size, off_t offset)
{
    for (;;) {
        int code =
            lseek(spill->fd, offset, SEEK_SET) < 0 ? errno : write_fully(spill->fd, data, size);
        /* `ulimit -f` holds everywhere. */
        if (!code || code == EFBIG || !move_on(spill))
            return code;
    }
}
