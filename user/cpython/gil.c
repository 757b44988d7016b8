/* The GIL's place in each generation of CPython. */
#include "cpython/gil.h"

#include <pthread.h>
#include <semaphore.h>

#include "base/array.h"
#include "base/util.h"

const struct py_gil_range *py_gil_range_at(const struct py_gil_range *ranges, uint64_t address)
{
    array_each(range, ranges) {
        if (address >= range->start && address < range->end)
            return range;
    }
    return NULL;
}

static void add_range(struct py_gil_range **ranges, uint64_t start, size_t size,
                      uint64_t interpreter)
{
    if (start && !py_gil_range_at(*ranges, start))
        array_push(*ranges, (struct py_gil_range){start, start + size, interpreter});
}

static void add_each_interpreter(struct py_gil_range **ranges, const struct py_runtime *runtime,
                                 struct memory *memory)
{
    bool whole;
    AUTO_ARRAY uint64_t *interpreters = py_interpreters_list(runtime, memory, &whole);
    while (array_length(interpreters) > 0) {
        uint64_t interpreter = array_pop(interpreters);
        uint64_t gil = memory_word(memory, interpreter + runtime->layout.interp.gil);
        add_range(ranges, gil, runtime->layout.gil.size, interpreter);
    }
}

struct py_gil_range *py_gil_ranges(const struct py_runtime *runtime, struct memory *memory)
{
    const struct py_layout *layout = &runtime->layout;
    struct py_gil_range *ranges = NULL;
    if (layout->interp.gil != FIELD_ABSENT) {
        add_each_interpreter(&ranges, runtime, memory);
    } else if (layout->runtime.gil != FIELD_ABSENT) {
        add_range(&ranges, runtime->address + layout->runtime.gil, layout->gil.size, 0);
    } else if (runtime->version.major == 2) {
        add_range(&ranges, memory_word(memory, runtime->gil_statics[0]), sizeof(sem_t), 0);
    } else {
        /* Which are the mutexes is unknown. A condition variable is the larger, by a word. */
        for (size_t i = 0; i < COUNT_OF(runtime->gil_statics); i++)
            add_range(&ranges, runtime->gil_statics[i], sizeof(pthread_cond_t), 0);
    }
    return ranges;
}

bool py_holds_gil(const struct py_runtime *runtime, struct memory *memory,
                  const struct py_thread *thread, const struct py_gil_range *ranges,
                  uint64_t address)
{
    const struct py_layout *layout = &runtime->layout;
    if (runtime->roots.gil_holder)
        return thread->state && memory_word(memory, runtime->roots.gil_holder) == thread->state;
    const struct py_gil_range *range = py_gil_range_at(ranges, address);
    if (range ? memory_word(memory, thread->interpreter + layout->interp.gil) != range->start
              : array_length(ranges) > 1)
        return false;
    uint32_t status;
    return thread->state &&
           memory_read(memory, thread->state + layout->walk.thread_holds_gil, &status,
                       sizeof(status)) &&
           status & layout->walk.holds_gil_mask;
}

bool py_gil_is_enabled(const struct py_runtime *runtime, struct memory *memory,
                       uint64_t interpreter)
{
    const struct py_layout *layout = &runtime->layout;
    if (layout->gil.enabled == FIELD_ABSENT)
        return true;
    uint64_t gil = memory_word(memory, interpreter + layout->interp.gil);
    int32_t requests;
    return memory_read(memory, gil + layout->gil.enabled, &requests, sizeof(requests)) &&
           requests != 0;
}
