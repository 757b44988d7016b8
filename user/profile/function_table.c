/* Own and total weight of each function, or of each line. */
#include "profile/function_table.h"

#include <string.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/util.h"
#include "profile/names.h"

void function_table_deinit(struct function_table *table)
{
    array_free(table->rows);
    array_free(table->rows_of_frames);
    interner_free(&table->keys);
    *table = (struct function_table){.by_line = table->by_line};
}

/* The key is the label, a NUL and the whole path, since two files can have one short name. */
static uint32_t find_row(struct function_table *table, const char *label, const char *path,
                         enum frame_kind kind)
{
    AUTO_FREE char *key = xasprintf("%s %s", label, path);
    size_t size = strlen(key);
    key[strlen(label)] = '\0';
    uint32_t index = interner_add(&table->keys, key, size);
    if (index == array_length(table->rows)) {
        struct function_row row = {
            .label = interner_get(&table->keys, index).data,
            .identity = hash_bytes(key, size),
            .kind = kind,
        };
        array_push(table->rows, row);
    }
    return index;
}

uint32_t function_table_row(struct function_table *table, const struct profile *profile,
                            frame_id frame)
{
    while (array_length(table->rows_of_frames) <= frame)
        array_push(table->rows_of_frames, 0);
    if (!table->rows_of_frames[frame]) {
        struct frame shown = *profile_frame(profile, frame);
        if (!table->by_line)
            shown.line = 0;
        AUTO_FREE char *label = frame_label(profile, &shown);
        table->rows_of_frames[frame] =
            1 + find_row(table, label, profile_string(profile, shown.file), shown.kind);
    }
    return table->rows_of_frames[frame] - 1;
}

static void count_in_total(struct function_table *table, uint32_t index, struct weight weight)
{
    struct function_row *row = &table->rows[index];
    if (row->last_stack != table->stack_count)
        weight_add(&row->total, weight);
    row->last_stack = table->stack_count;
}

void function_table_add(struct function_table *table, const struct profile *profile,
                        struct stack stack, struct weight weight)
{
    table->stack_count++;
    weight_add(&table->sum, weight);
    for (size_t i = 0; i + 1 < stack.depth; i++)
        count_in_total(table, function_table_row(table, profile, stack.frames[i]), weight);
    uint32_t leaf = stack.depth ? function_table_row(table, profile, stack.frames[stack.depth - 1])
                                : find_row(table, EMPTY_STACK_NAME, "", FRAME_MARKER);
    count_in_total(table, leaf, weight);
    weight_add(&table->rows[leaf].own, weight);
}

void function_table_add_profile(struct function_table *table, const struct profile *profile)
{
    size_t count;
    const struct sample *totals = profile_totals(profile, &count);
    for (size_t i = 0; i < count; i++)
        function_table_add(table, profile, profile_stack(profile, totals[i].stack),
                           sample_weight(&totals[i]));
}

static int compare_totals(const void *left, const void *right, void *context)
{
    const struct function_table *table = context;
    uint64_t a = weight_measure(table->rows[*(const uint32_t *)left].total, table->sum);
    uint64_t b = weight_measure(table->rows[*(const uint32_t *)right].total, table->sum);
    return COMPARE(b, a);
}

uint32_t *function_table_carry_over(struct function_table *table, size_t limit)
{
    uint32_t *kept = NULL;
    for (uint32_t i = 0; i < array_length(table->rows); i++)
        array_push(kept, i);
    if (array_length(kept) > limit) {
        qsort_r(kept, array_length(kept), sizeof(*kept), compare_totals, table);
        array_resize(kept, limit);
    }
    AUTO(function_table_deinit) struct function_table old = *table;
    table->rows = NULL;
    table->rows_of_frames = NULL;
    table->keys = (struct interner){0};
    array_each(index, kept) {
        struct interned key = interner_get(&old.keys, *index);
        uint32_t id = interner_add(&table->keys, key.data, key.size);
        array_push(table->rows, old.rows[*index]);
        table->rows[id].label = interner_get(&table->keys, id).data;
    }
    return kept;
}
