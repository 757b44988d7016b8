/* Running `pybpf heap` and looking into its JSON. */
#pragma once

#include "support/dump.h"

#define HEAP_JSON(...) heap_parse(RUN_PYBPF("heap", "--json", __VA_ARGS__), 0)
/* Returns after its first look. The next is minutes away, unless it gets SIGINT. */
#define START_FIRST_LOOK(...) heap_after_first_look(START_PYBPF("heap", "-d", "1h", __VA_ARGS__))

json_t *heap_parse(const struct process *pybpf, int status);
struct process *heap_after_first_look(struct process *pybpf);

long long integer_at(json_t *object, const char *key);
/* The steps of a row, joined. */
const char *heap_row_path(json_t *row);
/* Asserts that there is one. */
json_t *heap_row(json_t *heap, const char *path);
/* Asserts that the verdict names a container, whose path holds `part`. */
void assert_first_holder(json_t *heap, const char *part);
