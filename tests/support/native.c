/* Each test compiles its own extension, against the headers of the interpreter that it runs. */
#include "support/native.h"

#include <sys/syscall.h>

#include "support/test.h"

const char *extension_build(const struct python *python, const char *source, const char *name)
{
    struct process *query =
        RUN(python->path, "-c",
            "import sys, sysconfig; sys.stdout.write(sysconfig.get_paths()['include'])");
    assert_status(query, 0);
    const char *library = scratch_path(textf("%s.so", name));
    assert_status(RUN("gcc", "-O2", "-g", "-fomit-frame-pointer", "-shared", "-fPIC", "-pthread",
                      "-I", query->out, source, "-o", library),
                  0);
    return library;
}

struct process *mixed_start(const struct python *python, const char *scenario)
{
    if (!file_exists(scratch_path("hops.so")))
        extension_build(python, target_path("native/hops.c"), "hops");
    return START_TARGET(python, "native/mixed.py", scratch_folder(), scenario);
}

int line_with(const char *target, const char *text)
{
    char *source = file_read(target_path(target), NULL);
    char *found = strstr(source, text);
    assert_contains(source, text);
    if (found)
        *found = '\0';
    return count_occurrences(source, "\n") + 1;
}

const char *wait_for_read(pid_t pid)
{
    const char *path = textf("/proc/%d/syscall", pid);
    const char *expected = textf("%d 0x0 ", SYS_read);
    wait_until(text_starts_with(file_read(path, NULL), expected));
    return file_read(path, NULL);
}
