#include "cpython/epoch.h"

#include "base/array.h"
#include "base/util.h"
#include "cpython/operands.h"

#define WORD sizeof(uint64_t)
#define DATA_SIZE_MAX (64 * MIB)
#define PIECE_SIZE (64 * KIB)
#define LEAST_IMMORTAL_COUNT 999999999

/* What 3.13 starts an interpreter with. */
#define FIRST_CODE_VERSION 1
#define FIRST_TYPE_VERSION (2 << 16)
#define IMMORTAL_COUNT UINT32_MAX

struct frozen_census {
    uint32_t count, highest_version;
};

static bool is_frozen_code(const struct py_layout *layout, const uint8_t *object)
{
    uint64_t references = field_word(object, 0);
    return references >= LEAST_IMMORTAL_COUNT && references <= UINT32_MAX &&
           field_u32(object, layout->code.frame_words) ==
               layout->walk.frame_locals / WORD + field_u32(object, layout->code.local_count) +
                   field_u32(object, layout->code.stack_size);
}

static void count_frozen_code(struct frozen_census *census, const struct py_layout *layout,
                              const uint8_t *piece, size_t length)
{
    for (size_t at = 0; at < PIECE_SIZE && at + layout->walk.code_read_size <= length; at += WORD) {
        if (!is_frozen_code(layout, piece + at))
            continue;
        census->count++;
        census->highest_version =
            MAX(census->highest_version, field_u32(piece + at, layout->walk.code_version));
    }
}

/* The code objects that 3.12 has in its file are numbered from 1. Gives the next number, or 0. The
 * pieces overlap by one object, and spare pybpf a megabyte for each file. */
static uint32_t first_unused_version(const struct py_layout *layout, struct elf_file *file)
{
    const Elf64_Shdr *data = elf64_getshdr(elf_file_section(file, ".data"));
    if (!data || data->sh_size > DATA_SIZE_MAX)
        return 0;
    AUTO_FREE uint8_t *piece = xcalloc(PIECE_SIZE + CODE_READ_MAX, 1);
    struct frozen_census census = {0};
    for (uint64_t start = 0; start < data->sh_size; start += PIECE_SIZE) {
        size_t length = MIN(data->sh_size - start, PIECE_SIZE + CODE_READ_MAX);
        if (!image_read(&file->image, data->sh_offset + start, piece, length))
            return 0;
        count_frozen_code(&census, layout, piece, length);
    }
    return census.count && census.count == census.highest_version ? census.count + 1 : 0;
}

static bool starts_as(const struct py_image *image, uint64_t address, uint32_t expected)
{
    uint32_t value;
    return py_image_holds(image, address, PF_W) &&
           elf_file_read(image->file, address, &value, sizeof(value)) && value == expected;
}

/* The one variable that starts as `value`, of those that the code which makes a code object names
 * itself or through the global offset table; else 0. */
static uint64_t find_counter(const struct py_image *image, uint32_t value, bool with_callees)
{
    AUTO_ARRAY struct operand *operands = operands_of_whole(image, "_PyCode_New", with_callees);
    uint64_t found = 0;
    array_each(operand, operands) {
        uint64_t address = operand->address;
        if (operand->kind == OPERAND_FIELD || !py_image_holds(image, address, PF_W))
            continue;
        if (!starts_as(image, address, value) &&
            !(elf_file_read(image->file, operand->address, &address, sizeof(address)) &&
              starts_as(image, address, value)))
            continue;
        if (found && found != address)
            return 0;
        found = address;
    }
    return found;
}

/* 3.12 takes each co_version from a static counter. Little optimised builds do that in a callee. */
static uint64_t find_static_counter(const struct py_layout *layout, const struct py_image *image)
{
    struct binary *binary = image->binary;
    if (!binary->code_counter) {
        uint32_t first = first_unused_version(layout, image->file);
        if (first)
            binary->code_counter =
                find_counter(image, first, false) ?: find_counter(image, first, true);
    }
    return binary->code_counter ? binary->code_counter + image->bias : 0;
}

/* Patch releases of 3.13 add to the end of an interpreter's state, so its size proves nothing. The
 * main one ends _PyRuntime, and is nearly all zeros in the file: the few other values show whether
 * the counter and the optimiser are where the table has them. */
static void check_interpreter(struct py_layout *layout, const struct py_image *image)
{
    struct walk_layout *walk = &layout->walk;
    uint64_t state =
        py_image_runtime(image) + (layout->runtime.words - layout->interp.words) * WORD;
    bool has_tag =
        starts_as(image, state + layout->interp.type_tag_word * WORD, FIRST_TYPE_VERSION);
    if (!has_tag || !starts_as(image, state + walk->interp_code_epoch, FIRST_CODE_VERSION))
        walk->interp_code_epoch = FIELD_ABSENT;
    if (!has_tag || !starts_as(image, state + layout->interp.singleton_word * WORD, IMMORTAL_COUNT))
        walk->interp_optimizer_word = FIELD_ABSENT;
}

uint64_t py_epoch_find(struct py_layout *layout, const struct py_image *image)
{
    if (layout->minor == 13)
        check_interpreter(layout, image);
    return layout->minor == 12 ? find_static_counter(layout, image) : 0;
}
