/* The names, chains and waits of quiet asyncio tasks are those that asyncio gives. */
#include "support/task_zoo.h"

/* clang-format off */
#define TASK_PYTHONS(X, ...)                                                                       \
    X(3_8, __VA_ARGS__) X(3_9, __VA_ARGS__) X(3_10, __VA_ARGS__) X(3_11, __VA_ARGS__)              \
    X(3_12, __VA_ARGS__) X(3_13, __VA_ARGS__) X(3_14, __VA_ARGS__) X(3_15, __VA_ARGS__)            \
    X(3_13t, __VA_ARGS__) X(3_14t, __VA_ARGS__) X(debian, __VA_ARGS__) X(debian_dbg, __VA_ARGS__)
/* clang-format on */

TEST_ON(TASK_PYTHONS, task_chains, are_those_of_asyncio)
{
    assert_zoo_is_dumped(python, NULL);
}

static const char *refusal_of(const struct python *python, const char *code)
{
    struct process *target =
        START(python->path, "-c", textf("%s; print('ready', flush=True); input()", code));
    process_wait_for(target, "ready\n");
    return RUN_PYBPF("dump", "--tasks", "-p", target->pid_text)->err;
}

Test(task_chains, unknown_layouts_are_refused_by_name)
{
    const char *old = refusal_of(python_require("3.7"), "import asyncio");
    assert_contains(old, "asyncio tasks of CPython 3.7");
    const struct python *python = python_require("3.12");
    const char *bare =
        refusal_of(python, "import sys; sys.modules['_asyncio'] = None; import asyncio");
    assert_contains(bare, "without its module _asyncio");
    const char *other = refusal_of(python, "import asyncio, _asyncio; _asyncio.Task = dict");
    assert_contains(other, "this build of CPython 3.12");
}
