/* Keeps those operands of a function that lie in its file. */
#include "cpython/operands.h"

#include "base/array.h"
#include "base/util.h"
#include "proc/cpu.h"

#define FUNCTION_READ_MAX 256
#define WHOLE_FUNCTION_MAX (16 * KIB)
/* The size of a function that has no symbol is unknown. */
#define CALLEE_READ_SIZE 96

static void scan(const struct py_image *image, struct extent function, struct operand **operands,
                 uint64_t **callees)
{
    const uint8_t *bytes = elf_file_bytes(image->file, function.address, function.size);
    if (!bytes)
        return;
    AUTO_ARRAY struct operand *found = NULL;
    AUTO_ARRAY uint64_t *called = NULL;
    if (CPU_ELF_MACHINE == EM_X86_64)
        operands_scan_x86_64(bytes, function, &found, &called);
    else
        operands_scan_aarch64(bytes, function, &found, &called);
    array_each(operand, found) {
        if (operand->kind == OPERAND_FIELD || py_image_holds(image, operand->address, PF_R))
            array_push(*operands, *operand);
    }
    array_each(callee, called) {
        if (callees && py_image_holds(image, *callee, PF_X))
            array_push(*callees, *callee);
    }
}

struct operand *operands_of(const struct py_image *image, const char *function)
{
    const Elf64_Sym *symbol = py_image_symbol(image, function);
    if (!symbol)
        return NULL;
    struct extent code = {symbol->st_value, MIN(symbol->st_size, FUNCTION_READ_MAX)};
    struct operand *operands = NULL;
    AUTO_ARRAY uint64_t *callees = NULL;
    scan(image, code, &operands, &callees);
    array_each(callee, callees)
        scan(image, (struct extent){*callee, CALLEE_READ_SIZE}, &operands, NULL);
    return operands;
}

static bool is_loaded(const struct operand *operands, uint64_t address)
{
    array_each(operand, operands) {
        if (operand->kind == OPERAND_VALUE && operand->address == address)
            return true;
    }
    return false;
}

uint64_t operand_updated_by(const struct py_image *image, const char *function)
{
    const Elf64_Sym *symbol = py_image_symbol(image, function);
    if (!symbol || symbol->st_size > WHOLE_FUNCTION_MAX)
        return 0;
    AUTO_ARRAY struct operand *operands = NULL;
    scan(image, (struct extent){symbol->st_value, symbol->st_size}, &operands, NULL);
    uint64_t found = 0;
    array_each(operand, operands) {
        if (operand->kind != OPERAND_STORED || !is_loaded(operands, operand->address))
            continue;
        if (found && found != operand->address)
            return 0;
        found = operand->address;
    }
    return found;
}
