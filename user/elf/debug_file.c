/* Looks for separate debug files where gdb does. */
#include "elf/debug_file.h"

#include <fcntl.h>
#include <lzma.h>
#include <zlib.h>

#include "base/alloc.h"
#include "base/cursor.h"
#include "base/text.h"
#include "base/util.h"
#include "proc/lookup.h"

#define DEBUG_ROOT "/usr/lib/debug"
#define NOBODY_ID 65534
#define MINI_MAX (64 * MIB)
#define XZ_MEMORY_MAX (128 * MIB)
#define CHECKSUM_MAX (1024 * MIB)

/* What the right file has: the build id, or where that is empty the checksum. */
struct wanted {
    char build_id[2 * BUILD_ID_MAX + 1];
    uint32_t checksum;
};

static bool has_checksum(struct image *image, uint32_t checksum)
{
    if (image->size > CHECKSUM_MAX)
        return false;
    AUTO_FREE uint8_t *buffer = xrealloc(NULL, MIB);
    uint32_t sum = 0;
    for (size_t done = 0; done < image->size; done += MIB) {
        size_t size = MIN(MIB, image->size - done);
        if (!image_read(image, done, buffer, size))
            return false;
        sum = crc32(sum, buffer, size);
    }
    return sum == checksum;
}

/* Closes `opened`. */
static struct elf_file *accept_if_wanted(int opened, const struct wanted *wanted)
{
    AUTO_CLOSE int fd = opened;
    AUTO(elf_file_destroyp) struct elf_file *file = fd < 0 ? NULL : elf_file_open(fd);
    if (!file)
        return NULL;
    char build_id[2 * BUILD_ID_MAX + 1];
    elf_file_build_id(file, build_id);
    bool matches = wanted->build_id[0] ? text_equal(build_id, wanted->build_id)
                                       : has_checksum(&file->image, wanted->checksum);
    return matches ? TAKE(file) : NULL;
}

static struct elf_file *find_by_build_id(const struct wanted *wanted, struct space *space)
{
    if (!wanted->build_id[0])
        return NULL;
    AUTO_FREE char *path =
        xasprintf(DEBUG_ROOT "/.build-id/%.2s/%s.debug", wanted->build_id, wanted->build_id + 2);
    struct elf_file *file = accept_if_wanted(space->open_path(space, path), wanted);
    if (file)
        return file;
    /* The target chose the id, and its user means nothing in our own root. */
    static const struct credentials nobody = {.uid = NOBODY_ID, .gid = NOBODY_ID};
    AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
    return accept_if_wanted(lookup_open(root, path, &nobody), wanted);
}

/* Both kinds of link start with a file name. Gives it, and leaves `rest` after it. */
static const char *read_link(struct elf_file *file, const char *section, struct cursor *rest)
{
    size_t size;
    const char *bytes = elf_file_section_bytes(file, elf_file_section(file, section), &size);
    if (!bytes)
        return NULL;
    *rest = cursor_over(bytes, size);
    return cursor_take(rest, strnlen(bytes, size) + 1);
}

static struct elf_file *find_by_link(struct elf_file *binary, const char *path,
                                     struct wanted *wanted, struct space *space)
{
    static const struct {
        const char *before, *after;
    } places[] = {{"", ""}, {"", ".debug/"}, {DEBUG_ROOT, ""}};
    struct cursor rest;
    const char *name = read_link(binary, ".gnu_debuglink", &rest);
    if (!name)
        return NULL;
    cursor_take(&rest, -(strlen(name) + 1) % sizeof(uint32_t));
    wanted->checksum = cursor_u32(&rest);
    int directory_length = text_base_name(path) - path;
    struct elf_file *file = NULL;
    for (size_t i = 0; !file && i < COUNT_OF(places); i++) {
        AUTO_FREE char *candidate = xasprintf("%s%.*s%s%s", places[i].before, directory_length,
                                              path, places[i].after, name);
        if (!text_equal(candidate, path))
            file = accept_if_wanted(space->open_path(space, candidate), wanted);
    }
    return file;
}

struct elf_file *debug_file_find(struct elf_file *binary, const char *path, struct space *space)
{
    struct wanted wanted = {0};
    elf_file_build_id(binary, wanted.build_id);
    struct elf_file *file = find_by_build_id(&wanted, space);
    return file ? file : find_by_link(binary, path, &wanted, space);
}

struct elf_file *debug_file_find_shared(struct elf_file *debug, struct space *space)
{
    struct cursor rest;
    const char *path = read_link(debug, ".gnu_debugaltlink", &rest);
    if (!path)
        return NULL;
    struct wanted wanted = {0};
    build_id_to_hex(rest.at, cursor_left(&rest), wanted.build_id);
    struct elf_file *file = find_by_build_id(&wanted, space);
    return file ? file : accept_if_wanted(space->open_path(space, path), &wanted);
}

struct elf_file *debug_file_unpack_mini(struct elf_file *binary)
{
    size_t packed_size;
    const uint8_t *packed =
        elf_file_section_bytes(binary, elf_file_section(binary, ".gnu_debugdata"), &packed_size);
    if (!packed)
        return NULL;
    /* Only the pages that are written take memory. */
    AUTO_FREE uint8_t *unpacked = xrealloc(NULL, MINI_MAX);
    uint64_t memory_limit = XZ_MEMORY_MAX;
    size_t consumed = 0;
    size_t size = 0;
    if (lzma_stream_buffer_decode(&memory_limit, 0, NULL, packed, &consumed, packed_size, unpacked,
                                  &size, MINI_MAX) != LZMA_OK)
        return NULL;
    return elf_file_from_bytes(unpacked, size);
}
