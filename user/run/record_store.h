/* `pybpf record --store`. */
#pragma once

#include "run/push.h"
#include "run/session.h"

/* Gives the exit status. */
int record_store_run(const struct session_config *config, const struct store_config *store);
