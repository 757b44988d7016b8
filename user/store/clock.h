/* The time by which a store's windows age, which a wrong clock cannot hurry. */
#pragma once

#include "store/store.h"

/* Gives the time of day, less any leap ahead that the time since boot does not bear out. A leap is
 * believed once it has lasted for `patience`, as all that came before it is then that old in any
 * case; with 0, never. */
uint64_t store_clock_read(const struct store *store, uint64_t patience);
