#include "formats/process_list.h"

#include "analysis/rss_trend.h"
#include "base/array.h"
#include "base/json.h"
#include "base/text.h"
#include "base/util.h"

#define COLUMNS 10
#define RANK_COLUMN 5
#define CHANGE_COLUMN 8
#define NUMERIC_COLUMNS 2 /* and those after the rank */

static void push_cells(char ***cells, const struct listed_process *process)
{
    pid_t inner = process->namespace_pid;
    array_push(*cells, xasprintf("%d", process->pid));
    array_push(*cells, inner == process->pid ? xstrdup("-") : xasprintf("%d", inner));
    array_push(*cells, text_printable(process->python));
    array_push(*cells, text_printable(process->user));
    array_push(*cells, xstrdup(*process->container ? process->container : "-"));
    array_push(*cells, process->has_rank ? xasprintf("%u", process->rank) : xstrdup("-"));
    array_push(*cells, xstrdup(spell_bytes(process->rss).text));
    array_push(*cells, xstrdup(spell_bytes(process->peak_rss).text));
    array_push(*cells,
               xstrdup(process->has_change ? rss_spell_change(process->rss_change).text : "-"));
    array_push(*cells, text_printable(process->command_line));
}

void write_process_table(const struct listed_process *processes, FILE *out)
{
    static const char *const header[] = {"PID",  "NSPID", "PYTHON", "USER",   "CONTAINER",
                                         "RANK", "RSS",   "PEAK",   "CHANGE", "COMMAND"};
    AUTO_STRINGS char **cells = NULL;
    for (size_t i = 0; i < COLUMNS; i++)
        array_push(cells, xstrdup(header[i]));
    bool has_ranks = false, has_changes = false;
    array_each(process, processes) {
        push_cells(&cells, process);
        has_ranks |= process->has_rank;
        has_changes |= process->has_change;
    }
    int widths[COLUMNS] = {0};
    for (size_t i = 0; i < array_length(cells); i++)
        widths[i % COLUMNS] = MAX(widths[i % COLUMNS], (int)strlen(cells[i]));
    for (size_t i = 0; i < array_length(cells); i++) {
        size_t column = i % COLUMNS;
        if (column == COLUMNS - 1)
            fprintf(out, "%s\n", cells[i]);
        else if ((column != RANK_COLUMN || has_ranks) && (column != CHANGE_COLUMN || has_changes))
            fprintf(out, "%*s  ",
                    column < NUMERIC_COLUMNS || column > RANK_COLUMN ? widths[column]
                                                                     : -widths[column],
                    cells[i]);
    }
}

static void put_text(struct json *json, const char *key, const char *text)
{
    json_put_string(json, key, *text ? text : NULL);
}

void write_process_json(const struct listed_process *processes, FILE *out)
{
    struct json json = {.out = out, .line_depth = 1};
    json_begin_array(&json, NULL);
    array_each(process, processes) {
        json_begin_object(&json, NULL);
        json_put_uint(&json, "pid", process->pid);
        json_put_uint(&json, "namespace_pid", process->namespace_pid);
        json_put_uint(&json, "parent_pid", process->parent_pid);
        json_put_uint(&json, "uid", process->uid);
        put_text(&json, "user", process->user);
        put_text(&json, "python_version", process->python);
        put_text(&json, "container", process->container);
        put_text(&json, "service", process->service);
        put_text(&json, "app", process->app);
        put_text(&json, "pod", process->pod);
        put_text(&json, "namespace", process->namespace);
        put_text(&json, "container_name", process->container_name);
        put_text(&json, "comm", process->comm);
        put_text(&json, "command_line", process->command_line);
        json_put_uint_or_null(&json, "rank", process->has_rank, process->rank);
        json_put_uint(&json, "rss", process->rss);
        json_put_uint(&json, "peak_rss", process->peak_rss);
        if (process->has_change)
            fprintf(json_value(&json, "rss_change"), "%lld", (long long)process->rss_change);
        json_end(&json);
    }
    json_end(&json);
}
