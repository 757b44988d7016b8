#include "base/shortage.h"

#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/cleanup.h"
#include "base/util.h"

/* What malloc asks of the kernel when it cannot extend the heap. */
#define HEAP_STEP MIB
#define STACK_CLAIM MIB
#define USUAL_DESCRIPTORS 1024

static void (*ending)(const struct error *err);
static void (*_Atomic cleaning)(void);
static pid_t cleaning_pid;
static struct rlimit given_limit;
static rlim_t raised_limit = RLIM_INFINITY;

void shortage_set_ending(void (*end)(const struct error *err))
{
    ending = end;
}

void shortage_set_cleanup(void (*cleanup)(void))
{
    cleaning_pid = getpid();
    cleaning = cleanup;
}

void shortage_end(const struct error *err)
{
    static atomic_bool is_ending;
    while (atomic_exchange(&is_ending, true))
        pause();
    void (*cleanup)(void) = cleaning;
    if (cleanup && cleaning_pid == getpid())
        cleanup();
    if (ending)
        ending(err);
    fprintf(stderr, "pybpf: %s\n", err->cause);
    abort();
}

void out_of_memory(void)
{
    struct error err;
    error_set(&err, "out of memory");
    error_remedy(&err, "%s", error_shortage_remedy(ENOMEM));
    shortage_end(&err);
}

static void check_descriptors(void)
{
    AUTO_CLOSE int fd = open("/", O_PATH | O_CLOEXEC);
    if (fd >= 0 || (errno != EMFILE && errno != ENFILE))
        return;
    struct error err;
    error_set_errno(&err, errno, "out of file descriptors");
    shortage_end(&err);
}

void shortage_check(void)
{
    int code = errno;
    if (code == ENOMEM && !memory_has_room(HEAP_STEP))
        out_of_memory();
    if (code == EMFILE || code == ENFILE)
        check_descriptors();
    errno = code;
}

bool memory_has_room(size_t size)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void *trial = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0);
    return trial != MAP_FAILED && munmap(trial, size) == 0;
}

static rlim_t soft_limit(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) ? RLIM_INFINITY : limit.rlim_cur;
}

bool memory_is_limited(void)
{
    return soft_limit(RLIMIT_AS) != RLIM_INFINITY || soft_limit(RLIMIT_DATA) != RLIM_INFINITY;
}

__attribute__((noinline)) static void touch_stack(void)
{
    UNUSED volatile char depth[STACK_CLAIM];
    depth[0] = 0;
}

void memory_claim_stack(void)
{
    if (soft_limit(RLIMIT_AS) == RLIM_INFINITY || soft_limit(RLIMIT_STACK) < 2 * STACK_CLAIM)
        return;
    if (!memory_has_room(STACK_CLAIM))
        out_of_memory();
    touch_stack();
}

void descriptors_raise_limit(void)
{
    if (getrlimit(RLIMIT_NOFILE, &given_limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){given_limit.rlim_max, given_limit.rlim_max});
    raised_limit = soft_limit(RLIMIT_NOFILE);
    /* Once there are threads, each doubling of the kernel's table waits for an RCU grace period. */
    int last = fcntl(STDERR_FILENO, F_DUPFD, (int)MIN(raised_limit, USUAL_DESCRIPTORS) - 1);
    cleanup_close(&last);
}

void descriptors_restore_limit(void)
{
    if (given_limit.rlim_max)
        setrlimit(RLIMIT_NOFILE, &given_limit);
}

bool descriptors_have_room(size_t count, struct error *err)
{
    rlim_t limit = MIN(soft_limit(RLIMIT_NOFILE), INT_MAX);
    size_t lacking = count + DESCRIPTOR_RESERVE;
    for (int fd = (int)limit - 1; fd >= 0 && lacking; fd--)
        lacking -= fcntl(fd, F_GETFD) < 0;
    if (!lacking)
        return true;
    error_set(err, "too few file descriptors");
    err->code = EMFILE;
    return error_remedy(err, "raise 'ulimit -n' from %zu to at least %zu", (size_t)limit,
                        (size_t)limit + lacking);
}

/* The kernel hands out the lowest that is free. */
bool descriptor_may_be_kept(int fd)
{
    return (rlim_t)fd + DESCRIPTOR_RESERVE < raised_limit;
}
