/* Compiles paths such as `request.tenant.name` or `args["kind"]` into a copy program. */
#pragma once

#include "base/error.h"
#include "copy_program.h"

#define PATH_STEPS_MOST 16

struct copy_source {
    /* Its name; or with dots its qualified name, which code has from 3.11. */
    const char *function;
    const char *file; /* how that function's must end, or NULL */
    const char *path;
    /* It may have the steps @callback, @awaiter and @task, and be `A and B`, `A is B` or `A is B
     * and C`.
     */
    bool is_built_in;
    bool is_only_text; /* and has no file or dots: the verifier then has much less to check */
};

/* Adds a rule to a program that starts zeroed. Its masks are left to the caller. After a failure,
 * the program has the rules that it had. */
bool copy_program_add(struct copy_program *program, const struct copy_source *source,
                      struct error *err);
/* Makes it copy the asyncio task that the thread is running. */
bool copy_program_add_running_task(struct copy_program *program, struct error *err);

struct op_text {
    char text[NAME_BYTES + 2];
};

/* What the operation looks for, as a message would quote it. */
struct op_text copy_op_spell(const struct copy_program *program, size_t op);
