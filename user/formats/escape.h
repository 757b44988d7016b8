/* Writes a target's text so that it stays text in each kind of output. */
#pragma once

#include <stdio.h>

/* On one line, which it ends. */
void put_line(const char *text, FILE *out);
/* On one line, with each of the ASCII characters in `separators` spelled like `\x3b`. */
void put_field(const char *text, const char *separators, FILE *out);
/* The same, as a new string. */
char *escape_field(const char *text, const char *separators);
/* On one line, for an element's content or a quoted attribute. */
void put_xml_text(const char *text, FILE *out);
