/* A terminal description for hosts that have none, as is usual in containers. */
#pragma once

#include <stdbool.h>

#define FALLBACK_TERMINAL "pybpf-ansi"

/* A new string: a value for $TERMINFO under which ncurses finds FALLBACK_TERMINAL. */
char *terminfo_fallback(void);
/* Whether the database describes $TERM. */
bool terminfo_knows_terminal(void);
