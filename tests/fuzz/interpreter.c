/* An interpreter's memory: its published offsets, threads, frames, code objects and values. */
#include "base/array.h"
#include "base/util.h"
#include "cpython/gil.h"
#include "cpython/locals.h"
#include "cpython/threads.h"
#include "cpython/walker.h"
#include "fuzz/capture.h"
#include "fuzz/fuzz.h"
#include "proc/copied.h"
#include "targets/rank.h"
#include "unwind/frame_values.h"
#include "unwind/running_task.h"

/* More would only repeat the same code, more slowly. */
#define THREADS_EXPLORED 4
#define FRAMES_DESCRIBED 6
#define PUBLISHED_SIZE KIB
#define VALUE_BUDGET 128

void adopt_published_offsets(struct py_runtime *runtime, struct memory *memory)
{
    struct py_published published = {0};
    struct error err = {0};
    if (py_since(&runtime->version, 13) &&
        memory_read(memory, runtime->address, &published, PUBLISHED_SIZE) &&
        !py_layout_adopt(&runtime->layout, &published, &err))
        expect_cause(&err);
}

static void check_stack(const struct py_stack *stack, const struct py_runtime *runtime)
{
    expect(stack->unknown <= stack->depth && (stack->verdict != PY_STACK_TORN || !stack->depth));
    for (const struct py_frame *frame = stack->frames; frame < stack->frames + stack->depth;
         frame++) {
        if (!frame->code)
            continue;
        expect_clean(frame->code->name);
        expect_clean(frame->code->qualname);
        expect_clean(frame->code->filename);
        expect(py_code_line(frame->code, &runtime->version, frame->copy->position) <= INT32_MAX);
    }
}

static void explore_threads(const struct py_runtime *runtime, struct memory *memory,
                            struct py_thread *threads)
{
    AUTO_ARRAY struct py_os_thread *tids = NULL;
    for (pid_t tid = 1; tid < 4; tid++)
        array_push(tids, (struct py_os_thread){tid, tid});
    py_threads_find_tids(threads, memory, tids, &(int32_t){0});
    UNUSED AUTO_ARRAY struct py_gil_range *gils = py_gil_ranges(runtime, memory);
    if (threads)
        py_gil_is_enabled(runtime, memory, threads->interpreter);
}

/* Each kind of step, over the variables of seeds/sleeper.py. */
static const struct label_plan *plan_for_seeds(void)
{
    static const char *const paths[] = {
        "a=leaf:b[k][-1]",
        "b=leaf:g.a",
        "c=leaf:e[a]",
        "d=work:shared",
        "e=leaf:f[1][0]",
        "f=run:self._name",
        "g=run:self._target.__module__",
    };
    static struct label_plan plan;
    AUTO_ARRAY const char **lines = NULL;
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        array_push(lines, paths[i]);
    struct unwind_options options = {.endpoints = true, .tasks = true, .labels_from = lines};
    expect(plan.program.rule_count || label_plan_build(&plan, &options, &(struct error){0}));
    return &plan;
}

static void check_values(const struct snapshot *snapshot, const struct py_stack *stack)
{
    AUTO_ARRAY struct frame_value *values = NULL;
    frame_values_list(&values, plan_for_seeds(), snapshot, stack);
    array_each(value, values) {
        AUTO_FREE char *text = frame_value_is_found(value) ? frame_value_text(value) : NULL;
        expect_clean(text ?: "");
        expect(value->size <= VALUE_BYTES_MOST);
    }
    AUTO(task_texts_deinit) struct task_texts texts = {0};
    struct running_task task = running_task_find(snapshot, stack, &texts);
    expect_clean(task.name ?: "");
    expect_clean(task.coroutine ?: "");
}

void explore_frames(struct py_runtime *runtime, struct memory *memory)
{
    static struct py_stack stack;
    static struct py_walker *walker;
    walker = walker ?: py_walker_create();
    adopt_published_offsets(runtime, memory);
    bool whole;
    AUTO_ARRAY struct py_thread *threads = py_threads_list(runtime, memory, &whole);
    explore_threads(runtime, memory, threads);
    AUTO(code_cache_destroyp) struct code_cache *cache = code_cache_create();
    for (size_t i = 0; i < MIN(array_length(threads), THREADS_EXPLORED); i++) {
        /* As `dump` takes one thread, and as a sampler takes the next. */
        struct py_subject subject = {runtime, .copy = COPY_NATIVE | COPY_LOCALS,
                                     .ident = threads[i].ident, .find_state = i % 2,
                                     .program = &plan_for_seeds()->program};
        subject.state = subject.find_state ? threads[0].state : threads[i].state;
        struct user_registers registers = {.known = 1 << REGISTER_SP};
        registers.value[REGISTER_SP] = threads[i].ident - 8;
        const struct snapshot *snapshot = py_walker_take(walker, &subject, memory, &registers);
        expect(snapshot_fits(snapshot, SNAPSHOT_MAX_SIZE));
        code_cache_trim(cache, snapshot->time);
        py_stack_unwind(&stack, cache, &(struct code_context){runtime, snapshot, memory});
        check_stack(&stack, runtime);
        check_values(snapshot, &stack);
    }
}

static void describe_locals(const struct py_runtime *runtime, struct memory *memory,
                            const struct frame_copy *frame)
{
    struct py_local *locals = py_locals_read(runtime, &(struct py_view){memory, memory, NULL},
                                             frame->address, frame->code, VALUE_BUDGET);
    array_each(local, locals) {
        expect_clean(local->name);
        expect_printable(local->value, strlen(local->value));
        expect(!strchr(local->value, '\n') && strlen(local->value) <= 16 * VALUE_BUDGET);
    }
    py_locals_free(locals);
}

void explore_values(struct py_runtime *runtime, struct memory *memory)
{
    static struct py_walker *walker;
    walker = walker ?: py_walker_create();
    AUTO(py_thread_names_free) struct map names = {0};
    py_thread_names_read(&names, runtime, memory);
    for (size_t i = 0; i < map_length(&names); i++)
        expect_clean(map_pointer_at(&names, i));
    rank_claims_read(&(struct rank_claims){0}, runtime, memory);

    bool whole;
    AUTO_ARRAY struct py_thread *threads = py_threads_list(runtime, memory, &whole);
    if (!threads)
        return;
    struct py_subject subject = {runtime, .state = array_last(threads).state};
    const struct snapshot *snapshot = py_walker_take(walker, &subject, memory, NULL);
    for (size_t i = 0; i < MIN(snapshot->frame_count, FRAMES_DESCRIBED); i++)
        if (snapshot_frames(snapshot)[i].identity)
            describe_locals(runtime, memory, &snapshot_frames(snapshot)[i]);
}

void fuzz_frames(const uint8_t *data, size_t size)
{
    AUTO(capture_close) struct capture capture = {0};
    if (capture_open(&capture, data, size))
        explore_frames(&capture.runtime, capture_memory(&capture));
}

void fuzz_values(const uint8_t *data, size_t size)
{
    AUTO(capture_close) struct capture capture = {0};
    if (capture_open(&capture, data, size))
        explore_values(&capture.runtime, capture_memory(&capture));
}
