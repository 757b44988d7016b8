/* Recognises an interpreter among a process's files by its content. */
#include "cpython/image.h"

#include <elf.h>

#include "base/array.h"
#include "base/text.h"
#include "base/util.h"

/* Every CPython defines this. It is a function, so no copy relocation can pose as it. */
#define CPYTHON_MARK "PyInterpreterState_Head"
#define PYPY_MARK "pypy_main_startup"
#define COOKIE_SEARCH_MAX (16 * MIB)

/* Names decide only the order of the search. */
enum file_kind {
    FILE_PROGRAM,
    FILE_LIKELY_LIBRARY,
    FILE_OTHER_LIBRARY,
    FILE_NOT_CODE,
};

static enum file_kind kind_of(const struct mapping *mapping)
{
    if (!mapping->executable || mapping->path[0] != '/')
        return FILE_NOT_CODE;
    const char *name = text_base_name(mapping->path);
    if (!strstr(name, ".so"))
        return FILE_PROGRAM;
    return text_starts_with(name, "libpy") ? FILE_LIKELY_LIBRARY : FILE_OTHER_LIBRARY;
}

bool py_image_symbol(const struct py_image *image, const char *name, struct extent *symbol)
{
    return image->hidden ? binary_any_symbol(image->binary, name, symbol)
                         : binary_exported_symbol(image->binary, name, symbol);
}

bool py_image_has(const struct py_image *image, const char *name)
{
    struct extent symbol;
    return py_image_symbol(image, name, &symbol);
}

bool py_image_holds(const struct py_image *image, uint64_t address, uint32_t flags)
{
    struct extent segment;
    uint32_t has;
    for (size_t i = 0; binary_segment(image->binary, i, &segment, &has); i++) {
        if (address - segment.address < segment.size)
            return has & flags;
    }
    return false;
}

bool py_image_is_zeroed(const struct py_image *image, uint64_t address)
{
    return py_image_holds(image, address, PF_W) &&
           !binary_bytes(image->binary, (struct extent){address, 1});
}

static uint64_t search_cookie(struct binary *binary, struct extent segment)
{
    uint64_t end = segment.address + MIN(segment.size, COOKIE_SEARCH_MAX);
    for (uint64_t address = roundup(segment.address, 8); address < end; address += 8) {
        const char *bytes = binary_bytes(binary, (struct extent){address, 8});
        if (!bytes)
            break;
        if (memcmp(bytes, PY_PUBLISHED_COOKIE, 8) == 0)
            return address;
    }
    return 0;
}

/* The cookie is a last resort, for a file that has lost even its section headers. */
static uint64_t find_unnamed_runtime(struct binary *binary)
{
    struct extent extent;
    if (binary_section(binary, ".PyRuntime", &extent))
        return extent.address;
    if (binary_section(binary, ".text", &extent))
        return 0;
    uint32_t flags;
    for (size_t i = 0; binary_segment(binary, i, &extent, &flags); i++) {
        uint64_t address = flags & PF_W ? search_cookie(binary, extent) : 0;
        if (address)
            return address;
    }
    return 0;
}

uint64_t py_image_runtime(const struct py_image *image)
{
    struct extent symbol;
    return py_image_symbol(image, "_PyRuntime", &symbol) ? symbol.address
                                                         : find_unnamed_runtime(image->binary);
}

/* Where a file's offsets equal its addresses, a plain mmap of it passes for its segments. But such
 * a mapping has no writable variables at its end. */
static bool find_bias(const struct binary *binary, const struct space *space,
                      const struct mapping *mapping, uint64_t *bias)
{
    if (!binary_load_bias(binary, space, mapping, bias))
        return false;
    struct extent segment;
    uint32_t flags;
    uint64_t last = 0;
    for (size_t i = 0; binary_segment(binary, i, &segment, &flags); i++) {
        if (flags & PF_W)
            last = segment.address + segment.size - 1;
    }
    const struct mapping *variables = space_mapping_at(space, last + *bias);
    return variables && variables->writable;
}

uint64_t py_image_variable(const struct py_image *image, const char *name, uint64_t address)
{
    array_each(mapping, image->space->mappings) {
        if (kind_of(mapping) != FILE_PROGRAM)
            continue;
        AUTO(binary_releasep)
        struct binary *program = binary_acquire(image->binaries, image->space, mapping);
        struct extent copy;
        uint64_t bias;
        if (program && binary_exported_symbol(program, name, &copy) &&
            find_bias(program, image->space, mapping, &bias))
            return copy.address + bias;
    }
    return address + image->bias;
}

static enum py_search examine(struct py_image *image, const struct mapping *mapping, bool thorough,
                              struct error *err)
{
    AUTO(binary_releasep)
    struct binary *binary = binary_acquire(image->binaries, image->space, mapping);
    if (!binary)
        return PY_ABSENT;
    struct extent mark;
    if (binary_exported_symbol(binary, PYPY_MARK, &mark)) {
        error_set(err, "PyPy is not supported");
        error_remedy(err, "run the program with CPython");
        return PY_UNSUPPORTED;
    }
    image->hidden = !binary_exported_symbol(binary, CPYTHON_MARK, &mark);
    if (image->hidden && !find_unnamed_runtime(binary) &&
        !(thorough && kind_of(mapping) == FILE_PROGRAM &&
          binary_any_symbol(binary, CPYTHON_MARK, &mark)))
        return PY_ABSENT;
    if (!find_bias(binary, image->space, mapping, &image->bias))
        return PY_ABSENT;
    image->mapping = mapping;
    image->binary = TAKE(binary);
    return PY_FOUND;
}

enum py_search py_image_find(struct py_image *image, struct space *space,
                             struct binary_cache *binaries, bool thorough, struct error *err)
{
    *image = (struct py_image){.space = space, .binaries = binaries};
    for (enum file_kind kind = 0; kind < FILE_NOT_CODE; kind++) {
        array_each(mapping, space->mappings) {
            enum py_search result =
                kind_of(mapping) == kind ? examine(image, mapping, thorough, err) : PY_ABSENT;
            if (result != PY_ABSENT)
                return result;
        }
    }
    return PY_ABSENT;
}

void py_image_deinit(struct py_image *image)
{
    binary_release(TAKE(image->binary));
}
