/* A dump's deadlocks, in plain words. */
#pragma once

#include "formats/dump_printer.h"

/* A paragraph for each, with an empty line after it. */
void put_deadlocks(const struct printer *printer);
