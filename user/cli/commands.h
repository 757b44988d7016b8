/* The table of commands. Each has a file of its own. */
#pragma once

#include "cli/configure.h"
#include "run/status.h"

struct command {
    const char *name;
    unsigned bit;          /* enum command_bit */
    const char *arguments; /* for the usage line */
    const char *summary;
    configurer *configure; /* may be NULL */
    /* Gives the exit status. */
    int (*run)(const struct options *options);
    /* In place of `run`, for a command that reads its own flags. argv[0] is its name. */
    int (*run_unparsed)(int argc, char **argv);
};

/* NULL past the last. */
const struct command *command_at(size_t index);
/* NULL when there is none. */
const struct command *command_named(const char *name);

int record_run(const struct options *options);
int top_run(const struct options *options);
int dump_run(const struct options *options);
int ps_run(const struct options *options);
int gil_run(const struct options *options);
int doctor_run(const struct options *options);
int report_run(const struct options *options);
int diff_run(const struct options *options);
int push_run(const struct options *options);
int completions_run(const struct options *options);
int pyflame_run(int argc, char **argv);
int serve_run(const struct options *options);
