#include "base/outbox.h"

#include <inttypes.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>

#include "base/array.h"
#include "base/file.h"
#include "base/log.h"
#include "base/quiet_thread.h"
#include "base/util.h"

#define STACK_SIZE (256 * KIB)

struct outbox {
    int fd;
    size_t room;
    pthread_t thread;
    bool has_thread;
    atomic_bool is_closed, has_lost;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    char **waiting;   /* array */
    size_t bytes;     /* that wait, or are being written */
    uint64_t dropped; /* since the last warning */
    bool is_leaving;

    /* The writer's. */
    int failure;       /* of the last write */
    bool line_is_open; /* that write was cut short */
};

struct outbox *outbox_create(int fd, size_t room)
{
    struct outbox *outbox = xcalloc(1, sizeof(*outbox));
    *outbox = (struct outbox){fd, room, .lock = PTHREAD_MUTEX_INITIALIZER,
                              .changed = PTHREAD_COND_INITIALIZER};
    return outbox;
}

/* A line that a full disk cut short is ended first, so that it spoils no other. */
static int write_lines(struct outbox *outbox, const char *text)
{
    int code = outbox->line_is_open ? write_fully(outbox->fd, "\n", 1) : 0;
    if (code)
        return code;
    off_t start = lseek(outbox->fd, 0, SEEK_CUR);
    code = write_fully(outbox->fd, text, strlen(text));
    outbox->line_is_open = code && lseek(outbox->fd, 0, SEEK_CUR) != start;
    return code;
}

static void write_text(struct outbox *outbox, const char *text)
{
    int code = write_lines(outbox, text);
    if (code && !outbox->failure) {
        struct error err;
        error_set_errno(&err, code, "cannot write to standard output");
        log_error(&err);
    }
    outbox->failure = code;
    if (code)
        outbox->has_lost = true;
    if (code == EPIPE || code == EBADF || code == ECONNRESET)
        outbox->is_closed = true;
}

/* Called, and returns, with the lock. */
static void write_waiting(struct outbox *outbox)
{
    AUTO_STRINGS char **texts = TAKE(outbox->waiting);
    uint64_t dropped = outbox->dropped;
    size_t bytes = 0;
    outbox->dropped = 0;
    pthread_mutex_unlock(&outbox->lock);
    array_each(text, texts) {
        write_text(outbox, *text);
        bytes += strlen(*text);
    }
    if (dropped)
        log_warning("standard output was not read in time, so %" PRIu64 " reports are missing",
                    dropped);
    pthread_mutex_lock(&outbox->lock);
    outbox->bytes -= bytes;
}

static void *write_all(void *context)
{
    struct outbox *outbox = context;
    pthread_mutex_lock(&outbox->lock);
    while (!outbox->is_leaving) {
        if (outbox->waiting || outbox->dropped)
            write_waiting(outbox);
        else
            pthread_cond_wait(&outbox->changed, &outbox->lock);
    }
    pthread_mutex_unlock(&outbox->lock);
    return NULL;
}

void outbox_put(struct outbox *outbox, char *text, bool is_urgent)
{
    outbox->has_thread =
        outbox->has_thread || quiet_thread_start(&outbox->thread, STACK_SIZE, write_all, outbox);
    pthread_mutex_lock(&outbox->lock);
    if (outbox->bytes < outbox->room * (is_urgent ? 2 : 1)) {
        outbox->bytes += strlen(text);
        array_push(outbox->waiting, text);
    } else {
        outbox->dropped++;
        outbox->has_lost = true;
        free(text);
    }
    if (!outbox->has_thread)
        write_waiting(outbox);
    pthread_cond_signal(&outbox->changed);
    pthread_mutex_unlock(&outbox->lock);
}

bool outbox_is_empty(struct outbox *outbox)
{
    pthread_mutex_lock(&outbox->lock);
    bool is_empty = !outbox->bytes && !outbox->dropped;
    pthread_mutex_unlock(&outbox->lock);
    return is_empty;
}

bool outbox_is_closed(const struct outbox *outbox)
{
    struct pollfd end = {.fd = outbox->fd};
    return outbox->is_closed || (poll(&end, 1, 0) > 0 && end.revents & (POLLERR | POLLHUP));
}

bool outbox_has_lost(const struct outbox *outbox)
{
    return outbox->has_lost;
}

void outbox_destroy(struct outbox *outbox)
{
    if (!outbox)
        return;
    if (!outbox_is_empty(outbox)) {
        pthread_detach(outbox->thread);
        return;
    }
    pthread_mutex_lock(&outbox->lock);
    outbox->is_leaving = true;
    pthread_cond_signal(&outbox->changed);
    pthread_mutex_unlock(&outbox->lock);
    if (outbox->has_thread)
        pthread_join(outbox->thread, NULL);
    free(outbox);
}
