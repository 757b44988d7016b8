/* Undoes compression and text encodings, and picks the reader. */
#include "formats/read.h"

#include <fcntl.h>
#include <zlib.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/text.h"

#define CHUNK_SIZE (128 * KIB)
#define SNIFF_SIZE 512
#define TAR_MAGIC_AT 257

static bool has_magic(const char *bytes, size_t size, const char *magic)
{
    return size >= strlen(magic) && memcmp(bytes, magic, strlen(magic)) == 0;
}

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

/* As PowerShell's `>` saves text. `bytes` starts with the byte-order mark. Gives an array. */
static char *decode_utf16(const uint8_t *bytes, size_t size)
{
    bool big_endian = bytes[0] == 0xfe;
    char *text = NULL;
    uint32_t lead = 0;
    for (size_t i = 2; i + 1 < size; i += 2) {
        uint32_t unit = bytes[i + big_endian] | bytes[i + !big_endian] << 8;
        if (lead && unit >> 10 == 0xdc00 >> 10)
            unit = 0x10000 + ((lead & 0x3ff) << 10 | (unit & 0x3ff));
        lead = unit >> 10 == 0xd800 >> 10 ? unit : 0;
        char encoded[UTF8_MAX];
        size_t length = lead ? 0 : utf8_encode(unit, encoded);
        for (size_t j = 0; j < length; j++)
            array_push(text, encoded[j]);
    }
    return text;
}

/* Protobuf cannot get far without a small tag or length. */
static bool looks_like_text(const char *bytes, size_t size)
{
    for (size_t i = 0; i < MIN(size, SNIFF_SIZE); i++)
        if ((uint8_t)bytes[i] < '\t')
            return false;
    return true;
}

/* Names the files that people are likely to hand over by mistake. */
static bool refuse_known_stranger(const char *bytes, size_t size, struct error *err)
{
    static const struct {
        const char *magic, *what, *remedy;
    } strangers[] = {
        {"<?xml", "an SVG picture", "record with -f pprof or -f raw"},
        {"<svg", "an SVG picture", "record with -f pprof or -f raw"},
        {"<!DOCTYPE", "a web page", "record with -f pprof or -f raw"},
        {"<!doctype", "a web page", "record with -f pprof or -f raw"},
        {"{\"", "JSON", "record with -f pprof or -f raw"},
        {"[{\"", "JSON", "record with -f pprof or -f raw"},
        {"MOJ\x03", "in Austin's binary format", "convert it with mojo2austin"},
        {"MOJ\x04", "in Austin's binary format", "convert it with mojo2austin"},
        {"PERFILE2", "perf's data", "fold it with `perf script report stackcollapse`"},
        {"PK\x03\x04", "a zip archive", "unpack it first"},
        {"\x28\xb5\x2f\xfd", "compressed with zstd", "decompress it first"},
        {"\xfd\x37zXZ", "compressed with xz", "decompress it first"},
        {"BZh91AY&SY", "compressed with bzip2", "decompress it first"},
        {"\177ELF", "a core file or a program", "read a core with `pybpf dump --core`"},
        {"\x1f\x8b", "compressed twice", "decompress it first"},
    };
    for (size_t i = 0; i < COUNT_OF(strangers); i++) {
        if (has_magic(bytes, size, strangers[i].magic)) {
            error_set(err, "it is %s, not a pprof or folded file", strangers[i].what);
            return error_remedy(err, "%s", strangers[i].remedy);
        }
    }
    if (size > TAR_MAGIC_AT && !bytes[TAR_MAGIC_AT - 1] &&
        has_magic(bytes + TAR_MAGIC_AT, size - TAR_MAGIC_AT, "ustar")) {
        error_set(err, "it is a tar archive, not a pprof or folded file");
        return error_remedy(err, "unpack it first");
    }
    return true;
}

bool input_parse(struct input *input, const char *bytes, size_t size, struct error *err)
{
    if (!size)
        return error_set(err, "it is empty");
    input->profile = profile_create();
    profile_set_max_memory(input->profile, input->max_memory);
    profile_edit_info(input->profile)->mode = PROFILE_UNKNOWN;
    input->digest = hash_bytes(bytes, size);
    if (has_magic(bytes, size, "\xff\xfe") || has_magic(bytes, size, "\xfe\xff")) {
        AUTO_ARRAY char *text = decode_utf16((const uint8_t *)bytes, size);
        if (looks_like_text(text, array_length(text)))
            return read_folded(input, text ?: "", array_length(text), err);
        error_set(err, "it is binary data that was saved as UTF-16 text, which damages it");
        return error_remedy(err, "write it with -o, not with PowerShell's >");
    }
    if (!refuse_known_stranger(bytes, size, err))
        return false;
    return looks_like_text(bytes, size) ? read_folded(input, bytes, size, err)
                                        : read_pprof(input, bytes, size, err);
}

void input_deinit(struct input *input)
{
    profile_destroy(input->profile);
    array_free(input->provenance.recordings);
    array_free(input->lifetimes);
    *input = (struct input){0};
}

bool weight_accumulate(uint64_t *sum, uint64_t more, struct error *err)
{
    if (more > INT64_MAX - *sum)
        return error_set(err, "the samples add up to more than the limit of 292 years");
    *sum += more;
    return true;
}
