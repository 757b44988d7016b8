#include "cli/commands.h"

#include "base/array.h"
#include "base/text.h"
#include "capture/checks.h"
#include "run/serve.h"

#define HELP_COLUMN 30

static int top_run(const struct options *options)
{
    return top_show(&options->session, &options->top);
}

static int serve_run(const struct options *options)
{
    return options->from ? serve_stored(options->from, &options->selection, &options->address)
                         : serve_live(&options->session, &options->address);
}

static int doctor_run(const struct options *options)
{
    bool healthy = check_host();
    array_each(pid, options->session.targets.pids)
        healthy &= check_process(*pid, &options->session.targets.python_version);
    return healthy ? STATUS_OK : STATUS_FAILED;
}

static int push_run(const struct options *options)
{
    struct error err;
    AUTO(server_destroyp) struct server *server = push_server_create(&options->store, &err);
    return server ? push_and_tell(options->store.path, server, false) : command_misused(&err);
}

static const struct command table[] = {
    {"record", FOR_RECORD, "TARGET", "Sample and write a profile", configure_record, record_run,
     NULL},
    {"top", FOR_TOP, "TARGET", "Show a live view of functions, threads and the GIL", configure_top,
     top_run, NULL},
    {"dump", FOR_DUMP, "-p PID | --all | --core FILE", "Print every thread's stack, now",
     configure_dump, dump_run, NULL},
    {"ps", FOR_PS, "", "List the Python processes that pybpf can see", configure_ps, ps_run, NULL},
    {"gil", FOR_GIL, "TARGET", "Show who holds the GIL, who waits, and because of which code",
     configure_gil, gil_run, NULL},
    {"watch", FOR_WATCH, "TARGET", "Report deaths, stalls and deadlocks as they happen",
     configure_watch, watch_run, NULL},
    {"heap", FOR_HEAP, "-p PID | --core FILE", "Show what holds the memory, and what is growing",
     configure_heap, heap_run, NULL},
    {"serve", FOR_SERVE, "TARGET | --from SOURCE",
     "Show a process live, or stored profiles, in a browser", configure_serve, serve_run, NULL},
    {"doctor", FOR_DOCTOR, "[-p PID]", "Say what works on this host, and how to fix the rest",
     configure_doctor, doctor_run, NULL},
    {"report", FOR_REPORT, "SOURCE...", "Merge, filter and convert stored profiles",
     configure_report, report_run, NULL},
    {"diff", FOR_DIFF, "BEFORE AFTER", "Show what grew and shrank between two sources",
     configure_diff, diff_run, NULL},
    {"push", FOR_PUSH, "DIR URL", "Send a server what a store has not yet sent it", configure_push,
     push_run, NULL},
    {"completions", FOR_COMPLETIONS, "bash|zsh|fish", "Print a shell's completion script", NULL,
     completions_run, NULL},
    {"pyflame", 0, "FLAGS", "Profile with pyflame's flags and output", NULL, pyflame_run,
     pyflame_parse},
    {0},
};

const struct command *command_at(size_t index)
{
    return table[index].name ? &table[index] : NULL;
}

const struct command *command_named(const char *name)
{
    for (size_t i = 0; command_at(i); i++)
        if (text_equal(table[i].name, name))
            return &table[i];
    return NULL;
}

bool command_launches(const struct command *command)
{
    return strstr(command->arguments, "TARGET");
}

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

void help_print_option(const struct option_spec *spec, int column, FILE *out)
{
    int width = spec->letter ? fprintf(out, "  -%c, ", spec->letter) : fprintf(out, "      ");
    width += fprintf(out, "--%s %s", spec->name, spec->value ?: "");
    fprintf(out, "%*s %s\n", width < column ? column - width : 0, "", spec->help);
    if (spec->kind->choice) {
        AUTO_FREE char *choices = value_choices(spec->kind);
        fprintf(out, "%*s (%s)\n", column, "", choices);
    }
}

void help_print_command(const struct command *command)
{
    printf("%s\n\nUsage: pybpf %s [OPTIONS] %s\n", command->summary, command->name,
           command->arguments);
    if (command_launches(command))
        puts("\nTARGET is -p PID, a command to launch ([--] COMMAND...), or one or more of --all,\n"
             "--cgroup, --container and --match. All that follows COMMAND is its own.");
    if (command->bit & (FOR_REPORT | FOR_DIFF | FOR_SERVE))
        puts("\nA source is a pprof or folded file, a store's folder, or a ClickHouse URL such as\n"
             "clickhouse+http://HOST/DB.");
    if (command->bit & (FOR_RECORD | FOR_PUSH)) {
        AUTO_FREE char *forms = server_url_forms("\n  ");
        printf("\nURL is one of these. A bare name takes the address from its usual variables.\n  "
               "%s\n",
               forms);
    }
    puts("\nOptions:");
    each_option(spec, command->bit)
        if (spec->help)
            help_print_option(spec, HELP_COLUMN, stdout);
}
