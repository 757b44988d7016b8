/* `pybpf serve`: the web viewer, until a signal ends it. Both give the exit status. */
#pragma once

#include "run/session.h"
#include "store/selection.h"
#include "web/address.h"

int serve_live(const struct session_config *config, const union web_address *address);
/* `sources` is an array. Stores and servers get the explorer, with `selection` as its bounds. */
int serve_stored(const char *const *sources, const struct selection *selection,
                 const union web_address *address);
