/* The name of the app that a process serves: OTEL_SERVICE_NAME, or else the module that its server
 * was given. Nothing else of its arguments or its environment leaves here. */
#pragma once

#include "cpython/runtime.h"
#include "targets/app_arguments.h"

struct app {
    char name[APP_MOST + 1]; /* clean UTF-8; "" when there is none */
    bool is_given;           /* by OTEL_SERVICE_NAME */
    bool is_parents; /* multiprocessing has started it, and not yet given it its arguments */
};

/* For a job, since it waits for the target's memory. */
struct app app_read(pid_t pid, const struct py_runtime *runtime, struct memory *memory);
