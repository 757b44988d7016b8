/* The whole screen, through ncurses, which also gives it back on Ctrl-Z and follows resizing. */
#pragma once

#include <curses.h>
#include <wchar.h>

#include "base/cleanup.h"
#include "base/error.h"

/* Keys that are not characters are negative: the opposite of ncurses' KEY_ codes. */
#define SPECIAL(code) (-(code))
#define NO_KEY SPECIAL(KEY_MAX + 1)
#define HANGUP_KEY SPECIAL(KEY_MAX + 2)

/* An attribute. The eight standard colours follow the user's theme. */
#define INK(colour) COLOR_PAIR((colour) + 1)

struct terminal;

/* Whether standard output is a terminal that can do more than print lines. */
bool terminal_is_usable(void);
/* There is one at a time. */
struct terminal *terminal_create(struct error *err);
void terminal_destroy(struct terminal *terminal);

/* Readable when there are keys; -1 when there is no keyboard. */
int terminal_fd(const struct terminal *terminal);
/* Never waits. */
int terminal_key(struct terminal *terminal);

/* Writes along one row, and never past `end`. */
struct pen {
    int y, x;
    int end;
    attr_t base; /* added to every style */
};

struct pen pen_for_row(int y);
/* Control characters are spelled out, and text that does not fit ends in an ellipsis. */
void pen_write(struct pen *pen, attr_t style, const char *text);
PRINTF_LIKE(3) void pen_format(struct pen *pen, attr_t style, const char *format, ...);
void pen_repeat(struct pen *pen, attr_t style, const char *glyph, int count);
/* Writes spaces up to column `x`. */
void pen_pad(struct pen *pen, attr_t style, int x);

/* How many columns pen_write needs. */
int columns_of(const char *text);
/* The first if the locale has it, else the second. */
const char *glyph(const char *unicode, const char *ascii);
