/* The figures behind `top`. They take in every thread's samples, running or not, and what is shown
 * of them changes only at top_stats_publish. Times are in nanoseconds. */
#pragma once

#include <sys/types.h>

#include "analysis/function_table.h"
#include "analysis/own_stack.h"
#include "analysis/rss_trend.h"
#include "analysis/top_chains.h"
#include "analysis/top_endpoints.h"
#include "profile/sink.h"

/* Which samples count towards functions and lines. */
enum top_scope {
    SCOPE_RUNNING,
    SCOPE_GIL,
    SCOPE_ALL,
};

struct top_moment {
    stack_id stack;
    enum thread_state state;
    string_id thread_name;
    uint64_t time;
};

/* A thread, or a whole process. */
struct top_task {
    uint32_t pid;
    uint32_t tid; /* 0 for a process */
    struct top_times pending;
    struct top_moment latest;
    bool seen; /* since the last check for ended tasks */
    /* As published. */
    bool published;
    struct top_times recent;
    uint64_t cpu_time;
    struct top_moment moment;
    bool is_child; /* a child program, listed as one thread though it may have many */
    bool has_ended;
    uint32_t thread_count; /* of a process */
    struct rss_trend rss;  /* likewise */
};

struct top_tasks {
    struct top_task *items; /* array */
    struct map indexes;     /* by top_task_key */
};

struct top_figures {
    uint64_t own, total;
    uint64_t recent_own, recent_total;
};

struct top_functions {
    struct function_table table;
    struct top_figures *published; /* array, by row; the newest rows have none yet */
};

struct top_stats {
    struct profile *profile; /* the sampler's tables, where this sums the samples too */
    enum top_scope scope;
    bool shows_own; /* functions, lines and stacks are as --own has them */
    struct own_code own;
    struct own_stack own_stack;
    bool counted_as_installed; /* what `own` said when the tables were empty */
    struct top_functions functions, lines;
    struct top_tasks threads, processes;
    struct top_endpoints endpoints;
    struct top_chains chains;
    bool (*is_alive)(pid_t tid);     /* may be NULL */
    uint64_t (*read_rss)(pid_t pid); /* likewise */
    bool has_endpoints;              /* the sampler looks for them */
    bool has_tasks;                  /* likewise */
    struct sample *repeats; /* array, by origin: the last sample, weighing what is uncounted */
    struct map gils_held;   /* pending times, by process and GIL */
    /* Times by stack and state, in this interval and in the last. */
    struct map pending_stacks, recent_stacks;
    uint64_t tick;
    uint64_t checked_at; /* for ended tasks */
    uint64_t published_at;
    /* As published. */
    uint64_t interval; /* what the recent times were gathered in */
    uint64_t elapsed;
    uint64_t samples; /* in the scope */
    struct top_times recent;
};

/* Borrows `profile` until its sink is moved. */
void top_stats_init(struct top_stats *stats, struct profile *profile, enum top_scope scope);
void top_stats_deinit(struct top_stats *stats);

struct sink top_stats_sink(struct top_stats *stats);
void top_stats_publish(struct top_stats *stats, uint64_t now);
void top_stats_set_scope(struct top_stats *stats, enum top_scope scope);
void top_stats_show_own(struct top_stats *stats, bool shows_own);

/* Forgets the lightest rows when there are too many, and says whether it did. */
bool top_stats_trim(struct top_stats *stats);
/* A new interval starts `now`. The caller then takes the totals out of `profile`. */
void top_stats_reset(struct top_stats *stats, uint64_t now);
/* A new profile of the samples in the scope. */
struct profile *top_stats_export(struct top_stats *stats);

bool top_scope_has(enum top_scope scope, enum thread_state state);
uint64_t top_time_in_scope(enum top_scope scope, const struct top_times *times);
/* The frame that says what a stack waits for, or NULL. */
const struct frame *top_wait_of(const struct profile *profile, stack_id id);
/* The stack without the frames that name its process and its wait. */
struct stack top_code_of(const struct profile *profile, stack_id id);
/* The same, as the user chose to see it. It lasts until the next call. */
struct stack top_shown_code(struct top_stats *stats, stack_id id);
/* Of the recent time, that in which threads held the GIL and had no CPU. */
uint64_t top_held_off_cpu(const struct top_stats *stats);
/* Of those that are published, without child programs. */
size_t top_tasks_count(const struct top_tasks *tasks);
/* NULL when there is none. */
const struct top_task *top_tasks_find(const struct top_tasks *tasks, uint64_t key);

static inline uint64_t top_task_key(uint32_t pid, uint32_t tid)
{
    return (uint64_t)pid << 32 | tid;
}

/* Of the last interval; threads add up, so it can pass 1. */
static inline double top_share(const struct top_stats *stats, uint64_t recent)
{
    return stats->interval ? (double)recent / (double)stats->interval : 0;
}
