/* `pybpf record --store`. */
#pragma once

#include "cli/options.h"

/* Whether any of the store's options was given. */
bool record_store_is_wanted(const struct options *options);
/* Gives the exit status. session_settle_options has passed. */
int record_store_run(struct options *options);
