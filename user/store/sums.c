#include "store/sums.h"

#include "base/array.h"
#include "base/text.h"
#include "formats/input.h"

#define BYTES_PER_CELL 96 /* in its map, and as a row */
#define OTHERS UINT32_MAX
#define MOST_STEPS (1 << 24)

/* Its word is the key of a map. */
union cell {
    struct {
        uint64_t kind : 4, mode : 4, group : 32, step : 24; /* steps by number */
    };
    uint64_t word;
};

_Static_assert(TIME_KIND_COUNT <= 16 && PROFILE_UNKNOWN < 16, "they must fit in a cell");

struct sums {
    const struct sums_query *query;
    struct interner groups;
    struct map cells; /* to nanoseconds */
    struct interner hosts;
    struct recorded *recorded;   /* array */
    struct map recorded_indexes; /* by cell, with the host for a group */
};

struct sums *sums_create(const struct sums_query *query)
{
    struct sums *sums = xcalloc(1, sizeof(*sums));
    sums->query = query;
    return sums;
}

void sums_destroy(struct sums *sums)
{
    if (!sums)
        return;
    interner_free(&sums->groups);
    map_free(&sums->cells);
    interner_free(&sums->hosts);
    array_free(sums->recorded);
    map_free(&sums->recorded_indexes);
    free(sums);
}

const struct sums_query *sums_query(const struct sums *sums)
{
    return sums->query;
}

static bool check_size(const struct sums *sums, struct error *err)
{
    uint64_t limit = sums->query->selection->max_memory ?: DEFAULT_MAX_MEMORY;
    size_t cells = map_length(&sums->cells) + 2 * array_length(sums->recorded);
    if (sums->groups.bytes + sums->hosts.bytes + cells * BYTES_PER_CELL <= limit)
        return true;
    error_set(err, "the sums take more than the limit of %.4g MiB of memory", (double)limit / MIB);
    return error_remedy(err, "choose a shorter period or fewer labels, or raise --max-memory");
}

static bool place_in_time(const struct sums *sums, uint64_t step, union cell *cell,
                          struct error *err)
{
    const struct sums_query *query = sums->query;
    uint64_t number = query->step ? (step - query->selection->since) / query->step : 0;
    cell->step = number;
    return number < MOST_STEPS || error_set(err, "a window is dated far outside the period");
}

uint32_t sums_find_group(struct sums *sums, const char *const *values)
{
    AUTO_ARRAY char *packed = NULL;
    for (size_t i = 0; i < array_length(sums->query->keys); i++) {
        AUTO_FREE char *clean = utf8_clean(values[i], strlen(values[i]));
        size_t size = strlen(clean) + 1;
        memcpy(array_extend(packed, size), clean, size);
    }
    return interner_add(&sums->groups, packed ?: "", array_length(packed));
}

bool sums_add_to_group(struct sums *sums, uint32_t group, const struct sum *sum, struct error *err)
{
    union cell cell = {.kind = sum->kind, .mode = sum->mode, .group = group};
    if (!place_in_time(sums, sum->step, &cell, err))
        return false;
    uint64_t *total = map_find(&sums->cells, cell.word);
    if (total)
        return weight_accumulate(total, sum->nanoseconds, err);
    if (sum->nanoseconds)
        map_put(&sums->cells, cell.word, sum->nanoseconds);
    return check_size(sums, err);
}

bool sums_add(struct sums *sums, const struct sum *sum, struct error *err)
{
    bool is_others = !sum->values && array_length(sums->query->keys);
    return sums_add_to_group(sums, is_others ? OTHERS : sums_find_group(sums, sum->values), sum,
                             err);
}

static void recorded_add(struct recorded *sum, const struct recorded *more)
{
    sum->windows += more->windows;
    sum->nanoseconds += more->nanoseconds;
    sum->lost += more->lost;
    lifetime_extend(&sum->span, more->span);
}

bool sums_add_recorded(struct sums *sums, const struct recorded *recorded, struct error *err)
{
    uint32_t host = interner_add(&sums->hosts, recorded->host, strlen(recorded->host));
    union cell cell = {.mode = recorded->mode, .group = host};
    if (!place_in_time(sums, recorded->step, &cell, err))
        return false;
    const uint64_t *index = map_find(&sums->recorded_indexes, cell.word);
    if (index) {
        recorded_add(&sums->recorded[*index], recorded);
        return true;
    }
    map_put(&sums->recorded_indexes, cell.word, array_length(sums->recorded));
    array_push(sums->recorded, *recorded);
    array_last(sums->recorded).host = interner_get(&sums->hosts, host).data;
    return check_size(sums, err);
}

struct ranked_group {
    uint32_t id;
    struct interned values;
    uint64_t cpu, all;
};

static int by_rank(const void *left, const void *right)
{
    const struct ranked_group *a = left, *b = right;
    return COMPARE(b->cpu, a->cpu)
               ?: COMPARE(b->all, a->all)
               ?: memcmp(a->values.data, b->values.data, MIN(a->values.size, b->values.size));
}

/* Gives an array. */
static struct ranked_group *rank_groups(const struct sums *sums)
{
    struct ranked_group *groups = NULL;
    for (uint32_t id = 0; id < interner_count(&sums->groups); id++)
        array_push(groups, (struct ranked_group){id, .values = interner_get(&sums->groups, id)});
    for (size_t i = 0; i < map_length(&sums->cells); i++) {
        struct map_entry entry = sums->cells.entries[i];
        union cell cell = {.word = entry.key};
        if (cell.group >= array_length(groups))
            continue;
        groups[cell.group].all += entry.value;
        groups[cell.group].cpu += cell.kind == TIME_CPU ? entry.value : 0;
    }
    array_sort(groups, by_rank);
    return groups;
}

static int by_cell(const void *left, const void *right)
{
    const struct sums_row *a = left, *b = right;
    return COMPARE(a->step, b->step) ?: COMPARE(a->group, b->group) ?: COMPARE(a->mode, b->mode)
               ?: COMPARE(a->kind, b->kind);
}

/* Fills in the table's groups, and gives the cells with their indexes for groups. */
static struct map cut_groups(const struct sums *sums, struct sums_table *table)
{
    AUTO_ARRAY struct ranked_group *ranked = rank_groups(sums);
    AUTO(map_free) struct map indexes = {0};
    array_each(group, ranked) {
        if (!group->all || array_length(table->groups) == sums->query->max_groups)
            break;
        map_put(&indexes, group->id, array_length(table->groups));
        array_push(table->groups, group->values.data);
    }
    struct map cells = {0};
    bool has_others = false;
    for (size_t i = 0; i < map_length(&sums->cells); i++) {
        union cell cell = {.word = sums->cells.entries[i].key};
        const uint64_t *index = map_find(&indexes, cell.group);
        cell.group = index ? *index : array_length(table->groups);
        has_others |= !index;
        map_add(&cells, cell.word, sums->cells.entries[i].value);
    }
    if (has_others)
        array_push(table->groups, NULL);
    return cells;
}

static int by_step_and_mode(const void *left, const void *right)
{
    const struct recorded *a = left, *b = right;
    return COMPARE(a->step, b->step) ?: COMPARE(a->mode, b->mode);
}

static uint64_t span_length(const struct recorded *recorded)
{
    return recorded->span.last - recorded->span.first;
}

/* A window without samples does not name its host, so all hosts share those. Two recordings on one
 * host overlap, so no time counts for more than it spans. */
static struct sums_step sum_hosts(const struct recorded *first, const struct recorded *end)
{
    struct recorded all = {0};
    uint64_t hosts = 0, most = 0, unnamed = 0;
    for (const struct recorded *host = first; host < end; host++) {
        recorded_add(&all, host);
        hosts += *host->host != '\0';
        if (*host->host)
            most = MAX(most, MIN(host->nanoseconds, span_length(host)));
        else
            unnamed = host->nanoseconds;
    }
    uint64_t covered = MIN(most + unnamed / MAX(hosts, 1), span_length(&all));
    return (struct sums_step){first->step,     first->mode, all.windows, hosts,
                              all.nanoseconds, all.lost,    covered};
}

static struct sums_step *list_steps(const struct sums *sums)
{
    AUTO_ARRAY struct recorded *sorted = NULL;
    array_each(recorded, sums->recorded)
        array_push(sorted, *recorded);
    array_sort(sorted, by_step_and_mode);
    struct sums_step *steps = NULL;
    for (size_t first = 0, end = 0; first < array_length(sorted); first = end) {
        while (end < array_length(sorted) && by_step_and_mode(&sorted[first], &sorted[end]) == 0)
            end++;
        array_push(steps, sum_hosts(&sorted[first], &sorted[end]));
    }
    return steps;
}

struct sums_table sums_tabulate(const struct sums *sums)
{
    struct sums_table table = {.steps = list_steps(sums)};
    AUTO(map_free) struct map cells = cut_groups(sums, &table);
    for (size_t i = 0; cells.entries && i < map_length(&cells); i++) {
        union cell cell = {.word = cells.entries[i].key};
        uint64_t step = sums->query->selection->since + cell.step * sums->query->step;
        array_push(table.rows, (struct sums_row){step, cell.group, cell.mode, cell.kind,
                                                 cells.entries[i].value});
    }
    array_sort(table.rows, by_cell);
    return table;
}

void sums_table_deinit(struct sums_table *table)
{
    array_free(table->groups);
    array_free(table->rows);
    array_free(table->steps);
}
