/* Orders groups of threads by how likely each is to be what hangs. */
#pragma once

#include "dump/dump.h"

/* As dump_groups, with the most suspect group first, and the most suspect thread first in each. */
struct dump_group *dump_groups_by_suspicion(const struct dump *dump);
/* What decided a group's place, as a clause to follow "because". */
const char *dump_group_reason(const struct dump_group *group);
/* Whether nothing speaks against the group: it waits for work. */
bool dump_group_is_idle(const struct dump_group *group);
