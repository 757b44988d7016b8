/* An interpreter's asyncio tasks: the module, its sets and lists, chains and what they await. */
#include "base/array.h"
#include "capture/task_sweep.h"
#include "fuzz/capture.h"
#include "fuzz/fuzz.h"
#include "fuzz/stand_ins.h"
#include "proc/copied.h"

#define OPTION_RUNS_ON 1

static void check_task(void *visits, const struct py_task *task, const struct snapshot *snapshot)
{
    ++*(size_t *)visits;
    expect_clean(task->name);
    expect(task->name || !task->has_default_name);
    expect(task->awaits.kind < AWAIT_KIND_COUNT && task->awaits.delay >= 0);
    expect(array_length(task->awaits.tasks) == array_length(task->awaits.marks));
    expect(task->is_running || (snapshot && task->awaits.kind != AWAIT_NOTHING));
    expect(!snapshot || snapshot_fits(snapshot, SNAPSHOT_MAX_SIZE));
}

static void sweep(struct py_runtime *runtime, struct memory *memory, bool is_still)
{
    AUTO(task_sweeper_destroyp) struct task_sweeper *sweeper = task_sweeper_create();
    size_t visits = 0;
    struct sweep_request request = {.subject = {.runtime = runtime},
                                    .memory = memory,
                                    .is_still = is_still,
                                    .visit = check_task,
                                    .context = &visits};
    struct sweep_totals totals;
    struct error err = {0};
    task_sweeper_glance(sweeper, &request);
    if (task_sweeper_sweep(sweeper, &request, &totals, &err))
        expect(visits == totals.proved);
    else
        expect_cause(&err);
}

void explore_tasks(struct py_runtime *runtime, struct memory *memory)
{
    adopt_published_offsets(runtime, memory);
    sweep(runtime, memory, true);
    sweep(runtime, memory, false);
}

void fuzz_tasks(const uint8_t *data, size_t size)
{
    AUTO(capture_close) struct capture capture = {0};
    if (!capture_open(&capture, data, size))
        return;
    struct memory *memory = capture_memory(&capture);
    adopt_published_offsets(&capture.runtime, memory);
    stand_ins_begin((struct cursor){0});
    sweep(&capture.runtime, memory, !(capture.header.options & OPTION_RUNS_ON));
    stand_ins_end();
}
