/* The report on a heap, for people: short tables, and the verdict last. */
#include "base/array.h"
#include "base/text.h"
#include "base/util.h"
#include "formats/heap_report.h"
#include "formats/heap_tree.h"
#include "formats/heap_verdict.h"
#include "formats/text.h"

/* Rows of each table, unless there is a limit. */
#define TYPE_ROWS 5
#define UNROOTED_ROWS 3
#define HOLDER_ROWS 5
#define PROCESS_ROWS 10
#define TREE_ROWS 12
#define TREE_ROWS_BESIDE_GROWTH 6
/* Nor does a row show that has less than this share. */
#define LEAST_SHARE 0.01
/* Fewer are not worth locating. */
#define MANY_CHANGES 100

struct heap_page {
    const struct heap_tally *tally;
    const struct heap_growth *growth;
    uint32_t limit;
    int columns;
    FILE *out;
};

static PRINTF_LIKE(2) void put_sentence(const struct heap_page *page, const char *format, ...)
{
    char text[1024];
    FORMAT_INTO(text, format);
    put_wrapped(text, page->columns, page->out);
}

/* `growth` is left out where there was one look. */
static void put_cells(const struct heap_page *page, const char *size, const char *second,
                      const char *growth, int indent, const char *label)
{
    int used = fprintf(page->out, "%9s %11s", size, second);
    if (page->tally->intervals)
        used += fprintf(page->out, " %10s", growth);
    used += fprintf(page->out, "  %*s", indent, "");
    put_fitted_line(label, page->columns ? MAX(page->columns - used, 1) : 0, page->out);
}

static void put_titles(const struct heap_page *page, const char *second, const char *label)
{
    fputc('\n', page->out);
    put_cells(page, "Size", second, "Growth", 0, label);
}

static void put_sum(const struct heap_page *page, struct census_sum sum, int64_t growth, int indent,
                    const char *label)
{
    put_cells(page, spell_bytes(sum.bytes).text, spell_count(sum.count).text,
              spell_size_change(growth).text, indent, label);
}

static void put_heading(const struct heap_page *page)
{
    const struct heap_tally *tally = page->tally;
    const struct heap_process *first = tally->processes;
    size_t others = array_length(tally->processes) - 1;
    AUTO_FREE char *more = others ? xasprintf(", and %zu more", others) : xstrdup("");
    put_sentence(page, "Process %d: %s (Python %s)%s", first->pid, first->title, first->python,
                 more);
    const char *measure = others ? "PSS" : tally->is_core ? "In the core" : "RSS";
    put_sentence(
        page, "%s %s; %s objects take %s", measure, spell_bytes(heap_tally_resident(tally)).text,
        spell_count(tally->paths->held.count).text, spell_bytes(tally->paths->held.bytes).text);
    if (tally->intervals)
        put_sentence(page, "Over %s and %zu looks: RSS %s; objects %s, taking %s",
                     spell_seconds(tally->elapsed).text, array_length(tally->intervals) + 1,
                     spell_size_change(page->growth->rss).text,
                     spell_count_change(tally->paths->growth.count).text,
                     spell_size_change(tally->paths->growth.bytes).text);
    if (tally->cut_short)
        put_sentence(page, "PARTIAL: %s.", tally->cut_short);
}

static int most_private_first(const void *left, const void *right)
{
    const struct heap_process *a = *(const struct heap_process *const *)left,
                              *b = *(const struct heap_process *const *)right;
    return COMPARE(a->has_gone, b->has_gone)
               ?: COMPARE(b->last.private_size, a->last.private_size) ?: COMPARE(a, b);
}

static void put_process(const struct heap_page *page, const struct heap_process *process)
{
    const struct heap_figures *last = &process->last;
    int used = fprintf(page->out, "%9s %9s %9s %9s", spell_bytes(last->rss.total).text,
                       spell_bytes(last->pss).text, spell_bytes(last->private_size).text,
                       spell_bytes(last->objects.bytes).text);
    int64_t growth = size_change(process->first.objects.bytes, last->objects.bytes);
    if (page->tally->intervals)
        used +=
            fprintf(page->out, " %10s", process->looks > 1 ? spell_size_change(growth).text : "");
    used += fprintf(page->out, "  ");
    AUTO_FREE char *label =
        xasprintf("%d%s %s", process->pid, process->has_gone ? " [gone]" : "", process->title);
    put_fitted_line(label, page->columns ? MAX(page->columns - used, 1) : 0, page->out);
}

/* Gives the one that has the most of its own. */
static const struct heap_process *put_processes(const struct heap_page *page)
{
    AUTO_ARRAY const struct heap_process **all = NULL;
    array_each(process, page->tally->processes)
        array_push(all, process);
    if (array_length(all) < 2)
        return page->tally->processes;
    array_sort(all, most_private_first);
    fprintf(page->out, "\n%9s %9s %9s %9s%s  Process\n", "RSS", "PSS", "Private", "Objects",
            page->tally->intervals ? "     Growth" : "");
    size_t shown = MIN(array_length(all), page->limit ?: PROCESS_ROWS);
    for (size_t i = 0; i < shown; i++)
        put_process(page, all[i]);
    put_rows_left_out(array_length(all) - shown, page->out);
    return all[0];
}

static void put_part(const struct heap_page *page, uint64_t bytes, uint64_t total, int64_t growth,
                     const char *name)
{
    char share[16];
    snprintf(share, sizeof(share), "%.1f%%", 100 * (double)bytes / (double)MAX(total, 1));
    put_cells(page, spell_bytes(bytes).text, share, spell_size_change(growth).text, 0, name);
}

static void put_parts(const struct heap_page *page, const struct heap_process *process)
{
    const struct rss *rss = &process->last.rss;
    AUTO_FREE char *title = array_length(page->tally->processes) > 1
                                ? xasprintf("Part of the RSS of %d", process->pid)
                                : xstrdup(rss->is_estimate ? "Part of the core" : "Part of RSS");
    put_titles(page, "Share", title);
    uint64_t rest = 0;
    int64_t rest_growth = 0;
    for (size_t part = 0; part < RSS_PARTS; part++) {
        int64_t growth = size_change(process->first.rss.parts[part], rss->parts[part]);
        if (page->limit || llabs(growth) >= LEAST_HOLDER_GROWTH ||
            (double)rss->parts[part] >= LEAST_SHARE * (double)rss->total) {
            put_part(page, rss->parts[part], rss->total, growth, rss_part_name(part));
        } else {
            rest += rss->parts[part];
            rest_growth += growth;
        }
    }
    if (rest)
        put_part(page, rest, rss->total, rest_growth, "smaller parts");
    if ((double)rss->unsure > LEAST_SHARE * (double)rss->total)
        put_sentence(page, "%s of the C heap could not be followed, and may be free.",
                     spell_bytes(rss->unsure).text);
}

/* Only a growth beyond noise puts a type before a larger one. */
static int compare_types(const void *left, const void *right)
{
    const struct heap_type *a = *(const struct heap_type *const *)left,
                           *b = *(const struct heap_type *const *)right;
    int64_t a_growth = a->growth.bytes < LEAST_HOLDER_GROWTH ? 0 : a->growth.bytes;
    int64_t b_growth = b->growth.bytes < LEAST_HOLDER_GROWTH ? 0 : b->growth.bytes;
    return COMPARE(b_growth, a_growth)
               ?: COMPARE(b->sum.bytes, a->sum.bytes) ?: strcmp(a->name, b->name);
}

static void put_types(const struct heap_page *page)
{
    AUTO_ARRAY const struct heap_type **types = heap_types_in_order(page->tally);
    array_sort(types, compare_types);
    put_titles(page, "Objects", "Type");
    for (size_t i = 0; i < MIN(array_length(types), page->limit ?: TYPE_ROWS); i++)
        put_sum(page, types[i]->sum, types[i]->growth.bytes, 0, types[i]->name);
}

/* A new string: "cache.SESSIONS (dict)" or "cache.SESSIONS[…] (1,204 Session)". */
static char *describe_path(const struct heap_tally *tally, uint32_t index)
{
    const struct heap_path *path = &tally->paths[index];
    AUTO_FREE char *name = heap_path_spell(tally, index);
    if (!path->type || !path->type_count || !path->parent || path->step == STEP_FUNCTION)
        return TAKE(name);
    if (path->own.count == 1 || (path->type_count == 1 && path->step != STEP_ITEM))
        return xasprintf("%s (%s)", name, path->type);
    return xasprintf("%s (%s %s)", name, spell_count(path->type_count).text, path->type);
}

static void take_from(struct heap_path *rest, const struct heap_path *path)
{
    rest->held.count -= path->held.count;
    rest->held.bytes -= path->held.bytes;
    rest->growth.bytes -= path->growth.bytes;
}

static void put_tree(const struct heap_page *page)
{
    const struct heap_tally *tally = page->tally;
    size_t limit = page->limit ?: tally->intervals ? TREE_ROWS_BESIDE_GROWTH : TREE_ROWS;
    uint64_t least = page->limit ? 0 : (uint64_t)(LEAST_SHARE * (double)tally->paths->held.bytes);
    AUTO_ARRAY struct heap_tree_row *rows = heap_tree_rows(tally, limit, least);
    struct heap_path rest = *tally->paths;
    put_titles(page, "Objects", "Held through");
    array_each(row, rows) {
        const struct heap_path *path = &tally->paths[row->path];
        AUTO_FREE char *label = describe_path(tally, row->path);
        put_sum(page, path->held, path->growth.bytes, (int)row->depth, label);
        if (!row->depth)
            take_from(&rest, path);
    }
    array_each(path, tally->paths)
        if (path->step == STEP_UNROOTED)
            take_from(&rest, path);
    if (rest.held.count)
        put_sum(page, rest.held, rest.growth.bytes, 0, "all other paths");
}

static void put_unrooted(const struct heap_page *page, uint32_t index)
{
    const struct heap_tally *tally = page->tally;
    const struct heap_path *all = &tally->paths[index];
    uint64_t least = page->limit ? 0 : (uint64_t)(LEAST_SHARE * (double)tally->paths->held.bytes);
    put_sum(page, all->held, all->growth.bytes, 0,
            tally->is_unrooted_unsure ? "<unrooted>: cycles, held by C, or just new"
                                      : "<unrooted>: cycles, or held by C");
    AUTO_ARRAY uint32_t *children = heap_tree_children(tally, index);
    for (size_t i = 0; i < MIN(array_length(children), page->limit ?: UNROOTED_ROWS); i++) {
        const struct heap_path *path = &tally->paths[children[i]];
        if (path->held.bytes >= least)
            put_sum(page, path->held, path->growth.bytes, 1, path->name + strspn(path->name, " "));
    }
}

static void put_holders(const struct heap_page *page)
{
    static const char *const remarks[] = {[TREND_TEMPORARY] = ", may be temporary",
                                          [TREND_MOVED] = ", may have moved",
                                          [TREND_ONE_STEP] = ", in one step",
                                          [TREND_STEADY] = ""};
    const struct heap_holder *holders = page->growth->holders;
    if (!holders)
        return;
    put_titles(page, "New objects", "What grew");
    size_t shown = MIN(array_length(holders), page->limit ?: HOLDER_ROWS);
    for (const struct heap_holder *holder = holders; holder < holders + shown; holder++) {
        AUTO_FREE char *name = describe_path(page->tally, holder->path);
        AUTO_FREE char *label = xasprintf("%s%s", name, remarks[holder->trend]);
        put_cells(page, spell_bytes(page->tally->paths[holder->path].held.bytes).text,
                  spell_count_change(holder->growth.count).text,
                  spell_size_change(holder->growth.bytes).text, 0, label);
    }
    put_rows_left_out(array_length(holders) - shown, page->out);
}

/* The deepest path that has most of them. */
static char *spell_most_changed(const struct heap_tally *tally)
{
    uint32_t most = 0;
    for (uint32_t i = 1; i < array_length(tally->paths); i++)
        if (tally->paths[i].parent == most && tally->paths[i].changed > tally->paths->changed / 2)
            most = i;
    AUTO_FREE char *name = heap_path_spell(tally, most);
    return xasprintf("%s%s", most ? ", most of them in " : "", name);
}

static void put_caveats(const struct heap_page *page)
{
    uint64_t changed = 0, unread = 0, swapped = 0;
    bool has_forks = false;
    array_each(process, page->tally->processes) {
        changed += process->changed;
        unread += process->unread;
        swapped += process->last.rss.swapped;
        has_forks |= process->is_fork && process->parent;
    }
    bool is_busy = changed || page->tally->is_unrooted_unsure;
    if (is_busy || unread || swapped || has_forks)
        fputc('\n', page->out);
    AUTO_FREE char *where = spell_most_changed(page->tally);
    if (is_busy && !changed)
        put_sentence(page, "The target was busy, so this is not one instant.");
    else if (is_busy)
        put_sentence(page,
                     "The target was busy, so this is not one instant: %s reference%s changed "
                     "under the walk%s.",
                     spell_count(changed).text, changed == 1 ? "" : "s",
                     changed >= MANY_CHANGES ? where : "");
    if (swapped)
        put_sentence(page, "Beside RSS, %s is in swap, and was left there.",
                     spell_bytes(swapped).text);
    if (unread)
        put_sentence(page, "%s references lead to pages that are %s; what they hold is missing.",
                     spell_count(unread).text,
                     page->tally->is_core ? "not in the core" : "in swap");
    if (has_forks)
        put_sentence(page, "What a fork has at the same path as its parent is counted once.");
}

void write_heap_text(const struct heap_report *report, FILE *out)
{
    const struct heap_tally *tally = report->tally;
    struct heap_page page = {tally, report->growth, report->limit, stream_room(out).columns, out};
    put_heading(&page);
    put_parts(&page, put_processes(&page));
    put_types(&page);
    put_tree(&page);
    for (uint32_t i = 1; i < array_length(tally->paths); i++)
        if (tally->paths[i].step == STEP_UNROOTED && tally->paths[i].held.count)
            put_unrooted(&page, i);
    put_holders(&page);
    put_caveats(&page);
    if (!tally->wants_growth)
        return;
    AUTO_FREE char *verdict = heap_verdict_spell(tally, report->growth);
    fputc('\n', out);
    put_wrapped(verdict, page.columns, out);
}
