/* `pybpf dump`: every thread's stack, now. */
#include <stdio_ext.h>
#include <sys/ioctl.h>

#include "base/array.h"
#include "base/log.h"
#include "base/util.h"
#include "cli/commands.h"
#include "formats/dump_output.h"

/* Each -l allows a value this many more characters. */
#define VALUE_BUDGET 128
#define VALUE_BUDGET_MAX 8192
#define WIDTH_OF_A_PIPE 80

static struct dump_style choose_style(const struct options *options)
{
    struct winsize window;
    bool has_width = ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0;
    return (struct dump_style){
        .grouped = options->group,
        .locals = options->locals > 0,
        .bare_names = options->session.sampling.unwind.bare_names,
        .terse = options->terse_dump,
        .colour = stream_wants_colour(stdout),
        .width = has_width ? window.ws_col : WIDTH_OF_A_PIPE,
    };
}

int dump_run(const struct options *options)
{
    struct error err;
    const struct sampler_options *sampling = &options->session.sampling;
    struct dump_request request = {
        .targets = &options->session.targets,
        .unwind = &sampling->unwind,
        .choice = sampling->choice,
        .allow_unsafe_kernel = sampling->allow_unsafe_kernel,
        .value_budget = MIN((size_t)options->locals * VALUE_BUDGET, VALUE_BUDGET_MAX),
    };
    AUTO(dump_deinit) struct dump dump = {0};
    bool taken = options->core ? dump_read_core(&dump, options->core, &request, &err)
                               : dump_take(&dump, &request, &err);
    if (!taken)
        return command_failed(&err);
    struct dump_style style = choose_style(options);
    __fsetlocking(stdout, FSETLOCKING_BYCALLER); /* no worker prints */
    (options->json ? dump_write_json : dump_write_text)(&dump, &style, stdout);
    array_each(problem, dump.problems)
        log_error(problem);
    return dump.incomplete ? STATUS_FAILED : STATUS_OK;
}
