/* What unwinding needs to know of the processor. Registers go by their DWARF numbers. */
#pragma once

#include <elf.h>
#include <stddef.h>
#include <stdint.h>

#include "registers.h"

#define REGISTER_BIT(number) (UINT32_C(1) << (number))

#if defined(__x86_64__)
#define REGISTER_RETURN 16
#define PRESERVED_REGISTERS 0xf048U /* rbx, rbp, r12 to r15 */
#define CALL_PUSHES 8               /* bytes that a call instruction puts on the stack */
#define RELOCATION_RELATIVE R_X86_64_RELATIVE
#define CODE_ADDRESS_MASK UINT64_MAX
#define ENTRY_CODE_SIZE 42 /* of glibc's _start */
#else
#define REGISTER_RETURN 30
#define PRESERVED_REGISTERS 0x3ff80000U /* x19 to x29 */
#define CALL_PUSHES 0
#define RELOCATION_RELATIVE R_AARCH64_RELATIVE
#define CODE_ADDRESS_MASK ((UINT64_C(1) << 48) - 1) /* pointer authentication signs the rest */
#define ENTRY_CODE_SIZE 56
#endif

#define CALL_SIZE_MAX 8
#define PROLOGUE_SIZE 96
#define STUB_SIZE 16

/* Whether the CALL_SIZE_MAX bytes before the address `end` finish with a call. `*target` is where
 * it goes, or 0 when it is indirect. */
bool arch_ends_with_call(const uint8_t *code, uint64_t end, uint64_t *target);
/* The room for locals that the PROLOGUE_SIZE bytes at a function's start make; 0 when unsure. */
uint32_t arch_locals_size(const uint8_t *code);
/* The GOT slot that a PLT stub at `address` jumps through, or 0. `size` is at most STUB_SIZE. */
uint64_t arch_stub_slot(const uint8_t *code, size_t size, uint64_t address);
