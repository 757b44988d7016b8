/* Where a selection's windows are read from: the table of sums for those that it has, and the table
 * of samples for the rest. One condition divides them, and it is fixed before anything is summed,
 * so no window counts twice, whatever is pushed meanwhile. */
#pragma once

#include "base/cursor.h"
#include "servers/http.h"
#include "store/selection.h"

struct tables {
    const struct server *server;
    const struct selection *selection;
    char *period;   /* these follow WHERE */
    char *wanted;   /* the period, without the windows that have been counted */
    char *unsummed; /* the windows to read from the samples; NULL for none */
    bool has_sums;  /* if not, all are */
    bool refuses_settings;
};

/* Leaves out the windows in the array `counted`. Deinitialise it even after a failure. */
void tables_init(struct tables *tables, const struct server *server,
                 const struct selection *selection, const uint64_t *counted);
/* Finds which windows have sums. Until then none has. */
bool tables_find_sums(struct tables *tables, struct error *err);
void tables_deinit(struct tables *tables);

/* What a row stands for, beside its labels. */
enum grain {
    GRAIN_WINDOW, /* may repeat; has the window's columns and `window_host`, to take the max of */
    GRAIN_LABELS, /* may repeat; has the window's columns and `label_keys` */
    GRAIN_KIND,   /* counts once; also has `time_kind` and `ns` */
    GRAIN_STACK,  /* counts once; also has `stack_id`, `samples` and `ns` */
};

struct table_scan {
    enum grain grain;
    const struct condition *where; /* array */
    time_kinds kinds;
    const char *const *keys; /* array: labels whose values are wanted, as v0, v1... */
    bool wants_all_labels;   /* as `label_values` */
    bool takes_counted;      /* the windows that are otherwise left out */
    const char *columns, *group_by;
};

/* A new string to follow FROM. Each table is grouped by itself, which shards do for their own rows,
 * so a group may come twice unless a window's id is part of it. */
char *tables_spell(const struct tables *tables, const struct table_scan *scan);
/* A new string: ", v0, v1" for the prefix "v" and an array of two keys. */
char *tables_spell_values(const char *prefix, const char *const *keys);

bool tables_ask(struct tables *tables, const char *sql, struct http_response *answer,
                struct error *err);
bool tables_check_rows(const struct tables *tables, const struct cursor *rows, struct error *err);
/* Calls `take` for each row of the answer. */
bool tables_ask_rows(struct tables *tables, const char *sql,
                     void (*take)(void *context, struct cursor *rows), void *context,
                     struct error *err);
/* Adds the label keys of the rows that `scan` selects. */
bool tables_list_keys(struct tables *tables, struct table_scan scan, struct interner *keys,
                      struct error *err);
/* Appends the lowest ids of the windows that meet the array `where` to the array `*ids`. */
bool tables_list_windows(struct tables *tables, const struct condition *where, uint64_t **ids,
                         struct error *err);
