/* The ledger is a file of lines "WINDOW_ID PARTS_SENT" in hex, where a later line overrides an
 * earlier one. It is appended to, and rewritten once most of its lines are out of date. */
#include "fleet/ledger.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/array.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text_buffer.h"

#define LINE_FORMAT "%016" PRIx64 " %08" PRIx32 "\n"
#define LINE_LENGTH 26
#define RESERVE (4 * KIB)
#define SPARE_LINES 64

static bool refuse(const struct ledger *ledger, int code, struct error *err)
{
    return error_set_errno(err, code, "cannot keep track in %s of what was sent",
                           ledger->store->path);
}

/* Counts the lines. A crash may have cut the last one short. */
static bool read_lines(struct ledger *ledger, size_t *count, bool *torn, struct error *err)
{
    AUTO_FCLOSE FILE *file = fdopen(fcntl(ledger->fd, F_DUPFD_CLOEXEC, 0), "r");
    if (!file)
        return refuse(ledger, errno, err);
    for (char line[2 * LINE_LENGTH]; fgets(line, sizeof(line), file); ++*count) {
        char *rest;
        uint64_t id = strtoull(line, &rest, 16);
        uint64_t parts = strtoull(rest, &rest, 16);
        if (rest == line + LINE_LENGTH - 1 && *rest == '\n')
            map_put(&ledger->parts, id, parts);
        else
            *torn = true;
    }
    return !ferror(file) || refuse(ledger, errno, err);
}

static bool open_file(struct ledger *ledger, const char *name, struct error *err)
{
    cleanup_close(&ledger->fd);
    ledger->fd = store_open_file(ledger->store, name, O_RDWR | O_CREAT | O_APPEND);
    return ledger->fd >= 0 || refuse(ledger, errno, err);
}

static bool rewrite(struct ledger *ledger, const char *name, const struct window *windows,
                    struct error *err)
{
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    array_each(window, windows)
        if (ledger_parts_sent(ledger, window->id))
            fprintf(out, LINE_FORMAT, window->id, ledger_parts_sent(ledger, window->id));
    AUTO_FREE char *text = text_buffer_close(&buffer);
    AUTO_FREE char *partial = xasprintf("%s.partial", name);
    return store_replace_file(ledger->store, name, partial, text, buffer.size, err) &&
           open_file(ledger, name, err);
}

bool ledger_open(struct ledger *ledger, struct store *store, const struct server *server,
                 struct window **windows, struct error *err)
{
    AUTO_FREE char *destination =
        xasprintf("%s/%s %s", server->origin, server->path, server->credentials.tenant ?: "");
    AUTO_FREE char *name =
        xasprintf(".pybpf-sent-%016" PRIx64, hash_bytes(destination, strlen(destination)));
    AUTO_FREE char *lock = xasprintf("%s.lock", name);
    size_t lines = 0;
    bool torn = false;
    *ledger = (struct ledger){.store = store, .fd = -1};
    if (!store_lock(store, lock, err) || !store_list(store, windows, err) ||
        !open_file(ledger, name, err) || !read_lines(ledger, &lines, &torn, err))
        return false;
    bool is_tidy = !torn && lines <= 2 * array_length(*windows) + SPARE_LINES;
    return is_tidy || rewrite(ledger, name, *windows, err);
}

void ledger_close(struct ledger *ledger)
{
    cleanup_close(&ledger->fd);
    map_free(&ledger->parts);
}

uint32_t ledger_parts_sent(const struct ledger *ledger, uint64_t window_id)
{
    const uint64_t *parts = map_find(&ledger->parts, window_id);
    return parts ? *parts : 0;
}

bool ledger_reserve(const struct ledger *ledger, struct error *err)
{
    off_t end = lseek(ledger->fd, 0, SEEK_END);
    return fallocate(ledger->fd, FALLOC_FL_KEEP_SIZE, end, RESERVE) == 0 ||
           (errno != ENOSPC && errno != EDQUOT) || refuse(ledger, errno, err);
}

bool ledger_note(struct ledger *ledger, uint64_t window_id, uint32_t parts_sent, struct error *err)
{
    char line[LINE_LENGTH + 1];
    snprintf(line, sizeof(line), LINE_FORMAT, window_id, parts_sent);
    map_put(&ledger->parts, window_id, parts_sent);
    int code = write_fully(ledger->fd, line, LINE_LENGTH);
    if (!code && fdatasync(ledger->fd) < 0)
        code = errno;
    return !code || refuse(ledger, code, err);
}
