/* Reads a command line by the option table. */
#pragma once

#include "cli/commands.h"

/* Sets the defaults. */
void options_init(struct options *options, int argc, char **argv);
void options_deinit(struct options *options);

/* argv[0] is the command's name. */
bool options_parse(struct options *options, const struct command *command, int argc, char **argv,
                   struct error *err);
