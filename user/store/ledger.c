/* The ledger is a file of lines in hex: "WINDOW_ID STATE", which overrides an earlier one, and
 * "WINDOW_ID FIRST END" for a part. It is appended to, and rewritten once most of its lines are out
 * of date. The lock file beside it holds the server's address. */
#include "store/ledger.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"

#define NAME_PREFIX ".pybpf-sent-"
#define STATE_FORMAT "%016" PRIx64 " %08" PRIx32 "\n"
#define STATE_LENGTH 26
#define PART_FORMAT "%016" PRIx64 " %08" PRIx32 " %08" PRIx32 "\n"
#define PART_LENGTH 35
#define RESERVE (4 * KIB)
#define SPARE_LINES 64
#define PAUSE_KEY UINT64_C(0) /* in place of a window's id; its state is a Unix time in seconds */

static bool refuse(const struct ledger *ledger, struct error *err)
{
    return error_set_errno(err, errno, "cannot keep track in %s of what was sent",
                           ledger->store->path);
}

static bool take_line(struct ledger *ledger, const char *line)
{
    char *rest;
    uint64_t id = strtoull(line, &rest, 16);
    uint32_t first = strtoull(rest, &rest, 16);
    if (rest != line + STATE_LENGTH - 1)
        return false;
    if (*rest == '\n') {
        map_put(&ledger->states, id, first);
        return true;
    }
    uint32_t end = strtoull(rest, &rest, 16);
    if (rest != line + PART_LENGTH - 1 || *rest != '\n')
        return false;
    array_push(ledger->parts, (struct ledger_part){id, first, end});
    return true;
}

/* Counts the lines. A crash may have cut the last one short. */
static bool read_lines(struct ledger *ledger, size_t *count, bool *torn, struct error *err)
{
    AUTO_FCLOSE FILE *file = fdopen(fcntl(ledger->fd, F_DUPFD_CLOEXEC, 0), "r");
    if (!file)
        return refuse(ledger, err);
    for (char line[2 * PART_LENGTH]; fgets(line, sizeof(line), file); ++*count)
        *torn |= !take_line(ledger, line);
    return !ferror(file) || refuse(ledger, err);
}

static bool open_file(struct ledger *ledger, struct error *err)
{
    cleanup_close(&ledger->fd);
    ledger->fd = store_open_file(ledger->store, ledger->name.text, O_RDWR | O_CREAT | O_APPEND);
    return ledger->fd >= 0 || refuse(ledger, err);
}

static bool rewrite(struct ledger *ledger, const struct window_file *windows, struct error *err)
{
    AUTO(map_free) struct map unfinished = {0};
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    array_each(window, windows) {
        uint32_t state = ledger_state(ledger, window->id);
        if (state)
            fprintf(out, STATE_FORMAT, window->id, state);
        uint64_t incidents = ledger_key_of_incidents(window->id);
        if (ledger_state(ledger, incidents))
            fprintf(out, STATE_FORMAT, incidents, LEDGER_DELIVERED);
        if (state < LEDGER_ABANDONED)
            map_put(&unfinished, window->id, true);
    }
    if (ledger_state(ledger, PAUSE_KEY))
        fprintf(out, STATE_FORMAT, PAUSE_KEY, ledger_state(ledger, PAUSE_KEY));
    array_each(part, ledger->parts)
        if (map_find(&unfinished, part->window_id))
            fprintf(out, PART_FORMAT, part->window_id, part->first, part->end);
    AUTO_FREE char *text = text_buffer_close(&buffer);
    AUTO_FREE char *partial = xasprintf("%s.partial", ledger->name.text);
    return store_replace_file(ledger->store, ledger->name.text, partial, text, buffer.size, err) &&
           open_file(ledger, err);
}

struct ledger_name ledger_name_of(const struct destination *server)
{
    AUTO_FREE char *key = xasprintf("%s %s", server->address, server->tenant ?: "");
    struct ledger_name name;
    snprintf(name.text, sizeof(name.text), NAME_PREFIX "%016" PRIx64, hash_bytes(key, strlen(key)));
    return name;
}

/* Unlike flock's, the second lock can be looked at without taking it. It and the address only
 * inform retention, so a push goes on without them. */
static bool take_lock(struct store *store, const struct ledger *ledger,
                      const struct destination *server, struct error *err)
{
    AUTO_FREE char *name = xasprintf("%s.lock", ledger->name.text);
    if (!store_lock(store, name, err))
        return false;
    lock_byte(store->lock, 0);
    if (lseek(store->lock, 0, SEEK_END) == 0)
        dprintf(store->lock, "%s\n", server->address);
    return true;
}

bool ledger_open(struct ledger *ledger, struct store *store, const struct destination *server,
                 struct window_file **windows, struct error *err)
{
    size_t lines = 0;
    bool torn = false;
    *ledger = (struct ledger){.store = store, .name = ledger_name_of(server), .fd = -1};
    if (!take_lock(store, ledger, server, err) || !store_list(store, windows, err) ||
        !open_file(ledger, err) || !read_lines(ledger, &lines, &torn, err))
        return false;
    bool is_tidy = !torn && lines <= 2 * array_length(*windows) + SPARE_LINES;
    return is_tidy || rewrite(ledger, *windows, err) || (!torn && err->code == ENOSPC);
}

void ledger_close(struct ledger *ledger)
{
    cleanup_close(&ledger->fd);
    map_free(&ledger->states);
    array_free(ledger->parts);
}

uint32_t ledger_state(const struct ledger *ledger, uint64_t window_id)
{
    const uint64_t *state = map_find(&ledger->states, window_id);
    return state ? *state : 0;
}

bool ledger_has_part(const struct ledger *ledger, struct ledger_part part)
{
    array_each(known, ledger->parts)
        if (known->window_id == part.window_id && known->first <= part.first &&
            known->end >= part.end)
            return true;
    return false;
}

static bool reserve(const struct ledger *ledger, off_t size)
{
    off_t end = lseek(ledger->fd, 0, SEEK_END);
    return fallocate(ledger->fd, FALLOC_FL_KEEP_SIZE, end, size) == 0 ||
           (errno != ENOSPC && errno != EDQUOT);
}

bool ledger_reserve(const struct ledger *ledger, struct error *err)
{
    return reserve(ledger, RESERVE) || reserve(ledger, PART_LENGTH + STATE_LENGTH) ||
           refuse(ledger, err);
}

void ledger_prepare(const char *path, const struct destination *server)
{
    struct error ignored;
    AUTO(store_close) struct store store = STORE_CLOSED;
    AUTO(ledger_close) struct ledger ledger = LEDGER_CLOSED;
    ledger.store = &store;
    ledger.name = ledger_name_of(server);
    if (store_open(&store, path, &ignored) && take_lock(&store, &ledger, server, &ignored) &&
        open_file(&ledger, &ignored))
        reserve(&ledger, RESERVE);
}

bool ledger_note(struct ledger *ledger, uint64_t window_id, uint32_t state, struct error *err)
{
    map_put(&ledger->states, window_id, state);
    int length = dprintf(ledger->fd, STATE_FORMAT, window_id, state);
    return (length == STATE_LENGTH && fdatasync(ledger->fd) == 0) || refuse(ledger, err);
}

bool ledger_note_part(struct ledger *ledger, struct ledger_part part, struct error *err)
{
    int length = dprintf(ledger->fd, PART_FORMAT, part.window_id, part.first, part.end);
    return (length == PART_LENGTH && fdatasync(ledger->fd) == 0) || refuse(ledger, err);
}

uint64_t ledger_pause_end(const struct ledger *ledger)
{
    return ledger_state(ledger, PAUSE_KEY) * SECOND;
}

bool ledger_note_pause(struct ledger *ledger, uint64_t end, struct error *err)
{
    return ledger_note(ledger, PAUSE_KEY, (end + SECOND - 1) / SECOND, err);
}

static struct ledger read_ledger(const struct store *store, const char *name)
{
    struct ledger ledger = {.store = store, .fd = store_open_file(store, name, O_RDONLY)};
    memcpy(ledger.name.text, name, sizeof(ledger.name.text));
    ledger.was_in_use = ledger_is_in_use(&ledger);
    struct error ignored;
    read_lines(&ledger, &(size_t){0}, &(bool){false}, &ignored);
    return ledger;
}

static int is_ledger(const struct dirent *entry)
{
    return text_starts_with(entry->d_name, NAME_PREFIX) && !strchr(entry->d_name + 1, '.') &&
           strlen(entry->d_name) + 1 == sizeof(struct ledger_name);
}

struct ledger *ledgers_read(const struct store *store, const struct destination *also)
{
    struct ledger *ledgers = NULL;
    struct ledger_name first = also ? ledger_name_of(also) : (struct ledger_name){0};
    if (also)
        array_push(ledgers, read_ledger(store, first.text));
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandirat(store->directory, ".", &entries, is_ledger, alphasort);
    for (int i = 0; i < count; i++) {
        if (!text_equal(entries[i]->d_name, first.text))
            array_push(ledgers, read_ledger(store, entries[i]->d_name));
        free(entries[i]);
    }
    return ledgers;
}

void ledgers_free(struct ledger **ledgers)
{
    array_each(ledger, *ledgers)
        ledger_close(ledger);
    array_free(*ledgers);
}

static int open_lock(const struct ledger *ledger)
{
    AUTO_FREE char *name = xasprintf("%s.lock", ledger->name.text);
    return store_open_file(ledger->store, name, O_RDONLY);
}

bool ledger_is_in_use(const struct ledger *ledger)
{
    AUTO_CLOSE int fd = open_lock(ledger);
    return byte_is_locked(fd, 0);
}

char *ledger_server(const struct ledger *ledger)
{
    AUTO_CLOSE int fd = open_lock(ledger);
    char address[256] = "";
    if (fd < 0 || read(fd, address, sizeof(address) - 1) <= 0)
        return xstrdup("a server");
    return utf8_clean(address, strcspn(address, "\n"));
}
