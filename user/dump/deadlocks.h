/* Waits that can never end. */
#pragma once

#include "dump/dumpee.h"

/* Fills in the dump's deadlocks and marks their threads, once every holder has been read.
 * `dumpees` is an array. */
void deadlocks_find(struct dump *dump, struct dumpee *dumpees);
