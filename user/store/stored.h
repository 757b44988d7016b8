/* Loads what `report` and `serve --from` show. */
#pragma once

#include "store/load.h"

/* A zeroed struct is empty. */
struct stored {
    struct profile *profile;
    struct coverage coverage;
};

/* `locations` is an array. */
bool stored_load(struct stored *stored, const char *const *locations,
                 const struct selection *selection, struct error *err);
void stored_deinit(struct stored *stored);
