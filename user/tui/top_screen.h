/* The interactive `top`: where the user is in it, what keys do (top_keys.c), and how it looks
 * (top_draw.c). */
#pragma once

#include "tui/top_table.h"

struct top_place {
    struct top_query query;
    size_t selected; /* a row */
    size_t first_shown;
    uint64_t followed; /* the key of the row that the user chose; 0 stays at the top */
};

struct top_screen {
    struct top_stats *stats;
    struct top_place places[TOP_MAIN_VIEWS];
    enum top_view view;
    struct top_place *opened; /* array: the way in from the main view */
    struct top_table table;   /* of the current place */
    size_t page;              /* how many rows fit */
    bool paused;
    bool typing; /* a filter */
    bool helping;
    char *notice; /* shown until the next key, or NULL */
    bool notice_is_error;
};

/* What a key asks of the screen's owner. */
enum top_request {
    REQUEST_NOTHING,
    REQUEST_QUIT,
    REQUEST_RESET,
    REQUEST_SAVE,
};

void top_screen_init(struct top_screen *screen, struct top_stats *stats, enum top_view view,
                     enum table_order order);
void top_screen_deinit(struct top_screen *screen);

struct top_place *top_screen_place(struct top_screen *screen);
/* Call it whenever the stats are published, moved or reset. */
void top_screen_update(struct top_screen *screen);
/* `key` is from terminal_key. */
enum top_request top_screen_press(struct top_screen *screen, int key);
/* Takes `text` over. */
void top_screen_notify(struct top_screen *screen, char *text, bool is_error);
void top_screen_draw(struct top_screen *screen, struct top_header header);
