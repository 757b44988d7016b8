/* An incident for programs. */
#pragma once

#include <stdio.h>

#include "base/json.h"
#include "profile/labels.h"

/* One object, on one line. `page` is the path of the page that shows it, or NULL. */
void incident_write_json(const struct profile *tables, const struct incident *incident,
                         const char *page, FILE *out);
/* A new string: such a line that had no page, with one. */
char *incident_json_with_page(const char *line, const char *page);

/* An incident names its process and its threads apart from its labels. */
static inline bool incident_shows_label(const struct text_label *label)
{
    return label->class != LABEL_OF_THREAD && !text_equal(label->key, LABEL_PID);
}

/* Those that it shows, as the member "labels". */
void json_put_labels(struct json *json, const struct profile *tables, origin_id origin);
