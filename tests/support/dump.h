/* Running `pybpf dump --json` and looking into its result. */
#pragma once

#include <jansson.h>

#include "support/test.h"

/* Asserts that the program succeeded and printed one array, with the keys and types that programs
 * written for py-spy rely on. */
json_t *dump_parse(const struct process *program);
#define DUMP(...) dump_parse(RUN_PYBPF("dump", "--json", __VA_ARGS__))

json_t *dump_thread_named(json_t *dump, const char *name);
/* The names of a thread's frames from the outermost in, joined by ";". */
const char *dump_stack(json_t *thread);
/* "" for what is not a string. */
const char *text_at(json_t *object, const char *key);

/* Waits until each thread of the process sleeps, and has slept since the look before. */
void wait_until_asleep(pid_t pid);
