#include "tui/top_table.h"

#include "analysis/served_caller.h"
#include "base/array.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/util.h"
#include "tui/top_chain_text.h"

#define OWN_TIME_COLUMN 2
#define TOTAL_TIME_COLUMN 3
#define COLUMNS_FOR_WHOLE_TEXTS 108
#define COLUMNS_TO_SPARE 132

static const struct top_column function_columns[] = {
    {"%Own", CELL_SHARE, 8, 0},
    {"%Total", CELL_SHARE, 8, 44},
    {"OwnTime", CELL_TIME, 8, 56},
    {"TotalTime", CELL_TIME, 10, 68},
    {"Function (filename)", CELL_FRAME, 0, 0},
};

static const struct top_column line_columns[] = {
    {"%Own", CELL_SHARE, 8, 0},
    {"%Total", CELL_SHARE, 8, 44},
    {"OwnTime", CELL_TIME, 8, 56},
    {"TotalTime", CELL_TIME, 10, 68},
    {"Function (filename:line)", CELL_FRAME, 0, 0},
};

static const struct top_column thread_columns[] = {
    {"%CPU", CELL_SHARE, 8, 0},     {"%GIL", CELL_SHARE, 8, 80}, {"%GILWait", CELL_SHARE, 9, 96},
    {"CPUTime", CELL_TIME, 8, 124}, {"PID", CELL_NUMBER, 7, 56}, {"TID", CELL_NUMBER, 7, 116},
    {"Thread", CELL_TEXT, 16, 0},   {"Now", CELL_TEXT, 17, 70},  {"In", CELL_FRAME, 0, 0},
};

static const struct top_column process_columns[] = {
    {"%CPU", CELL_SHARE, 8, 0},
    {"%GIL", CELL_SHARE, 8, 50},
    {"%GILWait", CELL_SHARE, 9, 70},
    {"CPUTime", CELL_TIME, 8, 80},
    {"%GC", CELL_SHARE, 7, 124},
    {"PID", CELL_NUMBER, 7, 0},
    {"Threads", CELL_NUMBER, 7, 116},
    {"RSS", CELL_BYTES, 9, 60},
    {"Change", CELL_BYTES_CHANGE, 10, 90},
    {"Trend", CELL_TREND, RSS_STEPS + 1, 100},
    {"Command", CELL_TEXT, 0, 0},
};

static const struct top_column endpoint_columns[] = {
    {"Share", CELL_SHARE, 8, 0},   {"%CPU", CELL_SHARE, 8, 44},    {"%Wait", CELL_SHARE, 8, 56},
    {"CPUTime", CELL_TIME, 8, 68}, {"WaitTime", CELL_TIME, 9, 76}, {"Endpoint", CELL_TEXT, 0, 0},
};

enum {
    CHAIN_TASKS,
    CHAIN_CHANGE,
    CHAIN_PEAK,
    CHAIN_TREND,
    CHAIN_AWAITS,
    CHAIN_NAME,
    CHAIN_PLACE,
};

static const struct top_column chain_columns[] = {
    [CHAIN_TASKS] = {"Tasks", CELL_NUMBER, 7, 0},
    [CHAIN_CHANGE] = {"Change", CELL_CHANGE, 7, 40},
    [CHAIN_PEAK] = {"Peak", CELL_NUMBER, 7, 96},
    [CHAIN_TREND] = {"Trend", CELL_TREND, TREND_STEPS + 1, 76},
    [CHAIN_AWAITS] = {"Awaits", CELL_TEXT, 14, 50},
    [CHAIN_NAME] = {"Task", CELL_TEXT, 15, 64},
    [CHAIN_PLACE] = {"In", CELL_FRAME, 0, 0},
};

static const struct top_column call_columns[] = {
    {"Share", CELL_SHARE, 8, 0},
    {"Time", CELL_TIME, 8, 44},
    {"Function", CELL_FRAME, 0, 0},
};

static const struct top_column stack_columns[] = {{"Innermost call first", CELL_FRAME, 0, 0}};

static const struct top_table empty_tables[] = {
    [VIEW_FUNCTIONS] = {.columns = function_columns, .column_count = COUNT_OF(function_columns)},
    [VIEW_LINES] = {.columns = line_columns, .column_count = COUNT_OF(line_columns)},
    [VIEW_THREADS] = {.columns = thread_columns, .column_count = COUNT_OF(thread_columns)},
    [VIEW_PROCESSES] = {.columns = process_columns, .column_count = COUNT_OF(process_columns)},
    [VIEW_ENDPOINTS] = {.columns = endpoint_columns, .column_count = COUNT_OF(endpoint_columns)},
    [VIEW_TASKS] = {.columns = chain_columns, .column_count = COUNT_OF(chain_columns)},
    [VIEW_CHAIN] = {.columns = stack_columns, .column_count = COUNT_OF(stack_columns)},
    [VIEW_ENDPOINT] = {.columns = function_columns, .column_count = COUNT_OF(function_columns)},
    [VIEW_CALLS] = {.columns = call_columns, .column_count = COUNT_OF(call_columns)},
    [VIEW_STACK] = {.columns = stack_columns, .column_count = COUNT_OF(stack_columns)},
};

const char *top_view_name(size_t view)
{
    static const char *const names[TOP_MAIN_VIEWS] = {"functions", "lines",     "threads",
                                                      "processes", "endpoints", "tasks"};
    return view < TOP_MAIN_VIEWS ? names[view] : NULL;
}

const char *top_scope_name(enum top_scope scope)
{
    static const char *const names[] = {
        [SCOPE_RUNNING] = "running",
        [SCOPE_GIL] = "holding the GIL",
        [SCOPE_ALL] = "running or not",
    };
    return names[scope];
}

struct top_query top_query_for(enum top_view view)
{
    return (struct top_query){.view = view, .sort = view <= VIEW_LINES ? OWN_TIME_COLUMN : 0};
}

void top_query_order(struct top_query *query, enum table_order order)
{
    if (query->view <= VIEW_LINES && order == ORDER_TOTAL)
        query->sort = TOTAL_TIME_COLUMN;
}

bool top_column_fits(const struct top_table *table, size_t index, int columns)
{
    return !columns || columns >= table->columns[index].needs || (int)index == table->sorted_by;
}

int top_column_width(const struct top_column *column, int columns)
{
    if (column->kind != CELL_TEXT || !columns || !column->width)
        return column->width;
    if (columns < COLUMNS_FOR_WHOLE_TEXTS)
        return column->width * 2 / 3;
    return column->width + MAX(0, MIN((columns - COLUMNS_TO_SPARE) / 4, 12));
}

struct number_text top_spell(enum cell_kind kind, double number)
{
    if (kind == CELL_TIME)
        return spell_seconds((uint64_t)number);
    if (kind == CELL_BYTES)
        return number > 0 ? spell_bytes((uint64_t)number) : (struct number_text){"-"};
    if (kind == CELL_BYTES_CHANGE)
        return rss_spell_change((int64_t)number);
    struct number_text spelled;
    if (kind == CELL_SHARE)
        snprintf(spelled.text, sizeof(spelled.text), "%.*f%%", number < 10 ? 2 : 0, 100 * number);
    else if (kind == CELL_CHANGE && number > 0)
        snprintf(spelled.text, sizeof(spelled.text), "+%.0f", number);
    else
        snprintf(spelled.text, sizeof(spelled.text), "%.0f", number);
    return spelled;
}

/* Takes `text` over, for as long as the table lasts. */
static const char *keep(struct top_table *table, char *text)
{
    array_push(table->strings, text);
    return text;
}

static void add_functions(struct top_table *table, const struct top_stats *stats,
                          const struct top_functions *functions)
{
    double longest = 1; /* threads add up, and the bars make room */
    array_each(figures, functions->published)
        longest = MAX(longest, top_share(stats, figures->recent_total));
    for (size_t i = 0; i < array_length(functions->published); i++) {
        const struct top_figures *figures = &functions->published[i];
        const struct function_row *function = &functions->table.rows[i];
        double own = top_share(stats, figures->recent_own);
        double total = top_share(stats, figures->recent_total);
        struct top_row row = {
            .key = function->identity,
            .cells = {{own},
                      {total},
                      {(double)figures->own},
                      {(double)figures->total},
                      {.text = function->label}},
            .kind = function->kind,
            .bar = own / longest,
            .faint_bar = total / longest,
        };
        if (figures->total)
            array_push(table->rows, row);
    }
}

/* With the four columns that threads and processes share. */
static struct top_row task_row(const struct top_stats *stats, const struct top_task *task)
{
    return (struct top_row){
        .key = top_task_key(task->pid, task->tid),
        .cells = {{top_share(stats, task->recent.cpu)},
                  {top_share(stats, task->recent.in_state[THREAD_HOLDING_GIL])},
                  {top_share(stats, task->recent.in_state[THREAD_WAITING_GIL])},
                  {(double)task->cpu_time}},
        .state = task->has_ended ? THREAD_WAITING : task->moment.state,
    };
}

static const char *activity_of(struct top_table *table, const struct profile *profile,
                               const struct top_task *thread)
{
    static const char *const activities[THREAD_STATE_COUNT] = {
        [THREAD_RUNNING] = "running",   [THREAD_HOLDING_GIL] = "running with GIL",
        [THREAD_RUNNABLE] = "runnable", [THREAD_WAITING_GIL] = "gil wait",
        [THREAD_WAITING] = "waiting",
    };
    if (thread->has_ended)
        return "ended";
    const struct top_moment *moment = &thread->moment;
    const struct frame *leaf = top_wait_of(profile, moment->stack);
    if (!leaf)
        return activities[moment->state];
    const char *wait = profile_string(profile, leaf->name);
    wait += *wait == '[';
    return keep(table, xasprintf("%.*s%s", (int)strlen(wait) - text_ends_with(wait, "]"), wait,
                                 moment->state == THREAD_HOLDING_GIL ? " with GIL" : ""));
}

/* Python code says more about a thread than the system call that it ends in. */
static const struct frame *place_of(const struct profile *profile, struct stack code)
{
    for (size_t i = code.depth; i > 0; i--)
        if (profile_frame(profile, code.frames[i - 1])->kind == FRAME_PYTHON)
            return profile_frame(profile, code.frames[i - 1]);
    return profile_frame(profile, code.depth ? code.frames[code.depth - 1] : 0);
}

static void add_threads(struct top_table *table, struct top_stats *stats, uint64_t process)
{
    array_each(thread, stats->threads.items) {
        if (!thread->published || (process && top_task_key(thread->pid, 0) != process))
            continue;
        const struct frame *place =
            place_of(stats->profile, top_shown_code(stats, thread->moment.stack));
        struct top_row row = task_row(stats, thread);
        row.cells[4].number = thread->pid;
        row.cells[5].number = thread->tid;
        row.cells[6].text = profile_string(stats->profile, thread->moment.thread_name);
        row.cells[7].text = activity_of(table, stats->profile, thread);
        row.cells[8].text = keep(table, frame_label(stats->profile, place));
        row.kind = place->kind;
        array_push(table->rows, row);
    }
}

/* From the last of the frames that are spelled `process PID:"COMMAND"`. */
static char *command_of(const struct profile *profile, stack_id id)
{
    const frame_id *code = top_code_of(profile, id).frames;
    if (code == profile_stack(profile, id).frames)
        return xstrdup("");
    const char *name = profile_string(profile, profile_frame(profile, code[-1])->name);
    const char *first = strchr(name, '"'), *last = strrchr(name, '"');
    return first != last ? xasprintf("%.*s", (int)(last - first - 1), first + 1) : xstrdup(name);
}

static void add_processes(struct top_table *table, const struct top_stats *stats)
{
    array_each(process, stats->processes.items) {
        if (!process->published)
            continue;
        struct top_row row = task_row(stats, process);
        row.cells[4].number = top_share(stats, process->recent.gc);
        row.cells[5].number = process->pid;
        row.cells[6].number = process->thread_count;
        row.cells[7].number = (double)process->rss.now;
        row.cells[8].number = (double)rss_trend_change(&process->rss);
        row.cells[9].text = keep(table, rss_trend_spell(&process->rss));
        row.cells[10].text = keep(table, command_of(stats->profile, process->moment.stack));
        row.state = THREAD_RUNNING;
        array_push(table->rows, row);
    }
}

static uint64_t key_of_endpoint(const char *name)
{
    return hash_bytes(name, strlen(name)) | 1;
}

static const char *spell_endpoint(const char *name)
{
    return *name ? name : "(no endpoint)";
}

static void add_endpoints(struct top_table *table, const struct top_stats *stats)
{
    uint64_t whole = 0;
    array_each(endpoint, stats->endpoints.items)
        whole += top_time_in_scope(stats->scope, &endpoint->all);
    array_each(endpoint, stats->endpoints.items) {
        const struct top_times *recent = &endpoint->recent, *all = &endpoint->all;
        double share = (double)top_time_in_scope(stats->scope, all) / (double)MAX(whole, 1);
        struct top_row row = {
            .key = key_of_endpoint(endpoint->name),
            .cells = {{share},
                      {top_share(stats, recent->cpu)},
                      {top_share(stats, top_times_sum(recent) - recent->cpu)},
                      {(double)all->cpu},
                      {(double)(top_times_sum(all) - all->cpu)},
                      {.text = spell_endpoint(endpoint->name)}},
            .bar = share,
        };
        if (top_times_sum(all))
            array_push(table->rows, row);
    }
    if (!stats->has_endpoints)
        table->advice = "Start top with --endpoints to see the time of each route and task.";
}

/* Its functions, counted from the kept stacks. Shares are of the endpoint's time. */
static void add_endpoint(struct top_table *table, struct top_stats *stats, uint64_t key)
{
    array_each(endpoint, stats->endpoints.items)
        if (key_of_endpoint(endpoint->name) == key)
            table->caption = spell_endpoint(endpoint->name);
    AUTO(function_table_deinit) struct function_table functions = {0};
    each_total(total, stats->profile) {
        if (!top_scope_has(stats->scope, total->state) ||
            key_of_endpoint(endpoint_of(stats->profile, total->origin)) != key)
            continue;
        struct stack code = top_shown_code(stats, total->stack);
        function_table_add_in(&functions, stats->profile, code,
                              served_caller(&stats->own, stats->profile, code),
                              sample_weight(total));
    }
    array_each(function, functions.rows) {
        double own = weight_share(function->own, functions.sum);
        double total = weight_share(function->total, functions.sum);
        struct top_row row = {
            .key = function->identity,
            .cells = {{own},
                      {total},
                      {(double)function->own.value},
                      {(double)function->total.value},
                      {.text = keep(table, xstrdup(function->label))}},
            .kind = function->kind,
            .bar = own,
            .faint_bar = total,
        };
        array_push(table->rows, row);
    }
}

static struct top_row chain_row(struct top_table *table, const struct top_stats *stats,
                                const struct top_chain *chain)
{
    const struct frame *place = chain_place(stats, chain);
    const struct top_trend *trend = &chain->shown;
    struct top_row row = {
        .key = chain->key,
        .kind = place->kind,
        .state = trend->now ? THREAD_RUNNING : THREAD_WAITING, /* dims a drained one */
    };
    row.cells[CHAIN_TASKS].number = trend->now;
    row.cells[CHAIN_CHANGE].number = (double)top_chain_change(&stats->chains, chain);
    row.cells[CHAIN_PEAK].number = trend->peak;
    row.cells[CHAIN_TREND].text = keep(table, trend_spell(trend, stats->chains.shown_steps));
    row.cells[CHAIN_AWAITS].text = keep(table, chain_spell_awaited(stats->profile, chain));
    row.cells[CHAIN_NAME].text = keep(table, chain_spell_name(stats->profile, chain));
    row.cells[CHAIN_PLACE].text = keep(table, frame_label(stats->profile, place));
    return row;
}

static void add_chains(struct top_table *table, struct top_stats *stats)
{
    const struct top_chains *chains = &stats->chains;
    own_code_update(&stats->own, stats->profile);
    array_each(chain, chains->items)
        if (chain->shown.peak)
            array_push(table->rows, chain_row(table, stats, chain));
    if (chains->shown_steps)
        table->summary = keep(table, chains_summarize(chains));
    if (!stats->has_tasks)
        table->advice = "Start top with --tasks to see where asyncio tasks wait, and how many.";
    else if (!table->rows)
        table->advice = chains->shown_steps ? "No asyncio task is suspended."
                                            : "No asyncio tasks have been counted yet.";
}

static void add_frames(struct top_table *table, struct top_stats *stats, stack_id stack)
{
    struct stack code = top_shown_code(stats, stack);
    for (size_t i = code.depth; i > 0; i--) {
        uint32_t index =
            function_table_row(&stats->lines.table, stats->profile, code.frames[i - 1]);
        const struct function_row *line = &stats->lines.table.rows[index];
        struct top_row row = {
            .key = line->identity, .cells[0].text = line->label, .kind = line->kind};
        array_push(table->rows, row);
    }
}

static void add_chain(struct top_table *table, struct top_stats *stats, uint64_t key)
{
    const struct top_chain *chain = top_chains_find(&stats->chains, key);
    table->caption =
        chain ? keep(table, chain_describe(stats->profile, chain)) : "No task waits here any more";
    table->advice = "";
    if (chain)
        add_frames(table, stats, chain->stack);
}

static void add_stack(struct top_table *table, struct top_stats *stats, uint64_t key)
{
    const struct top_task *thread = top_tasks_find(&stats->threads, key);
    if (!thread) {
        table->caption = "The thread has ended";
        return;
    }
    table->caption =
        keep(table, xasprintf("Thread %u \"%s\": %s", thread->tid,
                              profile_string(stats->profile, thread->moment.thread_name),
                              activity_of(table, stats->profile, thread)));
    add_frames(table, stats, thread->moment.stack);
}

/* Each neighbour's row in these tables has its time as `total`, once a stack. */
struct neighbours {
    struct function_table callers, callees;
    struct function_row subject; /* likewise */
};

static void neighbours_deinit(struct neighbours *neighbours)
{
    function_table_deinit(&neighbours->callers);
    function_table_deinit(&neighbours->callees);
}

static void count_stack(struct neighbours *neighbours, struct function_table *functions,
                        struct top_stats *stats, const struct sample *sample)
{
    const struct profile *profile = stats->profile;
    struct stack code = top_shown_code(stats, sample->stack);
    AUTO_ARRAY frame_id *callers = NULL;
    AUTO_ARRAY frame_id *callees = NULL;
    frame_id served = served_caller(&stats->own, profile, code);
    bool seen = false;
    for (size_t i = 0; i < code.depth; i++) {
        uint32_t index = function_table_row(functions, profile, code.frames[i]);
        if (served && i + 1 == code.depth &&
            functions->rows[index].identity != neighbours->subject.identity)
            index = function_table_row_in(functions, profile, code.frames[i], served);
        if (functions->rows[index].identity != neighbours->subject.identity)
            continue;
        seen = true;
        if (i > 0)
            array_push(callers, code.frames[i - 1]);
        if (i + 1 < code.depth)
            array_push(callees, code.frames[i + 1]);
        else
            weight_add(&neighbours->subject.own, sample_weight(sample));
    }
    if (seen)
        weight_add(&neighbours->subject.total, sample_weight(sample));
    if (callers)
        function_table_add(&neighbours->callers, profile,
                           (struct stack){callers, array_length(callers)}, sample_weight(sample));
    if (callees)
        function_table_add(&neighbours->callees, profile,
                           (struct stack){callees, array_length(callees)}, sample_weight(sample));
}

static int compare_totals(const void *left, const void *right)
{
    const struct function_row *a = left, *b = right;
    return COMPARE(b->total.value, a->total.value) ?: strcmp(a->label, b->label);
}

static void add_section(struct top_table *table, const char *heading, struct function_row *rows,
                        struct weight whole)
{
    array_push(table->rows, (struct top_row){.heading = heading});
    array_sort(rows, compare_totals);
    array_each(neighbour, rows) {
        double share = weight_share(neighbour->total, whole);
        struct top_row row = {
            .key = neighbour->identity,
            .cells = {{share},
                      {(double)neighbour->total.value},
                      {.text = keep(table, xstrdup(neighbour->label))}},
            .kind = neighbour->kind,
            .bar = share,
        };
        array_push(table->rows, row);
    }
}

/* Callers and callees are counted from the kept stacks, and only while the view is open. */
static void add_calls(struct top_table *table, struct top_stats *stats,
                      const struct top_query *query)
{
    struct function_table *functions =
        query->by_line ? &stats->lines.table : &stats->functions.table;
    AUTO(neighbours_deinit)
    struct neighbours neighbours = {
        .callers.by_line = query->by_line,
        .callees.by_line = query->by_line,
        .subject.identity = query->subject,
    };
    each_total(total, stats->profile)
        if (top_scope_has(stats->scope, total->state))
            count_stack(&neighbours, functions, stats, total);

    array_each(function, functions->rows)
        if (function->identity == query->subject)
            table->caption = function->label;
    struct weight whole = neighbours.subject.total;
    if (!whole.value)
        return;
    struct function_row itself = {.label = stats->shows_own ? "(itself, and libraries)"
                                                            : "(its own code)",
                                  .total = neighbours.subject.own};
    if (itself.total.value)
        array_push(neighbours.callees.rows, itself);
    add_section(table, "Called by", neighbours.callers.rows, whole);
    add_section(table, "Calls", neighbours.callees.rows, whole);
}

static bool row_matches(const struct top_table *table, const struct top_row *row,
                        const char *filter)
{
    for (size_t i = 0; i < table->column_count && !row->heading; i++) {
        enum cell_kind kind = table->columns[i].kind;
        if (kind >= CELL_TEXT && kind != CELL_TREND && strcasestr(row->cells[i].text, filter))
            return true;
        if (kind == CELL_NUMBER && text_equal(top_spell(kind, row->cells[i].number).text, filter))
            return true;
    }
    return row->heading;
}

static void filter_rows(struct top_table *table, const char *filter)
{
    AUTO_ARRAY struct top_row *all = TAKE(table->rows);
    array_each(row, all)
        if (row_matches(table, row, filter))
            array_push(table->rows, *row);
}

int top_table_sort_keys(const struct top_table *table)
{
    int keys = 0;
    while (keys < TOP_SORT_KEYS && table->columns[keys].kind < CELL_TEXT)
        keys++;
    return keys;
}

/* Ties go to the last sort key, which changes slowly, and then to the key, so rows keep still. */
static int compare_rows(const void *left, const void *right, void *context)
{
    const struct top_row *a = left, *b = right;
    const struct top_table *table = context;
    int first = table->sorted_by, last = top_table_sort_keys(table) - 1;
    int order = COMPARE(b->cells[first].number, a->cells[first].number);
    return order ?: COMPARE(b->cells[last].number, a->cells[last].number) ?: COMPARE(a->key, b->key);
}

static void add_rows(struct top_table *table, struct top_stats *stats,
                     const struct top_query *query)
{
    if (query->view <= VIEW_LINES)
        add_functions(table, stats, query->view == VIEW_LINES ? &stats->lines : &stats->functions);
    else if (query->view == VIEW_THREADS)
        add_threads(table, stats, query->subject);
    else if (query->view == VIEW_PROCESSES)
        add_processes(table, stats);
    else if (query->view == VIEW_ENDPOINTS)
        add_endpoints(table, stats);
    else if (query->view == VIEW_ENDPOINT)
        add_endpoint(table, stats, query->subject);
    else if (query->view == VIEW_TASKS)
        add_chains(table, stats);
    else if (query->view == VIEW_CHAIN)
        add_chain(table, stats, query->subject);
    else if (query->view == VIEW_CALLS)
        add_calls(table, stats, query);
    else
        add_stack(table, stats, query->subject);
}

void top_table_init(struct top_table *table, struct top_stats *stats, const struct top_query *query)
{
    *table = empty_tables[query->view];
    table->sorted_by =
        query->view < TOP_MAIN_VIEWS || query->view == VIEW_ENDPOINT ? query->sort : -1;
    add_rows(table, stats, query);
    if (query->view == VIEW_THREADS && query->subject)
        table->caption = keep(table, xasprintf("Process %u", (unsigned)(query->subject >> 32)));
    if (*query->filter)
        filter_rows(table, query->filter);
    if (table->rows && table->sorted_by >= 0)
        qsort_r(table->rows, array_length(table->rows), sizeof(*table->rows), compare_rows, table);
}

void top_table_deinit(struct top_table *table)
{
    array_free(table->rows);
    strings_free(&table->strings);
}
