#include "targets/which_gil.h"

#include "base/clock.h"

/* A free-threaded build may turn its GIL on, and an interpreter's address may be used again. */
#define RECHECK_INTERVAL (100 * MILLISECOND)
#define MAIN_GIL 1

static const struct py_gil_range *find_range(struct process *process, uint64_t address)
{
    if (!py_gil_range_at(process->gils, address))
        process->has_new_gil |= process_locate_gils(process);
    return py_gil_range_at(process->gils, address);
}

/* Leaves `gil` alone when the process can no longer be read. */
static void read_gil(struct process *process, uint64_t interpreter, uint32_t *gil)
{
    const struct py_layout *layout = &process->runtime.layout;
    struct memory *memory = process_memory(process);
    uint64_t address = memory_word(memory, interpreter + layout->interp.gil);
    if (!address)
        return;
    if (!py_gil_is_enabled(&process->runtime, memory, interpreter)) {
        *gil = 0;
        return;
    }
    const struct py_gil_range *range = find_range(process, address);
    uint64_t owner = range ? range->interpreter : interpreter;
    *gil = MAIN_GIL + (uint32_t)memory_word(memory, owner + layout->interp.id);
}

uint32_t which_gil(struct process *process, struct thread *thread, uint64_t interpreter)
{
    const struct py_layout *layout = &process->runtime.layout;
    if (layout->interp.gil == FIELD_ABSENT)
        return MAIN_GIL;
    if (!thread->gil_due)
        thread->gil = layout->free_threaded ? 0 : MAIN_GIL;
    uint64_t now = clock_now();
    if (interpreter != thread->gil_interpreter || now >= thread->gil_due) {
        read_gil(process, interpreter, &thread->gil);
        thread->gil_interpreter = interpreter;
        thread->gil_due = now + RECHECK_INTERVAL;
    }
    return thread->gil;
}
