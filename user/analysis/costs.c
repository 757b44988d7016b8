#include "analysis/costs.h"

#include "analysis/served_caller.h"
#include "base/array.h"
#include "base/text.h"
#include "profile/names.h"

#define NO_ROW UINT32_MAX

struct tally {
    struct function_table *table;
    const struct profile *profile;
    enum table_rows kind;
    struct own_code own;
    uint32_t *rows_of_frames; /* by frame: 1 + its row, or 0 */
    uint32_t *stack;          /* array of rows, reused */
};

static void tally_deinit(struct tally *tally)
{
    own_code_deinit(&tally->own);
    free(tally->rows_of_frames);
    array_free(tally->stack);
}

static uint32_t find_row(struct tally *tally, frame_id id)
{
    const struct frame *frame = profile_frame(tally->profile, id);
    const char *name = profile_string(tally->profile, frame->name);
    bool is_import = frame_is_import(tally->profile, frame);
    if (tally->kind == ROWS_IMPORTS && !is_import && !frame_is_group(frame->kind, name))
        return NO_ROW;
    if (tally->kind != ROWS_LIBRARIES || !(frame_is_code(frame) || is_import))
        return function_table_row(tally->table, tally->profile, id);
    AUTO_FREE char *library = frame_library(tally->profile, frame);
    return function_table_named_row(tally->table, *library ? library : "[unknown]", 0);
}

static uint32_t row_of(struct tally *tally, frame_id id)
{
    if (!tally->rows_of_frames[id])
        tally->rows_of_frames[id] = 1 + find_row(tally, id);
    return tally->rows_of_frames[id] - 1;
}

/* The row that gets the stack's own weight, where that is not its last frame's; else NO_ROW. */
static uint32_t find_last_row(struct tally *tally, struct stack stack)
{
    struct function_table *table = tally->table;
    if (tally->kind == ROWS_IMPORTS)
        return array_length(tally->stack) &&
                       table->rows[array_last(tally->stack)].kind != FRAME_PROCESS
                   ? NO_ROW
                   : function_table_named_row(table, "[outside imports]", 0);
    if (!stack.depth)
        return function_table_named_row(table, EMPTY_STACK_NAME, 0);
    const struct frame *leaf = profile_frame(tally->profile, stack.frames[stack.depth - 1]);
    frame_id caller = served_caller(&tally->own, tally->profile, stack);
    if (!caller)
        return NO_ROW;
    return function_table_named_row(table, profile_string(tally->profile, leaf->name),
                                    1 + row_of(tally, caller));
}

static void count(struct tally *tally, const struct sample *total)
{
    struct stack stack = profile_stack(tally->profile, total->stack);
    array_clear(tally->stack);
    for (size_t i = 0; i < stack.depth; i++) {
        uint32_t row = row_of(tally, stack.frames[i]);
        if (row != NO_ROW)
            array_push(tally->stack, row);
    }
    uint32_t last = find_last_row(tally, stack);
    if (last != NO_ROW)
        array_push(tally->stack, last);
    function_table_add_rows(tally->table, tally->stack, array_length(tally->stack),
                            sample_weight(total));
}

static bool has_python(const struct profile *profile, struct stack stack)
{
    for (size_t i = 0; i < stack.depth; i++)
        if (profile_frame(profile, stack.frames[i])->kind == FRAME_PYTHON)
            return true;
    return false;
}

static const char *label_of(struct costs *costs, const struct function_row *row)
{
    if (!row->caller)
        return row->label;
    AUTO_FREE char *label =
        xasprintf("%s in %s", row->label, costs->table.rows[row->caller - 1].label);
    return interner_keep_text(&costs->labels, label, strlen(label));
}

static int compare_weights(struct weight a, struct weight b)
{
    return COMPARE(b.value, a.value) ?: COMPARE(b.count, a.count);
}

static int by_own(const void *left, const void *right)
{
    const struct cost *a = left, *b = right;
    int order = COMPARE(b->is_group, a->is_group) ?: compare_weights(a->own, b->own);
    return order ?: compare_weights(a->total, b->total) ?: strcmp(a->label, b->label);
}

static int by_total(const void *left, const void *right)
{
    const struct cost *a = left, *b = right;
    return COMPARE(b->is_group, a->is_group) ?: compare_weights(a->total, b->total) ?: by_own(a, b);
}

void costs_init(struct costs *costs, const struct profile *profile,
                const struct table_options *options)
{
    *costs = (struct costs){.table.by_line = options->rows == ROWS_LINES};
    AUTO(tally_deinit)
    struct tally tally = {
        .table = &costs->table,
        .profile = profile,
        .kind = options->rows,
        .rows_of_frames = xcalloc(profile_frame_count(profile), sizeof(*tally.rows_of_frames)),
    };
    each_total(total, profile) {
        if (!options->only_python || has_python(profile, profile_stack(profile, total->stack)))
            count(&tally, total);
        else
            weight_add(&costs->table.sum, sample_weight(total));
    }
    costs->sum = costs->table.sum;
    array_each(row, costs->table.rows)
        array_push(costs->rows, (struct cost){label_of(costs, row), row->own, row->total,
                                              frame_is_group(row->kind, row->label)});
    array_sort(costs->rows, options->order == ORDER_TOTAL ? by_total : by_own);
}

void costs_deinit(struct costs *costs)
{
    array_free(costs->rows);
    function_table_deinit(&costs->table);
    interner_free(&costs->labels);
}
