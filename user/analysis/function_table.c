#include "analysis/function_table.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/util.h"
#include "profile/names.h"

void function_table_deinit(struct function_table *table)
{
    array_free(table->rows);
    array_free(table->rows_of_frames);
    interner_free(&table->keys);
    interner_free(&table->long_labels);
    map_free(&table->first_rows);
    *table = (struct function_table){.by_line = table->by_line};
}

/* A row's key is this, then its label and its whole path, each with a NUL. */
struct key_head {
    uint32_t first_line; /* 0 in a table of lines */
    uint32_t name_length;
};

struct key {
    struct key_head head;
    const char *label, *path;
};

static struct key key_of(const struct function_table *table, uint32_t index)
{
    const struct key_head *head = interner_get(&table->keys, index).data;
    const char *label = (const char *)(head + 1);
    return (struct key){*head, label, label + strlen(label) + 1};
}

static void lengthen_label(struct function_table *table, uint32_t index, bool path, bool line)
{
    struct function_row *row = &table->rows[index];
    struct key key = key_of(table, index);
    if (!*key.path)
        return;
    row->shows_path |= path;
    row->shows_line |= line && key.head.first_line;
    const char *file = row->shows_path ? key.path : key.label + key.head.name_length + strlen(" (");
    int file_length = (int)(strlen(file) - (row->shows_path ? 0 : strlen(")")));
    AUTO_FREE char *label =
        xasprintf("%.*s (%.*s%s%.0" PRIu32 ")", (int)key.head.name_length, key.label, file_length,
                  file, row->shows_line ? ":" : "", row->shows_line ? key.head.first_line : 0);
    row->label = interner_keep_text(&table->long_labels, label, strlen(label));
}

/* The first row whose key has the same text as this one's, up to `end`. */
static uint32_t first_row_like(struct function_table *table, uint32_t index, const char *end)
{
    const char *label = key_of(table, index).label;
    uint64_t hash = hash_bytes(label, end - label);
    if (!map_find(&table->first_rows, hash))
        map_put(&table->first_rows, hash, index);
    return *map_find(&table->first_rows, hash);
}

static void tell_apart(struct function_table *table, uint32_t index)
{
    struct key key = key_of(table, index);
    uint32_t namesake = first_row_like(table, index, key.path - 1);
    if (namesake == index)
        return;
    const char *first_path = key_of(table, namesake).path;
    uint32_t in_file = text_equal(first_path, key.path)
                           ? namesake
                           : first_row_like(table, index, key.path + strlen(key.path));
    bool path = in_file != namesake || table->rows[namesake].shows_path;
    lengthen_label(table, namesake, path, false);
    lengthen_label(table, in_file, path, in_file != index);
    lengthen_label(table, index, path, in_file != index);
}

static uint32_t add_row(struct function_table *table, struct interned key, struct function_row row)
{
    uint32_t index = interner_add(&table->keys, key.data, key.size);
    if (index < array_length(table->rows))
        return index;
    row.label = key_of(table, index).label;
    row.identity = hash_bytes(key.data, key.size);
    row.shows_path = row.shows_line = false;
    array_push(table->rows, row);
    if (!table->by_line)
        tell_apart(table, index);
    return index;
}

static uint32_t find_row(struct function_table *table, struct key key, enum frame_kind kind)
{
    size_t label_size = strlen(key.label) + 1, path_size = strlen(key.path) + 1;
    size_t size = sizeof(key.head) + label_size + path_size;
    AUTO_FREE char *bytes = xcalloc(size, 1);
    char *label = mempcpy(bytes, &key.head, sizeof(key.head));
    memcpy(mempcpy(label, key.label, label_size), key.path, path_size);
    return add_row(table, (struct interned){bytes, size}, (struct function_row){.kind = kind});
}

/* From another file of the same short name, whatever its functions are called. */
static void tell_file_apart(struct function_table *table, uint32_t index,
                            const struct profile *profile, const struct frame *frame)
{
    AUTO_FREE char *label = frame_label(profile, frame);
    if (text_equal(label, key_of(table, index).label))
        return;
    if (table->by_line)
        table->rows[index].label = interner_keep_text(&table->long_labels, label, strlen(label));
    else
        lengthen_label(table, index, true, false);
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
        AUTO_FREE char *label = frame_steady_label(profile, &shown);
        struct key_head head = {table->by_line ? 0 : shown.first_line,
                                profile_string_size(profile, shown.name)};
        struct key key = {head, label, profile_string(profile, shown.file)};
        bool is_library = frame_stands_for_library(shown.kind, label);
        uint32_t index = find_row(table, key, is_library ? FRAME_PYTHON : shown.kind);
        table->rows_of_frames[frame] = 1 + index;
        tell_file_apart(table, index, profile, &shown);
    }
    return table->rows_of_frames[frame] - 1;
}

uint32_t function_table_named_row(struct function_table *table, const char *name, uint32_t caller)
{
    uint32_t index = find_row(table, (struct key){{caller, 0}, name, ""}, FRAME_MARKER);
    table->rows[index].caller = caller;
    return index;
}

uint32_t function_table_row_in(struct function_table *table, const struct profile *profile,
                               frame_id leaf, frame_id caller)
{
    const struct frame *frame = profile_frame(profile, leaf);
    struct key key = key_of(table, function_table_row(table, profile, caller));
    AUTO_FREE char *prefix = xasprintf("%s in ", profile_string(profile, frame->name));
    AUTO_FREE char *label = xasprintf("%s%s", prefix, key.label);
    key.head.name_length += strlen(prefix);
    key.label = label;
    size_t known = array_length(table->rows);
    uint32_t index = find_row(table, key, frame->kind);
    if (index == known) {
        AUTO_FREE char *shown = xasprintf(
            "%s%s", prefix, table->rows[function_table_row(table, profile, caller)].label);
        table->rows[index].label = interner_keep_text(&table->long_labels, shown, strlen(shown));
    }
    return index;
}

static void count_in_total(struct function_table *table, uint32_t index, struct weight weight)
{
    struct function_row *row = &table->rows[index];
    if (row->last_stack != table->stack_count)
        weight_add(&row->total, weight);
    row->last_stack = table->stack_count;
}

void function_table_add_rows(struct function_table *table, const uint32_t *rows, size_t depth,
                             struct weight weight)
{
    table->stack_count++;
    weight_add(&table->sum, weight);
    for (size_t i = 0; i < depth; i++)
        count_in_total(table, rows[i], weight);
    weight_add(&table->rows[rows[depth - 1]].own, weight);
}

void function_table_add_in(struct function_table *table, const struct profile *profile,
                           struct stack stack, frame_id caller, struct weight weight)
{
    table->stack_count++;
    weight_add(&table->sum, weight);
    for (size_t i = 0; i + 1 < stack.depth; i++)
        count_in_total(table, function_table_row(table, profile, stack.frames[i]), weight);
    uint32_t leaf = stack.depth ? function_table_row(table, profile, stack.frames[stack.depth - 1])
                                : function_table_named_row(table, EMPTY_STACK_NAME, 0);
    count_in_total(table, leaf, weight);
    if (caller) {
        leaf = function_table_row_in(table, profile, stack.frames[stack.depth - 1], caller);
        count_in_total(table, leaf, weight);
    }
    weight_add(&table->rows[leaf].own, weight);
}

void function_table_add(struct function_table *table, const struct profile *profile,
                        struct stack stack, struct weight weight)
{
    function_table_add_in(table, profile, stack, 0, weight);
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
    table->keys = table->long_labels = (struct interner){0};
    table->first_rows = (struct map){0};
    array_each(index, kept)
        add_row(table, interner_get(&old.keys, *index), old.rows[*index]);
    return kept;
}
