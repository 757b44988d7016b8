/* The table of commands, and the help that is made from it. A command that is more than a call has
 * a file of its own. */
#pragma once

#include "base/output.h"
#include "cli/options.h"
#include "run/status.h"

/* Turns what the command line said into the configuration that a command runs with: checks that the
 * options agree, and fills in defaults and what they imply. Nothing changes it afterwards. A
 * failure is a usage error. */
typedef bool configurer(struct options *options, struct error *err);
/* Gives the exit status. */
typedef int command_runner(const struct options *options);

struct command {
    const char *name;
    unsigned bit;          /* enum command_bit */
    const char *arguments; /* for the usage line */
    const char *summary;
    configurer *configure; /* may be NULL */
    command_runner *run;
    /* For a command that reads its own flags. argv[0] is its name. */
    bool (*parse)(struct options *options, int argc, char **argv, struct error *err);
};

/* NULL past the last. */
const struct command *command_at(size_t index);
/* NULL when there is none. */
const struct command *command_named(const char *name);
/* Whether its words are a command to launch. */
bool command_launches(const struct command *command);

void help_print_overview(FILE *out);
void help_print_command(const struct command *command);
/* The description starts past `column`. */
void help_print_option(const struct option_spec *spec, int column, FILE *out);

configurer configure_record, configure_top, configure_dump, configure_ps, configure_gil,
    configure_serve, configure_doctor, configure_report, configure_diff, configure_push,
    configure_watch, configure_heap;
/* What all commands that take a TARGET share. */
configurer configure_session;

/* For `gil` and `heap`, which can tell some names of standard output only by opening them. */
bool refuse_two_results(struct error *err);

command_runner record_run, dump_run, ps_run, gil_run, report_run, diff_run, completions_run,
    pyflame_run, watch_run, heap_run;
bool pyflame_parse(struct options *options, int argc, char **argv, struct error *err);
void pyflame_print_help(FILE *out);

/* How `record` tells of its course. */
struct record_wording {
    /* If set, it does so on standard output, where that is free, and under this prefix. */
    const char *prefix;
    /* `limit` is like " for 5 seconds", or "". */
    void (*started)(uint32_t rate, const char *limit);
    void (*stopped)(enum session_event event); /* may be NULL */
    void (*wrote)(const struct output *output, const struct format *format,
                  const struct sampler_status *status);
};

/* The defaults under the link named py-spy. */
extern const struct options py_spy_defaults;
