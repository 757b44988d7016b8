/* Picks memory operands out of x86-64 code. On other CPUs it finds none. */
#include "cpython/operands.h"

#include <elf.h>

#include "base/array.h"
#include "base/cursor.h"
#include "base/util.h"
#include "proc/cpu.h"

#define FUNCTION_READ_MAX 256
#define WHOLE_FUNCTION_MAX (16 * KIB)
/* The size of a function that has no symbol is unknown. */
#define CALLEE_READ_SIZE 96

enum opcode {
    OP_TWO_BYTES = 0x0f,
    OP_JUMP_IF = 0x80, /* the second byte, plus the condition */
    OP_COMPARE_TO = 0x39,
    OP_COMPARE_WITH = 0x3b,
    OP_ARITHMETIC_IMM8 = 0x83,
    OP_STORE = 0x89,
    OP_LOAD = 0x8b,
    OP_LOAD_ADDRESS = 0x8d,
    OP_MOVE_IMM32 = 0xb8, /* plus the register's number */
    OP_CALL = 0xe8,
    OP_JUMP = 0xe9,
};

static bool is_rip_relative(uint8_t modrm)
{
    return (modrm & 0xc7) == 0x05;
}

static bool is_register_relative(uint8_t modrm)
{
    return (modrm & 0xc0) == 0x80 && (modrm & 0x07) != 0x04;
}

/* `code` starts at `address`, at a byte that may be an opcode. */
static bool decode(struct cursor code, uint64_t address, struct operand *operand)
{
    uint8_t opcode = cursor_u8(&code);
    if ((opcode & ~7) == OP_MOVE_IMM32) {
        *operand = (struct operand){OPERAND_ADDRESS, cursor_u32(&code)};
        return !code.failed;
    }
    uint8_t modrm = cursor_u8(&code);
    int32_t displacement = (int32_t)cursor_u32(&code);
    uint64_t target = address + 6 + displacement;
    bool is_field = opcode == OP_LOAD && is_register_relative(modrm);
    if (!is_field && !is_rip_relative(modrm))
        return false;
    if (is_field)
        *operand = (struct operand){OPERAND_FIELD, displacement};
    else if (opcode == OP_LOAD_ADDRESS)
        *operand = (struct operand){OPERAND_ADDRESS, target};
    else if (opcode == OP_STORE)
        *operand = (struct operand){OPERAND_STORED, target};
    else if (opcode == OP_ARITHMETIC_IMM8)
        *operand = (struct operand){OPERAND_VALUE, target + 1};
    else if (opcode == OP_LOAD || opcode == OP_COMPARE_TO || opcode == OP_COMPARE_WITH)
        *operand = (struct operand){OPERAND_VALUE, target};
    else
        return false;
    return !code.failed;
}

/* 0 unless `code` starts with a call or a far-reaching jump, as to a function's cold part. */
static uint64_t decode_branch(struct cursor code, uint64_t address)
{
    uint8_t opcode = cursor_u8(&code);
    bool conditional = opcode == OP_TWO_BYTES && (cursor_u8(&code) & 0xf0) == OP_JUMP_IF;
    int32_t displacement = (int32_t)cursor_u32(&code);
    if (code.failed || !(conditional || opcode == OP_CALL || opcode == OP_JUMP))
        return 0;
    return address + conditional + 5 + displacement;
}

static void scan(const struct py_image *image, struct extent function, struct operand **operands,
                 uint64_t **callees)
{
    const uint8_t *bytes = binary_bytes(image->binary, function);
    for (size_t i = 0; bytes && i < function.size; i++) {
        struct cursor code = cursor_over(bytes + i, function.size - i);
        struct operand operand;
        if (decode(code, function.address + i, &operand) &&
            (operand.kind == OPERAND_FIELD || py_image_holds(image, operand.address, PF_R)))
            array_push(*operands, operand);
        uint64_t callee = callees ? decode_branch(code, function.address + i) : 0;
        if (callee && py_image_holds(image, callee, PF_X))
            array_push(*callees, callee);
    }
}

struct operand *operands_of(const struct py_image *image, const char *function)
{
    struct extent code;
    if (CPU_ELF_MACHINE != EM_X86_64 || !py_image_symbol(image, function, &code))
        return NULL;
    code.size = MIN(code.size, FUNCTION_READ_MAX);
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
    struct extent code;
    if (CPU_ELF_MACHINE != EM_X86_64 || !py_image_symbol(image, function, &code) ||
        code.size > WHOLE_FUNCTION_MAX)
        return 0;
    AUTO_ARRAY struct operand *operands = NULL;
    scan(image, code, &operands, NULL);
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
