/* DWARF expressions, as PLT stubs, signal frames and realigned stacks need them. */
#include "native/machine.h"

#include <dwarf.h>

#define DEPTH_MAX 16
#define STEPS_MAX 64

struct operands {
    uint64_t items[DEPTH_MAX];
    size_t count;
    bool failed;
};

static void push(struct operands *operands, uint64_t value)
{
    if (operands->count < DEPTH_MAX)
        operands->items[operands->count++] = value;
    else
        operands->failed = true;
}

static uint64_t pop(struct operands *operands)
{
    operands->failed |= operands->count == 0;
    return operands->count ? operands->items[--operands->count] : 0;
}

static void push_register(struct operands *operands, const struct machine *machine, uint64_t number,
                          uint64_t offset)
{
    /* On x86-64 the return address's column stands for rip. */
    uint64_t value = machine->ip;
    if (!(CALL_PUSHES && number == REGISTER_RETURN))
        operands->failed |= !machine_get(machine, number, &value);
    push(operands, value + offset);
}

static bool combine(uint8_t operation, uint64_t left, uint64_t right, uint64_t *result)
{
    switch (operation) {
    case DW_OP_plus:
        *result = left + right;
        return true;
    case DW_OP_minus:
        *result = left - right;
        return true;
    case DW_OP_mul:
        *result = left * right;
        return true;
    case DW_OP_and:
        *result = left & right;
        return true;
    case DW_OP_or:
        *result = left | right;
        return true;
    case DW_OP_shl:
        *result = right < 64 ? left << right : 0;
        return true;
    case DW_OP_ge:
        *result = (int64_t)left >= (int64_t)right;
        return true;
    default:
        return false;
    }
}

static void execute(struct operands *operands, const struct machine *machine, const Dwarf_Op *op,
                    uint64_t cfa)
{
    uint64_t value = 0;
    switch (op->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        push(operands, op->atom - DW_OP_lit0);
        break;
    case DW_OP_const1u ... DW_OP_consts:
        push(operands, op->number);
        break;
    case DW_OP_breg0 ... DW_OP_breg31:
        push_register(operands, machine, op->atom - DW_OP_breg0, op->number);
        break;
    case DW_OP_bregx:
    case DW_OP_regx:
        push_register(operands, machine, op->number, op->atom == DW_OP_bregx ? op->number2 : 0);
        break;
    case DW_OP_call_frame_cfa:
        push(operands, cfa);
        break;
    case DW_OP_plus_uconst:
        push(operands, pop(operands) + op->number);
        break;
    case DW_OP_deref:
        operands->failed |= !memory_read(machine->stack, pop(operands), &value, sizeof(value));
        push(operands, value);
        break;
    case DW_OP_drop:
        pop(operands);
        break;
    case DW_OP_stack_value:
        break;
    default:
        value = pop(operands);
        operands->failed |= !combine(op->atom, pop(operands), value, &value);
        push(operands, value);
    }
}

bool machine_evaluate(const struct machine *machine, const Dwarf_Op *ops, size_t count,
                      uint64_t cfa, uint64_t *result)
{
    struct operands operands = {.failed = count > STEPS_MAX};
    for (size_t i = 0; i < count && !operands.failed; i++)
        execute(&operands, machine, &ops[i], cfa);
    *result = pop(&operands);
    return !operands.failed;
}
