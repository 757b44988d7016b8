/* `pybpf completions SHELL`: scripts made from the tables of commands and options. */
#include "base/array.h"
#include "base/text.h"
#include "base/util.h"
#include "cli/commands.h"

enum completion {
    COMPLETE_NOTHING,
    COMPLETE_CHOICES,
    COMPLETE_FILES,
    COMPLETE_FOLDERS,
    COMPLETE_PIDS,
    COMPLETE_PROGRAMS,
    COMPLETION_COUNT,
};

struct shell {
    const char *name;
    const char *opening, *closing; /* @ stands for the program's name */
    /* How to complete each kind of value. @ stands for the choices. */
    const char *actions[COMPLETION_COUNT];
    void (*put_body)(const struct shell *shell, const char *program);
};

static const char *shell_name(size_t index);

static void put_pattern(const char *pattern, const char *value)
{
    for (; *pattern; pattern++)
        if (*pattern == '@')
            fputs(value, stdout);
        else
            putchar(*pattern);
}

static void put_action(const struct shell *shell, enum completion completion,
                       const char *(*choice)(size_t))
{
    struct text_buffer buffer;
    FILE *list = text_buffer_open(&buffer);
    for (size_t i = 0; completion == COMPLETE_CHOICES && choice(i); i++)
        fprintf(list, "%s%s", i ? " " : "", choice(i));
    AUTO_FREE char *choices = text_buffer_close(&buffer);
    put_pattern(shell->actions[completion], choices);
}

static void put_value_action(const struct shell *shell, const struct option_spec *option)
{
    bool is_file = text_equal(option->value, "FILE") || text_equal(option->value, "SOURCE");
    bool is_folder = text_equal(option->value, "DIR") || text_equal(option->value, "PATH");
    enum completion completion = option->kind->choice               ? COMPLETE_CHOICES
                                 : is_file                          ? COMPLETE_FILES
                                 : text_equal(option->value, "PID") ? COMPLETE_PIDS
                                 : is_folder                        ? COMPLETE_FOLDERS
                                                                    : COMPLETE_NOTHING;
    put_action(shell, completion, option->kind->choice);
}

/* For the words of a command that are not options. */
static void put_word_action(const struct shell *shell, const struct command *command)
{
    bool takes_words = !(command->bit & (FOR_DOCTOR | FOR_PS | FOR_DUMP | FOR_HEAP));
    enum completion completion = command->bit == FOR_COMPLETIONS ? COMPLETE_CHOICES
                                 : !takes_words                  ? COMPLETE_NOTHING
                                 : command_launches(command)     ? COMPLETE_PROGRAMS
                                                                 : COMPLETE_FILES;
    put_action(shell, completion, shell_name);
}

/* For use between single quotes, with a backslash before each of `special`. */
static void put_quoted(const char *text, const char *special)
{
    for (; *text; text++)
        if (*text == '\'')
            fputs("'\\''", stdout);
        else
            printf("%s%c", strchr(special, *text) ? "\\" : "", *text);
}

static void put_bash_command(const struct shell *shell, const struct command *command)
{
    printf("    %s)\n        case $previous in\n", command->name);
    each_option(option, command->bit) {
        if (!option->value)
            continue;
        printf("        --%s", option->name);
        if (option->letter)
            printf(" | -%c", option->letter);
        fputs(") ", stdout);
        put_value_action(shell, option);
        puts("; return ;;");
    }
    fputs("        esac\n        flags='", stdout);
    each_option(option, command->bit)
        if (option->help)
            printf(" --%s", option->name);
    fputs("'\n        [[ $word == -* ]] || { ", stdout);
    put_word_action(shell, command);
    puts("; return; } ;;");
}

static const char *command_name(size_t index)
{
    return command_at(index) ? command_at(index)->name : NULL;
}

static void put_bash(const struct shell *shell, UNUSED const char *program)
{
    fputs("    ((COMP_CWORD > 1)) || { ", stdout);
    put_action(shell, COMPLETE_CHOICES, command_name);
    puts("; return; }\n    case ${COMP_WORDS[1]} in");
    for (size_t i = 0; command_at(i); i++)
        put_bash_command(shell, command_at(i));
}

static void put_zsh_option(const struct shell *shell, const struct option_spec *option)
{
    printf("            %s", option->kind->repeats ? "'*'" : "");
    if (option->letter)
        printf("{-%c%s,", option->letter, option->value ? "+" : "");
    printf("--%s%s%s'[", option->name, option->value ? "=" : "", option->letter ? "}" : "");
    put_quoted(option->help, "[]:\\");
    putchar(']');
    if (option->value) {
        putchar(':');
        put_quoted(option->value, ":");
        putchar(':');
        put_value_action(shell, option);
    }
    puts("' \\");
}

static void put_zsh(const struct shell *shell, UNUSED const char *program)
{
    for (size_t i = 0; command_at(i); i++) {
        printf("        '%s:", command_at(i)->name);
        put_quoted(command_at(i)->summary, "\\");
        puts("'");
    }
    puts("    )\n"
         "    ((CURRENT > 2)) || { _describe command subcommands; return; }\n"
         "    shift words\n"
         "    ((CURRENT--))\n"
         "    case $words[1] in");
    for (size_t i = 0; command_at(i); i++) {
        printf("    %s)\n        _arguments -s -S \\\n", command_at(i)->name);
        each_option(option, command_at(i)->bit)
            if (option->help)
                put_zsh_option(shell, option);
        fputs("            '*:argument:", stdout);
        put_word_action(shell, command_at(i));
        puts("' ;;");
    }
}

static void put_fish_option(const struct shell *shell, const char *start,
                            const struct option_spec *option)
{
    printf("%s -l %s", start, option->name);
    if (option->letter)
        printf(" -s %c", option->letter);
    if (option->value) {
        fputs(" -r", stdout);
        put_value_action(shell, option);
    }
    fputs(" -d '", stdout);
    put_quoted(option->help, "\\");
    puts("'");
}

static void put_fish(const struct shell *shell, const char *program)
{
    for (size_t i = 0; command_at(i); i++) {
        const struct command *command = command_at(i);
        printf("\ncomplete -c %s -n __fish_use_subcommand -f -a %s -d '", program, command->name);
        put_quoted(command->summary, "\\");
        AUTO_FREE char *start =
            xasprintf("complete -c %s -n '__pybpf_is %s'", program, command->name);
        printf("'\n%s", start);
        put_word_action(shell, command);
        putchar('\n');
        each_option(option, command->bit)
            if (option->help)
                put_fish_option(shell, start, option);
    }
}

static const struct shell shells[] = {
    {
        .name = "bash",
        .opening = "# Completion of @ for bash.\n"
                   "_pybpf_offer() {\n"
                   "    mapfile -t COMPREPLY < <(compgen \"$1\" ${2+\"$2\"} -- \"$word\")\n"
                   "}\n"
                   "_pybpf() {\n"
                   "    local word=$2 previous=$3 flags='' i\n"
                   "    # bash splits --name=value into three words.\n"
                   "    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
                   "    for ((i = 2; i < COMP_CWORD - 1; i++)); do\n"
                   "        [[ ${COMP_WORDS[i]} == -- ]] && { compopt -o default; return; }\n"
                   "    done\n",
        .closing = "    esac\n    _pybpf_offer -W \"$flags\"\n}\ncomplete -F _pybpf @\n",
        .actions = {":", "_pybpf_offer -W '@'", "compopt -o default", "compopt -o dirnames",
                    "_pybpf_offer -W \"$(cd /proc && echo [0-9]*)\"",
                    "compopt -o default; _pybpf_offer -c"},
        .put_body = put_bash,
    },
    {
        .name = "zsh",
        .opening = "#compdef @\n"
                   "_pybpf_program() {\n"
                   "    _alternative 'programs:program:_command_names -e' 'files:file:_files'\n"
                   "}\n"
                   "_@() {\n    local -a subcommands=(\n",
        .closing = "    esac\n}\n"
                   "if [[ $funcstack[1] == _@ ]]; then _@; else compdef _@ @; fi\n",
        .actions = {" ", "(@)", "_files", "_files -/", "_pids", "_pybpf_program"},
        .put_body = put_zsh,
    },
    {
        .name = "fish",
        .opening = "# Completion of @ for fish.\n"
                   "function __pybpf_is\n"
                   "    set -l words (commandline -opc)\n"
                   "    test \"$words[2]\" = $argv[1]\n"
                   "end\n",
        .closing = "",
        .actions = {" -f", " -f -a '@'", " -F", " -f -a '(__fish_complete_directories)'",
                    " -f -a '(__fish_complete_pids)'", " -a '(__fish_complete_command)'"},
        .put_body = put_fish,
    },
};

static const char *shell_name(size_t index)
{
    return index < COUNT_OF(shells) ? shells[index].name : NULL;
}

int completions_run(const struct options *options)
{
    const struct value_kind kind = {.choice = shell_name};
    struct error err;
    if (array_length(options->words) != 1) {
        AUTO_FREE char *choices = value_choices(&kind);
        error_set(&err, "completions takes one shell");
        error_remedy(&err, "choose %s", choices);
        return command_misused(&err);
    }
    unsigned index;
    if (!value_parse(&kind, &index, options->words[0], &err))
        return command_misused(&err);
    put_pattern(shells[index].opening, options->program);
    shells[index].put_body(&shells[index], options->program);
    put_pattern(shells[index].closing, options->program);
    return STATUS_OK;
}
