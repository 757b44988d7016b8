/* Compares `dump --tasks` with what tests/targets/task_zoo.py says of its own tasks. */
#pragma once

#include "support/test.h"

/* `argument` is for the script, or NULL. Then three chains are damaged, and only they are lost. */
void assert_zoo_is_dumped(const struct python *python, const char *argument);
