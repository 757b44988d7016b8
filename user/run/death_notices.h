/* What a recording says on standard error of its targets' deaths. */
#pragma once

#include "profile/sink.h"

/* Starts with its first member set. */
struct death_notices {
    const struct profile *tables;
    char **held;              /* array: what came while the log was silent, as under top's screen */
    pid_t *told;              /* array: of the first few, the pids */
    uint64_t since;           /* the start of the present ration */
    uint32_t in_full, others; /* the deaths in that */
};

void death_notices_deinit(struct death_notices *notices);
struct sink death_notices_sink(struct death_notices *notices);
/* Says what was held back, and how many went untold. */
void death_notices_finish(struct death_notices *notices);
bool death_notices_have_told_of(const struct death_notices *notices, pid_t pid);
