/* The explorer's two pages. Their code is in assets/explorer/, and asks the server for all data. */
#pragma once

#include <stdio.h>

/* The first page, for the server's root. */
void explorer_write_page(FILE *out);
/* The viewer, for "view" beside that. It shows the selection that is in its URL's query. */
void explorer_write_viewer(FILE *out);
