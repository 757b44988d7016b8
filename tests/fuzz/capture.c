#include "fuzz/capture.h"

#include "base/array.h"
#include "base/util.h"
#include "snapshot.h"

struct piece {
    uint64_t address;
    size_t size;
    const uint8_t *bytes;
};

bool capture_open(struct capture *capture, const uint8_t *data, size_t size)
{
    capture->rest = cursor_over(data, size);
    const struct capture_header *header = cursor_take(&capture->rest, sizeof(*header));
    if (!header)
        return false;
    capture->header = *header;
    struct py_runtime *runtime = &capture->runtime;
    *runtime = (struct py_runtime){
        .version = {header->major, header->minor, 0, header->free_threaded, header->debug, ""},
        .roots = header->roots,
        .address = header->address,
        .unicode_width = header->wide_unicode ? 4 : 2,
    };
    memcpy(runtime->gil_statics, header->gil_statics, sizeof(runtime->gil_statics));
    struct error err;
    return py_layout_load(&runtime->layout, &runtime->version, &err);
}

static int compare_pieces(const void *a, const void *b)
{
    const struct piece *left = a, *right = b;
    return (left->address > right->address) - (left->address < right->address);
}

static const struct piece *piece_at(const struct piece *pieces, uint64_t address)
{
    size_t count = array_length(pieces);
    for (; count > 1; count -= count / 2)
        pieces += pieces[count / 2].address <= address ? count / 2 : 0;
    return count && address - pieces->address < pieces->size ? pieces : NULL;
}

/* In endless memory, the input repeats itself wherever there is no piece. */
static bool read_pieces(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    const struct capture *capture = CONTAINER_OF(memory, struct capture, memory);
    const struct piece *piece = piece_at(capture->pieces, address);
    size_t done = piece ? MIN(size, piece->size - (address - piece->address)) : 0;
    if (piece)
        memcpy(buffer, piece->bytes + (address - piece->address), done);
    size_t period = cursor_left(&capture->rest);
    /* A cached page would hide the pieces in it. */
    bool is_page = size == 4 * KIB && address % size == 0;
    if (done < size && (!(capture->header.endless & 1) || !period || is_page)) {
        errno = EFAULT;
        return false;
    }
    for (size_t part; done < size; done += part) {
        size_t offset = (address + done) % period;
        part = MIN(size - done, period - offset);
        memcpy((char *)buffer + done, capture->rest.at + offset, part);
    }
    return true;
}

struct memory *capture_memory(struct capture *capture)
{
    struct cursor ranges = capture->rest;
    for (const struct copied_range *range; (range = cursor_take(&ranges, sizeof(*range)));) {
        const uint8_t *bytes = cursor_take(&ranges, roundup((size_t)range->size, 8));
        if (bytes)
            array_push(capture->pieces, (struct piece){range->address, range->size, bytes});
    }
    array_sort(capture->pieces, compare_pieces);
    capture->memory.read = read_pieces;
    return &capture->memory;
}

void capture_close(struct capture *capture)
{
    array_free(capture->pieces);
}
