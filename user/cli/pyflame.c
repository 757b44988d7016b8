/* `pybpf pyflame`, and the `pyflame` link: pyflame's flags, outputs and exit statuses. */
#include "formats/pyflame.h"

#include <inttypes.h>
#include <sys/utsname.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/configure.h"
#include "cli/pyflame_flags.h"
#include "dump/dump.h"
#include "run/caller.h"
#include "run/result.h"
#include "run/session.h"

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
    const struct pyflame_flags *flags;
    const struct profile *profile;
};

static bool put_samples(const void *context, FILE *out, struct error *err)
{
    const struct samples *samples = context;
    bool show_idle = !samples->flags->exclude_idle && !samples->flags->threads;
    if (samples->flags->flamechart)
        return pyflame_write_chart(samples->profile, show_idle, out, err);
    pyflame_write_folded(samples->profile, show_idle, out);
    return true;
}

static bool write_samples(const struct pyflame_flags *flags, const struct profile *profile,
                          struct output *output, struct error *err)
{
    struct samples samples = {flags, profile};
    return result_write(output, "txt", (struct writer){put_samples, &samples}, err) &&
           profile_check_timeline(profile, err);
}

static int sample_threads(const struct pyflame_flags *flags, struct job_streams streams,
                          struct output *output)
{
    struct error err;
    AUTO(profile_destroyp) struct profile *profile = profile_create();
    if (flags->flamechart && !profile_keep_timeline(profile, &err))
        return command_failed(&err);
    AUTO(session_destroyp)
    struct session *session = session_start(&flags->options.session, streams, profile,
                                            SINKS(profile_sink(profile)), &err);
    if (!session)
        return command_failed(&err);

    /* A chart is in order of time only if sleeping threads are accounted for at every tick. */
    bool each_tick = flags->flamechart && flags->threads;
    uint64_t period = SECOND / flags->options.session.sampling.rate;
    while (!session_is_over(session_run(session, each_tick ? clock_now() + period : NEVER, -1)))
        continue;
    bool ok = session_stop(session, &err) && write_samples(flags, profile, output, &err);
    int status = ok ? STATUS_OK : command_failed(&err);
    session_finish(session, status); /* pyflame does not pass on its command's status */
    return status;
}

int pyflame_run(int argc, char **argv)
{
    struct error err;
    AUTO(pyflame_flags_deinit) struct pyflame_flags flags;
    pyflame_flags_init(&flags, argc, argv);
    if (!pyflame_flags_parse(&flags, &err))
        return command_failed(&err);
    if (flags.options.help || flags.version) {
        flags.options.help ? pyflame_print_help(stdout) : print_version();
        return STATUS_OK;
    }
    if (!configure_session(&flags.options, &err))
        return command_failed(&err);
    struct job_streams streams = {0};
    AUTO(output_destroyp)
    struct output *output =
        result_open(&flags.options.session.launch, &streams, flags.options.output, NULL, &err);
    if (!output)
        return command_failed(&err);
    if (flags.dump)
        return dump_threads(&flags.options, output, &err) ? STATUS_OK : command_failed(&err);
    return sample_threads(&flags, streams, output);
}
