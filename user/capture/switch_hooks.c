#include "capture/switch_hooks.h"

#include <linux/perf_event.h>
#include <pthread.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/quiet_thread.h"
#include "base/util.h"

#define STACK_SIZE (128 * KIB)

struct switch_hooks {
    pthread_t thread;
    int fd;
};

/* The event outlives its thread, and then costs nothing. */
static void *open_dummy(void *context)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(attributes),
        .config = PERF_COUNT_SW_DUMMY,
        .disabled = true,
    };
    ((struct switch_hooks *)context)->fd =
        (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    return NULL;
}

struct switch_hooks *switch_hooks_hold(void)
{
    AUTO_FREE struct switch_hooks *hooks = xcalloc(1, sizeof(*hooks));
    bool started = quiet_thread_start(&hooks->thread, STACK_SIZE, open_dummy, hooks);
    return started ? TAKE(hooks) : NULL;
}

void switch_hooks_release(struct switch_hooks *hooks)
{
    if (!hooks)
        return;
    pthread_join(hooks->thread, NULL);
    cleanup_close(&hooks->fd);
    free(hooks);
}
