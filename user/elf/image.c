/* The file's mapping is never touched directly: the kernel copies from it, and fails with EFAULT
 * where a load would raise SIGBUS. */
#include "elf/image.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/util.h"

#define BLOCK_SIZE (8 * KIB)
#define COPY_MAX (4 * MIB) /* bounds the file's pages that are resident beside their copy */
#define IMAGE_MAX ((size_t)64 << 30)

static uint8_t *map(size_t size, int protection, int flags, int fd)
{
    void *address = mmap(NULL, size, protection, flags | MAP_PRIVATE | MAP_NORESERVE, fd, 0);
    return address == MAP_FAILED ? NULL : address;
}

/* A zero byte after the end stops any string. */
static size_t padded_size(const struct image *image)
{
    return image->size + 1;
}

bool image_init_blank(struct image *image, size_t size)
{
    *image = (struct image){.size = size};
    if (size == 0 || size > IMAGE_MAX)
        return false;
    image->bytes = map(padded_size(image), PROT_READ | PROT_WRITE, MAP_ANONYMOUS, -1);
    if (image->bytes)
        madvise(image->bytes, padded_size(image), MADV_NOHUGEPAGE);
    return image->bytes;
}

bool image_init_file(struct image *image, int fd, size_t size)
{
    if (!image_init_blank(image, size))
        return false;
    image->file = map(size, PROT_READ, 0, fd);
    image->fetched = xcalloc(size / BLOCK_SIZE + 1, 1);
    return image->file;
}

void image_deinit(struct image *image)
{
    if (image->bytes)
        munmap(image->bytes, padded_size(image));
    if (image->file)
        munmap(image->file, image->size);
    free(image->fetched);
    *image = (struct image){0};
}

static bool holds(const struct image *image, uint64_t offset, uint64_t size)
{
    return offset <= image->size && size <= image->size - offset;
}

bool image_read(struct image *image, uint64_t offset, void *buffer, size_t size)
{
    if (!holds(image, offset, size))
        return false;
    if (!image->file) {
        memcpy(buffer, image->bytes + offset, size);
        return true;
    }
    struct iovec to = {buffer, size};
    struct iovec from = {image->file + offset, size};
    ssize_t copied = process_vm_readv(getpid(), &to, 1, &from, 1, 0);
    madvise(image->file, image->size, MADV_DONTNEED);
    return copied == (ssize_t)size;
}

static bool fetch_blocks(struct image *image, size_t first, size_t count)
{
    size_t offset = first * BLOCK_SIZE;
    size_t size = MIN(count * BLOCK_SIZE, image->size - offset);
    /* One call is much cheaper than a fault for each page. Older kernels refuse it. */
    madvise(image->bytes + offset, size, MADV_POPULATE_WRITE);
    if (!image_read(image, offset, image->bytes + offset, size))
        return false;
    memset(image->fetched + first, true, count);
    return true;
}

void *image_fetch(struct image *image, uint64_t offset, uint64_t size)
{
    if (!holds(image, offset, size))
        return NULL;
    size_t end = image->file ? (offset + size + BLOCK_SIZE - 1) / BLOCK_SIZE : 0;
    for (size_t block = offset / BLOCK_SIZE; block < end; block++) {
        size_t count = 0;
        while (block + count < end && !image->fetched[block + count] &&
               count < COPY_MAX / BLOCK_SIZE)
            count++;
        if (count && !fetch_blocks(image, block, count))
            return NULL;
    }
    return image->bytes + offset;
}

const char *image_string(struct image *image, uint64_t offset, uint64_t end)
{
    end = MIN(end, image->size);
    for (uint64_t at = offset; at < end;) {
        size_t size = MIN(end - at, BLOCK_SIZE - at % BLOCK_SIZE);
        const char *part = image_fetch(image, at, size);
        if (!part)
            return NULL;
        if (memchr(part, '\0', size))
            return (const char *)image->bytes + offset;
        at += size;
    }
    return NULL;
}
