/* Files for tests. */
#include "support/files.h"

#include <sys/stat.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "support/check.h"
#include "support/janitor.h"
#include "support/process.h"

const char *scratch_folder(void)
{
    return janitor_folder();
}

const char *scratch_path(const char *name)
{
    return textf("%s/%s", scratch_folder(), name);
}

const char *scratch_write(const char *name, const char *text)
{
    const char *path = scratch_path(name);
    file_write(path, text, strlen(text));
    return path;
}

const char *scratch_copy(const char *path)
{
    const char *copy = scratch_path(text_base_name(path));
    if (file_exists(copy))
        return copy;
    size_t size = 0;
    const char *content = file_read(path, &size);
    file_write(copy, content, size);
    cr_assert(chmod(copy, 0755) == 0);
    return copy;
}

const char *target_path(const char *name)
{
    return textf(PROJECT_ROOT "/tests/targets/%s", name);
}

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

char *file_read(const char *path, size_t *size)
{
    AUTO_FCLOSE FILE *file = fopen(path, "re");
    if (!file)
        cr_assert_fail("cannot read %s: %s", path, strerror(errno));
    char *content = NULL;
    size_t length = 0;
    FILE *copy = open_memstream(&content, &length);
    char block[BUFSIZ];
    for (size_t count; (count = fread(block, 1, sizeof(block), file));)
        fwrite(block, 1, count, copy);
    fclose(copy);
    if (size)
        *size = length;
    return keep(content);
}

void file_write(const char *path, const void *data, size_t size)
{
    FILE *file = fopen(path, "we");
    cr_assert(file && fwrite(data, 1, size, file) == size && fclose(file) == 0,
              "cannot write %s: %s", path, strerror(errno));
}

const char *xpath(const char *path, const char *query)
{
    struct process *reader = RUN(require_tool("xmllint"), "--nonet", "--xpath", query, path);
    assert_status(reader, 0);
    return reader->out;
}

long *numbers_in(const char *pattern, const char *label)
{
    long *numbers = NULL;
    const char *lines = RUN("sh", "-c", textf("grep -hs '^%s' %s", label, pattern))->out;
    for (; (lines = strstr(lines, label)); lines++)
        array_push(numbers, strtol(lines + strlen(label), NULL, 10));
    cr_assert(numbers, "no %s in %s", label, pattern);
    return numbers;
}
