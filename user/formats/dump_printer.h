/* What the text of threads and that of tasks have in common. */
#pragma once

#include "formats/dump_output.h"

/* A group names this many of its members, and counts the rest. */
#define NAMED_MEMBERS_MAX 5

#define PLAIN NULL
#define BOLD "1"
#define DIM "2"
#define RED "31"
#define GREEN "32"
#define CYAN "36"
#define BOLD_YELLOW "1;33"

struct printer {
    const struct dump *dump;
    const struct dump_style *style;
    FILE *out;
};

/* Only `text` is escaped and coloured. */
void put(const struct printer *printer, const char *before, const char *colour, const char *text,
         const char *after);
void put_number(const struct printer *printer, const char *before, const char *colour, long number);
/* `varies` is NULL, or in step with its variables: those to mark as not the same in a whole group.
 */
void put_frame(const struct printer *printer, const struct dump_frame *frame, const bool *varies);
/* Nothing for NULL. */
void put_caveat(const struct printer *printer, const char *caveat);
void put_labels(const struct printer *printer, labels_id id);
void put_thread_id(const struct printer *printer, const char *before,
                   const struct dump_thread *thread);
