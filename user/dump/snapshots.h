/* Takes a true snapshot of each thread of live processes. */
#pragma once

#include "dump/dumper.h"

/* Fails only when BPF was demanded, is needed and does not work. */
bool dump_take_snapshots(struct dumper *dumper, struct error *err);
