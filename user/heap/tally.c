#include "heap/tally.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/util.h"

static const char *keep_text(struct heap_tally *tally, const char *text)
{
    return text ? interner_keep_text(&tally->texts, text, strlen(text)) : NULL;
}

static struct census_sum sum_at(const struct census_sum *sums, size_t index)
{
    return index < array_length(sums) ? sums[index] : (struct census_sum){0};
}

static void sum_add(struct census_sum *sum, struct census_sum more)
{
    sum->count += more.count;
    sum->bytes += more.bytes;
}

static void add_at(struct census_sum **sums, size_t index, struct census_sum more)
{
    while (array_length(*sums) <= index)
        array_push(*sums, (struct census_sum){0});
    sum_add(&(*sums)[index], more);
}

static struct heap_change change_between(struct census_sum before, struct census_sum after)
{
    return (struct heap_change){size_change(before.count, after.count),
                                size_change(before.bytes, after.bytes)};
}

/* Gives an array, by the tally's index. */
static struct census_sum *take_types(struct heap_tally *tally, const struct census *census)
{
    struct census_sum *sums = NULL;
    array_each(type, census->types) {
        uint32_t index = interner_add(&tally->type_keys, type->name, strlen(type->name));
        if (index == array_length(tally->types))
            array_push(tally->types, (struct heap_type){.name = keep_text(tally, type->name)});
        add_at(&sums, index, type->sum);
    }
    return sums;
}

static uint32_t find_path(struct heap_tally *tally, uint32_t parent, enum census_step step,
                          const char *name)
{
    name = keep_text(tally, name);
    uintptr_t key[] = {step == STEP_TOP ? UINTPTR_MAX : parent, (uintptr_t)name};
    uint32_t index = interner_add(&tally->path_keys, key, sizeof(key));
    if (index == array_length(tally->paths))
        array_push(tally->paths, (struct heap_path){.parent = parent, .step = step, .name = name});
    return index;
}

static void take_paths(struct heap_tally *tally, const struct census *census,
                       struct heap_process *process)
{
    AUTO_ARRAY uint32_t *indexes = NULL;
    array_each(from, census->paths) {
        uint32_t index =
            indexes ? find_path(tally, indexes[from->parent], from->step, from->name) : 0;
        array_push(indexes, index);
        struct heap_path *path = &tally->paths[index];
        path->type = keep_text(tally, from->type) ?: path->type;
        path->shared_bytes = from->shared_bytes;
        path->changed = MAX(path->changed, from->changed);
        add_at(&process->paths, index, from->own);
        add_at(&process->typed, index, (struct census_sum){from->own.count - from->others, 0});
    }
}

void heap_tally_begin_round(struct heap_tally *tally, uint64_t now)
{
    if (!tally->paths) {
        find_path(tally, 0, STEP_TOP, "");
        tally->start = now;
        tally->start_unix = clock_to_unix(now);
    }
    tally->round_start = now;
    tally->has_interval = false;
}

static struct heap_interval *current_interval(struct heap_tally *tally)
{
    if (!tally->has_interval)
        array_push(tally->intervals, (struct heap_interval){0});
    tally->has_interval = true;
    tally->elapsed = tally->round_start - tally->start;
    struct heap_interval *interval = &array_last(tally->intervals);
    while (array_length(interval->paths) < array_length(tally->paths))
        array_push(interval->paths, 0);
    return interval;
}

static void add_growth(struct heap_tally *tally, const struct heap_process *before,
                       const struct heap_process *after)
{
    struct heap_interval *interval = current_interval(tally);
    for (size_t i = 0; i < array_length(tally->types); i++)
        heap_change_add(&tally->types[i].growth,
                        change_between(sum_at(before->types, i), sum_at(after->types, i)));
    for (size_t i = 0; i < array_length(tally->paths); i++) {
        struct heap_change change =
            change_between(sum_at(before->paths, i), sum_at(after->paths, i));
        heap_change_add(&tally->paths[i].own_growth, change);
        tally->paths[i].type_growth +=
            change_between(sum_at(before->typed, i), sum_at(after->typed, i)).count;
        interval->paths[i] += change.bytes;
    }
    const struct rss *old = &before->last.rss, *new = &after->last.rss;
    for (size_t part = 0; part < RSS_PARTS; part++)
        interval->parts[part] += size_change(old->parts[part], new->parts[part]);
    if (after->is_fork)
        interval->copied -= size_change(old->shared, new->shared);
}

struct heap_process *heap_tally_find(const struct heap_tally *tally, pid_t pid, uint64_t birth)
{
    array_each(process, tally->processes)
        if (process->pid == pid && process->birth == birth && !process->has_gone)
            return process;
    return NULL;
}

static void process_deinit(struct heap_process *process)
{
    array_free(process->types);
    array_free(process->paths);
    array_free(process->typed);
}

void heap_tally_add(struct heap_tally *tally, const struct heap_source *source,
                    const struct heap_look *look)
{
    const struct census *census = &look->census;
    struct heap_process *known = heap_tally_find(tally, source->pid, source->birth);
    if (known && (census->is_cut || known->is_cut))
        return;
    struct heap_figures figures = {census->total, census->rss, look->pss, look->private_size};
    struct heap_process seen = {
        .pid = source->pid,
        .parent = known ? known->parent : source->parent,
        .is_fork = source->is_fork,
        .birth = source->birth,
        .image = look->image,
        .title = keep_text(tally, source->title),
        .python = keep_text(tally, source->runtime.version.text),
        .looks = known ? known->looks + 1 : 1,
        .first = known ? known->first : figures,
        .last = figures,
        .changed = census->changed,
        .unread = census->unread,
        .is_cut = census->is_cut,
        .types = take_types(tally, census),
    };
    take_paths(tally, census, &seen);
    tally->is_core = source->core;
    tally->is_unrooted_unsure |= census->is_unrooted_unsure;
    if (!known) {
        array_push(tally->processes, seen);
        return;
    }
    add_growth(tally, known, &seen);
    process_deinit(known);
    *known = seen;
}

bool heap_tally_counts(const struct heap_tally *tally, const struct heap_process *process)
{
    array_each(other, tally->processes)
        if (!other->has_gone)
            return !process->has_gone;
    return true;
}

/* Empty unless the process is a fork of one that counts. */
static struct heap_process forked_from(const struct heap_tally *tally,
                                       const struct heap_process *process)
{
    array_each(parent, tally->processes)
        if (process->is_fork && parent->pid == process->parent && heap_tally_counts(tally, parent))
            return *parent;
    return (struct heap_process){0};
}

static struct census_sum beyond(struct census_sum sum, struct census_sum inherited)
{
    return (struct census_sum){sum.count - MIN(sum.count, inherited.count),
                               sum.bytes - MIN(sum.bytes, inherited.bytes)};
}

static void add_sizes(struct heap_tally *tally, const struct heap_process *process)
{
    struct heap_process parent = forked_from(tally, process);
    for (size_t i = 0; i < array_length(process->types); i++)
        sum_add(&tally->types[i].sum, beyond(process->types[i], sum_at(parent.types, i)));
    for (size_t i = 0; i < array_length(process->paths); i++) {
        sum_add(&tally->paths[i].own, beyond(process->paths[i], sum_at(parent.paths, i)));
        tally->paths[i].type_count += beyond(process->typed[i], sum_at(parent.typed, i)).count;
    }
}

void heap_tally_finish(struct heap_tally *tally)
{
    array_each(process, tally->processes)
        if (heap_tally_counts(tally, process))
            add_sizes(tally, process);
    for (size_t i = array_length(tally->paths); i-- > 0;) {
        struct heap_path *path = &tally->paths[i];
        sum_add(&path->held, path->own);
        heap_change_add(&path->growth, path->own_growth);
        path->shared_bytes = MIN(path->shared_bytes, path->held.bytes);
        if (i) {
            sum_add(&tally->paths[path->parent].held, path->held);
            heap_change_add(&tally->paths[path->parent].growth, path->growth);
        }
    }
}

void heap_tally_deinit(struct heap_tally *tally)
{
    array_each(process, tally->processes)
        process_deinit(process);
    array_free(tally->processes);
    array_each(interval, tally->intervals)
        array_free(interval->paths);
    array_free(tally->intervals);
    array_free(tally->types);
    array_free(tally->paths);
    interner_free(&tally->texts);
    interner_free(&tally->type_keys);
    interner_free(&tally->path_keys);
}

uint64_t heap_tally_resident(const struct heap_tally *tally)
{
    if (array_length(tally->processes) == 1)
        return tally->processes->last.rss.total;
    uint64_t sum = 0;
    array_each(process, tally->processes)
        sum += heap_tally_counts(tally, process) ? process->last.pss : 0;
    return sum;
}

uint32_t *heap_path_steps(const struct heap_tally *tally, uint32_t index)
{
    size_t depth = 0;
    for (uint32_t at = index; at; at = tally->paths[at].parent)
        depth++;
    uint32_t *steps = NULL;
    array_resize(steps, depth);
    for (; depth; index = tally->paths[index].parent)
        steps[--depth] = index;
    return steps;
}

char *heap_path_spell(const struct heap_tally *tally, uint32_t index)
{
    AUTO_ARRAY uint32_t *steps = heap_path_steps(tally, index);
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    array_each(step, steps)
        fputs(tally->paths[*step].name, out);
    return text_buffer_close(&buffer);
}

static int compare_types(const void *left, const void *right)
{
    const struct heap_type *a = *(const struct heap_type *const *)left,
                           *b = *(const struct heap_type *const *)right;
    return COMPARE(b->growth.bytes, a->growth.bytes)
               ?: COMPARE(b->sum.bytes, a->sum.bytes) ?: strcmp(a->name, b->name);
}

const struct heap_type **heap_types_in_order(const struct heap_tally *tally)
{
    const struct heap_type **types = NULL;
    array_each(type, tally->types)
        array_push(types, type);
    array_sort(types, compare_types);
    return types;
}
