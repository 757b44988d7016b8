/* The names of signals. */
#pragma once

struct signal_name {
    char text[24];
};

/* As "SIGKILL", or "SIG40" for one that has only a number. */
struct signal_name signal_name(int number);
