/* Finds the profiles that a source stands for. */
#include "fleet/source.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <math.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/map.h"
#include "base/text.h"
#include "fleet/clickhouse.h"
#include "fleet/merge.h"
#include "fleet/store.h"
#include "profile/copier.h"

/* Enough for REGION/HOST/var/lib/pybpf, as copying stores together leaves them. */
#define MAX_NESTING 8

struct loader {
    struct merge merge;
    struct map window_ids; /* so that a window counts once, however many copies there are */
    uint64_t files_found;
};

static void skip(struct loader *loader, const char *directory, const char *name,
                 const struct error *why)
{
    loader->merge.coverage.skipped++;
    log_warning("skipped %s/%s: %s", directory, name, why->cause);
}

static bool load_window(struct loader *loader, const struct store *store,
                        const struct window *window, struct error *err)
{
    /* The name has the start only to the millisecond. */
    bool wanted = merge_wants_time(&loader->merge, window->start) ||
                  merge_wants_time(&loader->merge, window->start + MILLISECOND - 1);
    if (!wanted || map_find(&loader->window_ids, window->id))
        return true;
    AUTO(input_deinit) struct input input = {0};
    if (window_read(store->directory, window, &input, err)) {
        map_put(&loader->window_ids, window->id, 0);
        return merge_add(&loader->merge, &input, err) ||
               error_prefix(err, "%s/%s", store->path, window->name);
    }
    if (err->code != ENOENT) /* retention may have come between */
        skip(loader, store->path, window->name, err);
    return true;
}

static bool has_profile_ending(const char *name)
{
    static const char *const patterns[] = {"*.pb", "*.pprof", "*.folded", "*.collapsed", "*.raw"};
    AUTO_FREE char *plain = xstrdup(name);
    if (fnmatch("*.gz", name, FNM_CASEFOLD) == 0)
        *strrchr(plain, '.') = '\0';
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], plain, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

static bool load_loose_file(struct loader *loader, const struct store *folder, const char *name,
                            struct error *err)
{
    AUTO(input_deinit) struct input input = {0};
    AUTO_CLOSE int fd = store_open_file(folder, name, O_RDONLY);
    loader->files_found++;
    loader->merge.coverage.continuous = false;
    if (fd < 0)
        error_set_errno(err, errno, "cannot open it");
    else if (input_read(&input, fd, err))
        return merge_add(&loader->merge, &input, err) ||
               error_prefix(err, "%s/%s", folder->path, name);
    skip(loader, folder->path, name, err);
    return true;
}

static bool load_directory(struct loader *loader, const struct store *store, int nesting,
                           struct error *err);

/* In a store only windows count, so that a report saved there is not added to its own sources. */
static bool load_entry(struct loader *loader, const struct store *parent, const char *name,
                       bool is_store, int nesting, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/%s", parent->path, name);
    AUTO(store_close) struct store child = STORE_CLOSED;
    child.path = path;
    child.directory =
        openat(parent->directory, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (child.directory >= 0 && nesting < MAX_NESTING)
        return load_directory(loader, &child, nesting + 1, err);
    if (child.directory >= 0)
        error_set(err, "it is deeper than the limit of %d folders", MAX_NESTING);
    else if (errno == EACCES)
        error_set_errno(err, errno, "cannot open it");
    else
        return is_store || !has_profile_ending(name) || load_loose_file(loader, parent, name, err);
    skip(loader, parent->path, name, err);
    return true;
}

static int is_other_entry(const struct dirent *entry)
{
    struct window window;
    return entry->d_name[0] != '.' && !window_from_name(entry->d_name, &window);
}

static bool load_directory(struct loader *loader, const struct store *store, int nesting,
                           struct error *err)
{
    AUTO_ARRAY struct window *windows = NULL;
    if (!store_list(store, &windows, err))
        return false;
    loader->files_found += array_length(windows);
    array_each(window, windows)
        if (!load_window(loader, store, window, err))
            return false;

    AUTO_FREE struct dirent **entries = NULL;
    int count = scandirat(store->directory, ".", &entries, is_other_entry, alphasort);
    bool loaded = count >= 0 || error_set_errno(err, errno, "cannot list %s", store->path);
    for (int i = 0; i < count; i++) {
        loaded = loaded && load_entry(loader, store, entries[i]->d_name, windows, nesting, err);
        free(entries[i]);
    }
    return loaded;
}

/* Whether `path` is a window that has been read already. It counts as read from now on. */
static bool is_repeat(struct loader *loader, const char *path)
{
    struct window window;
    if (!window_from_name(text_base_name(path), &window))
        return false;
    bool is_known = map_find(&loader->window_ids, window.id);
    map_put(&loader->window_ids, window.id, 0);
    return is_known;
}

static bool load_path(struct loader *loader, const char *path, struct error *err)
{
    bool is_stdin = text_equal(path, "-");
    AUTO_CLOSE int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0) {
        error_set_errno(err, errno, "cannot open %s", path);
        return err->code == EACCES && error_remedy(err, "read a store as its owner, or copy it");
    }
    if (S_ISDIR(status.st_mode)) {
        uint64_t found_before = loader->files_found;
        if (!load_directory(loader, &(struct store){path, fd, -1}, 0, err))
            return false;
        if (loader->files_found == found_before)
            log_warning("%s holds no profiles", path);
        return true;
    }
    if (is_repeat(loader, path))
        return true;
    AUTO(input_deinit) struct input input = {0};
    loader->merge.coverage.continuous = false;
    return (input_read(&input, fd, err) && merge_add(&loader->merge, &input, err)) ||
           error_prefix(err, "%s", is_stdin ? "standard input" : path);
}

static bool load_server(struct merge *merge, const char *url, struct error *err)
{
    AUTO(server_destroyp) struct server *server = NULL;
    server = server_create(url, merge->selection->credentials, err);
    if (!server)
        return false;
    if (server->kind == SERVER_CLICKHOUSE)
        return clickhouse_load(server, merge, err);
    error_set(err, "pybpf only writes to Pyroscope");
    return error_remedy(err, "export a pprof file from it, and read that");
}

static void loader_deinit(struct loader *loader)
{
    merge_deinit(&loader->merge);
    map_free(&loader->window_ids);
}

struct profile *source_load(const char *const *sources, size_t count,
                            const struct selection *selection, struct coverage *coverage,
                            struct error *err)
{
    AUTO(loader_deinit) struct loader loader = {0};
    if (!merge_init(&loader.merge, selection, err))
        return NULL;
    for (size_t i = 0; i < count; i++) {
        bool loaded = server_is_url(sources[i]) ? load_server(&loader.merge, sources[i], err)
                                                : load_path(&loader, sources[i], err);
        if (!loaded)
            return NULL;
    }
    if (!merge_check(&loader.merge, err))
        return NULL;
    if (coverage) {
        *coverage = loader.merge.coverage;
        loader.merge.coverage.windows = NULL;
    }
    return TAKE(loader.merge.profile);
}

void source_settle_weights(struct profile **profile, const struct coverage *coverage)
{
    if (coverage->timed && !coverage->mixed_rates)
        return;
    AUTO(profile_destroyp) struct profile *old = *profile;
    AUTO(copier_deinit) struct copier copier;
    *profile = profile_create();
    copier_init(&copier, old, *profile);
    copier_info(&copier);
    profile_edit_info(*profile)->rate = coverage->timed ? coverage->highest_rate : 0;

    size_t count;
    const struct sample *totals = profile_totals(old, &count);
    for (size_t i = 0; i < count; i++) {
        struct sample sample = totals[i];
        double ticks = round((double)sample.nanoseconds / SECOND * coverage->highest_rate);
        if (coverage->timed)
            sample.count = MAX(ticks, 1);
        else
            sample.nanoseconds = 0;
        copier_add(&copier, sample);
    }
}
