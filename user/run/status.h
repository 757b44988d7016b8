/* What a command ends with. */
#pragma once

#include "base/log.h"

enum exit_status {
    STATUS_OK,
    STATUS_FAILED,
    STATUS_USAGE,
    STATUS_EXCEEDED, /* diff --fail-above */
    STATUS_UNSURE,   /* the same, but noise could explain it */
};

/* These print the error and give the status. */
static inline int command_failed(const struct error *err)
{
    log_error(err);
    return STATUS_FAILED;
}

static inline int command_misused(const struct error *err)
{
    log_error(err);
    return STATUS_USAGE;
}
