/* The tasks of a dump, for people. Each part starts with an empty line, or prints nothing. */
#pragma once

#include "formats/dump_printer.h"

void put_circles(const struct printer *printer, const struct dump_process *processes, size_t count);
void put_tasks_by_thread(const struct printer *printer, const struct dump_process *process);
/* Those of every thread of every process. */
void put_tasks_together(const struct printer *printer);
