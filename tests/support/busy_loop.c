#include "support/busy_loop.h"

#include "base/map.h"
#include "capture/task_sweep.h"
#include "proc/copied.h"
#include "support/attached.h"
#include "support/pattern.h"

#define LEVELS 5
#define CHAINS_CHECKED 4000
#define AWAIT_BYTES 6 /* from SEND to the RESUME after its yield */

struct busy_loop {
    struct attached *target;
    pid_t pid;
    size_t lasting;
    bool has_greenlets;
    struct map codes;    /* by address: the family's letter, times LEVELS, plus the level */
    struct map families; /* by the root's position */
    struct map seen;     /* in this sweep */
    struct chain_tally tally;
};

struct busy_loop *busy_loop_start(const struct python *python, int tasks, const char *const words[])
{
    struct busy_loop *loop = keep(xcalloc(1, sizeof(*loop)));
    loop->has_greenlets = words && text_equal(words[0] ?: "", "greenlets");
    const char *script = loop->has_greenlets ? "greenlets/switching.py" : "busy_loop.py";
    struct process *process = python_start_target(
        python, words_join(ARGS(script, textf("%d", tasks)), words ?: ARGS(NULL)), NULL);
    loop->pid = process->pid;
    loop->target = attach(process);
    loop->lasting = pattern_matches(process->command, " (threads|idle)") ? 2 * tasks : tasks;
    for (const char *line = process->out; (line = strstr(line, "code ")); line++) {
        char *rest;
        uint64_t level = strtoul(line + strlen("code a"), &rest, 10);
        map_put(&loop->codes, strtoull(rest, NULL, 10), (uint64_t)line[5] * LEVELS + level);
    }
    return loop;
}

static bool is_code(const struct busy_loop *loop, const struct frame_copy *frame, uint64_t family,
                    uint64_t level)
{
    const uint64_t *code = map_find(&loop->codes, frame->code);
    return code && *code == family * LEVELS + level;
}

/* The root awaits each family in a place of its own. */
static bool is_true_chain(struct busy_loop *loop, const struct snapshot *snapshot)
{
    const struct frame_copy *frames = snapshot_frames(snapshot), *root = frames + LEVELS - 1;
    if (snapshot->frame_count != LEVELS || !is_code(loop, root, '-', 0))
        return false;
    uint64_t family = (uintptr_t)map_get_pointer(&loop->codes, frames->code) / LEVELS;
    for (int level = 1; level < LEVELS; level++)
        if (!is_code(loop, root - level, family, level))
            return false;
    if (!map_find(&loop->families, root->position))
        map_put(&loop->families, root->position, family);
    return *map_find(&loop->families, root->position) == family;
}

static void check_chain(void *context, const struct py_task *task, const struct snapshot *snapshot)
{
    struct busy_loop *loop = context;
    if (!task->name || !text_equal(task->name, "work"))
        return;
    loop->tally.miscounted += map_find(&loop->seen, task->address) != NULL;
    map_put(&loop->seen, task->address, 0);
    if (task->is_running)
        loop->tally.running++;
    else if (!task->is_cut && is_true_chain(loop, snapshot))
        loop->tally.true_chains++;
    else
        loop->tally.torn++;
}

struct chain_tally busy_loop_sweep(struct busy_loop *loop, size_t tasks, bool with_proof)
{
    AUTO(task_sweeper_destroyp) struct task_sweeper *sweeper = task_sweeper_create();
    const struct sweep_request request = {.subject = {&loop->target->runtime, .pid = loop->pid},
                                          .memory = loop->target->memory,
                                          .is_still = !with_proof,
                                          .greenlets = loop->has_greenlets,
                                          .visit = check_chain,
                                          .context = loop};
    struct chain_tally *tally = &loop->tally;
    bool had_unreadable = false;
    for (*tally = (struct chain_tally){0}; tally->sweeps * loop->lasting < tasks; tally->sweeps++) {
        struct sweep_totals totals;
        struct error err;
        cr_assert(task_sweeper_sweep(sweeper, &request, &totals, &err), "%s", err.cause);
        tally->unproved += totals.unproved;
        /* A target that is preempted inside a resize hides its newest tasks until it runs again. */
        tally->unreadable += totals.unreadable && !had_unreadable;
        had_unreadable = totals.unreadable;
        tally->miscounted += map_length(&loop->seen) + totals.unproved < loop->lasting;
        map_free(&loop->seen);
    }
    return *tally;
}

static void assert_one_await_for_each_family(const struct map *families)
{
    const struct map_entry *end = families->entries + map_length(families);
    for (const struct map_entry *a = families->entries; a < end; a++)
        for (const struct map_entry *b = families->entries; b < end; b++)
            cr_assert(a->value != b->value || a->key <= b->key + AWAIT_BYTES,
                      "the root awaits %c at %lu and at %lu", (int)a->value, (unsigned long)a->key,
                      (unsigned long)b->key);
}

void assert_chains_true(const struct python *python, int tasks, const char *const words[])
{
    struct busy_loop *loop = busy_loop_start(python, tasks, words);
    struct chain_tally tally = busy_loop_sweep(loop, CHAINS_CHECKED, true);
    const char *figures = textf("%zu sweeps: %zu true, %zu torn, %zu running, %zu unproved, "
                                "%zu unreadable, %zu miscounted",
                                tally.sweeps, tally.true_chains, tally.torn, tally.running,
                                tally.unproved, tally.unreadable, tally.miscounted);
    cr_assert_eq(tally.torn + tally.miscounted, 0, "%s", figures);
    cr_assert_leq(tally.unreadable, 2, "%s", figures);
    cr_assert_geq(tally.true_chains + tally.running, 0.97 * CHAINS_CHECKED, "%s", figures);
    assert_one_await_for_each_family(&loop->families);
    cr_assert_gt(tally.true_chains, 0, "%s", figures);
    kill(loop->pid, SIGKILL);
}
