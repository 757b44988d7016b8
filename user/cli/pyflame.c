/* `pybpf pyflame`, and the `pyflame` link: pyflame's flags, outputs and exit statuses. */
#include "formats/pyflame.h"

#include <inttypes.h>
#include <sys/utsname.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/commands.h"
#include "dump/dump.h"
#include "run/caller.h"
#include "run/profiler.h"

static void print_version(void)
{
    struct utsname system;
    uname(&system);
    printf("pyflame 1.6 linux-gnu %s (ABI list: 26 36) (pybpf " PYBPF_VERSION ")\n",
           system.machine);
}

static void put_thread(const struct dump_thread *thread, FILE *out)
{
    fprintf(out, "%" PRIu64 "%s:\n", thread->ident, thread->owns_gil ? "*" : "");
    array_each(frame, thread->frames) {
        AUTO_FREE char *text =
            xasprintf("%s:%s:%" PRIu32, frame->filename, frame->name, frame->line);
        text_put_printable(text, out);
        fputc('\n', out);
    }
}

static bool dump_threads(const struct options *options, struct output *output, struct error *err)
{
    AUTO(dump_deinit) struct dump dump = {0};
    if (!dump_take(&dump,
                   &(struct dump_request){&options->session.targets, &options->session.sampling, 0},
                   err))
        return false;
    const char *separator = "";
    array_each(thread, dump.processes[0].threads) {
        if (thread->caveat)
            log_warning("thread %" PRIu64 ": %s", thread->ident, thread->caveat);
        if (!array_length(thread->frames))
            continue;
        fputs(separator, output_stream(output));
        put_thread(thread, output_stream(output));
        separator = "\n";
    }
    return caller_commit_output(output, err);
}

struct samples {
    const struct options *options;
    const struct profile *profile;
};

static bool put_samples(const void *context, FILE *out, struct error *err)
{
    const struct samples *samples = context;
    const struct options *options = samples->options;
    bool show_idle = !options->pyflame.exclude_idle && !options->pyflame.threads;
    if (options->pyflame.flamechart)
        return pyflame_write_chart(samples->profile, show_idle, out, err);
    pyflame_write_folded(samples->profile, show_idle, out);
    return true;
}

static int sample_threads(struct profiler *profiler, const struct options *options)
{
    struct error err;
    struct profile *profile = profiler->profile;
    if ((options->pyflame.flamechart && !profile_keep_timeline(profile, &err)) ||
        !profiler_start(profiler, profile_sink(profile), &err))
        return command_failed(&err);
    /* A chart is in order of time only if sleeping threads are accounted for at every tick. */
    bool each_tick = options->pyflame.flamechart && options->pyflame.threads;
    uint64_t period = SECOND / options->session.sampling.rate;
    while (profiler_advance(profiler, each_tick ? clock_now() + period : NEVER))
        continue;
    struct writer writer = {put_samples, &(struct samples){options, profile}};
    if (profiler_stop(profiler) && (!result_write(profiler->output, "txt", writer, &err) ||
                                    (!profiler->status && !profile_check_timeline(profile, &err))))
        profiler_fail(profiler, &err);
    return profiler_finish(profiler);
}

int pyflame_run(const struct options *options)
{
    if (options->help || options->pyflame.version) {
        options->help ? pyflame_print_help(stdout) : print_version();
        return STATUS_OK;
    }
    struct error err;
    AUTO(profiler_deinit) struct profiler profiler;
    profiler_init(&profiler, &options->session);
    profiler.output =
        result_open(&options->session.launch, &profiler.streams, options->output, NULL, &err);
    if (!profiler.output)
        return command_failed(&err);
    if (options->pyflame.dump)
        return dump_threads(options, profiler.output, &err) ? STATUS_OK : command_failed(&err);
    return sample_threads(&profiler, options);
}
