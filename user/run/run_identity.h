/* Tells a run that repeats another, as an overlapping cron line does, from one that differs. */
#pragma once

#include "run/session.h"
#include "servers/server.h"
#include "store/writer.h"

/* `server` is that of --push, or NULL. */
struct run_identity run_identity_of(const struct session_config *config, uint64_t every,
                                    const struct server *server);
