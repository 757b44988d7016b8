/* Names stay in the file until one is asked for: a large library has megabytes of them. */
#include "elf/functions.h"

#include "base/array.h"
#include "base/util.h"

/* How far a symbol without a size, as assembly leaves them, is taken to reach. */
#define UNSIZED_REACH 42
#define ALIASES_MAX 16

#define TABLE_SHIFT 32
#define IS_LOCAL (UINT64_C(1) << 40)
#define IS_UNSIZED (UINT64_C(1) << 41)

void function_index_add(struct function_index *index, struct symbol_table table)
{
    const Elf64_Sym *entries = symbol_table_entries(&table);
    if (!entries)
        return;
    uint64_t table_bits = (uint64_t)array_length(index->tables) << TABLE_SHIFT;
    array_push(index->tables, table);
    for (const Elf64_Sym *symbol = entries; symbol < entries + table.count; symbol++) {
        int type = ELF64_ST_TYPE(symbol->st_info);
        if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol->st_shndx == SHN_UNDEF)
            continue;
        uint64_t size = symbol->st_size ? symbol->st_size : UNSIZED_REACH;
        uint64_t value = table_bits | symbol->st_name | (symbol->st_size ? 0 : IS_UNSIZED) |
                         (ELF64_ST_BIND(symbol->st_info) == STB_LOCAL ? IS_LOCAL : 0);
        array_push(index->ranges, (struct range){symbol->st_value, symbol->st_value + size, value});
    }
    index->sorted = false;
}

static const char *name_of(const struct function_index *index, const struct range *range)
{
    return symbol_table_name(&index->tables[(uint8_t)(range->value >> TABLE_SHIFT)], range->value);
}

/* `read` before `__read` and `__libc_read`; `open` before `open64`. */
static bool is_plainer(const char *name, const char *other)
{
    size_t underscores = strspn(name, "_");
    size_t others = strspn(other, "_");
    return underscores != others ? underscores < others : strcspn(name, "@") < strcspn(other, "@");
}

const char *function_index_find(struct function_index *index, uint64_t address, uint64_t *start)
{
    if (!index->sorted)
        ranges_sort(index->ranges);
    index->sorted = true;
    const struct range *first = ranges_find(index->ranges, address);
    if (!first)
        return NULL;
    size_t following = index->ranges + array_length(index->ranges) - first;
    const char *best = name_of(index, first);
    for (size_t i = 1; i < MIN(following, ALIASES_MAX) && first[i].start == first->start; i++) {
        const char *alias = name_of(index, &first[i]);
        if ((first[i].value & IS_LOCAL) == (first->value & IS_LOCAL) && is_plainer(alias, best))
            best = alias;
    }
    *start = first->start;
    return best[0] ? best : NULL;
}

bool function_index_has(const struct function_index *index, const char *name)
{
    array_each(table, index->tables) {
        if (symbol_table_search(table, name))
            return true;
    }
    return false;
}

void function_index_deinit(struct function_index *index)
{
    array_free(index->tables);
    array_free(index->ranges);
}
