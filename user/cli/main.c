/* Picks the command, by the first word or by the name that pybpf was run under. */
#include <fcntl.h>
#include <locale.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/help.h"
#include "cli/parse.h"
#include "proc/capability.h"

static bool is_one_of(const char *word, const char *short_form, const char *long_form)
{
    return text_equal(word, short_form) || text_equal(word, long_form);
}

/* py-spy takes any prefix of its own commands. */
static const struct command *find_command(const char *word, bool as_py_spy)
{
    static const char *const abbreviable[] = {"record", "top", "dump", "completions", NULL};
    for (size_t i = 0; as_py_spy && *word && abbreviable[i]; i++)
        if (text_starts_with(abbreviable[i], word))
            return command_named(abbreviable[i]);
    return command_named(word);
}

static int run_parsed(const struct command *command, struct options *options)
{
    struct error err;
    if (!options_parse(options, command, options->argc - 1, options->argv + 1, &err))
        return command_misused(&err);
    if (options->help) {
        help_print_command(command, stdout);
        return STATUS_OK;
    }
    if (options->quiet || options->verbosity)
        log_set_level(options->quiet ? LOG_LEVEL_QUIET : LOG_LEVEL_VERBOSE);
    if (options->max_memory)
        profile_set_max_memory(options->max_memory);
    options->session.sampling.unwind.bare_names |= options->as_py_spy;
    if (command->configure && !command->configure(options, &err))
        return command_misused(&err);
    return command->run(options);
}

static int run_command(int argc, char **argv, bool as_py_spy)
{
    const struct command *command = find_command(argv[1], as_py_spy);
    if (!command) {
        struct error err;
        error_set(&err, "'%s' is not a command", argv[1]);
        error_remedy(&err, "see 'pybpf --help'");
        return command_misused(&err);
    }
    if (command->run_unparsed)
        return command->run_unparsed(argc - 1, argv + 1);
    AUTO(options_deinit) struct options options;
    options_init(&options, argc, argv);
    options.as_py_spy = as_py_spy;
    return run_parsed(command, &options);
}

static int run(int argc, char **argv)
{
    const char *program = argc ? text_base_name(argv[0]) : "";
    const struct command *linked = command_named(program);
    if (linked && linked->run_unparsed)
        return linked->run_unparsed(argc, argv);

    bool as_py_spy = text_equal(program, "py-spy");
    if (argc < 2) {
        help_print_overview(stderr);
        return STATUS_USAGE;
    }
    if (is_one_of(argv[1], "-V", "--version")) {
        puts(as_py_spy ? "py-spy 0.4.2 (pybpf " PYBPF_VERSION ")" : "pybpf " PYBPF_VERSION);
        return STATUS_OK;
    }
    if (text_equal(argv[1], "help") && argc > 2)
        return run_command(3, (char *[]){argv[0], argv[2], "--help", NULL}, as_py_spy);
    if (is_one_of(argv[1], "-h", "--help") || text_equal(argv[1], "help")) {
        help_print_overview(stdout);
        return STATUS_OK;
    }
    return run_command(argc, argv, as_py_spy);
}

/* Or the next file to be opened would get our messages. These still cannot be read or written. */
static void reserve_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/", O_PATH | O_CLOEXEC);
}

/* Whoever runs such a file could read any process, write any file and launch any command. */
static int refuse_borrowed_rights(void)
{
    struct error err;
    error_set(&err, "will not run set-user-ID, set-group-ID or with file capabilities, which would "
                    "give every user those rights");
    error_remedy(&err, "remove them with 'chmod ug-s' or 'setcap -r', then use sudo or ambient "
                       "capabilities");
    return command_failed(&err);
}

int main(int argc, char **argv)
{
    if (rights_are_borrowed())
        _exit(refuse_borrowed_rights()); /* not even exit handlers run with those rights */
    reserve_closed_streams();
    /* Only for the widths of characters: numbers keep their C spelling. */
    setlocale(LC_CTYPE, "");
    int status = run(argc, argv);
    if ((fflush(stdout) || ferror(stdout)) && status == STATUS_OK) {
        struct error err;
        error_set_errno(&err, errno, "cannot write to standard output");
        return command_failed(&err);
    }
    return status;
}
