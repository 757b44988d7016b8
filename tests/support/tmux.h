/* A real terminal: one window of a tmux server that belongs to the test. */
#pragma once

#include "support/process.h"

/* Each is a key in tmux's spelling, such as "Enter" or "C-z", or else text to type. */
#define PRESS(...) tmux(ARGS("send-keys", __VA_ARGS__))

/* Runs `shell` in the scratch folder, with pybpf first on its PATH. */
void tmux_start(const char *shell, int columns, int lines);
/* Runs a tmux command, and gives its output. */
const char *tmux(const char *const command[]);
void tmux_resize(int columns, int lines);

const char *screen_text(void);
/* These give the screen as it was when the wait ended. Patterns are extended regular expressions,
 * in which ^ and $ match at each line. */
const char *screen_wait_for(const char *pattern);
const char *screen_wait_without(const char *pattern);
