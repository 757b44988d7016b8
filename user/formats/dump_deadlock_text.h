/* A dump's deadlocks, in plain words. */
#pragma once

#include "formats/dump_printer.h"

/* A paragraph for each, with an empty line after it. */
void put_deadlocks(const struct printer *printer);
/* What the thread waits for, as a new string: `flock /run/app.lock`. */
char *spell_obstacle(const struct dump_link *link);
