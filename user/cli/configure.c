#include "cli/configure.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/util.h"
#include "cli/selection.h"
#include "store/sides.h"

/* A thread's turn with a contended GIL lasts 5 ms, and each should be seen. */
#define GIL_RATE_DEFAULT 500
#define DEFAULT_WINDOW (60 * SECOND)
#define SHORTEST_WINDOW (100 * MILLISECOND)

static bool refuse(struct error *err, const char *cause, const char *remedy)
{
    error_set(err, "%s", cause);
    return error_remedy(err, "%s", remedy);
}

static bool check_target(const struct options *options, struct error *err)
{
    int kinds = (options->session.targets.pids != NULL) + (array_length(options->words) > 0) +
                target_spec_is_wide(&options->session.targets);
    if (!kinds)
        return refuse(err, "there is no target", "give -p PID, a command to launch, or --all");
    /* py-spy lets the pid win. */
    if (kinds > 1 && !options->as_py_spy)
        return refuse(err, "there are two kinds of target",
                      "give only one of -p, a command, and --all with its filters");
    return true;
}

static void imply_frames(struct unwind_options *unwind)
{
    unwind->native |= unwind->native_all || unwind->keep_cpython_evals;
}

bool configure_session(struct options *options, struct error *err)
{
    struct session_config *session = &options->session;
    struct sampler_options *sampling = &session->sampling;
    if (!check_target(options, err))
        return false;
    if (sampling->unwind.function_lines && sampling->unwind.no_lines)
        return refuse(err, "--function and --nolineno conflict", "keep one");
    if (options->blocking && options->nonblocking)
        return refuse(err, "--blocking and --nonblocking conflict", "keep one");
    if (options->blocking && sampling->choice == SAMPLER_BPF)
        return refuse(err, "--blocking and --sampler bpf conflict", "keep one");
    if (options->blocking)
        sampling->choice = SAMPLER_PTRACE;
    if (session->targets.pids && array_length(options->words))
        array_clear(options->words);
    session->launch.command = options->words;
    session->kill |= options->as_py_spy;
    session->ignores_command_status = options->as_py_spy;
    sampling->rate = sampling->rate ?: RATE_DEFAULT;
    sampling->idle |= sampling->states;
    imply_frames(&sampling->unwind);
    return true;
}

static bool check_source_option(const struct options *options, const struct format *format,
                                struct error *err)
{
    if (!options->source || format == format_named("html"))
        return true;
    error_set(err, "only a web page can hold source code");
    return error_remedy(err, "add -f html, or leave out --source");
}

static bool configure_store(struct options *options, struct error *err)
{
    struct store_config *store = &options->store;
    if (!store->path) {
        error_set(err, "--every, --keep, --max-size and --push need a store");
        return error_remedy(err, "add --store DIR");
    }
    if (options->output || options->format) {
        error_set(err, "--store takes the place of -o and -f");
        return error_remedy(err, "write other formats from the store with `pybpf report`");
    }
    if (store->every && store->every < SHORTEST_WINDOW)
        return error_set(err, "--every must be at least 0.1s");
    if (!store->every && options->session.duration == NEVER)
        store->every = DEFAULT_WINDOW;
    options->session.sampling.keep_threads = options->session.sampling.thread_frames;
    store->credentials = options->selection.credentials;
    options->session.launch.hides_credentials = store->push;
    uint64_t window = MIN(store->every ?: NEVER, options->session.duration);
    if (store->retention.age && store->retention.age <= window) {
        error_set(err, "--keep would delete each window as soon as it is written");
        return error_remedy(err, "keep them for longer, or shorten them with --every");
    }
    return true;
}

bool configure_record(struct options *options, struct error *err)
{
    const struct store_config *store = &options->store;
    const struct format *implied =
        options->output && !options->as_py_spy ? format_for_path(options->output) : NULL;
    const struct format *format = options->format ?: implied ?: format_at(0);
    if (!configure_session(options, err) || !check_source_option(options, format, err))
        return false;
    if (store->path || store->every || store->retention.age || store->retention.size || store->push)
        return configure_store(options, err);
    options->format = format;
    options->session.sampling.keep_threads = format->timeline;
    options->session.sampling.process_frames = options->session.targets.subprocesses;
    return true;
}

static bool configure_top_output(struct options *options, struct error *err)
{
    if (!options->format && options->output)
        options->format = format_for_path(options->output);
    options->format = options->format ?: format_at(0);
    if (options->format->timeline) {
        error_set(err, "top keeps no timeline, which %s needs", options->format->name);
        return error_remedy(err, "choose flamegraph, raw, pprof or text, or use 'pybpf record'");
    }
    return true;
}

bool configure_top(struct options *options, struct error *err)
{
    struct sampler_options *sampling = &options->session.sampling;
    if (!configure_session(options, err) || !configure_top_output(options, err))
        return false;
    options->top.delay = options->top.delay ?: SECOND;
    /* The header and the threads need every state, so -g and -i only choose what is counted. */
    options->top.scope = sampling->gil_only ? SCOPE_GIL
                         : sampling->idle   ? SCOPE_ALL
                                            : SCOPE_RUNNING;
    sampling->gil_only = false;
    sampling->idle = sampling->states = sampling->keep_threads = sampling->process_frames = true;
    sampling->tell_gils_apart = true;
    return true;
}

bool configure_gil(struct options *options, struct error *err)
{
    struct sampler_options *sampling = &options->session.sampling;
    sampling->rate = sampling->rate ?: GIL_RATE_DEFAULT;
    sampling->idle = sampling->keep_threads = true;
    sampling->tell_gils_apart = sampling->time_gil_waits = true;
    sampling->process_frames = options->session.targets.subprocesses;
    return configure_session(options, err);
}

bool configure_serve(struct options *options, struct error *err)
{
    struct selection *selection = &options->selection;
    bool has_target = options->session.targets.pids ||
                      target_spec_is_wide(&options->session.targets) ||
                      array_length(options->words);
    if (options->from && has_target) {
        error_set(err, "serve shows a running process or stored profiles, not both");
        return error_remedy(err, "put --from before each source");
    }
    if (!options->from &&
        (selection->since || selection->until || selection->where || selection->group_by))
        return error_set(err, "--since, --until, --where and --group-by need --from");
    selection->keep_labels = selection->keep_times = true;
    options->session.sampling.keep_threads = true;
    options->session.sampling.process_frames = options->session.targets.subprocesses;
    return selection_check(selection, err) &&
           web_address_parse(options->listen ?: "0", &options->address, err) &&
           (options->from || configure_session(options, err));
}

bool configure_dump(struct options *options, struct error *err)
{
    const struct target_spec *targets = &options->session.targets;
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
    if (options->core &&
        (has_target || targets->subprocesses || options->session.sampling.unwind.kernel)) {
        error_set(err, "--core takes no live process, subprocesses or kernel frames");
        return error_remedy(err, "leave out one or the other");
    }
    imply_frames(&options->session.sampling.unwind);
    return options->core || configure_session(options, err);
}

bool configure_ps(struct options *options, struct error *err)
{
    options->session.targets.all = true;
    if (!array_length(options->words))
        return true;
    error_set(err, "ps takes no '%s'", options->words[0]);
    return error_remedy(err, "choose processes with --match, --cgroup or --container");
}

bool configure_doctor(struct options *options, struct error *err)
{
    if (!array_length(options->words))
        return true;
    error_set(err, "doctor takes no argument such as '%s'", options->words[0]);
    return error_remedy(err, "name a process with --pid");
}

bool configure_report(struct options *options, struct error *err)
{
    options->output = options->output ?: "-";
    options->format = options->format ?: format_for_path(options->output) ?: format_named("text");
    const struct format *format = options->format;
    if (!array_length(options->words)) {
        error_set(err, "there is nothing to report on");
        return error_remedy(err, "name a pprof or folded file, a store or a ClickHouse URL");
    }
    bool is_html = text_equal(format->name, "html");
    if (!format_suits_stored(format)) {
        error_set(err, "%s needs each sample's time, which stored profiles lack", format->name);
        return error_remedy(err, "choose another format, or give this one to `pybpf record`");
    }
    options->selection.keep_provenance = text_equal(format->name, "pprof");
    options->selection.keep_labels = is_html || options->selection.keep_provenance;
    options->selection.keep_times = is_html;
    return check_source_option(options, format, err) && selection_check(&options->selection, err);
}

bool configure_diff(struct options *options, struct error *err)
{
    options->output = options->output ?: "-";
    if (array_length(options->words) != SIDES) {
        error_set(err, "diff compares two sources, and was given %zu",
                  array_length(options->words));
        return error_remedy(err, "put each side's files into a folder");
    }
    if (options->json && options->diff.format && !text_equal(options->diff.format, "json"))
        return error_set(err, "--json and -f %s ask for different formats", options->diff.format);
    return sides_check_options(options, err);
}

bool configure_push(struct options *options, struct error *err)
{
    if (array_length(options->words) != 2 || server_is_url(options->words[0]))
        return error_set(err, "push takes a store's directory and then a server's URL");
    options->store.path = options->words[0];
    options->store.push = options->words[1];
    options->store.credentials = options->selection.credentials;
    return true;
}
