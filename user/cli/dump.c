/* `pybpf dump`: every thread's stack, now. */
#include <sys/ioctl.h>

#include "base/array.h"
#include "base/log.h"
#include "base/util.h"
#include "cli/commands.h"
#include "formats/dump_output.h"
#include "run/session.h"

/* Each -l allows a value this many more characters. */
#define VALUE_BUDGET 128
#define VALUE_BUDGET_MAX 8192
#define WIDTH_OF_A_PIPE 80

static bool settle_options(struct options *options, struct error *err)
{
    const struct target_spec *targets = &options->targets;
    bool has_target = array_length(targets->pids) > 0 || target_spec_is_wide(targets);
    if (array_length(options->words) > 0) {
        error_set(err, "dump does not launch commands, and '%s' is not an option",
                  options->words[0]);
        return error_remedy(err, "start the program, then give its --pid");
    }
    if (!options->core && !has_target) {
        error_set(err, "nothing to dump");
        return error_remedy(err, "give --pid PID, --all or --core FILE");
    }
    if (options->core && (has_target || targets->subprocesses || options->sampling.unwind.kernel)) {
        error_set(err, "--core takes no live process, subprocesses or kernel frames");
        return error_remedy(err, "leave out one or the other");
    }
    if (!options->core)
        return session_settle_options(options, err);
    struct sampler_options *sampling = &options->sampling;
    sampling->unwind.native |= sampling->unwind.native_all || sampling->unwind.keep_cpython_evals;
    return true;
}

static struct dump_style choose_style(const struct options *options)
{
    struct winsize window;
    bool has_width = ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0;
    return (struct dump_style){
        .grouped = options->group,
        .locals = options->locals > 0,
        .bare_names = options->sampling.unwind.bare_names,
        .as_py_spy = options->as_py_spy,
        .colour = stream_wants_colour(stdout),
        .width = has_width ? window.ws_col : WIDTH_OF_A_PIPE,
    };
}

int dump_run(struct options *options)
{
    struct error err;
    if (!settle_options(options, &err))
        return command_misused(&err);
    struct dump_request request = {
        .targets = &options->targets,
        .sampling = &options->sampling,
        .value_budget = MIN((size_t)options->locals * VALUE_BUDGET, VALUE_BUDGET_MAX),
    };
    AUTO(dump_deinit) struct dump dump = {0};
    bool taken = options->core ? dump_read_core(&dump, options->core, &request, &err)
                               : dump_take(&dump, &request, &err);
    if (!taken)
        return command_failed(&err);
    struct dump_style style = choose_style(options);
    (options->json ? dump_write_json : dump_write_text)(&dump, &style, stdout);
    array_each(problem, dump.problems)
        log_error(problem);
    return dump.incomplete ? STATUS_FAILED : STATUS_OK;
}
