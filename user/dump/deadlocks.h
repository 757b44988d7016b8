/* Waits that can never end. */
#pragma once

#include "dump/dumper.h"

/* Fills in the dump's deadlocks and marks their threads, once every holder has been read. */
void deadlocks_find(struct dumper *dumper);
