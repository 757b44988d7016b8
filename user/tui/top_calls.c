/* Callers and callees are counted from the kept stacks, and only while the view is open. */
#include "tui/top_calls.h"

#include "base/array.h"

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
                        const struct profile *profile, const struct sample *sample)
{
    struct stack code = top_code_of(profile, sample->stack);
    AUTO_ARRAY frame_id *callers = NULL;
    AUTO_ARRAY frame_id *callees = NULL;
    bool seen = false;
    for (size_t i = 0; i < code.depth; i++) {
        uint32_t index = function_table_row(functions, profile, code.frames[i]);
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
    if (a->total.value != b->total.value)
        return a->total.value > b->total.value ? -1 : 1;
    return strcmp(a->label, b->label);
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
                      {.text = top_table_keep(table, xstrdup(neighbour->label))}},
            .kind = neighbour->kind,
            .bar = share,
        };
        array_push(table->rows, row);
    }
}

void top_calls_add(struct top_table *table, struct top_stats *stats, const struct top_query *query)
{
    struct function_table *functions =
        query->by_line ? &stats->lines.table : &stats->functions.table;
    AUTO(neighbours_deinit)
    struct neighbours neighbours = {
        .callers.by_line = query->by_line,
        .callees.by_line = query->by_line,
        .subject.identity = query->subject,
    };
    size_t count;
    const struct sample *totals = profile_totals(stats->profile, &count);
    for (size_t i = 0; i < count; i++)
        if (top_scope_has(stats->scope, totals[i].state))
            count_stack(&neighbours, functions, stats->profile, &totals[i]);

    array_each(function, functions->rows)
        if (function->identity == query->subject)
            table->caption = function->label;
    struct weight whole = neighbours.subject.total;
    if (!whole.value)
        return;
    struct function_row itself = {.label = "(its own code)", .total = neighbours.subject.own};
    if (itself.total.value)
        array_push(neighbours.callees.rows, itself);
    add_section(table, "Called by", neighbours.callers.rows, whole);
    add_section(table, "Calls", neighbours.callees.rows, whole);
}
