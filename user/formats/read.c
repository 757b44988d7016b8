/* Tells files apart by their content: undoes compression and text encodings, and picks the reader.
 */
#include "formats/read.h"

#include <byteswap.h>
#include <fcntl.h>
#include <regex.h>
#include <unistr.h>
#include <zlib.h>

#include "base/array.h"
#include "base/cursor.h"
#include "base/hash.h"
#include "base/text.h"
#include "formats/skim_pprof.h"

#define CHUNK_SIZE (128 * KIB)
#define HEAD_SIZE MIB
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
    size_t count = size / sizeof(*units);
    for (const uint16_t *bad = units; (bad = u16_check(bad, units + count - bad));)
        units[bad - units] = REPLACEMENT_CHARACTER;
    AUTO_FREE char *text = (char *)u16_to_u8(units, count, NULL, &size);
    if (text && looks_like_text(text, size))
        return read_folded(input, text, size, err);
    error_set(err, "it is binary data that was saved as UTF-16, which damages it");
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
    if (looks_like_text(bytes, size))
        return read_folded(input, bytes, size, err);
    AUTO_ARRAY char *skimmed = input->wants_only_sums ? skim_pprof(bytes, size) : NULL;
    return read_pprof(input, skimmed ?: bytes, skimmed ? array_length(skimmed) : size, err);
}

/* How a format starts, as a regular expression, and a text that comes later. */
static const struct {
    const char *start, *mark;
} signatures[] = {
    {"^<\\?xml [^>]*>\n<svg ", "<g id=\"header\"><rect class=\"page\""},
    {"^<\\?xml [^>]*>\n?<!DOCTYPE svg ", "<!--Flame graph stack visualization."},
    {"^<!doctype html>\n", "\n<title>pybpf</title>\n"},
    {"^\\{\"\\$schema\":\"https://www\\.speedscope\\.app/", "\"profiles\":["},
    {"^\\[\\{\"ph\":\"M\",\"pid\":", "\"name\":\"thread_sort_index\""},
    {"^\\[\\{\"args\":\\{\"filename\":", "\"cat\":\"py-spy\""},
    {"^\\[\\]\n?$", ""}, /* a trace without samples */
    {"^[^ \n]+ [0-9/]+ [0-9]+\\.[0-9]+: [0-9]+ [a-z-]+:\n\t", " py::"},
    {"^([^\n]*\n){1,4}\n +%Own +%Total ", " Function (filename)\n"},
};

/* As we and py-spy spell one, and as pyflame does. */
#define PYTHON_FRAME                                                                               \
    "((\\.py[wx]?|>)(:[0-9]+)?\\)|(\\.py|>):[A-Za-z_<][^ ;:]*(:[0-9]+)?)(;| [0-9]+\n)|<module> "   \
    "\\("

static bool matches(const char *text, const char *pattern)
{
    regex_t compiled;
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB))
        return false;
    bool found = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}

static bool ends_in_count(const char *line, const char *end)
{
    const char *space = memrchr(line, ' ', end - line);
    return space && space + 1 < end && space + 1 + strspn(space + 1, DIGITS) == end;
}

/* Any list of things and numbers can be read as folded stacks, so it must name Python code. */
static bool is_folded(const char *text, bool is_whole)
{
    for (const char *end, *line = text; *line; line = end + 1) {
        end = strchr(line, '\n');
        if (!end && !is_whole)
            break;
        if (!end || !ends_in_count(line, end))
            return false;
    }
    return matches(text, PYTHON_FRAME) || matches(text, "^(\\((idle|failed)\\) [0-9]+\n)+$");
}

static bool is_pprof(int fd)
{
    AUTO(input_deinit) struct input input = {0};
    return lseek(fd, 0, SEEK_SET) == 0 && input_read(&input, fd, &(struct error){0}) &&
           profile_info(input.profile)->mode != PROFILE_UNKNOWN;
}

bool file_is_profile(int fd)
{
    AUTO_FREE char *head = xcalloc(HEAD_SIZE + 1, 1);
    gzFile file = gzdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "r");
    int size = file ? gzread(file, head, HEAD_SIZE) : -1;
    bool is_compressed = file && !gzdirect(file);
    gzclose(file);
    if (size <= 0)
        return false;
    if (strlen(head) < (size_t)size)
        return is_compressed && is_pprof(fd);
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (strstr(head, signatures[i].mark) && matches(head, signatures[i].start))
            return true;
    return is_folded(head, (size_t)size < HEAD_SIZE);
}
