/* How `top` looks. Small windows lose the header's rows, then columns, before they lose data. */
#include <math.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/fit.h"
#include "base/text.h"
#include "base/util.h"
#include "tui/terminal.h"
#include "tui/top_chain_text.h"
#include "tui/top_screen.h"

#define ACCENT INK(COLOR_CYAN)
#define BAR_WIDTH 14
#define KEPT_END 4
#define COLUMNS_FOR_BARS 108
#define LINES_FOR_HEADER 10
#define LINES_FOR_SPACING 18
#define LINES_FOR_FOOTER 5

/* A selected row is one colour, since reversed colours would make a patchwork. */
static attr_t unless_selected(const struct pen *pen, attr_t style)
{
    return pen->base ? A_NORMAL : style;
}

static void draw_bar(struct pen *pen, attr_t style, double solid, double faint, int width)
{
    int start = pen->x;
    /* Anything above nothing shows. */
    pen_repeat(pen, style, glyph("━", "#"), (int)ceil(fmin(solid, 1) * width - 0.1));
    pen_repeat(pen, unless_selected(pen, A_DIM), glyph("─", "-"),
               start + (int)ceil(fmin(faint, 1) * width - 0.1) - pen->x);
    pen_pad(pen, A_NORMAL, start + width);
}

/* Writes `text` against the right edge if that leaves `room`, and keeps the pen off it. */
static void draw_at_right(struct pen *pen, attr_t style, const char *text, int room)
{
    struct pen right = *pen;
    right.x = pen->end - columns_of(text) - 1;
    if (right.x - 2 - pen->x < room)
        return;
    pen->end = right.x - 2;
    pen_write(&right, style, text);
}

static void draw_title(const struct top_screen *screen, struct top_header header, int y)
{
    struct pen pen = pen_for_row(y);
    uint64_t seconds = screen->stats->elapsed / SECOND;
    AUTO_FREE char *clock =
        xasprintf("%s%s%s%u:%02u:%02u", *header.python ? "Python " : "", header.python,
                  *header.python ? "  " : "", (unsigned)(seconds / 3600),
                  (unsigned)(seconds / 60 % 60), (unsigned)(seconds % 60));
    pen_write(&pen, ACCENT | A_REVERSE | A_BOLD, " pybpf top ");
    if (screen->paused)
        pen_write(&pen, INK(COLOR_YELLOW) | A_REVERSE | A_BOLD, " PAUSED ");
    if (screen->stats->shows_own)
        pen_write(&pen, INK(COLOR_GREEN) | A_REVERSE | A_BOLD, " OWN CODE ");
    draw_at_right(&pen, A_DIM, clock, 20);
    AUTO_FREE char *rss = top_describe_rss(screen->stats);
    if (rss)
        draw_at_right(&pen, A_NORMAL, rss, 14);
    pen_format(&pen, A_BOLD, " %s", header.target);
}

static void draw_meters(const struct top_stats *stats, int y)
{
    const struct top_times *recent = &stats->recent;
    const struct {
        const char *name;
        uint64_t time;
        short colour;
    } meters[] = {
        {"GIL held", recent->in_state[THREAD_HOLDING_GIL], COLOR_GREEN},
        {"GIL wait", recent->in_state[THREAD_WAITING_GIL], COLOR_RED},
        {"Active", recent->cpu, COLOR_CYAN},
        {"GC", recent->gc, COLOR_MAGENTA},
    };
    const int columns_of_text = 56;
    int width = MIN((COLS - columns_of_text) / (int)COUNT_OF(meters), 24);
    struct pen pen = pen_for_row(y);
    for (size_t i = 0; i < COUNT_OF(meters); i++) {
        double share = top_share(stats, meters[i].time);
        pen_format(&pen, A_NORMAL, "%*s%s", i && width > 2 ? 3 : 1, "", meters[i].name);
        pen_format(&pen, INK(meters[i].colour) | A_BOLD, " %3.0f%%", 100 * share);
        if (width > 2) {
            pen_write(&pen, A_NORMAL, " ");
            draw_bar(&pen, INK(meters[i].colour), share, 1, width - 1);
        }
    }
}

static void draw_counts(const struct top_stats *stats, struct top_header header, int y)
{
    size_t active = 0, processes = top_tasks_count(&stats->processes);
    array_each(thread, stats->threads.items)
        active += thread->recent.cpu > 0 && !thread->is_child;
    AUTO_FREE char *sampling = top_describe_sampling(stats, header);
    const char *dot = glyph(" · ", " | ");
    struct pen pen = pen_for_row(y);
    AUTO_FREE char *throttling = top_describe_throttling(stats, header);
    pen_write(&pen, A_NORMAL, " ");
    if (throttling)
        pen_format(&pen, INK(COLOR_YELLOW) | A_BOLD, "%s%s", throttling, dot);
    pen_format(&pen, A_DIM, "%zu of %zu threads active%s", active, top_tasks_count(&stats->threads),
               dot);
    if (processes > 1)
        pen_format(&pen, A_DIM, "%zu processes%s", processes, dot);
    pen_format(&pen, A_DIM, "%s samples%s", spell_count(stats->samples).text, dot);
    bool has_lost = losses_lost(&profile_info(stats->profile)->losses);
    pen_write(&pen, has_lost ? INK(COLOR_YELLOW) : A_DIM, sampling);
}

/* Why the rows' %Own adds up to more than Active, or to less. */
static void draw_sum(const struct top_stats *stats, int y)
{
    uint64_t counted = top_time_in_scope(stats->scope, &stats->recent);
    long all = lround(100 * top_share(stats, counted));
    long active = lround(100 * top_share(stats, stats->recent.cpu));
    struct pen pen = pen_for_row(y);
    if (all == active)
        return;
    if (stats->scope == SCOPE_GIL)
        pen_format(&pen, A_DIM, " Rows add up to the %ld%% with the GIL held, on a CPU or not",
                   all);
    else
        pen_format(&pen, A_DIM, " Rows add up to %ld%%: %ld%% active on a CPU, and %ld%% %s", all,
                   active, all - active,
                   stats->scope == SCOPE_ALL ? "waiting" : "holding the GIL without one");
}

static void draw_summary(const struct top_table *table, int y)
{
    struct pen pen = pen_for_row(y);
    if (table->summary)
        pen_format(&pen, A_NORMAL, " %s", table->summary);
}

static void draw_scope(struct pen *pen, enum top_scope scope, int room)
{
    AUTO_FREE char *text = xasprintf("counting threads %s", top_scope_name(scope));
    int end = pen->end;
    attr_t style = scope == SCOPE_RUNNING ? A_DIM : INK(COLOR_YELLOW);
    draw_at_right(pen, style, text, room);
    if (pen->end == end)
        draw_at_right(pen, style, text + strlen("counting "), room);
}

static void draw_tabs(struct top_screen *screen, int y)
{
    static const struct {
        const char *title;
        int key; /* which of its letters */
    } tabs[TOP_MAIN_VIEWS] = {{"Functions", 0}, {"Lines", 0},     {"Threads", 0},
                              {"Processes", 0}, {"Endpoints", 0}, {"Tasks", 1}};
    struct pen pen = pen_for_row(y);
    bool opened = array_length(screen->opened);
    for (size_t view = 0; view < TOP_MAIN_VIEWS; view++) {
        const char *title = tabs[view].title;
        if (view == screen->view) {
            pen_format(&pen, A_REVERSE | A_BOLD, " %s ", title);
        } else if (!opened) {
            pen_format(&pen, A_NORMAL, " %.*s", tabs[view].key, title);
            pen_format(&pen, ACCENT | A_BOLD, "%c", title[tabs[view].key]);
            pen_format(&pen, A_NORMAL, "%s ", title + tabs[view].key + 1);
        }
    }
    enum top_view view = top_screen_place(screen)->query.view;
    if (view <= VIEW_LINES || view == VIEW_CALLS || view == VIEW_ENDPOINTS || view == VIEW_ENDPOINT)
        draw_scope(&pen, screen->stats->scope, opened ? 40 : 0);
    if (screen->table.caption)
        pen_format(&pen, A_BOLD, " %s %s", glyph("›", ">"), screen->table.caption);
}

static attr_t frame_style(enum frame_kind kind)
{
    const attr_t styles[FRAME_PROCESS + 1] = {
        [FRAME_NATIVE] = INK(COLOR_CYAN),
        [FRAME_KERNEL] = INK(COLOR_BLUE) | A_BOLD,
        [FRAME_GC] = INK(COLOR_MAGENTA),
        [FRAME_MARKER] = INK(COLOR_YELLOW),
    };
    return styles[kind];
}

static attr_t state_style(enum thread_state state)
{
    const attr_t styles[THREAD_STATE_COUNT] = {
        [THREAD_RUNNING] = A_NORMAL,
        [THREAD_HOLDING_GIL] = INK(COLOR_GREEN),
        [THREAD_RUNNABLE] = INK(COLOR_YELLOW),
        [THREAD_WAITING_GIL] = INK(COLOR_RED),
        [THREAD_WAITING] = A_DIM,
    };
    return styles[state];
}

static void draw_label(struct pen *pen, const char *whole, enum frame_kind kind)
{
    AUTO_FREE char *label = label_fit(whole, MAX(pen->end - pen->x, 1));
    const char *place = strstr(label, " (") ?: label + strlen(label);
    AUTO_FREE char *name = xasprintf("%.*s", (int)(place - label), label);
    pen_write(pen, unless_selected(pen, frame_style(kind)), name);
    pen_write(pen, unless_selected(pen, A_DIM), place);
}

/* The threads of a pool, and its processes, differ only in their last few characters. */
static void draw_keeping_end(struct pen *pen, attr_t style, const char *text)
{
    size_t length = strlen(text);
    bool too_long = columns_of(text) > pen->end - pen->x && length > KEPT_END;
    const char *end = too_long ? text + length - KEPT_END : "";
    if (!utf8_is_clean(end, strlen(end)))
        end = "";
    int reserved = columns_of(end);
    pen->end -= reserved;
    pen_write(pen, style, text);
    pen->end += reserved;
    pen_write(pen, style, end);
}

static void draw_trend(struct pen *pen, attr_t style, const char *levels)
{
    static const char *const blocks[] = {"·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    for (; *levels; levels++)
        pen_write(
            pen, style,
            glyph(blocks[strchr(TREND_LEVELS, *levels) - TREND_LEVELS], (char[]){*levels, '\0'}));
}

static bool has_bars(const struct top_table *table)
{
    const struct top_column *last = &table->columns[table->column_count - 1];
    return COLS >= COLUMNS_FOR_BARS && table->column_count > 1 && last[-1].kind == CELL_TIME;
}

static void draw_cell(struct pen *pen, const struct top_table *table, const struct top_row *row,
                      size_t index)
{
    const struct top_column *column = &table->columns[index];
    union top_cell cell = row->cells[index];
    if (column->kind == CELL_FRAME) {
        draw_label(pen, cell.text, row->kind);
    } else if (column->kind == CELL_TREND) {
        draw_trend(pen, unless_selected(pen, ACCENT), cell.text);
    } else if (column->kind == CELL_TEXT) {
        draw_keeping_end(pen, unless_selected(pen, state_style(row->state)), cell.text);
    } else {
        attr_t style = cell.number == 0                 ? A_DIM
                       : (int)index == table->sorted_by ? A_BOLD
                                                        : A_NORMAL;
        if ((column->kind == CELL_CHANGE || column->kind == CELL_BYTES_CHANGE) && cell.number > 0)
            style |= INK(COLOR_RED);
        pen_format(pen, unless_selected(pen, style), "%*s", column->width,
                   top_spell(column->kind, cell.number).text);
    }
}

static void draw_column_title(struct pen *pen, const struct top_table *table, size_t index)
{
    const struct top_column *column = &table->columns[index];
    bool sorted = (int)index == table->sorted_by;
    if (column->kind < CELL_TEXT)
        pen_pad(pen, A_NORMAL, pen->x + column->width - columns_of(column->title) - sorted);
    pen_format(pen, ACCENT | A_BOLD, "%s%s", sorted ? glyph("▾", "*") : "", column->title);
}

/* The titles, when `row` is NULL. */
static void draw_row(struct pen pen, const struct top_table *table, const struct top_row *row)
{
    for (size_t i = 0; i < table->column_count; i++) {
        const struct top_column *column = &table->columns[i];
        if (!top_column_fits(table, i, COLS))
            continue;
        if (!column->width && has_bars(table)) {
            pen_pad(&pen, A_NORMAL, pen.x + 2);
            draw_bar(&pen, unless_selected(&pen, INK(COLOR_GREEN)), row ? row->bar : 0,
                     row ? row->faint_bar : 0, BAR_WIDTH);
        }
        pen_pad(&pen, A_NORMAL, pen.x + (column->kind >= CELL_TEXT ? 2 : 1));
        struct pen cell = pen;
        cell.end = column->width ? MIN(pen.end, pen.x + top_column_width(column, COLS)) : pen.end;
        if (row)
            draw_cell(&cell, table, row, i);
        else
            draw_column_title(&cell, table, i);
        pen_pad(&cell, A_NORMAL, cell.end);
        pen.x = cell.end;
    }
}

static const char *why_empty(struct top_screen *screen)
{
    if (screen->table.advice)
        return screen->table.advice;
    if (*top_screen_place(screen)->query.filter)
        return "Nothing matches. Esc clears the filter.";
    if (!top_tasks_count(&screen->stats->processes))
        return "Waiting for samples.";
    if (screen->stats->scope != SCOPE_ALL)
        return "No running thread was seen here. Press i to count waiting threads too.";
    return "Nothing was seen here.";
}

static void draw_table(struct top_screen *screen, int y, int end)
{
    const struct top_table *table = &screen->table;
    struct top_place *place = top_screen_place(screen);
    size_t count = array_length(table->rows);
    if (end - y > 1)
        draw_row(pen_for_row(y++), table, NULL);
    screen->page = MAX(end - y, 1);
    /* With the row above the selection, which may be its heading. */
    place->first_shown = MIN(place->first_shown, place->selected - (place->selected > 0));
    place->first_shown = MIN(place->first_shown, count - MIN(count, screen->page));
    if (place->selected >= place->first_shown + screen->page)
        place->first_shown = place->selected + 1 - screen->page;

    struct pen pen = pen_for_row(y);
    if (!count)
        pen_format(&pen, A_DIM, "  %s", why_empty(screen));
    for (size_t i = place->first_shown; i < count && y < end; i++) {
        pen = pen_for_row(y++);
        pen.base = i == place->selected ? A_REVERSE : A_NORMAL;
        if (table->rows[i].heading)
            pen_format(&pen, INK(COLOR_YELLOW) | A_BOLD, " %s", table->rows[i].heading);
        else
            draw_row(pen, table, &table->rows[i]);
    }
}

static void draw_help(int y, int end)
{
    static const char *const keys[][2] = {
        {"f l t p e a, Tab", "Functions, lines, threads, processes, endpoints or tasks"},
        {"1 2 3 4", "Sort by that column"},
        {"Up, Down, j k", "Move; also PgUp, PgDn, Home and End"},
        {"Enter, Right", "Open a row: its calls, stack, threads or functions"},
        {"Esc, Left", "Clear the filter, or go back"},
        {"/", "Filter the rows"},
        {"g, i", "Count only the GIL's holder, or waiting threads too"},
        {"o", "Show only your own code, with its libraries' time"},
        {"Space", "Pause the display; sampling goes on"},
        {"s", "Save the profile so far"},
        {"r", "Reset the figures"},
        {"q, Ctrl-C", "Quit"},
        {"%Own, %Total", "Time in the function itself, and with what it calls,"},
        {"", "since the last refresh. Threads add up, even past 100%"},
        {"OwnTime, TotalTime", "The same since the start, in seconds"},
        {"Active", "Time on a CPU. A thread can hold the GIL without one"},
        {"Change, Trend", "Of RSS, or of the tasks in a chain, over half a minute"},
    };
    for (size_t i = 0; i < COUNT_OF(keys) && y < end; i++) {
        struct pen pen = pen_for_row(y++);
        pen_format(&pen, ACCENT | A_BOLD, " %18s", keys[i][0]);
        pen_format(&pen, A_NORMAL, "  %s", keys[i][1]);
    }
}

static void draw_hints(struct pen *pen, const struct top_screen *screen)
{
    const char sort_keys[] = {'1', '-', (char)('0' + top_table_sort_keys(&screen->table)), '\0'};
    const char *const hints[][2] = {
        {"?", "help"},
        {"q", "quit"},
        {"Enter", "open"},
        {array_length(screen->opened) ? "Esc" : sort_keys,
         array_length(screen->opened) ? "back" : "sort"},
        {"o", screen->stats->shows_own ? "all code" : "own code"},
        {"/", "filter"},
        {"Space", screen->paused ? "resume" : "pause"},
        {"s", "save"},
        {"g", "GIL"},
        {"i", "idle"},
        {"r", "reset"},
    };
    for (size_t i = 0; i < COUNT_OF(hints); i++) {
        if (pen->x + columns_of(hints[i][0]) + columns_of(hints[i][1]) + 3 > pen->end)
            break;
        pen_format(pen, ACCENT | A_BOLD, " %s", hints[i][0]);
        pen_format(pen, A_DIM, " %s ", hints[i][1]);
    }
}

static void draw_footer(struct top_screen *screen, int y)
{
    const struct top_place *place = top_screen_place(screen);
    size_t count = array_length(screen->table.rows);
    struct pen pen = pen_for_row(y);
    if (screen->helping || screen->notice) {
        pen_format(&pen, INK(screen->notice_is_error ? COLOR_RED : COLOR_GREEN) | A_BOLD, " %s",
                   screen->notice ?: "Press any key to go back.");
        return;
    }
    AUTO_FREE char *position = xasprintf("%zu/%zu", place->selected + 1, count);
    if (count > screen->page)
        draw_at_right(&pen, A_DIM, position, 20);
    if (screen->typing || *place->query.filter) {
        pen_format(&pen, INK(COLOR_YELLOW) | A_BOLD, " Filter: %s", place->query.filter);
        pen_write(&pen, screen->typing ? A_REVERSE : A_NORMAL, " ");
    }
    if (!screen->typing)
        draw_hints(&pen, screen);
}

void top_screen_draw(struct top_screen *screen, struct top_header header)
{
    int y = 0, end = LINES;
    erase();
    if (LINES >= LINES_FOR_HEADER) {
        draw_title(screen, header, y++);
        y += LINES >= LINES_FOR_SPACING;
        draw_meters(screen->stats, y++);
        draw_counts(screen->stats, header, y++);
        if (top_screen_place(screen)->query.view <= VIEW_LINES)
            draw_sum(screen->stats, y);
        draw_summary(&screen->table, y);
        y++;
    }
    if (LINES >= LINES_FOR_FOOTER) {
        draw_tabs(screen, y++);
        draw_footer(screen, --end);
    }
    if (screen->helping)
        draw_help(y, end);
    else
        draw_table(screen, y, end);
    refresh();
}
