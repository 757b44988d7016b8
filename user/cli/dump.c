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
#define OUTPUT_BUFFER (64 * KIB)

static struct dump_style choose_style(const struct options *options)
{
    struct winsize window;
    bool has_width = ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0;
    return (struct dump_style){
        .grouped = options->group,
        .locals = options->locals > 0,
        .tasks = options->session.sampling.tasks,
        .bare_names = options->session.sampling.unwind.bare_names,
        .terse = options->terse_dump,
        .colour = stream_wants_colour(stdout),
        .width = has_width ? window.ws_col : WIDTH_OF_A_PIPE,
    };
}

static enum dump_task_choice choose_tasks(const struct options *options)
{
    if (options->session.sampling.tasks)
        return TASKS_LISTED;
    return options->terse_dump || !log_enabled(LOG_LEVEL_NORMAL) ? TASKS_IGNORED : TASKS_NOTICED;
}

static void point_to_tasks(const struct dump *dump)
{
    bool asyncio = false, greenlets = false;
    size_t count = 0;
    pid_t pid = 0;
    array_each(process, dump->processes) {
        if (!process->tasks.has_asyncio && !process->tasks.has_greenlets)
            continue;
        asyncio |= process->tasks.has_asyncio;
        greenlets |= process->tasks.has_greenlets;
        pid = process->pid;
        count++;
    }
    const char *what = !greenlets ? "asyncio tasks"
                       : asyncio  ? "asyncio tasks and greenlets"
                                  : "greenlets";
    if (count == 1)
        log_info("process %d has %s; add --tasks to see them", pid, what);
    else if (count)
        log_info("%zu processes have %s; add --tasks to see them", count, what);
}

static void explain_missing_tasks(const struct dump *dump)
{
    size_t unproved = 0, unreadable = 0;
    bool is_refused = false;
    array_each(process, dump->processes) {
        unproved += process->tasks.unproved;
        unreadable += process->tasks.unreadable;
        is_refused |= process->tasks.is_refused;
    }
    if (unproved || unreadable)
        log_warning("tasks are left out: %zu kept moving, and %zu could not be read", unproved,
                    unreadable);
    else if (!dump->task_count && !is_refused)
        log_info("there are no asyncio tasks or greenlets");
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
        .omits_attributes = options->terse_dump,
        .tasks = choose_tasks(options),
        .explains_waits = !options->terse_dump,
        .ranks_waits = options->group,
    };
    AUTO(dump_deinit) struct dump dump = {0};
    bool taken = options->core ? dump_read_core(&dump, options->core, &request, &err)
                               : dump_take(&dump, &request, &err);
    if (!taken)
        return command_failed(&err);
    struct dump_style style = choose_style(options);
    static char buffer[OUTPUT_BUFFER];
    setvbuf(stdout, buffer, _IOFBF, sizeof(buffer));
    __fsetlocking(stdout, FSETLOCKING_BYCALLER); /* no worker prints */
    (options->json ? dump_write_json : dump_write_text)(&dump, &style, stdout);
    fflush(stdout); /* so that messages follow it in a shared pipe */
    (style.tasks ? explain_missing_tasks : point_to_tasks)(&dump);
    /* Scripts that dump without privilege have no use for this. */
    if (dump.lacks_lengths && (isatty(STDERR_FILENO) || options->group))
        log_info("how long each wait has lasted is unknown without BPF; see 'pybpf doctor'");
    array_each(problem, dump.problems)
        log_error(problem);
    return dump.incomplete ? STATUS_FAILED : STATUS_OK;
}
