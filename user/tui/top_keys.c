/* Moving about in `top`. */
#include "base/array.h"
#include "base/text.h"
#include "base/util.h"
#include "tui/terminal.h"
#include "tui/top_screen.h"

#define ESCAPE '\033'
#define CONTROL(letter) ((letter)&0x1f)
#define DEEPEST_OPENING 1000

void top_screen_init(struct top_screen *screen, struct top_stats *stats, enum top_view view,
                     enum table_order order)
{
    *screen = (struct top_screen){.stats = stats, .view = view, .page = 1};
    for (int i = 0; i < TOP_MAIN_VIEWS; i++) {
        screen->places[i].query = top_query_for(i);
        top_query_order(&screen->places[i].query, order);
    }
    top_screen_update(screen);
}

void top_screen_deinit(struct top_screen *screen)
{
    top_table_deinit(&screen->table);
    array_free(screen->opened);
    free(screen->notice);
}

struct top_place *top_screen_place(struct top_screen *screen)
{
    return array_length(screen->opened) ? &array_last(screen->opened)
                                        : &screen->places[screen->view];
}

void top_screen_notify(struct top_screen *screen, char *text, bool is_error)
{
    free(screen->notice);
    screen->notice = text;
    screen->notice_is_error = is_error;
}

/* Selects the row nearest to `wanted` that is no heading, looking first in `direction`. */
static void select_near(struct top_screen *screen, long wanted, int direction)
{
    const struct top_row *rows = screen->table.rows;
    long last = (long)array_length(rows) - 1;
    long row = MAX(0, MIN(wanted, last));
    for (int turn = 0; turn < 2 && last >= 0; turn++, direction = -direction)
        while (rows[row].heading && row + direction >= 0 && row + direction <= last)
            row += direction;
    top_screen_place(screen)->selected = row;
}

void top_screen_update(struct top_screen *screen)
{
    struct top_place *place = top_screen_place(screen);
    top_table_deinit(&screen->table);
    top_table_init(&screen->table, screen->stats, &place->query);
    /* Only a sorted table's keys are unique, and only its rows change places often. */
    for (size_t i = 0; screen->table.sorted_by >= 0 && i < array_length(screen->table.rows); i++)
        if (place->followed && screen->table.rows[i].key == place->followed)
            place->selected = i;
    select_near(screen, (long)place->selected, 1);
}

static void move_by(struct top_screen *screen, long rows)
{
    struct top_place *place = top_screen_place(screen);
    select_near(screen, (long)place->selected + rows, rows < 0 ? -1 : 1);
    place->followed = place->selected ? screen->table.rows[place->selected].key : 0;
}

static void start_at_top(struct top_place *place)
{
    *place = (struct top_place){.query = place->query};
}

static void sort_by(struct top_screen *screen, int column)
{
    if (column >= top_table_sort_keys(&screen->table))
        return;
    top_screen_place(screen)->query.sort = column;
    start_at_top(top_screen_place(screen));
}

static void show_view(struct top_screen *screen, int view)
{
    array_clear(screen->opened);
    screen->view = (view + TOP_MAIN_VIEWS) % TOP_MAIN_VIEWS;
}

static void open_row(struct top_screen *screen)
{
    const struct top_place *from = top_screen_place(screen);
    uint64_t key = array_length(screen->table.rows) ? screen->table.rows[from->selected].key : 0;
    if (!key || array_length(screen->opened) == DEEPEST_OPENING)
        return;
    enum top_view view = from->query.view;
    struct top_query query = top_query_for(view == VIEW_PROCESSES   ? VIEW_THREADS
                                           : view == VIEW_THREADS   ? VIEW_STACK
                                           : view == VIEW_ENDPOINTS ? VIEW_ENDPOINT
                                           : view == VIEW_TASKS     ? VIEW_CHAIN
                                                                    : VIEW_CALLS);
    query.subject = key;
    query.by_line =
        from->query.by_line || view == VIEW_LINES || view == VIEW_STACK || view == VIEW_CHAIN;
    array_push(screen->opened, (struct top_place){.query = query});
}

static void go_back(struct top_screen *screen)
{
    char *filter = top_screen_place(screen)->query.filter;
    if (*filter)
        *filter = '\0';
    else if (array_length(screen->opened))
        (void)array_pop(screen->opened);
}

static void toggle_scope(struct top_stats *stats, enum top_scope scope)
{
    top_stats_set_scope(stats, stats->scope == scope ? SCOPE_RUNNING : scope);
}

static void erase_last_character(char *text)
{
    size_t length = strlen(text);
    while (length && (text[--length] & 0xc0) == 0x80)
        continue;
    text[length] = '\0';
}

static void type_in_filter(struct top_screen *screen, int key)
{
    struct top_place *place = top_screen_place(screen);
    char *filter = place->query.filter;
    size_t length = strlen(filter);
    if (key == '\n' || key == ESCAPE)
        screen->typing = false;
    if (key == ESCAPE || key == CONTROL('u'))
        *filter = '\0';
    else if (key == SPECIAL(KEY_BACKSPACE) || key == '\177' || key == '\b')
        erase_last_character(filter);
    else if (key > 0 && !text_is_control(key) && length + UTF8_MAX < sizeof(place->query.filter))
        filter[length + utf8_encode(key, filter + length)] = '\0';
    if (strlen(filter) != length)
        start_at_top(place);
}

/* How many rows `key` moves by; 0 for other keys. */
static long movement_of(const struct top_screen *screen, int key)
{
    long all = (long)array_length(screen->table.rows) + 1;
    switch (key) {
    case SPECIAL(KEY_UP):
        return -1;
    case SPECIAL(KEY_DOWN):
        return 1;
    case SPECIAL(KEY_PPAGE):
        return -(long)screen->page;
    case SPECIAL(KEY_NPAGE):
        return (long)screen->page;
    case SPECIAL(KEY_HOME):
        return -all;
    case SPECIAL(KEY_END):
        return all;
    default:
        return screen->typing ? 0 : (key == 'j') - (key == 'k');
    }
}

static void navigate(struct top_screen *screen, int key)
{
    switch (key) {
    case '1' ... '0' + TOP_SORT_KEYS:
        sort_by(screen, key - '1');
        break;
    case '\t':
    case SPECIAL(KEY_BTAB):
        show_view(screen, (int)screen->view + (key == '\t' ? 1 : -1));
        break;
    case 'f':
        show_view(screen, VIEW_FUNCTIONS);
        break;
    case 'l':
    case 'L':
        show_view(screen, screen->view == VIEW_LINES ? VIEW_FUNCTIONS : VIEW_LINES);
        break;
    case 't':
        show_view(screen, VIEW_THREADS);
        break;
    case 'p':
        show_view(screen, VIEW_PROCESSES);
        break;
    case 'e':
        show_view(screen, VIEW_ENDPOINTS);
        break;
    case 'a':
        show_view(screen, VIEW_TASKS);
        break;
    case '\n':
    case SPECIAL(KEY_RIGHT):
        open_row(screen);
        break;
    case ESCAPE:
    case SPECIAL(KEY_LEFT):
    case SPECIAL(KEY_BACKSPACE):
        go_back(screen);
        break;
    default:
        break;
    }
}

static enum top_request command(struct top_screen *screen, int key)
{
    switch (key) {
    case 'q':
    case 'Q':
        return REQUEST_QUIT;
    case 'r':
    case 'R':
        return REQUEST_RESET;
    case 's':
        return REQUEST_SAVE;
    case '/':
        screen->typing = true;
        break;
    case ' ':
        screen->paused = !screen->paused;
        break;
    case '?':
    case 'h':
        screen->helping = true;
        break;
    case 'g':
    case 'i':
        toggle_scope(screen->stats, key == 'g' ? SCOPE_GIL : SCOPE_ALL);
        break;
    case 'o':
        top_stats_show_own(screen->stats, !screen->stats->shows_own);
        break;
    case CONTROL('l'):
        clearok(curscr, true);
        break;
    default:
        navigate(screen, key);
    }
    return REQUEST_NOTHING;
}

enum top_request top_screen_press(struct top_screen *screen, int key)
{
    if (key == HANGUP_KEY)
        return REQUEST_QUIT;
    if (key == SPECIAL(KEY_RESIZE))
        return REQUEST_NOTHING;
    top_screen_notify(screen, NULL, false);
    if (screen->helping) {
        screen->helping = false;
        return key == 'q' ? REQUEST_QUIT : REQUEST_NOTHING;
    }
    if (movement_of(screen, key)) {
        move_by(screen, movement_of(screen, key));
        return REQUEST_NOTHING;
    }
    enum top_request request = REQUEST_NOTHING;
    if (screen->typing)
        type_in_filter(screen, key);
    else
        request = command(screen, key);
    top_screen_update(screen);
    return request;
}
