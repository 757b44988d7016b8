/* `top` as plain text. The lines above the table begin as py-spy's do. */
#include <string.h>

#include "base/array.h"
#include "base/fit.h"
#include "base/text.h"
#include "base/util.h"
#include "tui/top_table.h"

char *top_describe_sampling(const struct top_stats *stats, struct top_header header)
{
    const struct profile_info *info = profile_info(stats->profile);
    uint64_t lost = losses_lost(&info->losses);
    AUTO_FREE char *cut = xasprintf(", %s cut short", spell_count(info->losses.cut).text);
    AUTO_FREE char *left_out = xasprintf(", %s left out", spell_count(header.left_out).text);
    return xasprintf("%s sampler at %s Hz, %s lost%s%s",
                     profile_string(stats->profile, info->sampler), spell_count(info->rate).text,
                     lost ? spell_count(lost).text : "none", info->losses.cut ? cut : "",
                     header.left_out ? left_out : "");
}

char *top_describe_throttling(const struct top_stats *stats, struct top_header header)
{
    if (stats->recent.throttled)
        return xasprintf("Throttled by a CPU quota: %.2f%%",
                         100 * top_share(stats, stats->recent.throttled));
    if (header.quota_share > 0)
        return xasprintf("Cgroup throttled in %.0f%% of periods (by thread: only with BPF)",
                         100 * header.quota_share);
    return NULL;
}

char *top_describe_rss(const struct top_stats *stats)
{
    uint64_t bytes = 0, span = 0;
    int64_t change = 0;
    size_t count = 0;
    array_each(process, stats->processes.items) {
        bytes += process->rss.now;
        change += rss_trend_change(&process->rss);
        span = MAX(span, process->rss.span);
        count += process->rss.now > 0;
    }
    unsigned seconds = (span + SECOND / 2) / SECOND;
    AUTO_FREE char *trend =
        xasprintf(", %s in %us", change ? rss_spell_change(change).text : "steady", seconds);
    return count ? xasprintf("RSS: %s%s%s", spell_bytes(bytes).text, count > 1 ? " summed" : "",
                             seconds ? trend : "")
                 : NULL;
}

static void put_header(const struct top_stats *stats, struct top_header header, int columns,
                       FILE *out)
{
    AUTO_FREE char *version = xasprintf(" (python v%s)", header.python);
    AUTO_FREE char *target =
        xasprintf("Collecting samples from '%s'%s", header.target, *header.python ? version : "");
    put_wrapped(target, columns, out);
    AUTO_FREE char *sampling = top_describe_sampling(stats, header);
    AUTO_FREE char *samples =
        xasprintf("Total Samples %llu (threads %s%s; %s)", (unsigned long long)stats->samples,
                  top_scope_name(stats->scope), stats->shows_own ? ", own code" : "", sampling);
    put_wrapped(samples, columns, out);
    const struct top_times *recent = &stats->recent;
    AUTO_FREE char *off_cpu = xasprintf(", GIL held without a CPU: %.2f%%",
                                        100 * top_share(stats, top_held_off_cpu(stats)));
    AUTO_FREE char *shares = xasprintf(
        "GIL: %.2f%%, Active: %.2f%%, Threads: %zu, Processes %zu, GIL wait: %.2f%%, GC: %.2f%%%s",
        100 * top_share(stats, recent->in_state[THREAD_HOLDING_GIL]),
        100 * top_share(stats, recent->cpu), top_tasks_count(&stats->threads),
        top_tasks_count(&stats->processes),
        100 * top_share(stats, recent->in_state[THREAD_WAITING_GIL]),
        100 * top_share(stats, recent->gc), top_held_off_cpu(stats) ? off_cpu : "");
    put_wrapped(shares, columns, out);
    AUTO_FREE char *throttling = top_describe_throttling(stats, header);
    if (throttling)
        put_wrapped(throttling, columns, out);
    AUTO_FREE char *rss = top_describe_rss(stats);
    if (rss)
        put_wrapped(rss, columns, out);
    fputc('\n', out);
}

/* Only a terminal cuts texts, so elsewhere a column is as wide as its longest. */
static int measure_column(const struct top_table *table, size_t index, size_t rows, int columns)
{
    int width = top_column_width(&table->columns[index], columns);
    if (columns || !width || table->columns[index].kind < CELL_TEXT)
        return width;
    for (size_t i = 0; i < rows; i++) {
        AUTO_FREE char *text = label_fit(table->rows[i].cells[index].text, 0);
        width = MAX(width, (int)strlen(text));
    }
    return width;
}

/* The titles, when `row` is NULL. */
static void put_row(const struct top_table *table, const struct top_row *row, const int *widths,
                    int columns, FILE *out)
{
    int used = 0;
    for (size_t i = 0; i < table->column_count; i++) {
        const struct top_column *column = &table->columns[i];
        int width = widths[i];
        if (!top_column_fits(table, i, columns))
            continue;
        if (column->kind >= CELL_TEXT) {
            int most = columns ? width ?: MAX(columns - used - 2, 1) : 0;
            AUTO_FREE char *text = label_fit(row ? row->cells[i].text : column->title, most);
            used += fprintf(out, "  %-*s", width, *text ? text : "-");
        } else {
            used +=
                fprintf(out, " %*s", width,
                        row ? top_spell(column->kind, row->cells[i].number).text : column->title);
        }
    }
    fputc('\n', out);
}

void top_report(struct top_stats *stats, struct top_header header, const struct top_query *query,
                size_t most_rows, FILE *out)
{
    AUTO(top_table_deinit) struct top_table table;
    top_table_init(&table, stats, query);
    size_t count = array_length(table.rows);
    int columns = stream_room(out).columns;
    put_header(stats, header, columns, out);
    if (table.summary)
        put_wrapped(table.summary, columns, out);
    int widths[TOP_MOST_COLUMNS];
    for (size_t i = 0; i < table.column_count; i++)
        widths[i] = measure_column(&table, i, MIN(count, most_rows), columns);
    put_row(&table, NULL, widths, columns, out);
    for (size_t i = 0; i < MIN(count, most_rows); i++)
        put_row(&table, &table.rows[i], widths, columns, out);
    if (!count && query->view == VIEW_TASKS)
        fprintf(out, "  %s\n", table.advice);
    if (count > most_rows)
        fprintf(out, "  and %zu more\n", count - most_rows);
    fputc('\n', out);
}
