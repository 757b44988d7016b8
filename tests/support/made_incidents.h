/* Stores with known incidents. */
#pragma once

#include "support/made_profile.h"
#include "support/windows.h"

#define LIST(...) report_raw(RUN_PYBPF("report", "--incidents", "--json", __VA_ARGS__))
#define count_listed(...) count_occurrences(LIST(__VA_ARGS__), "\n")

void made_death(struct profile *window, uint64_t time, const char *host);
void made_stall(struct profile *window, uint64_t time, struct stall stall, const char *stack);
void store_and_destroy(const char *store, struct profile *window);

/* Samples alone; then samples, a death and the start of a stall; then only its end and a death. */
const char *store_with_incidents(void);
/* Tries the options of `report --incidents` on what holds that store's. */
void assert_selects_incidents(const char *source);
