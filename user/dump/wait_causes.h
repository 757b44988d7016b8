/* What keeps threads waiting, other than locks: a stop, descriptors, and other processes. */
#pragma once

#include "dump/dumper.h"

/* Comes after the snapshots, and before dumper_finish. */
void wait_causes_find(struct dumper *dumper);
