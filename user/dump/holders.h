/* What the waiting threads of a dump wait for, and who holds it. */
#pragma once

#include "dump/dumpee.h"

/* Fills in `wait.lock` of each thread, after all the snapshots. The sightings stay as they were, so
 * one that holds afterwards proves that its thread stood still while every holder was read. */
void holders_find(struct dump *dump, struct dumpee *dumpee);
