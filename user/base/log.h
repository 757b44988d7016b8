/* Messages for the person at the terminal, a line each, on standard error. Control characters in
 * them are escaped, so they may quote a target. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"

enum log_level {
    LOG_LEVEL_QUIET = -1,
    LOG_LEVEL_NORMAL,
    LOG_LEVEL_VERBOSE,
};

void log_set_level(enum log_level level);
enum log_level log_level(void);
bool log_enabled(enum log_level level);
/* Sends log_info elsewhere, under another prefix, as the py-spy drop-in needs. */
void log_redirect_info(FILE *stream, const char *prefix);
/* Gives warnings to `take` in place of showing them, whatever the level. NULL ends that. */
void log_divert_warnings(void (*take)(void *context, const char *line), void *context);

void log_error(const struct error *err);
PRINTF_LIKE(1) void log_warning(const char *format, ...);
PRINTF_LIKE(1) void log_info(const char *format, ...);
PRINTF_LIKE(1) void log_detail(const char *format, ...);
/* A line that the next message overwrites. Shown only on a terminal. */
PRINTF_LIKE(1) void log_progress(const char *format, ...);
bool log_shows_progress(void);
void log_clear_progress(void);

/* Whether `stream` is a terminal that shows colour and NO_COLOR is unset. */
bool stream_wants_colour(FILE *stream);

struct error_line {
    char text[sizeof(struct error)];
};

/* "cause; remedy", as log_error prints it. */
struct error_line error_line(const struct error *err);
