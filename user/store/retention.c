#include "store/retention.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/clock.h"
#include "store/clock.h"
#include "store/ledger.h"

struct entry {
    struct window_file window;
    uint64_t time; /* from which it ages */
    uint64_t size;
    const struct ledger *lacking; /* of the first server that does not have it */
    bool is_doomed;
};

struct pruner {
    const struct pruning *pruning;
    struct store store;
    struct ledger *ledgers; /* array; the run's own server comes first */
    struct entry *entries;  /* array, oldest first */
};

static void pruner_deinit(struct pruner *pruner)
{
    ledgers_free(&pruner->ledgers);
    array_free(pruner->entries);
    store_close(&pruner->store);
}

/* A window from the future was in truth written before our own. It ages from when it was first
 * seen, which its time of modification then records. */
static uint64_t date_window(const struct pruner *pruner, const struct window_file *window,
                            const struct stat *status)
{
    if (window->start <= clock_unix())
        return window->start;
    uint64_t before_ours = pruner->pruning->latest - MILLISECOND;
    uint64_t modified = status->st_mtim.tv_sec * SECOND + status->st_mtim.tv_nsec;
    if (modified <= before_ours)
        return modified;
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, timespec_from(before_ours)};
    utimensat(pruner->store.directory, window->name, times, AT_SYMLINK_NOFOLLOW);
    return before_ours;
}

static bool lacks(const struct ledger *ledger, const struct window_file *window)
{
    return ledger_state(ledger, window->id) != LEDGER_DELIVERED;
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return COMPARE(a->time, b->time) ?: strcmp(a->window.name, b->window.name);
}

static void add_entry(struct pruner *pruner, const struct window_file *window)
{
    struct stat status;
    if (fstatat(pruner->store.directory, window->name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        !S_ISREG(status.st_mode))
        return;
    struct entry entry = {*window, date_window(pruner, window, &status), .size = status.st_size};
    array_each(ledger, pruner->ledgers)
        if (!entry.lacking && lacks(ledger, window))
            entry.lacking = ledger;
    array_push(pruner->entries, entry);
}

static void doom(struct entry *entries, const struct retention *limits, uint64_t now)
{
    uint64_t size = 0;
    array_each(entry, entries) {
        entry->is_doomed = limits->age && now - MIN(now, entry->time) > limits->age;
        size += entry->is_doomed ? 0 : entry->size;
    }
    for (int takes_any = 0; limits->size && takes_any <= 1; takes_any++) {
        for (size_t i = 0; i + 1 < array_length(entries) && size > limits->size; i++) {
            if (!entries[i].is_doomed && (takes_any || !entries[i].lacking)) {
                entries[i].is_doomed = true;
                size -= entries[i].size;
            }
        }
    }
}

/* Whether a push that is running, or that this run will start, may yet deliver the window. */
static bool is_spared(const struct pruner *pruner, const struct entry *entry)
{
    const struct pruning *pruning = pruner->pruning;
    bool was_offered = pruning->has_pushed && entry->time <= pruning->latest;
    array_each(ledger, pruner->ledgers) {
        bool push_follows = pruning->server && ledger == pruner->ledgers && !was_offered;
        if (ledger_state(ledger, entry->window.id) < LEDGER_ABANDONED &&
            (push_follows || ledger->was_in_use || ledger_is_in_use(ledger)))
            return true;
    }
    return false;
}

static bool report_loss(const struct pruner *pruner, uint64_t count, const struct ledger *ledger,
                        struct error *err)
{
    AUTO_FREE char *server = ledger_server(ledger);
    error_set(err, "deleted %" PRIu64 " window%s from %s that never reached %s%s", count,
              count == 1 ? "" : "s", pruner->store.path, server,
              count > 1 && array_length(pruner->ledgers) > 1 ? ", or another of its servers" : "");
    return error_remedy(err,
                        "see why with `pybpf push`, or raise --keep and --max-size; if that server "
                        "is retired, delete %s/%s",
                        pruner->store.path, ledger->name.text);
}

static bool delete_doomed(const struct pruner *pruner, struct error *err)
{
    const struct ledger *lacking = NULL;
    uint64_t undelivered = 0;
    int failure = 0;
    array_each(entry, pruner->entries) {
        if (!entry->is_doomed || is_spared(pruner, entry))
            continue;
        if (unlinkat(pruner->store.directory, entry->window.name, 0) < 0) {
            failure = errno == ENOENT ? failure : errno;
        } else if (entry->lacking) {
            lacking = entry->lacking;
            undelivered++;
        }
    }
    if (lacking)
        return report_loss(pruner, undelivered, lacking, err);
    return !failure || store_refuse(&pruner->store, "delete from", failure, err);
}

bool retention_apply(const char *path, const struct pruning *pruning, struct error *err)
{
    AUTO(pruner_deinit) struct pruner pruner = {pruning, .store = STORE_CLOSED};
    if (!store_open(&pruner.store, path, err))
        return err->code == ENOENT;
    /* Read even without limits, for the sake of a later run that has them. */
    uint64_t now = store_clock_read(&pruner.store, pruning->limits.age);
    if (!pruning->limits.age && !pruning->limits.size)
        return true;
    AUTO_ARRAY struct window_file *windows = NULL;
    if (!store_list(&pruner.store, &windows, err))
        return false;
    pruner.ledgers = ledgers_read(&pruner.store, pruning->server);
    array_each(window, windows)
        add_entry(&pruner, window);
    array_sort(pruner.entries, compare_entries);
    doom(pruner.entries, &pruning->limits, now);
    return delete_doomed(&pruner, err);
}
