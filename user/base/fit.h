/* Fits text to a terminal. */
#pragma once

#include <stdio.h>

/* Both are 0 where any amount fits, as in a file or a pipe. */
struct room {
    int columns, lines;
};

struct room stream_room(FILE *stream);

/* A new string of at most `columns` columns, escaped as by text_printable; 0 sets no bound. A label
 * like "name (file:line)" first loses its template arguments, and then the start of its file and
 * the middle of its name. A native function's loses its binary, and then its outer scopes. */
char *label_fit(const char *label, int columns);
/* Writes that, and ends the line. */
void put_fitted_line(const char *label, int columns, FILE *out);
/* Writes `text` escaped, on as many lines as it needs, each ended. Gives their number. */
int put_wrapped(const char *text, int columns, FILE *out);
