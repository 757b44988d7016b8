/* Prints the man page's section on commands, from the tables of commands and options. */
#include "base/text.h"
#include "cli/commands.h"

/* Spells `text` so that roff prints it as it stands, even at the start of a line. */
static void put_text(const char *text)
{
    for (const char *at = text; *at; at++) {
        if (*at == '.' && (at == text || at[-1] == '\n'))
            fputs("\\&", stdout);
        const char *escape = *at == '-'    ? "\\-"
                             : *at == '\\' ? "\\e"
                             : *at == '\'' ? "\\(aq"
                                           : NULL;
        if (escape)
            fputs(escape, stdout);
        else
            putchar(*at);
    }
}

static void put_between(const char *before, const char *text, const char *after)
{
    fputs(before, stdout);
    put_text(text);
    fputs(after, stdout);
}

static void put_option(const struct option_spec *option)
{
    puts(".TP");
    if (option->letter)
        printf("\\fB\\-%c\\fR, ", option->letter);
    put_between("\\fB\\-\\-", option->name, "\\fR");
    if (option->value)
        put_between(" \\fI", option->value, "\\fR");
    put_between("\n", option->help, "\n");
    if (option->kind->choice) {
        AUTO_FREE char *choices = value_choices(option->kind);
        put_between("(", choices, ")\n");
    }
}

static void put_pyflame_flags(void)
{
    struct text_buffer buffer;
    pyflame_print_help(text_buffer_open(&buffer));
    AUTO_FREE char *help = text_buffer_close(&buffer);
    put_between(".PP\n.nf\n", help, ".fi\n");
}

static void put_command(const struct command *command)
{
    printf(".SS pybpf %s [OPTIONS]", command->name);
    put_between(*command->arguments ? " " : "", command->arguments, "\n");
    put_between("", command->summary, ".\n");
    if (command->run == pyflame_run)
        put_pyflame_flags();
    each_option(option, command->bit)
        if (option->help)
            put_option(option);
}

int main(void)
{
    for (size_t i = 0; command_at(i); i++)
        put_command(command_at(i));
    return fflush(stdout) || ferror(stdout);
}
