/* The ways of learning a version, from the most direct to the least. */
#include "cpython/identify.h"

#include <elf.h>

#include "base/array.h"
#include "base/util.h"
#include "cpython/operands.h"

#define BANNER_SEARCH_MAX (16 * MIB)

/* A symbol that each release before Py_Version was the first to export. Newest first. */
static const struct {
    const char *symbol;
    const char *version;
} NOVELTIES[] = {
    {"Py_NewRef", "3.10"},          {"PyFrame_GetBack", "3.9"}, {"Py_RunMain", "3.8"},
    {"PyThread_tss_create", "3.7"}, {"PyOS_FSPath", "3.6"},     {"PyCoro_Type", "3.5"},
    {"PyMem_RawMalloc", "3.4"},     {"PyUnicode_New", "3.3"},   {"PyBytes_Type", "3.2"},
    {"PyCapsule_New", "2.7"},       {"PyString_Type", "2.6"},
};

bool py_image_published(const struct py_image *image, struct py_published *published)
{
    struct extent extent = {py_image_runtime(image), sizeof(*published)};
    const void *bytes = extent.address ? binary_bytes(image->binary, extent) : NULL;
    if (!bytes || memcmp(bytes, PY_PUBLISHED_COOKIE, sizeof(published->cookie)) != 0)
        return false;
    memcpy(published, bytes, sizeof(*published));
    return true;
}

static bool from_published(const struct py_image *image, struct py_version *version)
{
    struct py_published published;
    if (!py_image_published(image, &published))
        return false;
    *version = py_version_unpack(published.version, published.free_threaded);
    return true;
}

static bool from_constant(const struct py_image *image, struct py_version *version)
{
    struct extent symbol;
    uint32_t packed;
    if (!py_image_symbol(image, "Py_Version", &symbol))
        return false;
    const void *bytes =
        binary_bytes(image->binary, (struct extent){symbol.address, sizeof(packed)});
    if (!bytes)
        return false;
    memcpy(&packed, bytes, sizeof(packed));
    *version = py_version_unpack(packed, false);
    return true;
}

/* Py_GetVersion formats the literal PY_VERSION. */
static bool from_literal(const struct py_image *image, struct py_version *version)
{
    AUTO_ARRAY struct operand *operands = operands_of(image, "Py_GetVersion");
    array_each(operand, operands) {
        char text[16] = "";
        struct extent extent = {operand->address, sizeof(text) - 1};
        const void *bytes = binary_bytes(image->binary, extent);
        if (operand->kind != OPERAND_ADDRESS || !bytes)
            continue;
        memcpy(text, bytes, extent.size);
        const char *rest = py_version_scan(version, text);
        if (rest && (*rest == '\0' || *rest == '+'))
            return true;
    }
    return false;
}

static bool from_novelties(const struct py_image *image, struct py_version *version)
{
    for (size_t i = 0; i < COUNT_OF(NOVELTIES); i++) {
        if (py_image_has(image, NOVELTIES[i].symbol))
            return py_version_scan(version, NOVELTIES[i].version);
    }
    return false;
}

/* Looks for what sys.version starts with: "3.11.2 (main, " or "3.11.2 | packaged by". */
static bool scan_banner(const char *data, size_t size, struct py_version *version)
{
    for (const char *at = data; at < data + size; at++) {
        if (*at != '3' || (at > data && at[-1] != '\0'))
            continue;
        const char *rest = py_version_scan(version, at);
        if (rest && *rest == '+')
            rest++;
        if (rest && rest[0] == ' ' && (rest[1] == '(' || rest[1] == '|') && strchr(rest, '['))
            return true;
    }
    return false;
}

/* For a file with no symbols at all. The banner is written as the interpreter starts. */
static bool from_banner(const struct py_image *image, struct py_version *version)
{
    struct extent bss;
    if (!binary_section(image->binary, ".bss", &bss))
        return false;
    size_t size = MIN(bss.size, BANNER_SEARCH_MAX);
    AUTO_FREE char *data = xcalloc(size + 1, 1);
    return memory_read(image->space->memory, bss.address + image->bias, data, size) &&
           scan_banner(data, size, version);
}

bool py_image_version(const struct py_image *image, struct py_version *version)
{
    return from_published(image, version) || from_constant(image, version) ||
           from_literal(image, version) || from_novelties(image, version) ||
           from_banner(image, version);
}

bool py_image_is_debug(const struct py_image *image)
{
    return py_image_has(image, "_Py_NegativeRefcount");
}
