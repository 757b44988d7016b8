/* Undoes compression and text encodings, and picks the reader. */
#include "formats/read.h"

#include <byteswap.h>
#include <fcntl.h>
#include <unistr.h>
#include <zlib.h>

#include "base/array.h"
#include "base/cursor.h"
#include "base/hash.h"

#define CHUNK_SIZE (128 * KIB)
#define SNIFF_SIZE 512
#define BYTE_ORDER_MARK 0xfeff

static bool read_chunks(gzFile file, char **bytes, struct error *err)
{
    int got;
    do {
        size_t used = array_length(*bytes);
        if (used > READ_MAX_SIZE) {
            error_set(err, "it is over the limit of %zu MiB, once decompressed",
                      READ_MAX_SIZE / MIB);
            return error_remedy(err, "split it into several files");
        }
        char *room = array_extend(*bytes, CHUNK_SIZE);
        got = gzread(file, room, CHUNK_SIZE);
        array_resize(*bytes, used + MAX(got, 0));
    } while (got > 0);

    int status;
    gzerror(file, &status);
    if (status == Z_ERRNO)
        return error_set_errno(err, errno, "cannot read it");
    return status == Z_OK ||
           error_set(err, "its gzip data is %s", status == Z_BUF_ERROR ? "cut short" : "damaged");
}

bool input_read(struct input *input, int fd, struct error *err)
{
    AUTO_CLOSE int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    gzFile file = gzdopen(copy, "r"); /* passes other data through unchanged */
    if (!file)
        return error_set_errno(err, errno, "cannot read it");
    take_fd(&copy);
    AUTO_ARRAY char *bytes = NULL;
    bool whole = read_chunks(file, &bytes, err);
    gzclose(file);
    return whole && input_parse(input, bytes, array_length(bytes), err);
}

/* Protobuf cannot get far without a small tag or length. */
static bool looks_like_text(const char *bytes, size_t size)
{
    for (size_t i = 0; i < MIN(size, SNIFF_SIZE); i++)
        if ((uint8_t)bytes[i] < '\t')
            return false;
    return true;
}

/* As PowerShell's `>` saves text. iconv would need the host's modules, which the static binary
 * cannot count on. */
static bool read_utf16(struct input *input, const char *bytes, size_t size, bool is_swapped,
                       struct error *err)
{
    AUTO_FREE uint16_t *units = xmemdup(bytes, size);
    if (is_swapped)
        swab(bytes, units, (ssize_t)size);
    AUTO_FREE char *text = (char *)u16_to_u8(units, size / sizeof(*units), NULL, &size);
    if (text && looks_like_text(text, size))
        return read_folded(input, text, size, err);
    error_set(err, "it is damaged text, or binary data that was saved as UTF-16, which damages it");
    return error_remedy(err, "write it with -o, not with PowerShell's >");
}

bool input_parse(struct input *input, const char *bytes, size_t size, struct error *err)
{
    if (!size)
        return error_set(err, "it is empty");
    input->profile = profile_create();
    profile_set_max_memory(input->profile, input->max_memory);
    profile_edit_info(input->profile)->mode = PROFILE_UNKNOWN;
    input->digest = hash_bytes(bytes, size);
    struct cursor start = cursor_over(bytes, size);
    uint16_t mark = cursor_u16(&start);
    if (mark == BYTE_ORDER_MARK || mark == bswap_16(BYTE_ORDER_MARK))
        return read_utf16(input, bytes, size, mark != BYTE_ORDER_MARK, err);
    return (looks_like_text(bytes, size) ? read_folded : read_pprof)(input, bytes, size, err);
}
