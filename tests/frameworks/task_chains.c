/* The same as tests/e2e/task_chains.c, on uvloop, with its Cython coroutines and anyio's waits. */
#include "support/task_zoo.h"

Test(task_chains, uvloop_and_anyio)
{
    assert_zoo_is_dumped(python_require("web-3.12"), "libraries");
}
