/* Which frames and labels a trace has, and how they are spelled. */
#pragma once

#include <stdbool.h>

struct unwind_options {
    bool native;
    bool native_all; /* also of threads that run no Python */
    bool keep_cpython_evals;
    bool kernel;

    bool function_lines; /* a function's first line in place of the current one */
    bool no_lines;
    bool full_filenames;
    bool verbatim_files; /* as the interpreter names them, even where two files then look alike */
    bool bare_names;
    bool keep_importlib;

    bool endpoints;
    bool tests;
    bool tasks;
    const char **labels_from; /* an array of "KEY=FUNCTION:PATH" */
    /* What those five come to, or NULL. Jobs that never return may hold it. */
    const struct label_plan *plan;
    bool finds_task; /* a trace has the running task even without `tasks`, but not as a label */
};
