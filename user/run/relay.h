/* Stands between a launched command and a terminal that pybpf draws on. */
#pragma once

#include "base/error.h"

struct relay {
    int control;  /* -1 when there is no relay */
    int stand_in; /* a terminal for the command to have in place of the real one */
};

/* Holds back what is written to `stand_in`. `screen` is the real terminal. With `passes_input`, the
 * command's reads wait until relay_show, and then get our standard input. */
bool relay_start(struct relay *relay, int screen, bool passes_input, struct error *err);
/* Returns once all that was written so far is shown. Nothing is held back from then on. */
void relay_show(const struct relay *relay);
/* Output goes on being shown for as long as anything has `stand_in` open. */
void relay_deinit(struct relay *relay);
