/* The slower of the truth tests, which tests/e2e/record_truth.c runs on fewer interpreters. */
#include "support/families.h"
#include "support/test.h"

TestEachPython(record_truth, no_stack_is_torn_with_native_frames)
{
    check_families_with_native_frames(python);
}

TestEachPython(record_truth, no_stack_is_torn_with_idle_threads)
{
    check_families_with_idle_threads(python);
}
