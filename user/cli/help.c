#include "cli/help.h"

#include "base/text.h"
#include "cli/values.h"

#define HELP_COLUMN 30

void help_print_overview(FILE *out)
{
    fputs("pybpf shows what Python processes are doing, without stopping them.\n\n"
          "Usage: pybpf COMMAND [OPTIONS]\n\nCommands:\n",
          out);
    for (size_t i = 0; command_at(i); i++)
        fprintf(out, "  %-12s %s\n", command_at(i)->name, command_at(i)->summary);
    fputs("\nSee 'pybpf COMMAND --help' for its options, and 'pybpf --version' for the version.\n",
          out);
}

static void print_option(const struct option_spec *spec, FILE *out)
{
    int width = spec->letter ? fprintf(out, "  -%c, ", spec->letter) : fprintf(out, "      ");
    width += fprintf(out, "--%s %s", spec->name, spec->value ? spec->value : "");
    fprintf(out, "%*s %s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 0, "", spec->help);
    if (spec->kind->choice) {
        AUTO_FREE char *choices = value_choices(spec->kind);
        fprintf(out, "%*s (%s)\n", HELP_COLUMN, "", choices);
    }
}

void help_print_command(const struct command *command, FILE *out)
{
    fprintf(out, "%s\n\nUsage: pybpf %s [OPTIONS] %s\n", command->summary, command->name,
            command->arguments);
    if (strstr(command->arguments, "TARGET"))
        fputs(
            "\nTARGET is -p PID, a command to launch ([--] COMMAND...), or one or more of --all,\n"
            "--cgroup, --container and --match. All that follows COMMAND is its own.\n",
            out);
    if (command->bit & (FOR_REPORT | FOR_DIFF | FOR_SERVE))
        fputs(
            "\nA source is a pprof or folded file, a store's folder, or a ClickHouse URL such as\n"
            "clickhouse+http://HOST/DB.\n",
            out);
    if (command->bit == FOR_PUSH)
        fputs(
            "\nURL is clickhouse+http://HOST/DB or pyroscope+http://HOST, or either with https.\n",
            out);
    fputs("\nOptions:\n", out);
    for (size_t i = 0; option_at(i); i++)
        if (option_at(i)->help && option_at(i)->commands & command->bit)
            print_option(option_at(i), out);
}
