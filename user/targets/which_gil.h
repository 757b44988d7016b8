/* Tells a process's GILs apart. */
#pragma once

#include "targets/process.h"

/* The `gil` of a sample of this thread in that interpreter. On meeting a GIL that the process was
 * not known to have, it adds it and sets `has_new_gil`. */
uint32_t which_gil(struct process *process, struct thread *thread, uint64_t interpreter);
