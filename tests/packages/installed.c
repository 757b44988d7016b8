#include "packages/installed.h"

#include <glob.h>
#include <stdlib.h>

const char *output_of(const struct process *command)
{
    assert_status(command, 0);
    return command->out;
}

const char *built_package(const char *ending)
{
    AUTO(globfree) glob_t found;
    glob(textf(BUILD_FOLDER "/dist/pybpf?" PYBPF_VERSION "[-_]*%s", ending), 0, NULL, &found);
    cr_assert_eq(found.gl_pathc, 1, "not one %s in build/dist", ending);
    return textf("%s", found.gl_pathv[0]);
}

void assert_installed(const char *prefix)
{
    require_bpf();
    setenv("PYBPF", textf("%s/bin/pybpf", prefix), true);
    struct process *target = START_TARGET(python_default(), "record/busy.py", "0.2");
    assert_sampled(RECORD(target, "--nolineno"), "^<module>;work;burn$", 20);

    assert_contains(SUCCEED("man", "-M", textf("%s/share/man", prefix), "pybpf"), "--nolineno");
    const char *completions = textf("%s/share/bash-completion/completions/pybpf", prefix);
    cr_assert_str_eq(file_read(completions, NULL), RUN_PYBPF("completions", "bash")->out);
}

void assert_no_links(const char *prefix)
{
    cr_assert(!file_exists(textf("%s/bin/py-spy", prefix)));
    cr_assert(!file_exists(textf("%s/bin/pyflame", prefix)));
}
