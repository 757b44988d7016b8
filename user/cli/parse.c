#include "cli/parse.h"

#include <getopt.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "base/util.h"
#include "cli/selection.h"

/* getopt_long's code for a long option is this plus its place in the table. */
#define FIRST_LONG_CODE 256
#define WORD_CODE 1

struct grammar {
    const struct command *command;
    struct option *long_options; /* array */
    char *letters;               /* array */
    struct map given;            /* the options that were seen, by address */
};

void options_init(struct options *options, int argc, char **argv)
{
    *options = (struct options){
        .argc = argc,
        .argv = argv,
        .session.duration = NEVER,
    };
}

void options_deinit(struct options *options)
{
    array_free(options->words);
    array_free(options->from);
    array_free(options->session.targets.pids);
    array_free(options->session.sampling.threads);
    array_free(options->session.sampling.labels);
    selection_deinit(&options->selection);
    selection_deinit(&options->diff.before);
}

static void grammar_init(struct grammar *grammar, const struct command *command)
{
    *grammar = (struct grammar){.command = command};
    /* Hand words back in order, and tell a missing value from an unknown option. */
    array_push(grammar->letters, '-');
    array_push(grammar->letters, ':');
    for (size_t i = 0; option_at(i); i++) {
        const struct option_spec *spec = option_at(i);
        if (!(spec->commands & command->bit))
            continue;
        array_push(grammar->long_options,
                   (struct option){spec->name, spec->value ? required_argument : no_argument, NULL,
                                   FIRST_LONG_CODE + (int)i});
        if (spec->letter)
            array_push(grammar->letters, spec->letter);
        if (spec->letter && spec->value)
            array_push(grammar->letters, ':');
    }
    array_push(grammar->long_options, (struct option){0});
    array_push(grammar->letters, '\0');
}

static void grammar_deinit(struct grammar *grammar)
{
    array_free(grammar->long_options);
    array_free(grammar->letters);
    map_free(&grammar->given);
}

/* An abbreviation is refused, since a later option could make it ambiguous. */
static const struct option_spec *find_spec(const struct grammar *grammar, int code,
                                           const char *word)
{
    if (code >= FIRST_LONG_CODE) {
        const struct option_spec *spec = option_at(code - FIRST_LONG_CODE);
        return strcspn(word + 2, "=") == strlen(spec->name) ? spec : NULL;
    }
    for (size_t i = 0; option_at(i); i++)
        if (option_at(i)->letter == code && option_at(i)->commands & grammar->command->bit)
            return option_at(i);
    return NULL;
}

static bool launches(const struct command *command)
{
    return strstr(command->arguments, "TARGET");
}

/* py-spy goes on reading options after the name of a command to launch. */
static bool reads_past_command(const struct command *command, const struct options *options)
{
    return options->as_py_spy && command->bit & (FOR_RECORD | FOR_TOP);
}

static bool is_py_spys(const struct option_spec *spec)
{
    static const char *const names[] = {
        "pid",    "subprocesses", "output",  "format",       "duration", "rate",
        "gil",    "idle",         "threads", "function",     "nolineno", "full-filenames",
        "native", "nonblocking",  "capture", "hideprogress", "delay",    "help",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_equal(spec->name, names[i]))
            return true;
    return false;
}

static bool refuse(const struct grammar *grammar, const struct options *options, int code,
                   const char *word, struct error *err)
{
    const char *command = grammar->command->name;
    bool follows_command = code != ':' && options->words && launches(grammar->command);
    if (code == ':')
        error_set(err, "%s needs a value", word);
    else if (follows_command)
        error_set(err, "py-spy %s has no option %s", command, word);
    else
        error_set(err, "%s has no option %s", command, word);
    if (follows_command)
        return error_remedy(err, "if it is meant for %s, put -- before that", options->words[0]);
    return error_remedy(err, "see 'pybpf %s --help'", command);
}

static bool store(struct grammar *grammar, struct options *options, const struct option_spec *spec,
                  const char *value, struct error *err)
{
    if (!spec->kind->repeats && map_find(&grammar->given, (uintptr_t)spec)) {
        error_set(err, "--%s is given twice", spec->name);
        return error_remedy(err, "keep one");
    }
    map_put(&grammar->given, (uintptr_t)spec, true);
    return spec->kind->parse((char *)options + spec->offset, value, err) ||
           error_prefix(err, "--%s", spec->name);
}

static bool read_options(struct grammar *grammar, struct options *options, int argc, char **argv,
                         struct error *err)
{
    optind = 0;
    for (;;) {
        const char *word = argv[optind ? optind : 1];
        int code = getopt_long(argc, argv, grammar->letters, grammar->long_options, NULL);
        if (code == -1)
            return true;
        if (code == WORD_CODE) {
            array_push(options->words, optarg);
            if (launches(grammar->command) && !reads_past_command(grammar->command, options))
                return true;
            continue;
        }
        const struct option_spec *spec = find_spec(grammar, code, word);
        bool follows_command = options->words && launches(grammar->command);
        if (!spec || (follows_command && !is_py_spys(spec)))
            return refuse(grammar, options, code, word, err);
        options->session.launch.output_follows_command |=
            follows_command && text_equal(spec->name, "output");
        /* py-spy reads -p=1 as -p 1. */
        bool has_equals =
            spec->value && code == spec->letter && optarg[0] == '=' && optarg != argv[optind - 1];
        if (!store(grammar, options, spec, has_equals ? optarg + 1 : optarg, err))
            return false;
    }
}

bool options_parse(struct options *options, const struct command *command, int argc, char **argv,
                   struct error *err)
{
    AUTO(grammar_deinit) struct grammar grammar;
    grammar_init(&grammar, command);
    if (!read_options(&grammar, options, argc, argv, err))
        return false;
    while (optind < argc)
        array_push(options->words, argv[optind++]);
    array_push(options->words, NULL);
    (void)array_pop(options->words);
    return true;
}
