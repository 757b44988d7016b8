/* A stub jumps through a slot, and the slot's relocation names the function. */
#include "native/stubs.h"

#include "base/util.h"
#include "elf/symbols.h"
#include "native/arch.h"

#define SHORT_STUB_SIZE 8

uint64_t stub_start(struct elf_file *file, uint64_t address)
{
    static const char *const names[] = {".plt", ".plt.sec", ".plt.got"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const Elf64_Shdr *section = elf64_getshdr(elf_file_section(file, names[i]));
        if (!section || address - section->sh_addr >= section->sh_size)
            continue;
        size_t size = section->sh_entsize == SHORT_STUB_SIZE ? SHORT_STUB_SIZE : STUB_SIZE;
        return address - (address - section->sh_addr) % size;
    }
    return 0;
}

/* The index of the symbol that fills `slot`, or 0. */
static size_t symbol_for_slot(struct elf_file *file, const char *section, uint64_t slot)
{
    size_t count;
    const Elf64_Rela *relocations = elf_file_relocations(file, section, &count);
    for (size_t i = 0; i < count; i++) {
        if (relocations[i].r_offset == slot)
            return ELF64_R_SYM(relocations[i].r_info);
    }
    return 0;
}

const char *stub_target(struct elf_file *file, uint64_t start)
{
    const uint8_t *code = elf_file_bytes(file, start, STUB_SIZE);
    uint64_t slot = code ? arch_stub_slot(code, STUB_SIZE, start) : 0;
    if (!slot)
        return NULL;
    size_t index = symbol_for_slot(file, ".rela.plt", slot);
    if (!index)
        index = symbol_for_slot(file, ".rela.dyn", slot);
    struct symbol_table table = symbol_table_dynamic(file);
    const Elf64_Sym *symbols = symbol_table_entries(&table);
    if (!symbols || !index || index >= table.count)
        return NULL;
    return symbol_table_name(&table, symbols[index].st_name);
}
