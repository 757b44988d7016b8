/* `pybpf watch`: silent until there is an incident. */
#pragma once

#include "run/session.h"
#include "run/watch_config.h"

/* Gives the exit status. */
int watch_targets(const struct session_config *session, const struct watch_config *config);
