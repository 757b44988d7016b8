/* The interpreters that tests run on. */
#include "support/python.h"

#include <ctype.h>

#include "base/array.h"
#include "base/text.h"
#include "support/check.h"
#include "support/files.h"

#define DESCRIBE "import sys; print('%d %s' % (sys.hexversion >> 16, sys.executable))"

const char *pythons_folder(void)
{
    return getenv("PYBPF_PYTHONS") ?: "/var/cache/pybpf/pythons";
}

static const char *command_for(const char *name)
{
    const char *stand_in = getenv("PYBPF_DEFAULT_PYTHON");
    if (stand_in && text_equal(name, "debian"))
        return stand_in;
    if (text_starts_with(name, "debian"))
        return textf("/usr/bin/python3%s", name + strlen("debian"));
    const char *installed = textf("%s/%s/bin/python", pythons_folder(), name);
    return file_exists(installed) ? installed : textf("python%s", name);
}

const struct python *python_require(const char *name)
{
    /* Asking the interpreter sees through the shims of version managers. */
    const char *command = command_for(name);
    struct process *answer = RUN("env", command, "-S", "-c", DESCRIBE);
    if (answer->status != 0)
        missing(textf("Python %s", name));
    char *path = NULL;
    long version = strtol(answer->out, &path, 10);
    path[strcspn(path, "\n")] = '\0';

    struct python python = {
        .name = name,
        .path = command[0] == '/' ? command : path + 1,
        .version = (version >> 8) * 100 + (version & 0xff),
        .free_threaded = text_ends_with(name, "t"),
    };
    return keep(xmemdup(&python, sizeof(python)));
}

const struct process_options with_jit = {.environment = ARGS("PYTHON_JIT=1")};

const struct python *python_require_tag(const char *tag)
{
    char *name = textf("%s", tag);
    char *separator = strchr(name, '_');
    if (separator)
        *separator = isdigit(name[0]) ? '.' : '-';
    return python_require(name);
}

const struct python *python_default(void)
{
    static const struct python *python;
    if (!python)
        python = python_require("debian");
    return python;
}

struct process *python_start_target(const struct python *python, const char *const script_argv[],
                                    const struct process_options *options)
{
    const char *script = target_path(script_argv[0]);
    AUTO_ARRAY const char **argv = NULL;
    array_push(argv, python->path);
    array_push(argv, options && options->as_nobody ? scratch_copy(script) : script);
    do
        array_push(argv, *++script_argv);
    while (*script_argv);

    struct process *target = process_start(argv, options);
    process_wait_for(target, "ready\n");
    return target;
}
