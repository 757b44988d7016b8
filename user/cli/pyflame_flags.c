/* pyflame's command line. */
#include "cli/pyflame_flags.h"

#include <getopt.h>
#include <math.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/util.h"
#include "cli/parse.h"
#include "cli/values.h"

#define LONGEST_SECONDS 1e9
#define WORD_CODE 1

enum long_only {
    FLAG_ABI = 256,
    FLAG_FLAMECHART,
    FLAG_ONLY,
    FLAG_THREADS,
};

static const struct {
    const char *name;
    int code;
    const char *value;
    const char *help;
} table[] = {
    {"pid", 'p', "PID", "The process to profile"},
    {"trace", 't', NULL, "Launch the command that follows, and profile it to its end"},
    {"seconds", 's', "SECONDS", "How long to sample (default 1); negative is until it exits"},
    {"rate", 'r', "SECONDS", "The time between samples (default 0.01)"},
    {"output", 'o', "FILE", "Where to write (default standard output)"},
    {"exclude-idle", 'x', NULL, "Leave out the time in which no thread holds the GIL"},
    {"no-line-numbers", 'n', NULL, "Give no line numbers"},
    {"threads", FLAG_THREADS, NULL, "Sample every thread, running or not"},
    {"only", FLAG_ONLY, "IDENT", "With --threads, keep only the thread with this ident"},
    {"dump", 'd', NULL, "Print every thread's stack once"},
    {"flamechart", FLAG_FLAMECHART, NULL, "Print each sample with its time"},
    {"abi", FLAG_ABI, "N", "The target's Python, such as 27, 36 or 312, when detection fails"},
    {"version", 'v', NULL, "Print the version"},
    {"help", 'h', NULL, "Print this help"},
};

void pyflame_print_help(FILE *out)
{
    fputs("Usage: pyflame [OPTIONS] -p PID\n"
          "       pyflame [OPTIONS] -t COMMAND...\n\nOptions:\n",
          out);
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        AUTO_FREE char *flag = xasprintf("--%s %s", table[i].name, table[i].value ?: "");
        if (table[i].code < FLAG_ABI)
            fprintf(out, "  -%c, %-19s %s\n", table[i].code, flag, table[i].help);
        else
            fprintf(out, "      %-19s %s\n", flag, table[i].help);
    }
}

void pyflame_flags_init(struct pyflame_flags *flags, int argc, char **argv)
{
    *flags = (struct pyflame_flags){0};
    options_init(&flags->options, argc, argv);
    flags->options.session.duration = SECOND;
    flags->options.output = "-";
    flags->options.session.sampling.unwind =
        (struct unwind_options){.full_filenames = true, .bare_names = true};
}

void pyflame_flags_deinit(struct pyflame_flags *flags)
{
    options_deinit(&flags->options);
}

static bool parse_seconds(const char *text, double *seconds, struct error *err)
{
    char *end;
    *seconds = strtod(text, &end);
    if (end > text && !*end && fabs(*seconds) <= LONGEST_SECONDS)
        return true;
    error_set(err, "'%s' is not a number of seconds", text);
    return error_remedy(err, "write it like 30 or 0.01");
}

static bool set_duration(struct options *options, const char *text, struct error *err)
{
    double seconds;
    if (!parse_seconds(text, &seconds, err))
        return false;
    options->session.duration = seconds < 0 ? NEVER : (uint64_t)(seconds * SECOND);
    return true;
}

static bool set_interval(struct options *options, const char *text, struct error *err)
{
    double seconds;
    if (!parse_seconds(text, &seconds, err))
        return false;
    if (seconds < 1.0 / RATE_MAX || seconds > 1) {
        error_set(err, "cannot sample every %s seconds", text);
        return error_remedy(err, "give the time between samples, from %.5f to 1", 1.0 / RATE_MAX);
    }
    options->session.sampling.rate = lround(1 / seconds);
    return true;
}

static bool set_abi(struct options *options, const char *text, struct error *err)
{
    size_t length = strlen(text);
    if (length < 2 || length > 3 || strspn(text, "0123456789") != length) {
        error_set(err, "'%s' is not an ABI", text);
        return error_remedy(err, "write it like 27, 36 or 312");
    }
    const char *minor = text_equal(text, "26") ? "7" : text + 1; /* pyflame's 26 covers 2.7 */
    AUTO_FREE char *version = xasprintf("%c.%s", text[0], minor);
    return python_version_value.parse(&options->session.targets.python_version, version, err);
}

static bool set_value(struct pyflame_flags *flags, int code, const char *text, struct error *err)
{
    struct options *options = &flags->options;
    switch (code) {
    case WORD_CODE:
    case 'p':
        array_clear(options->session.targets.pids);
        return pid_list_value.parse(&options->session.targets.pids, text, err);
    case 's':
        return set_duration(options, text, err);
    case 'r':
        return set_interval(options, text, err);
    case 'o':
        return text_value.parse(&options->output, text, err);
    case FLAG_ONLY:
        return text_value.parse(&flags->only, text, err);
    case FLAG_ABI:
        return set_abi(options, text, err);
    default:
        return true;
    }
}

static void set_switch(struct pyflame_flags *flags, int code)
{
    flags->trace |= code == 't';
    flags->exclude_idle |= code == 'x';
    flags->options.session.sampling.unwind.no_lines |= code == 'n';
    flags->threads |= code == FLAG_THREADS;
    flags->dump |= code == 'd';
    flags->flamechart |= code == FLAG_FLAMECHART;
    flags->version |= code == 'v';
    flags->options.help |= code == 'h';
}

static void take_command(struct options *options, int first)
{
    first += first < options->argc && text_equal(options->argv[first], "--");
    for (int i = first; i <= options->argc; i++)
        array_push(options->words, options->argv[i]);
    (void)array_pop(options->words); /* the NULL stays past the end */
}

static bool read_flags(struct pyflame_flags *flags, struct error *err)
{
    struct options *options = &flags->options;
    struct option long_options[COUNT_OF(table) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(table); i++)
        long_options[i] =
            (struct option){table[i].name, table[i].value != NULL, NULL, table[i].code};
    optind = 0;
    while (!flags->trace) {
        const char *word = options->argv[optind ?: 1];
        int code =
            getopt_long(options->argc, options->argv, "-:p:ts:r:o:xndvh", long_options, NULL);
        if (code == -1)
            return true;
        if (code == ':')
            return error_set(err, "%s needs a value", word);
        if (!set_value(flags, code, optarg, err))
            return false;
        if (code == '?')
            log_warning("ignoring %s, which is not an option", word);
        if (code == WORD_CODE)
            log_warning("a pid without -p is deprecated; write -p %s", optarg);
        set_switch(flags, code);
    }
    take_command(options, optind);
    return true;
}

static bool check_flags(const struct pyflame_flags *flags, struct error *err)
{
    const struct options *options = &flags->options;
    if (flags->trace && (flags->dump || options->session.targets.pids))
        return error_set(err, "-t does not go with %s", flags->dump ? "-d" : "-p");
    if (flags->trace && !array_length(options->words))
        return error_set(err, "-t needs a command");
    if (!flags->trace && !options->session.targets.pids)
        return error_set(err, "there is nothing to profile");
    if (flags->only && !flags->threads && !flags->dump)
        return error_set(err, "--only needs --threads");
    return true;
}

bool pyflame_flags_parse(struct pyflame_flags *flags, struct error *err)
{
    struct options *options = &flags->options;
    if (!read_flags(flags, err) || !(options->help || flags->version || check_flags(flags, err)))
        return *err->remedy ? false : error_remedy(err, "see 'pyflame --help'");
    if (flags->trace)
        options->session.duration = NEVER;
    if (flags->only && !flags->dump)
        array_push(options->session.sampling.threads, flags->only);
    options->session.sampling.idle = flags->threads && !flags->dump;
    options->session.sampling.gil_only = !flags->threads && !flags->dump;
    return true;
}
