#include "base/log.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"

#define LINE_MAX_BYTES 2048

static enum log_level shown_level;
static FILE *info_stream;
static const char *info_prefix = "pybpf: ";
static bool progress_shown;
static void (*take_warning)(void *context, const char *line);
static void *warning_context;

void log_set_level(enum log_level level)
{
    shown_level = level;
}

enum log_level log_level(void)
{
    return shown_level;
}

bool log_enabled(enum log_level level)
{
    return shown_level >= level;
}

void log_redirect_info(FILE *stream, const char *prefix)
{
    info_stream = stream;
    info_prefix = prefix;
}

void log_divert_warnings(void (*take)(void *context, const char *line), void *context)
{
    take_warning = take;
    warning_context = context;
}

static bool is_capable_terminal(FILE *stream)
{
    const char *term = getenv("TERM");
    return isatty(fileno(stream)) && !(term && text_equal(term, "dumb"));
}

bool stream_wants_colour(FILE *stream)
{
    const char *no_colour = getenv("NO_COLOR");
    return !(no_colour && *no_colour) && is_capable_terminal(stream);
}

void log_clear_progress(void)
{
    if (progress_shown)
        fputs("\r\033[K", stderr);
    progress_shown = false;
}

static void put_line(FILE *stream, const char *prefix, const char *line)
{
    AUTO_FREE char *printable = text_printable(line);
    log_clear_progress();
    fprintf(stream, "%s%s\n", prefix, printable);
    fflush(stream);
}

struct error_line error_line(const struct error *err)
{
    struct error_line line;
    snprintf(line.text, sizeof(line.text), "%s%s%s", err->cause, err->remedy[0] ? "; " : "",
             err->remedy);
    return line;
}

void log_error(const struct error *err)
{
    put_line(stderr,
             stream_wants_colour(stderr) ? "pybpf: \033[1;31merror:\033[0m " : "pybpf: error: ",
             error_line(err).text);
}

void log_warning(const char *format, ...)
{
    char line[LINE_MAX_BYTES];
    FORMAT_INTO(line, format);
    if (take_warning)
        take_warning(warning_context, line);
    else if (log_enabled(LOG_LEVEL_NORMAL))
        put_line(stderr, "pybpf: warning: ", line);
}

void log_info(const char *format, ...)
{
    char line[LINE_MAX_BYTES];
    FORMAT_INTO(line, format);
    if (log_enabled(LOG_LEVEL_NORMAL))
        put_line(info_stream ? info_stream : stderr, info_prefix, line);
}

void log_detail(const char *format, ...)
{
    if (!log_enabled(LOG_LEVEL_VERBOSE))
        return;
    char line[LINE_MAX_BYTES];
    FORMAT_INTO(line, format);
    put_line(stderr, "pybpf: ", line);
}

bool log_shows_progress(void)
{
    return log_enabled(LOG_LEVEL_NORMAL) && is_capable_terminal(stderr) &&
           !terminal_is_anothers(STDERR_FILENO);
}

void log_progress(const char *format, ...)
{
    if (!log_shows_progress())
        return;
    char line[LINE_MAX_BYTES];
    FORMAT_INTO(line, format);
    /* A line that wraps cannot be overwritten. */
    struct winsize window = {0};
    int width = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) || !window.ws_col ? 80 : window.ws_col;
    fprintf(stderr, "\r%.*s\033[K", width - 1, line);
    progress_shown = true;
}
