/* Searches the file's initialised data for what can only be a PyMethodDef. */
#include "native/builtins.h"

#include "base/array.h"
#include "base/text.h"
#include "base/util.h"
#include "native/cfi.h"

#define DATA_MAX (32 * MIB)
#define NAME_SIZE_MAX 64
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

#define METH_VARARGS 0x1
#define METH_KEYWORDS 0x2
#define METH_NOARGS 0x4
#define METH_O 0x8
#define METH_FASTCALL 0x80
#define METH_MODIFIERS 0x270 /* CLASS, STATIC, COEXIST and METHOD */

struct method_def {
    uint64_t name;
    uint64_t function;
    uint64_t flags;
    uint64_t doc;
};

static bool are_method_flags(uint64_t flags)
{
    uint64_t convention = flags & ~(uint64_t)(METH_MODIFIERS | METH_KEYWORDS);
    return convention == METH_VARARGS || convention == METH_NOARGS || convention == METH_O ||
           convention == METH_FASTCALL;
}

static const char *identifier_at(struct elf_file *file, uint64_t address)
{
    uint64_t offset, available;
    if (!elf_file_offset(file, address, &offset, &available))
        return NULL;
    const char *text = image_string(&file->image, offset, offset + NAME_SIZE_MAX);
    return text && text[0] && !text[strspn(text, NAME_CHARACTERS)] ? text : NULL;
}

static void consider(struct elf_file *file, const struct method_def *method, struct map *names)
{
    uint64_t offset, available;
    if (!are_method_flags(method->flags) || !method->name || !method->function ||
        (method->doc && !elf_file_offset(file, method->doc, &offset, &available)) ||
        cfi_function_start(file, method->function) != method->function)
        return;
    const char *name = identifier_at(file, method->name);
    if (!name)
        return;
    /* A function that serves under two names gets neither. */
    const uint64_t *known = map_find(names, method->function);
    bool agrees = !known || (*known && text_equal((const char *)*known, name));
    map_put_pointer(names, method->function, agrees ? name : NULL);
}

/* Position-independent files keep their pointers in relocations. */
static void relocate(struct elf_file *file, uint64_t address, uint64_t *words, size_t word_count)
{
    size_t count;
    const Elf64_Rela *relocations = elf_file_relocations(file, ".rela.dyn", &count);
    for (size_t i = 0; i < count; i++) {
        uint64_t index = (relocations[i].r_offset - address) / sizeof(*words);
        if (ELF64_R_TYPE(relocations[i].r_info) == RELOCATION_RELATIVE && index < word_count)
            words[index] = relocations[i].r_addend;
    }
}

void builtins_find(struct elf_file *file, struct map *names)
{
    const Elf64_Shdr *data = elf64_getshdr(elf_file_section(file, ".data"));
    if (!data || data->sh_size < sizeof(struct method_def) || data->sh_size > DATA_MAX)
        return;
    size_t count = data->sh_size / sizeof(uint64_t);
    AUTO_FREE uint64_t *words = xrealloc(NULL, data->sh_size);
    if (!image_read(&file->image, data->sh_offset, words, data->sh_size))
        return;
    relocate(file, data->sh_addr, words, count);
    for (size_t i = 0; i + 3 < count; i++)
        consider(file, &(struct method_def){words[i], words[i + 1], words[i + 2], words[i + 3]},
                 names);
}
