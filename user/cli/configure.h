/* Turns what the command line said into the configuration that a command runs with: checks that the
 * options agree, and fills in defaults and what they imply. Nothing changes it afterwards. */
#pragma once

#include "cli/options.h"

/* A failure is a usage error. */
typedef bool configurer(struct options *options, struct error *err);

configurer configure_record, configure_top, configure_dump, configure_ps, configure_gil,
    configure_serve, configure_doctor, configure_report, configure_diff, configure_push;
/* What all commands that take a TARGET share. */
configurer configure_session;

/* For `gil`, which can tell some names of standard output only by opening them. */
bool refuse_two_results(struct error *err);
