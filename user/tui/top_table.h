/* What each view of `top` shows, as rows and columns for the screen or for plain text. */
#pragma once

#include "analysis/costs.h"
#include "analysis/top_stats.h"
#include "profile/names.h"

#define TOP_MOST_COLUMNS 11
#define TOP_SORT_KEYS 4

enum top_view {
    VIEW_FUNCTIONS,
    VIEW_LINES,
    VIEW_THREADS,
    VIEW_PROCESSES,
    VIEW_ENDPOINTS,
    VIEW_TASKS,
    /* These open from a row of another view. */
    VIEW_CALLS,
    VIEW_STACK,
    VIEW_ENDPOINT,
    VIEW_CHAIN,
};

#define TOP_MAIN_VIEWS (VIEW_TASKS + 1)

/* What to show. */
struct top_query {
    enum top_view view;
    /* A row's key: the function of VIEW_CALLS, the thread of VIEW_STACK, the endpoint of
     * VIEW_ENDPOINT, the chain of VIEW_CHAIN, or the one process of VIEW_THREADS. 0 for none. */
    uint64_t subject;
    bool by_line; /* VIEW_CALLS */
    int sort;     /* a column, under TOP_SORT_KEYS */
    char filter[128];
};

enum cell_kind {
    CELL_SHARE,
    CELL_TIME,
    CELL_NUMBER,
    CELL_CHANGE,
    CELL_BYTES,
    CELL_BYTES_CHANGE,
    CELL_TEXT,
    CELL_TREND, /* as trend_spell gives it */
    CELL_FRAME, /* a frame's label */
};

struct top_column {
    const char *title;
    enum cell_kind kind;
    int width; /* the last column takes what is left */
    int needs; /* it is left out of narrower windows */
};

union top_cell {
    double number;
    const char *text; /* not escaped */
};

struct top_row {
    uint64_t key;        /* what opening it shows; 0 if nothing */
    const char *heading; /* in place of cells */
    union top_cell cells[TOP_MOST_COLUMNS];
    enum frame_kind kind;    /* of its CELL_FRAME */
    enum thread_state state; /* colours a thread's row */
    double bar, faint_bar;   /* from 0 to 1 */
};

/* Lasts until the stats move or are reset. */
struct top_table {
    const struct top_column *columns;
    size_t column_count;
    int sorted_by; /* a column, or -1 */
    const char *caption;
    const char *summary;  /* a line on all the rows; or NULL */
    const char *advice;   /* how to get rows, where it can have none; or NULL */
    struct top_row *rows; /* array */
    char **strings;       /* array: the texts that were made for it */
};

void top_table_init(struct top_table *table, struct top_stats *stats,
                    const struct top_query *query);
void top_table_deinit(struct top_table *table);
/* How many of its first columns it can be sorted by. */
int top_table_sort_keys(const struct top_table *table);

/* "functions", "lines", "threads", "processes", "endpoints" or "tasks"; NULL past them. */
const char *top_view_name(size_t view);
/* In a window of that many columns, or 0 for none: whether it is shown, and how wide. */
bool top_column_fits(const struct top_table *table, size_t index, int columns);
int top_column_width(const struct top_column *column, int columns);
struct top_query top_query_for(enum top_view view);
/* Applies --sort, in the views that have such columns. */
void top_query_order(struct top_query *query, enum table_order order);
/* For the kinds that are numbers. */
struct number_text top_spell(enum cell_kind kind, double number);
/* "running", "holding the GIL" or "running or not" */
const char *top_scope_name(enum top_scope scope);

/* What is being sampled. */
struct top_header {
    const char *target; /* a command line, or a phrase */
    const char *python; /* its version; "" when unknown, or there may be several */
    uint64_t left_out;  /* ticks, since the figures were reset */
    double quota_share; /* as in struct quota_use, where samples do not show throttling */
};

/* A new string such as "Throttled by a CPU quota: 80.00%", or NULL when nothing was. */
char *top_describe_throttling(const struct top_stats *stats, struct top_header header);
/* A new string such as "RSS: 120.0MiB, +4.00MiB in 30s", or NULL when it is not known. */
char *top_describe_rss(const struct top_stats *stats);
/* A new string such as "bpf sampler at 100 Hz, none lost". */
char *top_describe_sampling(const struct top_stats *stats, struct top_header header);
/* As plain text, for pipes and for what stays on the terminal afterwards. */
void top_report(struct top_stats *stats, struct top_header header, const struct top_query *query,
                size_t most_rows, FILE *out);
