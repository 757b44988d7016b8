/* The few AArch64 instructions that the unwinder recognises. */
#include "native/arch.h"

#if defined(__aarch64__)

#include "base/cursor.h"

#define IS_BL(word) (((word)&0xfc000000) == 0x94000000)
#define IS_BLR(word) (((word)&0xfefff000) == 0xd63f0000) /* with or without authentication */
#define IS_ADRP_X16(word) (((word)&0x9f00001f) == 0x90000010)
#define IS_LDR_X17_FROM_X16(word) (((word)&0xffc003ff) == 0xf9400211)
#define BTI_C 0xd503245f

bool arch_ends_with_call(const uint8_t *code, uint64_t end, uint64_t *target)
{
    struct cursor last = cursor_over(code + CALL_SIZE_MAX - 4, 4);
    uint32_t word = cursor_u32(&last);
    *target = IS_BL(word) ? end - 4 + sign_extend(word, 26) * 4 : 0;
    return IS_BL(word) || IS_BLR(word);
}

/* Compilers define a frame by x29 only when its size varies. */
uint32_t arch_locals_size(const uint8_t *code)
{
    (void)code;
    return 0;
}

uint64_t arch_stub_slot(const uint8_t *code, size_t size, uint64_t address)
{
    struct cursor at = cursor_over(code, size);
    uint32_t page = cursor_u32(&at);
    if (page == BTI_C)
        page = cursor_u32(&at);
    uint32_t load = cursor_u32(&at);
    if (!IS_ADRP_X16(page) || !IS_LDR_X17_FROM_X16(load))
        return 0;
    int64_t pages = sign_extend((page >> 5 & 0x7ffff) << 2 | (page >> 29 & 3), 21);
    return (address & ~UINT64_C(0xfff)) + pages * 4096 + (load >> 10 & 0xfff) * 8;
}

#endif
