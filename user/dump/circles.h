/* Finds tasks that seem to await each other in a circle. */
#pragma once

#include "dump/dump.h"

/* An array of circles that share no task. Any other circle shares a task with one of them. */
struct dump_circle *circles_find(struct dump_task *tasks);
