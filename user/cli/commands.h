/* The table of commands. Each has a file of its own. */
#pragma once

#include "cli/options.h"

enum exit_status {
    STATUS_OK,
    STATUS_FAILED,
    STATUS_USAGE,
    STATUS_EXCEEDED, /* diff --fail-above */
    STATUS_UNSURE,   /* the same, but noise could explain it */
};

struct command {
    const char *name;
    unsigned bit;          /* enum command_bit */
    const char *arguments; /* for the usage line */
    const char *summary;
    /* Gives the exit status. */
    int (*run)(struct options *options);
    /* In place of `run`, for a command that reads its own flags. argv[0] is its name. */
    int (*run_unparsed)(int argc, char **argv);
};

/* NULL past the last. */
const struct command *command_at(size_t index);
/* NULL when there is none. */
const struct command *command_named(const char *name);

/* These print the error and give the exit status. */
int command_failed(const struct error *err);
int command_misused(const struct error *err);

int record_run(struct options *options);
int top_run(struct options *options);
int dump_run(struct options *options);
int ps_run(struct options *options);
int gil_run(struct options *options);
int doctor_run(struct options *options);
int report_run(struct options *options);
int diff_run(struct options *options);
int push_run(struct options *options);
int completions_run(struct options *options);
int pyflame_run(int argc, char **argv);
int serve_run(struct options *options);
