/* What one look finds. tests/frameworks/heap_truth.c has every interpreter, and large heaps. */
#include "support/heap_truth.h"
#include "support/test.h"

/* Frames are objects; values lie before an instance; they follow it, and there is no pymalloc. */
#define OBJECT_DESIGNS(X, ...) X(3_9, __VA_ARGS__) X(debian, __VA_ARGS__) X(3_14t, __VA_ARGS__)

TEST_ON(OBJECT_DESIGNS, heap_holders, each_kind_has_its_path_and_size)
{
    struct process *target = START_TARGET(python, "heap/holders.py");
    assert_planted(heap_of_sleeper(target), target);
}
