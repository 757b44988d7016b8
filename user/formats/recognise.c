#include "formats/recognise.h"

#include <fcntl.h>
#include <regex.h>
#include <zlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "formats/read.h"

#define HEAD_SIZE MIB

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
