/* The web viewer's page, and the data that it shows. Its code is in assets/viewer/. */
#pragma once

#include <stdio.h>

#include "analysis/compare.h"
#include "formats/format.h"
#include "profile/presence.h"
#include "profile/window.h"

struct source_text {
    char *path;       /* as frames name it */
    char *text;       /* clean UTF-8; NULL when it was not read, or is not the text that ran */
    const char *note; /* why it has none, or is not verified; else NULL */
};

/* For a file that has neither a text nor a note. */
#define NO_SOURCE_READ "No text: this file was not read."

enum viewer_status {
    VIEWER_STORED,
    VIEWER_LIVE, /* the page keeps asking for more */
    VIEWER_ENDED,
};

struct viewer_data {
    const struct profile *profile;   /* for its tables and its info; its samples are not used */
    const struct window *windows;    /* array, in order of time */
    const struct presence *presence; /* of a merged profile; else NULL */
    enum viewer_status status;
    const struct comparison *comparison; /* of the two windows, or NULL */
    const struct source_text *sources;   /* array */
    bool sends_texts_apart;              /* only their notes are embedded */
    const char *no_source;               /* shown in place of a file whose text is not at hand */
};

/* Gives an array: the compressed encoding that the page reads. */
uint8_t *viewer_encode(const struct viewer_data *data);
/* The same for a comparison. `note` follows its title, unless it is NULL. */
uint8_t *viewer_encode_comparison(const struct comparison *comparison, const char *note);

/* With `data`, a page that needs nothing else. With NULL, one that asks its server for "profile",
 * "source" and "last". A failed write to `out` is the caller's to find. */
void viewer_write_page(const struct viewer_data *data, FILE *out);

struct page_module {
    const char *name; /* as it is imported */
    const char *code;
};

/* A served page that is built from the viewer's parts. What is NULL stays the viewer's. */
struct page_variant {
    const char *style; /* follows the viewer's */
    const char *body;
    const struct page_module *modules; /* beside the viewer's */
    size_t module_count;
    const char *main; /* the module whose start() is called */
};

void viewer_write_variant(const struct page_variant *variant, FILE *out);

/* The page and its data in one file, as an output format. */
format_writer write_html;
diff_writer write_diff_html;
