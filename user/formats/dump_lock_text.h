/* What a thread waits for and who holds it, in words. */
#pragma once

#include "formats/dump_printer.h"

/* For a wait whose lock has a kind, all that stands between the brackets. */
/* What follows a holder's name where the lock's own record does not prove it. */
const char *holder_proviso(const struct dump_lock *lock);
void put_lock_wait(const struct printer *printer, const struct dump_wait *wait);
/* As in `RLock (logging handler)` and `flock /run/app.lock`. */
void put_lock(const struct printer *printer, const struct dump_wait *wait);
/* As in `thread 12 "db"`, with the name if the dump has the thread. */
void put_thread_by_id(const struct printer *printer, pid_t tid);
