#include "store/walk.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "base/array.h"
#include "base/log.h"
#include "base/text.h"

/* Enough for REGION/HOST/var/lib/pybpf, as copying stores together leaves them. */
#define MAX_NESTING 8

void walk_skip(struct walk *walk, const char *path, const struct error *why)
{
    walk->skipped++;
    log_warning("skipped %s: %s", path, why->cause);
}

bool name_has_profile_ending(const char *name)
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

static bool walk_nested(struct walk *walk, const struct store *folder, int nesting,
                        struct error *err);

static bool walk_entry(struct walk *walk, const struct store *parent, const char *name,
                       bool is_store, int nesting, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/%s", parent->path, name);
    AUTO(store_close) struct store child = STORE_CLOSED;
    child.path = path;
    child.directory =
        openat(parent->directory, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (child.directory >= 0 && nesting < MAX_NESTING)
        return walk_nested(walk, &child, nesting + 1, err);
    if (child.directory >= 0)
        error_set(err, "it is deeper than the limit of %d folders", MAX_NESTING);
    else if (errno == EACCES)
        error_set_errno(err, errno, "cannot open it");
    else
        return is_store || !walk->visit_file || !name_has_profile_ending(name) ||
               walk->visit_file(walk, parent, path, err);
    walk_skip(walk, path, err);
    return true;
}

static bool walk_nested(struct walk *walk, const struct store *folder, int nesting,
                        struct error *err)
{
    AUTO(listing_deinit)
    struct folder_listing listing = {.bounds = walk->bounds};
    if (!store_list_all(folder, &listing, err))
        return false;
    if (listing.has_windows && !walk->visit_store(walk, folder, listing.windows, err))
        return false;
    if (!listing.has_windows && walk->visit_folder)
        walk->visit_folder(walk, folder);
    array_each(name, listing.others)
        if (!walk_entry(walk, folder, *name, listing.has_windows, nesting, err))
            return false;
    return true;
}

bool walk_folder(struct walk *walk, const struct store *folder, struct error *err)
{
    return walk_nested(walk, folder, 0, err);
}
