/* Small inputs of the kinds that fuzzing found fault with, through the same harnesses. */
#include "fuzz/fuzz.h"
#include "support/test.h"

#define REPLAY(harness, literal) replay(harness, literal, sizeof(literal) - 1)

/* The harness aborts if the test is to fail. */
static void replay(harness_function *harness, const void *bytes, size_t size)
{
    AUTO_FREE uint8_t *input = xmemdup(bytes, size);
    harness(input, size);
}

Test(fuzz_cases, a_mapping_that_ends_before_it_starts)
{
    REPLAY(fuzz_procfs, "1"
                        "2000-1000 r-xp 0 08:01 5 /a\n");
}
