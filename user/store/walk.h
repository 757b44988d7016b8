/* Finds the windows and the other profiles in a folder and in those below it. */
#pragma once

#include "store/store.h"

struct walk {
    /* Gets an array, oldest first, for each folder that is a store. */
    bool (*visit_store)(struct walk *walk, const struct store *store,
                        const struct window_file *windows, struct error *err);
    /* The next two may be NULL. They are not for stores, where only windows count, so that a report
     * that is saved there is not added to its own inputs. */
    void (*visit_folder)(struct walk *walk, const struct store *folder);
    bool (*visit_file)(struct walk *walk, const struct store *folder, const char *path,
                       struct error *err);
    struct window_bounds bounds;
    uint64_t skipped;
};

bool walk_folder(struct walk *walk, const struct store *folder, struct error *err);
/* Counts what could not be read, and warns of it. */
void walk_skip(struct walk *walk, const char *path, const struct error *why);

bool name_has_profile_ending(const char *name);
