/* The few x86-64 instructions that the unwinder recognises. */
#include "native/arch.h"

#if defined(__x86_64__)

#include "base/cursor.h"

#define CALL_RELATIVE 0xe8
#define GROUP_5 0xff /* calls and jumps through a register or memory */
#define GROUP_5_CALL 2
#define BND_PREFIX "\xf2"
#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define JUMP_THROUGH_RIP "\xff\x25"
#define SUBTRACT_BYTE_FROM_RSP "\x48\x83\xec"
#define SUBTRACT_WORD_FROM_RSP "\x48\x81\xec"

static bool skip_bytes(struct cursor *code, const char *bytes)
{
    size_t size = strlen(bytes);
    return cursor_left(code) >= size && memcmp(code->at, bytes, size) == 0 &&
           cursor_take(code, size);
}

/* Of an opcode byte with this ModRM byte and what that asks for. */
static size_t instruction_size(uint8_t modrm, uint8_t sib)
{
    unsigned mode = modrm >> 6;
    bool has_sib = mode != 3 && (modrm & 7) == 4;
    unsigned base = (has_sib ? sib : modrm) & 7;
    size_t displacement = mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
    return 2 + has_sib + displacement;
}

bool arch_ends_with_call(const uint8_t *code, uint64_t end, uint64_t *target)
{
    struct cursor direct = cursor_over(code + CALL_SIZE_MAX - 5, 5);
    if (cursor_u8(&direct) == CALL_RELATIVE) {
        *target = end + (int32_t)cursor_u32(&direct);
        return true;
    }
    *target = 0;
    for (size_t size = 2; size < CALL_SIZE_MAX; size++) {
        const uint8_t *at = code + CALL_SIZE_MAX - size;
        if (at[0] == GROUP_5 && (at[1] >> 3 & 7) == GROUP_5_CALL &&
            instruction_size(at[1], size > 2 ? at[2] : 0) == size)
            return true;
    }
    return false;
}

uint32_t arch_locals_size(const uint8_t *code)
{
    for (struct cursor at = cursor_over(code, PROLOGUE_SIZE); !at.failed; cursor_u8(&at)) {
        int32_t size;
        if (skip_bytes(&at, SUBTRACT_BYTE_FROM_RSP))
            size = (int32_t)(int8_t)cursor_u8(&at);
        else if (skip_bytes(&at, SUBTRACT_WORD_FROM_RSP))
            size = cursor_u32(&at);
        else
            continue;
        return size > 0 ? size : 0;
    }
    return 0;
}

uint64_t arch_stub_slot(const uint8_t *code, size_t size, uint64_t address)
{
    struct cursor at = cursor_over(code, size);
    skip_bytes(&at, ENDBR64);
    skip_bytes(&at, BND_PREFIX);
    if (!skip_bytes(&at, JUMP_THROUGH_RIP))
        return 0;
    int32_t distance = cursor_u32(&at);
    return at.failed ? 0 : address + (at.at - code) + distance;
}

#endif
