/* The registers of one frame, as far as they are known. */
#pragma once

#include <elfutils/libdw.h>

#include "native/arch.h"
#include "proc/memory.h"

struct machine {
    struct memory *stack;
    uint64_t ip;
    uint32_t known;
    uint32_t spilled; /* `value` holds where these were saved: few are ever needed */
    uint64_t value[REGISTER_COUNT];
};

static inline bool machine_get(const struct machine *machine, uint64_t number, uint64_t *value)
{
    if (number >= REGISTER_COUNT || !(machine->known & REGISTER_BIT(number)))
        return false;
    if (machine->spilled & REGISTER_BIT(number))
        return memory_read(machine->stack, machine->value[number], value, sizeof(*value));
    *value = machine->value[number];
    return true;
}

static inline void machine_set(struct machine *machine, unsigned number, uint64_t value)
{
    machine->known |= REGISTER_BIT(number);
    machine->spilled &= ~REGISTER_BIT(number);
    machine->value[number] = value;
}

static inline void machine_set_spilled(struct machine *machine, unsigned number, uint64_t address)
{
    machine->known |= REGISTER_BIT(number);
    machine->spilled |= REGISTER_BIT(number);
    machine->value[number] = address;
}

/* Runs a DWARF expression of the kind that call frame information holds: it has no branches. */
bool machine_evaluate(const struct machine *machine, const Dwarf_Op *ops, size_t count,
                      uint64_t cfa, uint64_t *result);
