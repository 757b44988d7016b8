#include "analysis/top_chains.h"

#include "base/array.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/util.h"
#include "profile/labels.h"
#include "profile/names.h"

/* Rows for the tasks that have no chain of their own. */
#define UNPROVED_NAME "[not proved]"
#define OTHERS_NAME "[other chains]"

void top_chains_deinit(struct top_chains *chains)
{
    array_each(process, chains->processes)
        map_free(&process->counts);
    array_free(chains->processes);
    array_free(chains->items);
    map_free(&chains->indexes);
    map_free(&chains->keys);
}

const struct top_chain *top_chains_find(const struct top_chains *chains, uint64_t key)
{
    const uint64_t *index = map_find(&chains->indexes, key);
    return index ? &chains->items[*index] : NULL;
}

int64_t top_chain_change(const struct top_chains *chains, const struct top_chain *chain)
{
    size_t steps = chains->shown_steps;
    return steps ? (int64_t)chain->shown.now - chain->shown.past[steps - 1] : 0;
}

uint32_t top_trend_height(const struct top_trend *trend)
{
    uint32_t height = trend->now;
    for (size_t i = 0; i < TREND_STEPS; i++)
        height = MAX(height, trend->past[i]);
    return height;
}

/* It goes by text, so that it is the same in every process and in the next tables. */
static uint64_t key_of(struct top_chains *chains, const struct profile *profile, stack_id id)
{
    const uint64_t *known = map_find(&chains->keys, id);
    if (known)
        return *known;
    struct stack stack = profile_stack(profile, id);
    uint64_t key = 1;
    for (size_t i = 0; i < stack.depth; i++) {
        const struct frame *frame = profile_frame(profile, stack.frames[i]);
        if (frame->kind == FRAME_PROCESS || frame->kind == FRAME_THREAD)
            continue;
        const char *name = profile_string(profile, frame->name);
        const char *file = profile_string(profile, frame->file);
        const uint64_t parts[] = {key, hash_bytes(name, strlen(name)),
                                  hash_bytes(file, strlen(file)), frame->line};
        key = hash_bytes(parts, sizeof(parts)) | 1;
    }
    map_put(&chains->keys, id, key);
    return key;
}

static stack_id marker_stack(struct profile *profile, const char *name)
{
    frame_id marker = profile_intern_named_frame(profile, FRAME_MARKER, name);
    return profile_intern_stack(profile, &marker, 1);
}

static struct top_chain *chain_for(struct top_chains *chains, const struct profile *profile,
                                   stack_id stack)
{
    uint64_t key = key_of(chains, profile, stack);
    const uint64_t *index = map_find(&chains->indexes, key);
    if (index)
        return &chains->items[*index];
    map_put(&chains->indexes, key, array_length(chains->items));
    array_push(chains->items, (struct top_chain){.key = key, .stack = stack});
    return &array_last(chains->items);
}

/* Those that have had no task for a whole trend, or with `is_urgent` all that have none now. */
static void forget_empty(struct top_chains *chains, bool is_urgent)
{
    AUTO_ARRAY struct top_chain *all = TAKE(chains->items);
    map_free(&chains->indexes);
    array_each(chain, all) {
        bool is_old = chains->latest - chain->seen_at > TREND_STEPS * TREND_STEP &&
                      !top_trend_height(&chain->pending);
        if (is_old || (is_urgent && !chain->pending.now))
            continue;
        map_put(&chains->indexes, chain->key, array_length(chains->items));
        array_push(chains->items, *chain);
    }
}

static string_id name_of(const struct profile *profile, origin_id origin)
{
    struct labels labels = profile_labels(profile, profile_origin(profile, origin)->request);
    for (size_t i = 0; i < labels.count; i++)
        if (text_equal(profile_string(profile, labels.items[i].key), LABEL_TASK))
            return labels.items[i].value;
    return 0;
}

/* Tasks named request-1, request-2 and so on are one pile, which is called by their start. */
static void add_name(struct top_chain *chain, const struct profile *profile, string_id name)
{
    if (!chain->pending.now) {
        chain->name = name;
        chain->name_length = profile_string_size(profile, name);
        chain->names_differ = false;
    } else if (name != chain->name) {
        const char *old = profile_string(profile, chain->name);
        const char *new = profile_string(profile, name);
        size_t length = 0;
        while (length < chain->name_length && old[length] && old[length] == new[length])
            length++;
        while (length && (old[length] & 0xc0) == 0x80) /* within a character */
            length--;
        chain->name_length = length;
        chain->names_differ = true;
    }
}

static void add_tasks(struct top_chains *chains, struct counted_process *process,
                      struct profile *profile, struct task_count count)
{
    if (array_length(chains->items) >= MOST_CHAINS &&
        !top_chains_find(chains, key_of(chains, profile, count.stack)))
        count.stack = marker_stack(profile, OTHERS_NAME);
    struct top_chain *chain = chain_for(chains, profile, count.stack);
    add_name(chain, profile, name_of(profile, count.origin));
    chain->pending.now += count.tasks;
    chain->seen_at = chains->latest;
    map_add(&process->counts, chain->key, count.tasks);
}

static struct top_trend *trend_at(struct top_chains *chains, const struct map_entry *count)
{
    return &chains->items[*map_find(&chains->indexes, count->key)].pending;
}

static void take_away(struct top_chains *chains, struct counted_process *process)
{
    for (size_t i = 0; i < map_length(&process->counts); i++)
        trend_at(chains, &process->counts.entries[i])->now -= process->counts.entries[i].value;
    map_free(&process->counts);
}

/* What a process's first sweep finds may have been there for days, so it is no growth. */
static void note_counts(struct top_chains *chains, const struct map *counts, bool is_first)
{
    for (size_t i = 0; i < map_length(counts); i++) {
        struct top_trend *trend = trend_at(chains, &counts->entries[i]);
        trend->peak = MAX(trend->peak, trend->now);
        for (size_t step = 0; is_first && step < chains->steps; step++)
            trend->past[step] += counts->entries[i].value;
    }
}

/* A count holds until the next sweep, through every step that starts before that. */
static void advance(struct top_chains *chains, uint64_t time)
{
    if (!chains->steps) {
        chains->step_start = time;
        chains->steps = 1;
    }
    chains->latest = MAX(chains->latest, time);
    uint64_t passed = (chains->latest - chains->step_start) / TREND_STEP;
    chains->step_start += passed * TREND_STEP;
    size_t steps = MIN(passed, TREND_STEPS);
    if (!steps)
        return;
    chains->steps = MIN(chains->steps + steps, TREND_STEPS);
    array_each(chain, chains->items) {
        uint32_t *past = chain->pending.past;
        memmove(past + steps, past, (TREND_STEPS - steps) * sizeof(*past));
        for (size_t i = 0; i < steps; i++)
            past[i] = chain->pending.now;
    }
}

static struct counted_process *process_for(struct top_chains *chains, uint32_t pid)
{
    array_each(process, chains->processes)
        if (process->pid == pid)
            return process;
    array_push(chains->processes, (struct counted_process){.pid = pid});
    return &array_last(chains->processes);
}

void top_chains_add(struct top_chains *chains, struct profile *profile,
                    const struct task_census *census)
{
    advance(chains, census->time);
    if (array_length(chains->items) >= MOST_CHAINS)
        forget_empty(chains, true);
    size_t known = array_length(chains->processes);
    struct counted_process *process = process_for(chains, census->pid);
    process->time = census->time;
    take_away(chains, process);
    if (census->unproved)
        add_tasks(chains, process, profile,
                  (struct task_count){marker_stack(profile, UNPROVED_NAME), 0, census->unproved});
    for (size_t i = 0; i < census->length; i++)
        if (census->counts[i].tasks)
            add_tasks(chains, process, profile, census->counts[i]);
    note_counts(chains, &process->counts, array_length(chains->processes) > known);
}

void top_chains_drop_ended(struct top_chains *chains, bool (*is_alive)(pid_t pid))
{
    for (size_t i = array_length(chains->processes); i-- > 0;) {
        if (!is_alive || is_alive((pid_t)chains->processes[i].pid))
            continue;
        take_away(chains, &chains->processes[i]);
        stbds_arrdelswap(chains->processes, i);
    }
}

void top_chains_publish(struct top_chains *chains, uint64_t now)
{
    if (!chains->steps)
        return;
    if (!array_length(chains->processes))
        advance(chains, now);
    forget_empty(chains, false);
    chains->tasks = chains->age = 0;
    array_each(chain, chains->items) {
        chain->shown = chain->pending;
        chains->tasks += chain->shown.now;
    }
    array_each(process, chains->processes)
        if (map_length(&process->counts))
            chains->age = MAX(chains->age, now - MIN(now, process->time));
    chains->shown_steps = chains->steps;
    chains->span = chains->latest - chains->step_start + (chains->steps - 1) * TREND_STEP;
}

void top_chains_move(struct top_chains *chains, struct copier *copier)
{
    map_free(&chains->keys);
    array_each(chain, chains->items) {
        chain->stack = copier_stack(copier, chain->stack, (struct stack){0});
        chain->name = copier_string(copier, chain->name);
    }
}

static struct top_trend without_past(struct top_trend trend)
{
    return (struct top_trend){.now = trend.now, .peak = trend.now, .past = {trend.now}};
}

void top_chains_reset(struct top_chains *chains)
{
    array_each(chain, chains->items) {
        chain->pending = without_past(chain->pending);
        chain->shown = without_past(chain->shown);
    }
    chains->steps = MIN(chains->steps, 1);
    chains->shown_steps = MIN(chains->shown_steps, 1);
    chains->step_start = chains->latest;
    chains->span = 0;
}
