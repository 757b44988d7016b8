/* A process that outlives the test to end its children and remove its files, even after a crash. */
#pragma once

#include <sys/types.h>

/* The process group that is killed when the test ends. */
pid_t janitor_group(void);
/* The folder that is removed when the test ends. Every user may write to it. */
const char *janitor_folder(void);
