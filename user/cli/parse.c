#include "cli/parse.h"

#include <getopt.h>

#include "base/array.h"
#include "base/map.h"
#include "base/text.h"

static void selection_deinit(struct selection *selection)
{
    conditions_free(&selection->where);
    array_free(selection->group_by);
}

void options_deinit(struct options *options)
{
    array_free(options->words);
    array_free(options->from);
    array_free(options->session.targets.pids);
    array_free(options->session.sampling.threads);
    array_free(options->session.sampling.labels);
    array_free(options->session.sampling.unwind.labels_from);
    array_free(options->lens.own_names);
    array_free(options->lens.focus);
    array_free(options->lens.ignore);
    selection_deinit(&options->selection);
    selection_deinit(&options->diff.before);
}

/* Fills two arrays, as getopt_long wants them. */
static void list_options(const struct command *command, char **letters,
                         struct option **long_options)
{
    /* Hand words back in order, and tell a missing value from an unknown option. */
    array_push(*letters, '-');
    array_push(*letters, ':');
    each_option(spec, command->bit) {
        array_push(*long_options,
                   (struct option){spec->name, spec->value ? required_argument : no_argument, NULL,
                                   FIRST_LONG_CODE + (int)(spec - option_table)});
        if (spec->letter)
            array_push(*letters, spec->letter);
        if (spec->letter && spec->value)
            array_push(*letters, ':');
    }
    array_push(*long_options, (struct option){0});
    array_push(*letters, '\0');
}

/* An abbreviation is refused, since a later option could make it ambiguous. */
static const struct option_spec *find_spec(const struct command *command, int code,
                                           const char *word)
{
    if (code >= FIRST_LONG_CODE) {
        const struct option_spec *spec = &option_table[code - FIRST_LONG_CODE];
        return strcspn(word + 2, "=") == strlen(spec->name) ? spec : NULL;
    }
    each_option(spec, command->bit)
        if (spec->letter == code)
            return spec;
    return NULL;
}

static bool is_listed(const char *const *names, const char *name)
{
    for (; names && *names; names++)
        if (text_equal(*names, name))
            return true;
    return false;
}

static bool refuse(const struct command *command, const struct options *options, int code,
                   const char *word, struct error *err)
{
    if (code != ':' && options->words && command_launches(command)) {
        error_set(err, "%s %s has no option %s", options->program, command->name, word);
        return error_remedy(err, "if it is meant for %s, put -- before that", options->words[0]);
    }
    if (code == ':')
        error_set(err, "%s needs a value", word);
    else
        error_set(err, "%s has no option %s", command->name, word);
    return error_remedy(err, "see 'pybpf %s --help'", command->name);
}

static bool store(struct map *given, struct options *options, const struct option_spec *spec,
                  const char *value, struct error *err)
{
    if (!spec->kind->repeats && map_find(given, (uintptr_t)spec)) {
        error_set(err, "--%s is given twice", spec->name);
        return error_remedy(err, "keep one");
    }
    map_put(given, (uintptr_t)spec, true);
    return value_parse(spec->kind, (char *)options + spec->offset, value, err) ||
           error_prefix(err, "--%s", spec->name);
}

static bool read_options(struct options *options, const struct command *command, int argc,
                         char **argv, struct error *err)
{
    AUTO_ARRAY char *letters = NULL;
    AUTO_ARRAY struct option *long_options = NULL;
    list_options(command, &letters, &long_options);
    AUTO(map_free) struct map given = {0}; /* by address */
    bool reads_late = options->late_options && command->bit & (FOR_RECORD | FOR_TOP);
    optind = 0;
    for (;;) {
        const char *word = argv[optind ? optind : 1];
        int code = getopt_long(argc, argv, letters, long_options, NULL);
        if (code == -1)
            return true;
        if (code == WORD_CODE) {
            array_push(options->words, optarg);
            if (command_launches(command) && !reads_late)
                return true;
            continue;
        }
        const struct option_spec *spec = find_spec(command, code, word);
        bool follows_command = options->words && command_launches(command);
        if (!spec || (follows_command && !is_listed(options->late_options, spec->name)))
            return refuse(command, options, code, word, err);
        options->session.launch.output_follows_command |=
            follows_command && text_equal(spec->name, "output");
        /* py-spy reads -p=1 as -p 1. */
        bool has_equals =
            spec->value && code == spec->letter && optarg[0] == '=' && optarg != argv[optind - 1];
        if (!store(&given, options, spec, has_equals ? optarg + 1 : optarg, err))
            return false;
    }
}

void options_take_words(struct options *options, char **rest)
{
    do
        array_push(options->words, *rest);
    while (*rest++);
    (void)array_pop(options->words); /* the NULL stays past the end */
}

bool options_parse(struct options *options, const struct command *command, int argc, char **argv,
                   struct error *err)
{
    if (!read_options(options, command, argc, argv, err))
        return false;
    options_take_words(options, argv + optind);
    return true;
}
