/* The scenes of tests/targets/deadlocks.py, and what a dump says of them. */
#pragma once

#include "support/dump.h"

/* For the scenes that have threads or mutexes made in C. */
void lockers_build(void);
/* Returns once it has hung, with the child that it may have told of. */
struct process *scene_start(const struct python *python, const char *scene);
/* The number that it printed after `word`. */
pid_t scene_id(struct process *scene, const char *word);

pid_t tid_named(json_t *dump, const char *name);
/* The member of `wait`, or of `wait.lock`, of the thread with that name. */
json_t *wait_member(json_t *dump, const char *name, const char *key);
json_t *lock_member(json_t *dump, const char *name, const char *key);
/* The names of the threads for which `key` is true, the oldest first, joined by spaces. */
const char *threads_with(json_t *dump, const char *key);
