/* The names and kinds of signals. */
#pragma once

#include <stdbool.h>

struct signal_name {
    char text[24];
};

/* As "SIGKILL", or "SIG40" for one that has only a number. */
struct signal_name signal_name(int number);
/* Whether an instruction can raise it. It can also be sent. */
bool signal_is_fault(int number);
