/* Everything is done relative to the directory's descriptor, and no link in it is followed. */
#include "store/store.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "formats/pprof.h"
#include "profile/copier.h"

#define NAME_PREFIX "pybpf-"
#define NAME_TIME_FORMAT NAME_PREFIX "%Y%m%dT%H%M%S."
/* The last byte of the id of a window that has incidents. */
#define INCIDENT_MARK UINT64_C(0xff)
#define INCIDENT_MARK_TEXT "ff"

static void spell_name(struct window_file *window)
{
    struct tm fields;
    time_t seconds = window->start / SECOND;
    size_t used =
        strftime(window->name, sizeof(window->name), NAME_TIME_FORMAT, gmtime_r(&seconds, &fields));
    snprintf(window->name + used, sizeof(window->name) - used, "%03uZ-%016" PRIx64 ".pb.gz",
             (unsigned)(window->start / MILLISECOND % 1000), window->id);
}

bool window_from_name(const char *name, struct window_file *window)
{
    struct tm fields = {0};
    char *rest = strptime(name, NAME_TIME_FORMAT, &fields);
    if (!rest)
        return false;
    window->start = timegm(&fields) * SECOND + strtoul(rest, &rest, 10) * MILLISECOND;
    if (!text_starts_with(rest, "Z-"))
        return false;
    window->id = strtoull(rest + 2, NULL, 16);
    spell_name(window);
    return text_equal(name, window->name);
}

bool window_may_have_incidents(const struct window_file *window)
{
    return (window->id & INCIDENT_MARK) == INCIDENT_MARK;
}

int store_open_file(const struct store *store, const char *name, int flags)
{
    AUTO_CLOSE int fd =
        openat(store->directory, name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -1;
    if (S_ISREG(status.st_mode))
        return take_fd(&fd);
    errno = EINVAL;
    return -1;
}

bool window_read(const struct store *store, const struct window_file *window, struct input *input,
                 struct error *err)
{
    AUTO_CLOSE int fd = store_open_file(store, window->name, O_RDONLY);
    if (fd < 0)
        return error_set_errno(err, errno, "cannot open it");
    if (!input_read(input, fd, err))
        return false;
    if (input->store_version <= STORE_VERSION)
        return true;
    error_set(err, "it has store format %" PRIu32 ", and this pybpf reads up to %d",
              input->store_version, STORE_VERSION);
    err->code = ENOTSUP;
    return error_remedy(err, "upgrade pybpf");
}

bool store_refuse(const struct store *store, const char *action, int code, struct error *err)
{
    error_set_errno(err, code, "cannot %s the store %s", action, store->path);
    if (code == ENOSPC || code == EDQUOT)
        return error_remedy(err, "free some space, or lower --max-size or --keep");
    if (code == EACCES || code == EPERM)
        return error_remedy(err, "run as the store's owner, or choose another directory");
    return false;
}

bool store_open(struct store *store, const char *path, struct error *err)
{
    *store = STORE_CLOSED;
    store->path = path;
    store->directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return store->directory >= 0 || store_refuse(store, "open", errno, err);
}

bool store_lock(struct store *store, const char *name, struct error *err)
{
    store->lock = store_open_file(store, name, O_RDWR | O_CREAT);
    return (store->lock >= 0 && flock(store->lock, LOCK_EX | LOCK_NB) == 0) ||
           store_refuse(store, "lock", errno, err);
}

bool store_create(struct store *store, const char *path, struct error *err)
{
    *store = STORE_CLOSED;
    store->path = path;
    AUTO_FREE char *parent = xstrdup(path);
    for (char *slash = parent; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(parent, 0700); /* a failure that matters shows below */
        *slash = '/';
    }
    if (mkdir(path, 0700) < 0 && errno != EEXIST)
        return store_refuse(store, "create", errno, err);
    return store_open(store, path, err);
}

void store_close(struct store *store)
{
    cleanup_close(&store->lock);
    cleanup_close(&store->directory);
}

static int compare_windows(const void *a, const void *b)
{
    return strcmp(((const struct window_file *)a)->name, ((const struct window_file *)b)->name);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Names sort by time. `ends` are the first and the last that may be wanted. */
static bool is_out_of_bounds(const struct folder_listing *listing, const char *name,
                             const struct window_file ends[2])
{
    if (strlen(name) != WINDOW_NAME_SIZE - 1 || !text_starts_with(name, NAME_PREFIX) ||
        !text_ends_with(name, ".pb.gz"))
        return false;
    return strcmp(name, ends[0].name) < 0 || strcmp(name, ends[1].name) > 0 ||
           (listing->bounds.only_with_incidents &&
            !text_ends_with(name, INCIDENT_MARK_TEXT ".pb.gz"));
}

static void list_name(struct folder_listing *listing, const char *name,
                      const struct window_file ends[2])
{
    struct window_file window;
    if (listing->has_windows && is_out_of_bounds(listing, name, ends))
        return;
    if (window_from_name(name, &window)) {
        listing->has_windows = true;
        if (!is_out_of_bounds(listing, name, ends))
            array_push(listing->windows, window);
    } else if (*name != '.' && !text_equal(name, "lost+found")) {
        array_push(listing->others, xstrdup(name));
    }
}

bool store_list_all(const struct store *store, struct folder_listing *listing, struct error *err)
{
    AUTO_CLOSE int fd = openat(store->directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSEDIR DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (!directory)
        return store_refuse(store, "list", errno, err);
    take_fd(&fd);
    struct window_file ends[2] = {{.start = listing->bounds.since},
                                  {.start = listing->bounds.until ?: UINT64_MAX, .id = UINT64_MAX}};
    spell_name(&ends[0]);
    spell_name(&ends[1]);
    for (const struct dirent *entry; (entry = readdir(directory));)
        list_name(listing, entry->d_name, ends);
    array_sort(listing->windows, compare_windows);
    array_sort(listing->others, compare_names);
    return true;
}

void listing_deinit(struct folder_listing *listing)
{
    array_free(listing->windows);
    strings_free(&listing->others);
}

bool store_list(const struct store *store, struct window_file **windows, struct error *err)
{
    AUTO(listing_deinit) struct folder_listing listing = {.windows = *windows};
    bool listed = store_list_all(store, &listing, err);
    *windows = TAKE(listing.windows);
    return listed;
}

bool store_replace_file(const struct store *store, const char *name, const char *partial,
                        const void *data, size_t size, struct error *err)
{
    unlinkat(store->directory, partial, 0);
    AUTO_CLOSE int fd = store_open_file(store, partial, O_WRONLY | O_CREAT | O_EXCL);
    int code = fd < 0 ? errno : write_fully(fd, data, size);
    if (!code && (fsync(fd) < 0 || renameat(store->directory, partial, store->directory, name) < 0))
        code = errno;
    if (code)
        unlinkat(store->directory, partial, 0);
    else
        fsync(store->directory); /* some file systems cannot, and the file is whole either way */
    return !code || store_refuse(store, "write to", code, err);
}

struct packed_window window_pack(const struct profile *profile)
{
    const struct profile_info *info = profile_info(profile);
    struct packed_window packed = {.window.start = info->start_unix, .duration = info->duration};
    AUTO(profile_destroyp) struct profile *harmless = copy_without_command_lines(profile);
    AUTO_FREE char *version =
        xasprintf(PPROF_COMMENT_PREFIX PPROF_STORE_VERSION "=%d", STORE_VERSION);
    struct text_buffer buffer;
    write_pprof(harmless, &(struct format_options){.comment = version}, text_buffer_open(&buffer),
                NULL);
    packed.bytes = text_buffer_close(&buffer);
    packed.size = buffer.size;

    /* The bytes hold the start to the nanosecond, so their hash is as unlikely to recur. */
    if (getrandom(&packed.window.id, sizeof(packed.window.id), 0) < 0)
        packed.window.id = hash_bytes(packed.bytes, packed.size);
    if (!incident_log_is_empty(profile_incidents(profile)))
        packed.window.id |= INCIDENT_MARK;
    else if (window_may_have_incidents(&packed.window))
        packed.window.id--;
    spell_name(&packed.window);
    return packed;
}

bool store_add(const struct store *store, const struct packed_window *packed, struct error *err)
{
    const char *name = packed->window.name;
    if (!store_replace_file(store, name, PARTIAL_WINDOW, packed->bytes, packed->size, err))
        return false;
    log_detail("stored %s/%s", store->path, name);
    return true;
}

bool lock_byte(int fd, off_t offset)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = offset, .l_len = 1};
    return fcntl(fd, F_OFD_SETLK, &lock) == 0;
}

bool byte_is_locked(int fd, off_t offset)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = offset, .l_len = 1};
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}
