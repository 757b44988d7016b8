#include "analysis/top_stats.h"

#include "analysis/served_caller.h"
#include "base/array.h"
#include "base/text.h"
#include "base/util.h"
#include "profile/names.h"

#define MOST_ROWS 20000
#define TICKS_TO_MISS 30
#define TICKS_OF_SILENCE 10
#define PARTS_FOR_RECENT_STACKS 8

void top_stats_init(struct top_stats *stats, struct profile *profile, enum top_scope scope)
{
    *stats = (struct top_stats){.profile = profile, .scope = scope, .lines.table.by_line = true};
}

static void clear_functions(struct top_functions *functions)
{
    function_table_deinit(&functions->table);
    array_free(functions->published);
}

static void clear_tasks(struct top_tasks *tasks)
{
    array_free(tasks->items);
    map_free(&tasks->indexes);
}

void top_stats_deinit(struct top_stats *stats)
{
    clear_functions(&stats->functions);
    clear_functions(&stats->lines);
    clear_tasks(&stats->threads);
    clear_tasks(&stats->processes);
    top_endpoints_deinit(&stats->endpoints);
    top_chains_deinit(&stats->chains);
    own_code_deinit(&stats->own);
    own_stack_deinit(&stats->own_stack);
    array_free(stats->repeats);
    map_free(&stats->gils_held);
    map_free(&stats->pending_stacks);
    map_free(&stats->recent_stacks);
}

bool top_scope_has(enum top_scope scope, enum thread_state state)
{
    return scope == SCOPE_ALL || state == THREAD_HOLDING_GIL ||
           (scope == SCOPE_RUNNING && state == THREAD_RUNNING);
}

uint64_t top_time_in_scope(enum top_scope scope, const struct top_times *times)
{
    uint64_t sum = 0;
    for (int state = 0; state < THREAD_STATE_COUNT; state++)
        sum += top_scope_has(scope, state) ? times->in_state[state] : 0;
    return sum;
}

const struct frame *top_wait_of(const struct profile *profile, stack_id id)
{
    struct stack stack = profile_stack(profile, id);
    const struct frame *leaf =
        profile_frame(profile, stack.depth ? stack.frames[stack.depth - 1] : 0);
    return leaf->kind == FRAME_WAIT ? leaf : NULL;
}

struct stack top_code_of(const struct profile *profile, stack_id id)
{
    struct stack stack = profile_stack(profile, id);
    while (stack.depth && profile_frame(profile, stack.frames[0])->kind == FRAME_PROCESS)
        stack = (struct stack){stack.frames + 1, stack.depth - 1};
    return stack_without_wait(profile, stack);
}

struct stack top_shown_code(struct top_stats *stats, stack_id id)
{
    struct stack code = top_code_of(stats->profile, id);
    if (!stats->shows_own)
        return code;
    own_code_update(&stats->own, stats->profile);
    own_stack_fill(&stats->own_stack, &stats->own, stats->profile, code);
    return own_stack_finish(&stats->own_stack, stats->profile, stats->profile);
}

uint64_t top_held_off_cpu(const struct top_stats *stats)
{
    const struct top_times *recent = &stats->recent;
    return recent->in_state[THREAD_HOLDING_GIL] + recent->in_state[THREAD_RUNNING] - recent->cpu;
}

size_t top_tasks_count(const struct top_tasks *tasks)
{
    size_t count = 0;
    array_each(task, tasks->items)
        count += task->published && !task->is_child;
    return count;
}

const struct top_task *top_tasks_find(const struct top_tasks *tasks, uint64_t key)
{
    const uint64_t *index = map_find(&tasks->indexes, key);
    return index ? &tasks->items[*index] : NULL;
}

static struct top_task *task_for(struct top_tasks *tasks, uint32_t pid, uint32_t tid)
{
    const uint64_t *index = map_find(&tasks->indexes, top_task_key(pid, tid));
    if (index)
        return &tasks->items[*index];
    map_put(&tasks->indexes, top_task_key(pid, tid), array_length(tasks->items));
    array_push(tasks->items, (struct top_task){.pid = pid, .tid = tid});
    return &array_last(tasks->items);
}

static void drop_unpublished(struct top_tasks *tasks)
{
    AUTO(clear_tasks) struct top_tasks old = *tasks;
    *tasks = (struct top_tasks){0};
    array_each(task, old.items)
        if (task->published)
            *task_for(tasks, task->pid, task->tid) = *task;
}

static bool is_collecting(const struct profile *profile, struct stack stack)
{
    for (size_t i = 0; i < stack.depth; i++)
        if (profile_frame(profile, stack.frames[i])->kind == FRAME_GC)
            return true;
    return false;
}

static bool is_throttled(const struct profile *profile, stack_id id)
{
    const struct frame *wait = top_wait_of(profile, id);
    return wait && text_equal(profile_string(profile, wait->name), THROTTLED_NAME);
}

static void count_functions(struct top_stats *stats, const struct sample *sample)
{
    if (!top_scope_has(stats->scope, sample->state))
        return;
    struct stack code = top_shown_code(stats, sample->stack);
    if (!stats->functions.table.stack_count)
        stats->counted_as_installed = stats->own.is_installed;
    frame_id caller = served_caller(&stats->own, stats->profile, code);
    struct weight weight = sample_weight(sample);
    function_table_add_in(&stats->functions.table, stats->profile, code, caller, weight);
    function_table_add_in(&stats->lines.table, stats->profile, code, caller, weight);
}

static uint64_t stack_key(stack_id stack, enum thread_state state)
{
    return (uint64_t)stack << 32 | state;
}

static void count_sample(struct top_stats *stats, const struct sample *sample)
{
    const struct origin *origin = profile_origin(stats->profile, sample->origin);
    bool running =
        top_scope_has(SCOPE_RUNNING, sample->state) && !top_wait_of(stats->profile, sample->stack);
    bool collecting =
        running && is_collecting(stats->profile, profile_stack(stats->profile, sample->stack));
    struct top_times times = {.cpu = running ? sample->value : 0,
                              .gc = collecting ? sample->value : 0};
    times.in_state[sample->state] = sample->value;
    times.throttled = is_throttled(stats->profile, sample->stack) ? sample->value : 0;
    struct top_task *const tasks[] = {task_for(&stats->threads, origin->pid, origin->tid),
                                      task_for(&stats->processes, origin->pid, 0)};
    for (size_t i = 0; i < COUNT_OF(tasks); i++) {
        top_times_add(&tasks[i]->pending, &times);
        /* A thread has an origin for each request, and their repeats are counted in any order. */
        if (sample->time >= tasks[i]->latest.time)
            tasks[i]->latest = (struct top_moment){sample->stack, sample->state,
                                                   origin->thread_name, sample->time};
    }
    if (stats->has_endpoints)
        top_endpoints_add(&stats->endpoints, endpoint_of(stats->profile, sample->origin), &times);
    if (sample->state == THREAD_HOLDING_GIL)
        map_add(&stats->gils_held, top_task_key(origin->pid, sample->gil), sample->value);
    count_functions(stats, sample);
    map_add(&stats->pending_stacks, stack_key(sample->stack, sample->state), sample->value);
    if (!stats->tick && sample->count)
        stats->tick = sample->value / sample->count;

    struct sample anonymous = *sample;
    anonymous.origin =
        origin->request
            ? profile_intern_origin(stats->profile, &(struct origin){.request = origin->request})
            : 0;
    profile_add(stats->profile, &anonymous);
}

static void count_repeats(struct top_stats *stats, struct sample *repeats)
{
    if (repeats->value)
        count_sample(stats, repeats);
    repeats->count = repeats->value = 0;
}

/* A sleeping thread gives the same sample at every tick, so repeats are summed and counted later.
 */
static void add_sample(void *context, const struct sample *sample)
{
    struct top_stats *stats = context;
    if (stats->has_tasks && stack_is_of_task(stats->profile, sample->stack))
        return; /* it is no thread's time */
    while (array_length(stats->repeats) <= sample->origin)
        array_push(stats->repeats, (struct sample){0});
    struct sample *repeats = &stats->repeats[sample->origin];
    if (repeats->stack && repeats->stack == sample->stack && repeats->state == sample->state &&
        repeats->gil == sample->gil) {
        repeats->count += sample->count;
        repeats->value += sample->value;
        repeats->time = sample->time;
        return;
    }
    count_repeats(stats, repeats);
    count_sample(stats, sample);
    *repeats = *sample;
    repeats->count = repeats->value = 0;
}

static void add_sweep(void *context, const struct task_census *census)
{
    struct top_stats *stats = context;
    top_chains_add(&stats->chains, stats->profile, census);
}

static void catch_up(struct top_stats *stats)
{
    array_each(repeats, stats->repeats)
        count_repeats(stats, repeats);
    array_clear(stats->repeats);
}

static void publish_functions(struct top_functions *functions)
{
    for (size_t i = 0; i < array_length(functions->table.rows); i++) {
        if (i == array_length(functions->published))
            array_push(functions->published, (struct top_figures){0});
        struct top_figures *figures = &functions->published[i];
        uint64_t own = functions->table.rows[i].own.value;
        uint64_t total = functions->table.rows[i].total.value;
        *figures = (struct top_figures){own, total, own - figures->own, total - figures->total};
    }
}

/* A live task accounts for every tick, so one with no time has ended, if enough ticks went by. */
static void publish_tasks(struct top_tasks *tasks, bool enough_ticks)
{
    array_each(task, tasks->items) {
        task->seen |= top_times_sum(&task->pending) > 0;
        task->published = task->seen || (task->published && !enough_ticks);
        task->seen &= !enough_ticks;
        task->recent = task->pending;
        task->pending = (struct top_times){0};
        task->cpu_time += task->recent.cpu;
        task->moment = task->latest;
        task->thread_count = 0;
    }
    drop_unpublished(tasks);
}

/* A task's last sample does not say that it was the last. Only those that fell silent are looked
 * up, and child programs, whose time comes in late. */
static void classify_threads(struct top_stats *stats)
{
    uint64_t newest = 0;
    array_each(thread, stats->threads.items)
        newest = MAX(newest, thread->moment.time);
    array_each(thread, stats->threads.items) {
        thread->is_child = text_starts_with(
            profile_string(stats->profile, thread->moment.thread_name), CHILD_PREFIX);
        bool is_silent = newest - thread->moment.time > TICKS_OF_SILENCE * stats->tick;
        thread->has_ended = (thread->is_child || is_silent) && stats->is_alive &&
                            !stats->is_alive((pid_t)thread->tid);
    }
}

/* Time is often counted a few ticks late, which must put neither a thread nor a GIL over 100%. */
static uint64_t stretch(const struct top_stats *stats, uint64_t interval)
{
    array_each(thread, stats->threads.items)
        if (!thread->is_child)
            interval = MAX(interval, top_times_sum(&thread->recent));
    for (size_t i = 0; i < map_length(&stats->gils_held); i++)
        interval = MAX(interval, stats->gils_held.entries[i].value);
    return interval;
}

static uint64_t value_in(const struct map *values, uint64_t key)
{
    const uint64_t *value = map_find(values, key);
    return value ? *value : 0;
}

enum age {
    AGE_OLD,
    AGE_RECENT,
    AGE_PENDING,
};

/* Counts the part of each of `totals` that has that age. */
static void count_age(struct top_stats *stats, const struct map *totals, enum age age)
{
    for (size_t i = 0; totals->entries && i < map_length(totals); i++) {
        uint64_t key = totals->entries[i].key, all = totals->entries[i].value;
        uint64_t pending = MIN(all, value_in(&stats->pending_stacks, key));
        uint64_t recent = MIN(all - pending, value_in(&stats->recent_stacks, key));
        const uint64_t parts[] = {all - pending - recent, recent, pending};
        struct sample part = {.stack = key >> 32, .state = (uint32_t)key, .value = parts[age]};
        if (part.value)
            count_functions(stats, &part);
    }
}

/* Goes through the last publications again, so that the rows cover the same time as the header. */
static void recount(struct top_stats *stats)
{
    clear_functions(&stats->functions);
    clear_functions(&stats->lines);
    AUTO(map_free) struct map totals = {0};
    stats->samples = 0;
    each_total(total, stats->profile) {
        map_add(&totals, stack_key(total->stack, total->state), total->value);
        stats->samples += top_scope_has(stats->scope, total->state) ? total->count : 0;
    }
    for (enum age age = AGE_OLD; age < AGE_PENDING; age++) {
        count_age(stats, &totals, age);
        publish_functions(&stats->functions);
        publish_functions(&stats->lines);
    }
    count_age(stats, &totals, AGE_PENDING);
    stats->functions.table.sum.count = stats->samples;
}

static void read_rss(struct top_stats *stats, uint64_t now)
{
    array_each(process, stats->processes.items) {
        uint64_t bytes = stats->read_rss ? stats->read_rss((pid_t)process->pid) : 0;
        if (bytes)
            rss_trend_add(&process->rss, now, bytes);
        else
            process->rss = (struct rss_trend){0};
    }
}

void top_stats_publish(struct top_stats *stats, uint64_t now)
{
    catch_up(stats);
    if (stats->shows_own && stats->counted_as_installed != stats->own.is_installed)
        recount(stats);
    uint64_t interval = now - stats->published_at;
    stats->published_at = now;
    stats->elapsed += interval;
    stats->samples = stats->functions.table.sum.count;
    publish_functions(&stats->functions);
    publish_functions(&stats->lines);
    map_free(&stats->recent_stacks);
    stats->recent_stacks = stats->pending_stacks;
    stats->pending_stacks = (struct map){0};
    top_endpoints_publish(&stats->endpoints);
    top_chains_drop_ended(&stats->chains, stats->is_alive);
    top_chains_publish(&stats->chains, now);
    bool enough_ticks = now - stats->checked_at >= TICKS_TO_MISS * stats->tick;
    if (enough_ticks)
        stats->checked_at = now;
    publish_tasks(&stats->threads, enough_ticks);
    publish_tasks(&stats->processes, enough_ticks);
    classify_threads(stats);
    read_rss(stats, now);

    stats->interval = stretch(stats, interval);
    map_free(&stats->gils_held);
    stats->recent = (struct top_times){0};
    array_each(process, stats->processes.items)
        top_times_add(&stats->recent, &process->recent);
    array_each(thread, stats->threads.items)
        task_for(&stats->processes, thread->pid, 0)->thread_count += !thread->is_child;
}

void top_stats_set_scope(struct top_stats *stats, enum top_scope scope)
{
    catch_up(stats);
    stats->scope = scope;
    recount(stats);
}

void top_stats_show_own(struct top_stats *stats, bool shows_own)
{
    catch_up(stats);
    stats->shows_own = shows_own;
    recount(stats);
}

static void carry_over(struct top_functions *functions)
{
    AUTO_ARRAY uint32_t *kept = function_table_carry_over(&functions->table, MOST_ROWS / 2);
    AUTO_ARRAY struct top_figures *old = TAKE(functions->published);
    array_each(index, kept)
        array_push(functions->published,
                   *index < array_length(old) ? old[*index] : (struct top_figures){0});
}

bool top_stats_trim(struct top_stats *stats)
{
    if (array_length(stats->lines.table.rows) <= MOST_ROWS)
        return false;
    carry_over(&stats->functions);
    carry_over(&stats->lines);
    return true;
}

static void move_moment(struct top_moment *moment, struct copier *copier)
{
    moment->stack = copier_stack(copier, moment->stack, (struct stack){0});
    moment->thread_name = copier_string(copier, moment->thread_name);
}

static void move_tasks(struct top_tasks *tasks, struct copier *copier)
{
    drop_unpublished(tasks); /* or passing threads would pile up during a pause */
    array_each(task, tasks->items) {
        move_moment(&task->latest, copier);
        move_moment(&task->moment, copier);
    }
}

/* Stacks that find no room count as old, should a key recount them. */
static void move_stacks(struct map *values, struct copier *copier)
{
    AUTO(map_free) struct map old = *values;
    *values = (struct map){0};
    size_t room = profile_bytes(copier->from) / PARTS_FOR_RECENT_STACKS;
    for (size_t i = 0; i < map_length(&old) && profile_bytes(copier->to) < room; i++) {
        stack_id moved = copier_stack(copier, old.entries[i].key >> 32, (struct stack){0});
        map_add(values, stack_key(moved, (uint32_t)old.entries[i].key), old.entries[i].value);
    }
}

static void move(void *context, struct copier *copier)
{
    struct top_stats *stats = context;
    catch_up(stats);
    carry_over(&stats->functions);
    carry_over(&stats->lines);
    move_stacks(&stats->pending_stacks, copier);
    move_stacks(&stats->recent_stacks, copier);
    move_tasks(&stats->threads, copier);
    move_tasks(&stats->processes, copier);
    top_chains_drop_ended(&stats->chains, stats->is_alive); /* also during a pause */
    top_chains_move(&stats->chains, copier);
    own_code_deinit(&stats->own);
    stats->profile = copier->to;
}

struct sink top_stats_sink(struct top_stats *stats)
{
    return (struct sink){stats, add_sample, .add_sweep = add_sweep, .move = move};
}

static void reset_tasks(struct top_tasks *tasks)
{
    array_each(task, tasks->items) {
        task->seen |= task->published && top_times_sum(&task->pending) > 0;
        task->pending = (struct top_times){0};
        task->cpu_time = 0;
        task->rss = (struct rss_trend){0};
    }
}

void top_stats_reset(struct top_stats *stats, uint64_t now)
{
    catch_up(stats);
    clear_functions(&stats->functions);
    clear_functions(&stats->lines);
    reset_tasks(&stats->threads);
    reset_tasks(&stats->processes);
    map_free(&stats->gils_held);
    map_free(&stats->pending_stacks);
    map_free(&stats->recent_stacks);
    stats->published_at = now;
    top_endpoints_deinit(&stats->endpoints);
    top_chains_reset(&stats->chains);
    stats->elapsed = stats->samples = 0;
}

struct profile *top_stats_export(struct top_stats *stats)
{
    catch_up(stats);
    AUTO(copier_deinit) struct copier copier;
    copier_init(&copier, stats->profile, profile_create());
    copier_info(&copier);
    profile_edit_info(copier.to)->mode = stats->scope == SCOPE_ALL ? PROFILE_WALL : PROFILE_CPU;
    each_total(total, stats->profile)
        if (top_scope_has(stats->scope, total->state))
            copier_add(&copier, *total);
    return copier.to;
}
