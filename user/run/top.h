/* `pybpf top`: samples every thread by the clock, and shows the figures on a screen or as tables.
 */
#pragma once

#include "analysis/lens.h"
#include "formats/format.h"
#include "run/session.h"
#include "tui/top_table.h"

struct top_config {
    uint64_t delay; /* between refreshes */
    uint32_t batch; /* how many plain tables to print; 0 for the screen, or for no end */
    unsigned view;  /* enum top_view */
    enum top_scope scope;
    bool hides_rss;
    struct lens lens; /* only its own code */
    struct table_options table;
    const char *output; /* or NULL */
    const struct format *format;
};

/* Gives the exit status. */
int top_show(const struct session_config *session, const struct top_config *config);
