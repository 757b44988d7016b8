/* Which processes the user means. Lists are arrays (base/array.h), and are borrowed. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "cpython/version.h"

struct target_spec {
    pid_t *pids;
    pid_t launched; /* a child of ours that is yet to exec; 0 when there is none */
    bool subprocesses;
    /* Every process that passes all of the filters that are set. */
    bool all;
    const char *cgroup;
    const char *container;
    const char *match;
    struct py_version python_version; /* overrides detection unless its major is 0 */
};

static inline bool target_spec_is_wide(const struct target_spec *spec)
{
    return spec->all || spec->cgroup || spec->container || spec->match;
}
