/* Reads a command line by the option table. */
#pragma once

#include "cli/commands.h"

/* `options` starts as some defaults. argv[0] is the command's name. */
bool options_parse(struct options *options, const struct command *command, int argc, char **argv,
                   struct error *err);
void options_deinit(struct options *options);

/* getopt_long's code for a word that is no option; a long one has the other plus its place. */
#define WORD_CODE 1
#define FIRST_LONG_CODE 256

/* Adds the rest of an argv to `options->words`. */
void options_take_words(struct options *options, char **rest);
