/* Running the real binary. */
#include "support/pybpf.h"

#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.h"
#include "base/util.h"
#include "support/check.h"
#include "support/files.h"
#include "support/python.h"

const char *pybpf_path(void)
{
    return getenv("PYBPF") ?: BUILD_FOLDER "/pybpf";
}

bool pybpf_is_sanitized(void)
{
    return getenv("PYBPF_SANITIZED");
}

struct process *script_start(const char *script)
{
    static const char *const names[] = {"pybpf", "py-spy", "pyflame"};
    const char *links = scratch_path("links");
    if (mkdir(links, 0755) == 0)
        for (size_t i = 0; i < COUNT_OF(names); i++)
            cr_assert_eq(symlink(pybpf_path(), textf("%s/%s", links, names[i])), 0);
    struct process_options options = {
        .folder = scratch_folder(),
        .environment =
            ARGS(textf("PATH=%s:%s", links, getenv("PATH")), textf("TMPDIR=%s", scratch_folder()),
                 textf("PY=%s", python_default()->path)),
    };
    return process_start(ARGS("bash", "-o", "pipefail", "-c", script), &options);
}

/* Of " (3 mid-change, 7 overrun)". Gives what follows it. */
static const char *parse_causes(const char *at, struct summary *summary)
{
    while (*at && *at != ')') {
        char *cause;
        long count = strtol(at + strspn(at, " (,"), &cause, 10);
        if (text_starts_with(cause, " overrun"))
            summary->overrun = count;
        at = cause + strcspn(cause, ",)");
    }
    return at + (*at == ')');
}

struct summary summary_parse(const char *messages)
{
    struct summary summary = {0};
    int length = 0;
    for (const char *at = messages; !length && (at = strstr(at, "sampler ")); at++) {
        if (sscanf(at, "sampler %15[^,], %ld samples kept, %ld lost%n", summary.sampler,
                   &summary.kept, &summary.lost, &length) == 3 &&
            length) {
            const char *rest = at + length;
            if (rest[0] == ' ')
                rest = parse_causes(rest, &summary);
            if (sscanf(rest, ", %ld cut, %lf s of CPU", &summary.cut, &summary.cpu_seconds) == 2)
                return summary;
        }
    }
    cr_assert_fail("no summary line in:\n%.4000s", messages);
    return summary;
}

void assert_refused(const struct process *pybpf, int status, const char *part)
{
    assert_status(pybpf, status);
    assert_contains(pybpf->err, part);
    cr_assert(count_occurrences(pybpf->err, "\n") == 1, "not one line:\n%s", pybpf->err);
}

void wait_until_idle(const struct process *pybpf)
{
    const char *path = textf("/proc/%d/syscall", pybpf->pid);
    wait_until(strtol(file_read(path, NULL), NULL, 10) == SYS_ppoll);
}
