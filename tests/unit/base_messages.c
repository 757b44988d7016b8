/* Errors and log lines. */
#include <fcntl.h>

#include "base/log.h"
#include "support/test.h"

/* What `say` writes to standard error. */
static const char *said_by(void (*say)(void))
{
    const char *path = scratch_path("stderr");
    AUTO_CLOSE int original = dup(STDERR_FILENO);
    AUTO_CLOSE int file = creat(path, 0600);
    dup2(file, STDERR_FILENO);
    say();
    dup2(original, STDERR_FILENO);
    return file_read(path, NULL);
}

static void say_at_every_level(void)
{
    struct error err;
    error_set(&err, "bad\nname");
    error_remedy(&err, "rename it");
    log_error(&err);
    log_warning("w");
    log_progress("not on a terminal");
    log_info("i\033[2J");
    log_detail("d");
}

Test(base_error, gathers_context_cause_and_code)
{
    struct error err;
    cr_assert_not(error_set_errno(&err, ENOENT, "cannot open %s", "x"));
    cr_assert_not(error_remedy(&err, "create it"));
    cr_assert_not(error_prefix(&err, "process %d", 7));
    cr_assert_str_eq(err.cause, "process 7: cannot open x: No such file or directory");
    cr_assert_str_eq(err.remedy, "create it");
    cr_assert_eq(err.code, ENOENT);

    error_set(&err, "another");
    cr_assert(err.code == 0 && !err.remedy[0]);
}

Test(base_error, an_overlong_cause_is_cut)
{
    struct error err;
    error_set_errno(&err, EIO, "%5000s", "x");
    error_prefix(&err, "context");
    cr_assert_eq(strlen(err.cause), sizeof(err.cause) - 1);
    cr_assert(text_starts_with(err.cause, "context: "));
}

Test(base_log, each_message_is_one_plain_line_and_the_level_selects_them)
{
    const char *quiet = "pybpf: error: bad\\nname; rename it\n";
    const char *normal = textf("%spybpf: warning: w\npybpf: i\\x1b[2J\n", quiet);
    const char *verbose = textf("%spybpf: d\n", normal);
    const char *expected[] = {quiet, normal, verbose};
    for (int level = LOG_LEVEL_QUIET; level <= LOG_LEVEL_VERBOSE; level++) {
        log_set_level(level);
        const char *said = said_by(say_at_every_level);
        cr_assert_str_eq(said, expected[level - LOG_LEVEL_QUIET]);
    }
}
