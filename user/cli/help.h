/* The help, made from the tables of commands and options. */
#pragma once

#include "cli/commands.h"

void help_print_overview(FILE *out);
void help_print_command(const struct command *command, FILE *out);
