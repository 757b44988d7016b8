/* `pybpf pyflame`, and the `pyflame` link: pyflame's flags, outputs and exit statuses.
 * Its letters and its rules clash with ours, so it has a table and a parser of its own. */
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <sys/utsname.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/util.h"
#include "cli/parse.h"
#include "dump/dump.h"
#include "formats/escape.h"
#include "run/caller.h"
#include "run/profiler.h"

#define LONGEST_SECONDS 1e9
#define HELP_COLUMN 25
#define FEW_TICKS 5

static bool parse_seconds(const char *text, double *seconds, struct error *err)
{
    char *end;
    *seconds = strtod(text, &end);
    if (end > text && !*end && fabs(*seconds) <= LONGEST_SECONDS)
        return true;
    error_set(err, "'%s' is not a number of seconds", text);
    return error_remedy(err, "write it like 30 or 0.01");
}

static bool parse_limit(void *field, const char *text, struct error *err)
{
    double seconds;
    if (!parse_seconds(text, &seconds, err))
        return false;
    *(uint64_t *)field = seconds < 0 ? NEVER : (uint64_t)(seconds * SECOND);
    return true;
}

static bool parse_interval(void *field, const char *text, struct error *err)
{
    double seconds;
    if (!parse_seconds(text, &seconds, err))
        return false;
    if (seconds < 1.0 / RATE_MAX || seconds > 1) {
        error_set(err, "cannot sample every %s seconds", text);
        return error_remedy(err, "give the time between samples, from %.5f to 1", 1.0 / RATE_MAX);
    }
    *(uint32_t *)field = lround(1 / seconds);
    return true;
}

static bool parse_abi(void *field, const char *text, struct error *err)
{
    size_t length = strlen(text);
    if (length < 2 || length > 3 || strspn(text, DIGITS) != length) {
        error_set(err, "'%s' is not an ABI", text);
        return error_remedy(err, "write it like 27, 36 or 312");
    }
    const char *minor = text_equal(text, "26") ? "7" : text + 1; /* pyflame's 26 covers 2.7 */
    AUTO_FREE char *version = xasprintf("%c.%s", text[0], minor);
    return value_parse(&python_version_value, field, version, err);
}

static bool parse_last_pid(void *field, const char *text, struct error *err)
{
    array_clear(*(pid_t **)field);
    return value_parse(&pid_list_value, field, text, err);
}

static const struct value_kind seconds_value = {.parse = parse_limit};
static const struct value_kind interval_value = {.parse = parse_interval};
static const struct value_kind abi_value = {.parse = parse_abi};
static const struct value_kind pid_value = {.parse = parse_last_pid};

static const struct option_spec table[] = {
    {"pid", 'p', 0, "PID", &pid_value, FIELD(session.targets.pids), "The process to profile"},
    {"trace", 't', 0, NULL, &switch_value, FIELD(pyflame.trace),
     "Launch the command that follows, and profile it to its end"},
    {"seconds", 's', 0, "SECONDS", &seconds_value, FIELD(session.duration),
     "How long to sample (default 1); negative is until it exits"},
    {"rate", 'r', 0, "SECONDS", &interval_value, FIELD(session.sampling.rate),
     "The time between samples (default 0.01)"},
    {"output", 'o', 0, "FILE", &text_value, FIELD(output),
     "Where to write (default standard output)"},
    {"exclude-idle", 'x', 0, NULL, &switch_value, FIELD(pyflame.exclude_idle),
     "Leave out the time in which no thread holds the GIL"},
    {"no-line-numbers", 'n', 0, NULL, &switch_value, FIELD(session.sampling.unwind.no_lines),
     "Give no line numbers"},
    {"threads", 0, 0, NULL, &switch_value, FIELD(pyflame.threads),
     "Sample every thread, running or not"},
    {"only", 0, 0, "IDENT", &text_value, FIELD(pyflame.only),
     "With --threads, keep only the thread with this ident"},
    {"dump", 'd', 0, NULL, &switch_value, FIELD(pyflame.dump), "Print every thread's stack once"},
    {"flamechart", 0, 0, NULL, &switch_value, FIELD(pyflame.flamechart),
     "Print each sample with its time"},
    {"abi", 0, 0, "N", &abi_value, FIELD(session.targets.python_version),
     "The target's Python, such as 27, 36 or 312, when detection fails"},
    {"version", 'v', 0, NULL, &switch_value, FIELD(pyflame.version), "Print the version"},
    {"help", 'h', 0, NULL, &switch_value, FIELD(help), "Print this help"},
};

void pyflame_print_help(FILE *out)
{
    fputs("Usage: pyflame [OPTIONS] -p PID\n"
          "       pyflame [OPTIONS] -t COMMAND...\n\nOptions:\n",
          out);
    for (size_t i = 0; i < COUNT_OF(table); i++)
        help_print_option(&table[i], HELP_COLUMN, out);
}

static int code_of(size_t index)
{
    return table[index].letter ?: FIRST_LONG_CODE + (int)index;
}

static bool take_flag(struct options *options, int code, const char *word, struct error *err)
{
    if (code == ':')
        return error_set(err, "%s needs a value", word);
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (code_of(i) == (code == WORD_CODE ? 'p' : code) &&
            !value_parse(table[i].kind, (char *)options + table[i].offset, optarg, err))
            return false;
    if (code == '?')
        log_warning("ignoring %s, which is not an option", word);
    if (code == WORD_CODE)
        log_warning("a pid without -p is deprecated; write -p %s", optarg);
    return true;
}

static bool read_flags(struct options *options, int argc, char **argv, struct error *err)
{
    struct option long_options[COUNT_OF(table) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(table); i++)
        long_options[i] = (struct option){table[i].name, table[i].value != NULL, NULL, code_of(i)};
    optind = 0;
    while (!options->pyflame.trace) {
        const char *word = argv[optind ?: 1];
        int code = getopt_long(argc, argv, "-:p:ts:r:o:xndvh", long_options, NULL);
        if (code == -1)
            return true;
        if (!take_flag(options, code, word, err))
            return false;
    }
    options_take_words(options, argv + optind + (optind < argc && text_equal(argv[optind], "--")));
    options->session.duration = NEVER;
    return true;
}

static bool check_flags(const struct options *options, struct error *err)
{
    if (options->pyflame.trace && (options->pyflame.dump || options->session.targets.pids))
        return error_set(err, "-t does not go with %s", options->pyflame.dump ? "-d" : "-p");
    if (options->pyflame.trace && !array_length(options->words))
        return error_set(err, "-t needs a command");
    if (!options->pyflame.trace && !options->session.targets.pids)
        return error_set(err, "there is nothing to profile");
    if (options->pyflame.only && !options->pyflame.threads && !options->pyflame.dump)
        return error_set(err, "--only needs --threads");
    return true;
}

static bool configure(struct options *options, struct error *err)
{
    struct sampler_options *sampling = &options->session.sampling;
    options->format =
        options->pyflame.flamechart && !options->pyflame.dump ? &pyflame_chart : &pyflame_folded;
    if (!options->pyflame.dump) {
        sampling->idle = options->pyflame.threads;
        sampling->gil_only = !options->pyflame.threads;
        if (options->pyflame.only)
            array_push(sampling->threads, options->pyflame.only);
    }
    return check_flags(options, err) && configure_session(options, err);
}

bool pyflame_parse(struct options *options, int argc, char **argv, struct error *err)
{
    *options = (struct options){
        .output = "-",
        .session.duration = SECOND,
        .session.ignores_command_status = true,
        .session.sampling.python_only = true,
        .session.sampling.ignores_deaths = true,
        .session.sampling.unwind = {.keep_importlib = true,
                                    .full_filenames = true,
                                    .verbatim_files = true,
                                    .bare_names = true},
    };
    if (read_flags(options, argc, argv, err) &&
        (options->help || options->pyflame.version || configure(options, err)))
        return true;
    return *err->remedy ? false : error_remedy(err, "see 'pyflame --help'");
}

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
        put_line(text, out);
    }
}

static bool dump_threads(const struct options *options, struct output *output, struct error *err)
{
    const struct sampler_options *sampling = &options->session.sampling;
    struct dump_request request = {&options->session.targets,
                                   &sampling->unwind,
                                   sampling->choice,
                                   sampling->allow_unsafe_kernel,
                                   0,
                                   .tasks = TASKS_IGNORED};
    AUTO(dump_deinit) struct dump dump = {0};
    if (!dump_take(&dump, &request, err))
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

/* pyflame has no closing line, so the few ticks of an interpreter's start are not worth one. */
static bool lacks_much(const struct profiler *profiler)
{
    struct sampler_status status = sampler_status(session_sampler(profiler->session));
    uint64_t lacking = losses_lost(&status.losses) + shortfall_left_out(status.shortfall);
    return lacking > MAX(FEW_TICKS, status.kept / 20);
}

static int sample_threads(struct profiler *profiler, const struct options *options)
{
    struct error err;
    if (!profiler_start(profiler, profile_sink(profiler->profile), &err))
        return command_failed(&err);
    while (profiler_advance(profiler, NEVER))
        continue;
    struct format_options how = {.show_idle =
                                     !options->pyflame.exclude_idle && !options->pyflame.threads};
    if (profiler_stop(profiler) && profiler_write(profiler, options->format, &how) &&
        lacks_much(profiler))
        session_log_summary(profiler->session);
    return profiler_finish(profiler);
}

int pyflame_run(const struct options *options)
{
    if (options->help || options->pyflame.version) {
        options->help ? pyflame_print_help(stdout) : print_version();
        return STATUS_OK;
    }
    struct error err;
    AUTO(profiler_deinit)
    struct profiler profiler = {&options->session, .profile = profile_create()};
    if (!profiler_open(&profiler, options->output, options->format, &err))
        return command_failed(&err);
    if (options->pyflame.dump)
        return dump_threads(options, profiler.output, &err) ? STATUS_OK : command_failed(&err);
    return sample_threads(&profiler, options);
}
