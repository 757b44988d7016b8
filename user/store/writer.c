#include "store/writer.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/rescue.h"
#include "store/store.h"

/* Stays empty: a run says what it records by the place of the byte that it locks. The time of
 * modification is when its next window is due. */
#define IDENTITY_LOCK ".pybpf-run"
#define MAX_QUEUED (16 * MIB)
/* Of all runs together, so that one a minute does not fill a second disk. */
#define MAX_RESCUED (16 * MIB)
/* A run whose window is this late is taken to be stuck. */
#define GRACE (30 * SECOND)
/* Enough for a run that has just taken the store to say when its window is due. */
#define SETTLING (200 * MILLISECOND)
/* One run's windows meet only as exactly as two clocks can be read. */
#define SEAM (20 * MILLISECOND)

struct queued {
    struct packed_window packed;
    bool overlaps; /* the store has another run's window of the same time */
};

struct store_writer {
    struct store store;
    struct run_identity identity;
    int identity_lock;
    struct queued *queue; /* array, oldest first */
};

static off_t byte_of(uint64_t subject, uint64_t duration)
{
    const uint64_t identity[] = {subject, duration};
    return (off_t)(hash_bytes(identity, sizeof(identity)) >> 2);
}

/* In this order, or a duplicate could find the store held and nobody like itself there. */
static void let_go(struct store_writer *writer)
{
    if (writer->store.lock >= 0)
        flock(writer->store.lock, LOCK_UN);
    store_close(&writer->store);
    cleanup_close(&writer->identity_lock);
}

static void promise_next_window(const struct store_writer *writer)
{
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT},
                                     timespec_from(clock_unix() + writer->identity.window)};
    futimens(writer->identity_lock, times);
}

static bool is_overdue(int identity_lock)
{
    struct stat status;
    return fstat(identity_lock, &status) == 0 &&
           (uint64_t)status.st_mtim.tv_sec * SECOND + GRACE < clock_unix();
}

static bool holder_is_stuck(int identity_lock)
{
    if (!is_overdue(identity_lock))
        return false;
    clock_sleep(SETTLING);
    return is_overdue(identity_lock);
}

static bool refuse_busy(const struct store_writer *writer, bool is_duplicate, struct error *err)
{
    const char *path = writer->store.path;
    if (is_duplicate && holder_is_stuck(writer->identity_lock)) {
        error_set(err, "the pybpf that holds %s is overdue, so nothing is being recorded", path);
        return error_remedy(err, "resume or kill it; `fuser %s/" RECORD_LOCK "` finds it", path);
    }
    error_set(err, "another pybpf is recording %s into %s",
              is_duplicate ? "the same" : "something else", path);
    err->code = is_duplicate ? EALREADY : EWOULDBLOCK;
    return error_remedy(err, "give this run a store of its own; `pybpf report` reads several");
}

static bool take_locks(struct store_writer *writer, struct error *err)
{
    struct store *store = &writer->store;
    struct run_identity own = writer->identity;
    int fd = writer->identity_lock = store_open_file(store, IDENTITY_LOCK, O_RDWR | O_CREAT);
    if (fd < 0 && errno != ENOSPC && errno != EDQUOT) /* pruning may yet heal those */
        return store_refuse(store, "lock", errno, err);
    if (!lock_byte(fd, byte_of(own.subject, own.duration)) && errno == EAGAIN)
        return refuse_busy(writer, true, err);
    if (store_lock(store, RECORD_LOCK, err)) {
        promise_next_window(writer);
        return true;
    }
    return err->code == EWOULDBLOCK &&
           refuse_busy(writer, byte_is_locked(fd, byte_of(own.subject, NEVER)), err);
}

static bool take_hold(struct store_writer *writer, struct error *err)
{
    if (store_create(&writer->store, writer->store.path, err) && take_locks(writer, err))
        return true;
    let_go(writer);
    return false;
}

struct store_writer *store_writer_create(const char *path, struct run_identity identity,
                                         struct error *err)
{
    struct store_writer *writer = xcalloc(1, sizeof(*writer));
    *writer = (struct store_writer){STORE_CLOSED, identity, -1, NULL};
    writer->store.path = path;
    if (take_hold(writer, err))
        return writer;
    free(writer);
    return NULL;
}

void store_writer_destroy(struct store_writer *writer)
{
    if (!writer)
        return;
    let_go(writer);
    array_each(queued, writer->queue)
        free(queued->packed.bytes);
    array_free(writer->queue);
    free(writer);
}

bool store_writer_check_room(const struct store_writer *writer, struct error *err)
{
    const struct store *store = &writer->store;
    unlinkat(store->directory, PARTIAL_WINDOW, 0); /* left by a run that was killed */
    AUTO_CLOSE int fd = store_open_file(store, PARTIAL_WINDOW, O_WRONLY | O_CREAT | O_EXCL);
    int code = fd < 0 ? errno : check_room(fd);
    unlinkat(store->directory, PARTIAL_WINDOW, 0);
    return !code || store_refuse(store, "write to", code, err);
}

void store_writer_add(struct store_writer *writer, const struct profile *profile)
{
    array_push(writer->queue, (struct queued){.packed = window_pack(profile)});
}

/* The lock is ours only while it is the file that another run would find. */
static bool still_holds(const struct store *store)
{
    AUTO_FREE char *path = xasprintf("%s/" RECORD_LOCK, store->path);
    struct stat ours, found;
    return fstat(store->lock, &ours) == 0 && lstat(path, &found) == 0 &&
           ours.st_dev == found.st_dev && ours.st_ino == found.st_ino;
}

static bool overlaps(const struct store *store, const struct window_file *windows,
                     const struct packed_window *ours)
{
    const struct window_file *last = NULL;
    array_each(window, windows)
        if (window->start + SEAM < ours->window.start + ours->duration)
            last = window;
    struct error ignored;
    AUTO(input_deinit) struct input input = {0};
    return last && window_read(store, last, &input, &ignored) &&
           last->start + profile_info(input.profile)->duration > ours->window.start + SEAM;
}

/* While we had no hold on it, another run may have recorded the same processes there. */
static bool regain_hold(struct store_writer *writer, struct error *err)
{
    AUTO_ARRAY struct window_file *windows = NULL;
    let_go(writer);
    if (!take_hold(writer, err) || !store_list(&writer->store, &windows, err)) {
        let_go(writer);
        return false;
    }
    array_each(queued, writer->queue)
        queued->overlaps = overlaps(&writer->store, windows, &queued->packed);
    return true;
}

static void dequeue(struct store_writer *writer, size_t index)
{
    free(writer->queue[index].packed.bytes);
    stbds_arrdel(writer->queue, index);
}

bool store_writer_flush(struct store_writer *writer, struct error *err)
{
    if (!still_holds(&writer->store) && !regain_hold(writer, err))
        return !array_length(writer->queue);
    promise_next_window(writer);
    for (size_t i = 0; i < array_length(writer->queue);) {
        if (writer->queue[i].overlaps)
            i++;
        else if (store_add(&writer->store, &writer->queue[i].packed, err))
            dequeue(writer, i);
        else
            return false;
    }
    return !array_length(writer->queue) ||
           error_set(err, "%s was replaced, and another pybpf has recorded the same time into it",
                     writer->store.path);
}

/* 0 for a store, as the working directory may be. */
static uint64_t own_windows_size(const char *path)
{
    struct error ignored;
    AUTO(store_close) struct store folder = STORE_CLOSED;
    AUTO_ARRAY struct window_file *windows = NULL;
    if (!store_open(&folder, path, &ignored) ||
        faccessat(folder.directory, RECORD_LOCK, F_OK, 0) == 0 ||
        !store_list(&folder, &windows, &ignored))
        return 0;
    uint64_t size = 0;
    struct stat status;
    array_each(window, windows)
        if (fstatat(folder.directory, window->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            status.st_uid == geteuid())
            size += roundup(status.st_size, 4 * KIB);
    return size;
}

/* The most that any one of the places for rescued files holds. */
static uint64_t rescued_size(void)
{
    uint64_t most = 0;
    for (size_t i = 0; rescue_folder(i); i++) {
        uint64_t size = own_windows_size(rescue_folder(i));
        most = MAX(most, size);
    }
    return most;
}

struct shedding {
    uint64_t rescued_size;
    size_t saved, lost;
    struct error last; /* its remedy says where the last one was saved */
};

/* The file gets the window's own name, so that it can be moved into a store. */
static void shed_one(const struct packed_window *packed, struct shedding *shedding)
{
    if (!shedding->saved && !shedding->lost)
        shedding->rescued_size = rescued_size();
    if (shedding->rescued_size < MAX_RESCUED &&
        rescue_bytes(packed->window.name + strlen("pybpf-"), owner_self(), packed->bytes,
                     packed->size, &shedding->last)) {
        shedding->rescued_size += roundup(packed->size, 4 * KIB);
        shedding->saved++;
    } else {
        shedding->lost++;
    }
}

static void explain_shedding(const struct shedding *shedding, struct error *err)
{
    size_t saved = shedding->saved, lost = shedding->lost;
    if (saved)
        error_remedy(err, "%s", shedding->last.remedy);
    if (saved > 1)
        error_remedy(err, "%zu windows were saved elsewhere; as for the last, %s", saved,
                     shedding->last.remedy);
    if (lost)
        error_prefix(err, "lost %zu window%s, as %s", lost, lost == 1 ? "" : "s",
                     shedding->rescued_size < MAX_RESCUED
                         ? "no other disk has room"
                         : "16 MiB of them already lie in a temporary folder");
}

bool store_writer_shed(struct store_writer *writer, bool is_end, struct error *err)
{
    struct shedding shedding = {0};
    uint64_t size = 0;
    array_each(queued, writer->queue)
        size += queued->packed.size;
    for (size_t i = 0; i < array_length(writer->queue);) {
        const struct queued *queued = &writer->queue[i];
        if (is_end || queued->overlaps || size > MAX_QUEUED) {
            size -= queued->packed.size;
            shed_one(&queued->packed, &shedding);
            dequeue(writer, i);
        } else {
            i++;
        }
    }
    explain_shedding(&shedding, err);
    size_t waiting = array_length(writer->queue);
    if (waiting)
        error_prefix(err, "%zu window%s in memory", waiting, waiting == 1 ? " waits" : "s wait");
    return !shedding.saved && !shedding.lost;
}
