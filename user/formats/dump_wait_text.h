/* How long a thread has waited, and for which descriptors and processes. */
#pragma once

#include "formats/dump_printer.h"
#include "profile/names.h"

/* As "0.250s", "12.50s", "5min 12s" or "3d 4h". */
struct number_text spell_wait_length(uint64_t length);

/* Each starts with a space, unless it prints nothing. */
void put_awaited(const struct printer *printer, const struct dump_process *process,
                 const struct dump_wait *wait);
void put_wait_length(const struct printer *printer, const struct dump_wait *wait);
void put_stop(const struct printer *printer, const struct dump_thread *thread);

/* Whole lines. */
void put_dead_children(const struct printer *printer, const struct dump_process *process);
