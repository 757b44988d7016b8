/* Small inputs of the kinds that fuzzing found fault with, most through the same harnesses. */
#include <linux/btf.h>

#include "capture/kernel.h"
#include "cpython/walker.h"
#include "elf/symbols.h"
#include "fuzz/fuzz.h"
#include "fuzz/stand_ins.h"
#include "support/test.h"

#define REPLAY(harness, literal) replay(harness, literal, sizeof(literal) - 1)

/* The harness aborts if the test is to fail. */
static void replay(harness_function *harness, const void *bytes, size_t size)
{
    AUTO_FREE uint8_t *input = xmemdup(bytes, size);
    harness(input, size);
}

Test(fuzz_cases, a_mapping_that_ends_before_it_starts)
{
    REPLAY(fuzz_procfs, "1"
                        "2000-1000 r-xp 0 08:01 5 /a\n");
}

Test(fuzz_cases, a_kernel_symbol_that_is_not_utf8)
{
    REPLAY(fuzz_procfs, "5"
                        "1000 T a\xff\t[m\xff]\n");
}

static bool read_zeros(UNUSED struct memory *memory, UNUSED uint64_t address, void *to, size_t size)
{
    memset(to, 0, size);
    return true;
}

/* A core file can claim memory anywhere. */
Test(fuzz_cases, a_stack_at_the_last_address_keeps_ranges_aligned)
{
    static const struct py_runtime runtime;
    struct py_subject subject = {&runtime, .copy = COPY_NATIVE};
    struct user_registers registers = {.known = 1U << REGISTER_SP};
    registers.value[REGISTER_SP] = -64;
    AUTO(py_walker_destroyp) struct py_walker *walker = py_walker_create();
    cr_assert_eq(
        py_walker_take(walker, &subject, &(struct memory){read_zeros}, &registers)->size % 8, 0);
}

struct tiny_btf {
    struct btf_header header;
    struct btf_type task;
    struct btf_member member;
    char names[16];
};

static void assert_btf_is_refused(const struct tiny_btf *btf)
{
    file_holding(btf, sizeof(*btf));
    stand_ins_begin((struct cursor){0});
    cr_assert_eq(kernel_types_extract(), -1);
    stand_ins_end();
}

Test(fuzz_cases, kernel_types_that_contain_themselves_or_are_misaligned)
{
    size_t size = sizeof(struct btf_type) + sizeof(struct btf_member);
    struct tiny_btf btf = {
        .header = {BTF_MAGIC, BTF_VERSION, 0, sizeof(btf.header), 0, size, size, sizeof(btf.names)},
        .task = {.name_off = 1, .info = BTF_KIND_STRUCT << 24 | 1, .size = 8},
        .member.type = 1,
        .names = "\0task_struct",
    };
    assert_btf_is_refused(&btf);
    btf.header.type_off = 1;
    assert_btf_is_refused(&btf);
}

struct tiny_elf {
    Elf64_Ehdr header;
    Elf64_Phdr segments[2];
    Elf64_Dyn dynamic;
    uint32_t hash[4]; /* buckets, the first symbol, and the size and shift of the Bloom filter */
};

/* Each stub would have it walked to its end. */
Test(fuzz_cases, a_hash_table_that_is_larger_than_its_file)
{
    struct tiny_elf elf = {
        .header = {.e_ident = ELFMAG "\2\1\1", .e_phoff = sizeof(Elf64_Ehdr), .e_phnum = 2},
        .segments = {{PT_LOAD, .p_filesz = sizeof(elf)},
                     {PT_DYNAMIC, .p_vaddr = offsetof(struct tiny_elf, dynamic),
                      .p_filesz = sizeof(elf.dynamic)}},
        .dynamic = {DT_GNU_HASH, {offsetof(struct tiny_elf, hash)}},
        .hash = {16 * MIB},
    };
    AUTO(elf_file_destroyp) struct elf_file *file = elf_file_from_bytes(&elf, sizeof(elf));
    cr_assert(file);
    cr_assert_eq(symbol_table_dynamic(file).count, 0);
}
