/* How much CPU time the targets' descendants use while they are not followed. */
#pragma once

#include "targets/targets.h"

struct unfollowed_use {
    uint64_t cpu_time;
    uint32_t forks; /* the most children at once that had not called exec, as prefork workers */
};

struct unfollowed {
    struct brood *broods; /* array; one for each target */
    uint64_t look_due;
};

void unfollowed_init(struct unfollowed *unfollowed, const struct targets *targets);
void unfollowed_deinit(struct unfollowed *unfollowed);
/* It paces itself. Time counts from the first look, or for a launched command from its birth. */
void unfollowed_look(struct unfollowed *unfollowed, bool at_once);
/* `reaped_time` is that of the descendants that the target has waited for. */
void unfollowed_on_exit(struct unfollowed *unfollowed, pid_t pid, uint64_t reaped_time);
struct unfollowed_use unfollowed_use(const struct unfollowed *unfollowed);
