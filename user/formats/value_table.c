#include "formats/value_table.h"

#include <math.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/text.h"
#include "profile/names.h"

/* Of more values, only the first few have columns, and the rest are summed up. */
#define COLUMNS_MOST 8
#define FIRST_COLUMNS 4
#define ODD_ONES_NAMED 16
#define ROWS_MOST 40
#define LEAST_SHOWN_SHARE 0.01
#define NARROWEST_COLUMN 7
#define WIDEST_COLUMN 28
#define COLUMN_GAP 3
#define REST_COLUMNS 3
#define LEAST_LABEL_WIDTH 30
#define LINES_AROUND_ROWS 8 /* empty lines, headings, the sum, the legend and the prompt */
#define IN_ALL UINT32_MAX   /* in place of a function */

struct value_table {
    const struct value_comparison *comparison;
    FILE *out;
    struct room room;
    int lines; /* of text, so far */
    size_t own_columns;
    bool is_numbered; /* the values' names are too wide for headings */
    int *widths;      /* array */
};

struct span {
    double least, median, most;
};

/* Takes `text` over. */
static void put_sentence(struct value_table *table, char *text)
{
    table->lines += put_wrapped(text, table->room.columns, table->out);
    free(text);
}

/* Ends a line that has `used` columns. */
static void put_label(const struct value_table *table, int used, const char *label)
{
    int columns = table->room.columns;
    put_fitted_line(label, columns ? MAX(columns - used, 1) : 0, table->out);
}

/* Where only shares were judged, they are what is shown. */
static bool shows_share(const struct value_comparison *comparison, uint32_t function)
{
    return function != IN_ALL && !comparison->is_in_step && comparison->verdict != ODD_IN_SUM;
}

static double figure_of(const struct value_comparison *comparison, uint32_t value,
                        uint32_t function)
{
    struct weight sum = comparison->values[value].sum;
    struct weight weight = function == IN_ALL ? sum : value_weight_in(comparison, value, function);
    return shows_share(comparison, function) ? weight_share(weight, sum)
                                             : (double)weight_measure(weight, comparison->sum);
}

static struct number_text spell(const struct value_comparison *comparison, uint32_t function,
                                double figure)
{
    struct number_text share;
    snprintf(share.text, sizeof(share.text), "%.1f%%", 100 * fmin(figure, 1));
    if (shows_share(comparison, function))
        return share;
    return (comparison->sum.value ? spell_seconds : spell_count)((uint64_t)fmin(figure, 1e19));
}

static int compare_figures(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

/* Of the values from the `first` in order on. */
static struct span span_of(const struct value_comparison *comparison, size_t first,
                           uint32_t function)
{
    size_t count = array_length(comparison->order) - first;
    AUTO_FREE double *figures = xcalloc(count, sizeof(*figures));
    for (size_t i = 0; i < count; i++)
        figures[i] = figure_of(comparison, comparison->order[first + i], function);
    qsort(figures, count, sizeof(*figures), compare_figures);
    return (struct span){figures[0], (figures[(count - 1) / 2] + figures[count / 2]) / 2,
                         figures[count - 1]};
}

static void put_contrast(struct value_table *table, uint32_t value, uint32_t function)
{
    const struct value_comparison *comparison = table->comparison;
    double own = figure_of(comparison, value, function);
    double usual = span_of(comparison, comparison->odd_count, function).median;
    put_sentence(
        table,
        xasprintf("  %s, %s against %s, in %s", own > usual ? "more" : "less",
                  spell(comparison, function, own).text, spell(comparison, function, usual).text,
                  function == IN_ALL ? "all" : comparison->functions.rows[function].label));
}

static void put_odd_one(struct value_table *table, uint32_t value)
{
    const struct value_comparison *comparison = table->comparison;
    const char *name = comparison->values[value].name;
    bool is_alone = comparison->odd_count == 1;
    if (value_is_straggler(comparison, value))
        put_sentence(table, xasprintf("%s is %s straggler:", name, is_alone ? "the" : "a"));
    else if (array_length(comparison->values) == 2)
        put_sentence(table,
                     xasprintf("%s differs from %s:", name, comparison->values[!value].name));
    else
        put_sentence(table, xasprintf("%s is %s odd one out:", name, is_alone ? "the" : "an"));
    if (comparison->verdict == ODD_IN_SUM)
        put_contrast(table, value, IN_ALL);
    for (int sign = 1; sign >= -1; sign -= 2) {
        const struct difference *difference = value_explain(comparison, value, sign);
        if (difference)
            put_contrast(table, value, difference->function);
    }
}

static void put_verdict(struct value_table *table)
{
    const struct value_comparison *comparison = table->comparison;
    if (comparison->verdict == ODD_NONE)
        put_sentence(table, xstrdup("None stands out: no difference is both large and beyond "
                                    "chance and the spread of the rest."));
    if (comparison->verdict == ODD_DIVERSE)
        put_sentence(table, xstrdup("None stands out: many differ from the rest."));
    for (size_t i = 0; i < MIN(comparison->odd_count, ODD_ONES_NAMED); i++)
        put_odd_one(table, comparison->order[i]);
    if (comparison->odd_count > ODD_ONES_NAMED)
        put_sentence(table, xasprintf("and %zu more", comparison->odd_count - ODD_ONES_NAMED));
    if (comparison->is_in_step && profile_info(comparison->profile)->mode == PROFILE_CPU &&
        !(comparison->odd_count && value_explain(comparison, *comparison->order, 1)))
        put_sentence(table, xstrdup("CPU time leaves out what each waits for: to see that, record "
                                    "with --idle."));
}

static bool has_rest(const struct value_table *table)
{
    return table->own_columns < array_length(table->comparison->order);
}

static const char *name_in(const struct value_table *table, size_t column)
{
    return table->comparison->values[table->comparison->order[column]].name;
}

/* A new string. */
static char *heading_of(const struct value_table *table, size_t column)
{
    static const char *const of_rest[REST_COLUMNS] = {"Least", "Median", "Most"};
    if (column >= table->own_columns)
        return xstrdup(of_rest[column - table->own_columns]);
    if (table->is_numbered)
        return xasprintf("#%zu", column + 1);
    AUTO_FREE char *whole = text_printable(name_in(table, column));
    return strlen(whole) > WIDEST_COLUMN ? text_abridge(whole, strlen(whole), WIDEST_COLUMN)
                                         : TAKE(whole);
}

/* Says whether that leaves the functions enough room. */
static bool set_widths(struct value_table *table)
{
    int used = 0;
    array_clear(table->widths);
    for (size_t i = 0; i < table->own_columns + (has_rest(table) ? REST_COLUMNS : 0); i++) {
        AUTO_FREE char *heading = heading_of(table, i);
        array_push(table->widths, MAX((int)strlen(heading), NARROWEST_COLUMN));
        used += array_last(table->widths) + COLUMN_GAP;
    }
    return !table->room.columns || used + LEAST_LABEL_WIDTH <= table->room.columns;
}

/* Numbers take the place of names before any value loses its column. */
static void lay_out(struct value_table *table)
{
    size_t count = array_length(table->comparison->order);
    table->own_columns = count > COLUMNS_MOST ? FIRST_COLUMNS : count;
    for (;; table->own_columns--) {
        table->is_numbered = false;
        if (set_widths(table))
            return;
        table->is_numbered = true;
        if (set_widths(table) || table->own_columns <= 1 || count <= 1 + REST_COLUMNS)
            return;
    }
}

static void put_headings(struct value_table *table)
{
    for (size_t i = 0; table->is_numbered && i < table->own_columns; i++, table->lines++)
        put_label(table, fprintf(table->out, "#%zu  ", i + 1), name_in(table, i));
    int used = 0;
    for (size_t i = 0; i < array_length(table->widths); i++) {
        AUTO_FREE char *heading = heading_of(table, i);
        used += fprintf(table->out, "%*s%*s", table->widths[i], heading, COLUMN_GAP, "");
    }
    put_label(table, used, "Function (filename)");
}

static double excess_in(const struct compared_value *value, uint32_t function)
{
    array_each(difference, value->differences)
        if (difference->function == function)
            return difference->excess;
    return function == IN_ALL ? value->sum_excess : 0;
}

static int put_cell(const struct value_table *table, size_t column, uint32_t function,
                    double figure, double excess)
{
    return fprintf(table->out, "%*s%c  ", table->widths[column],
                   spell(table->comparison, function, figure).text, "- +"[1 + COMPARE(excess, 0)]);
}

static void put_row(const struct value_table *table, uint32_t function)
{
    const struct value_comparison *comparison = table->comparison;
    size_t own = table->own_columns;
    int used = 0;
    for (size_t i = 0; i < own; i++) {
        uint32_t value = comparison->order[i];
        used += put_cell(table, i, function, figure_of(comparison, value, function),
                         excess_in(&comparison->values[value], function));
    }
    if (has_rest(table)) {
        struct span rest = span_of(comparison, own, function);
        used += put_cell(table, own, function, rest.least, 0);
        used += put_cell(table, own + 1, function, rest.median, 0);
        used += put_cell(table, own + 2, function, rest.most, 0);
    }
    put_label(table, used,
              function == IN_ALL ? "(in all)" : comparison->functions.rows[function].label);
}

struct ranked_row {
    uint32_t function;
    int telling; /* 2 or 1 if the verdict names it first or second */
    double gap;
};

static int compare_rows(const void *left, const void *right)
{
    const struct ranked_row *a = left, *b = right;
    return COMPARE(b->telling, a->telling) ?: COMPARE(b->gap, a->gap) ?: COMPARE(a->function, b->function);
}

static bool is_worth_a_row(const struct value_comparison *comparison, uint32_t function)
{
    array_each(cell, comparison->rows[function].cells)
        if (weight_share(cell->weight, comparison->values[cell->value].sum) >= LEAST_SHOWN_SHARE)
            return true;
    return false;
}

/* An array, those that differ most first. */
static struct ranked_row *rank_rows(const struct value_comparison *comparison)
{
    uint32_t first = *comparison->order;
    const struct difference *more =
        comparison->odd_count ? value_explain(comparison, first, 1) : NULL;
    const struct difference *less =
        comparison->odd_count ? value_explain(comparison, first, -1) : NULL;
    struct ranked_row *rows = NULL;
    for (uint32_t i = 0; i < array_length(comparison->rows); i++) {
        if (!is_worth_a_row(comparison, i))
            continue;
        struct span span = span_of(comparison, 0, i);
        int telling = 2 * (more && more->function == i) + (less && less->function == i);
        array_push(rows, (struct ranked_row){i, telling, span.most - span.least});
    }
    array_sort(rows, compare_rows);
    return rows;
}

static void put_legend(struct value_table *table, size_t rows_left_out)
{
    size_t rest = array_length(table->comparison->order) - table->own_columns;
    if (rows_left_out)
        put_sentence(table, xasprintf("and %zu functions that differ less", rows_left_out));
    fputc('\n', table->out);
    put_sentence(table, xstrdup("A figure counts what the function calls. + and - mark those that "
                                "stand out."));
    if (rest)
        put_sentence(table, xasprintf("Least, Median and Most are of the other %s values.",
                                      spell_count(rest).text));
}

static void put_title(struct value_table *table)
{
    const struct value_comparison *comparison = table->comparison;
    const struct profile *profile = comparison->profile;
    if (profile_info(profile)->title)
        put_sentence(table, xstrdup(profile_string(profile, profile_info(profile)->title)));
    put_sentence(table, profile_summary(profile));
    AUTO_FREE char *left_out = xasprintf("; left out for having none: %s of the samples",
                                         spell_count(comparison->unlabelled.count).text);
    put_sentence(table,
                 xasprintf("%s values of %s%s", spell_count(array_length(comparison->values)).text,
                           comparison->key, comparison->unlabelled.count ? left_out : ""));
    fputc('\n', table->out);
}

void write_value_table(const struct value_comparison *comparison, uint32_t limit, struct room room,
                       FILE *out)
{
    struct value_table table = {.comparison = comparison, .out = out, .room = room};
    lay_out(&table);
    put_title(&table);
    put_verdict(&table);
    fputc('\n', out);
    put_headings(&table);
    put_row(&table, IN_ALL);
    AUTO_ARRAY struct ranked_row *rows = rank_rows(comparison);
    size_t fitting = table_row_limit(&(struct table_options){0}, room,
                                     table.lines + LINES_AROUND_ROWS + has_rest(&table));
    size_t shown = MIN(array_length(rows), limit ?: MIN(fitting, ROWS_MOST));
    for (size_t i = 0; i < shown; i++)
        put_row(&table, rows[i].function);
    put_legend(&table, array_length(rows) - shown);
    array_free(table.widths);
}
