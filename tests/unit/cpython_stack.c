/* A real thread's snapshot is accepted, and each way in which a chain can be torn is refused. */
#include "capture/reader.h"
#include "cpython/threads.h"
#include "support/test.h"
#include "unwind/stack.h"

static const char script[] = "import os\n"
                             "def leaf():\n"
                             "    os.write(1, b'ready\\n'); os.read(0, 1)\n"
                             "def generator():\n"
                             "    yield leaf()\n"
                             "def middle():\n"
                             "    list(generator())\n"
                             "def upper():\n"
                             "    middle()\n"
                             "upper()\n";

struct specimen {
    struct process *target;
    struct live_space live;
    struct py_runtime runtime;
    struct snapshot *snapshot;
    struct frame_copy *frames;
    struct py_stack stack;
};

static struct specimen *take_specimen(const struct python *python)
{
    struct process *target = START(python->path, "-c", script);
    process_wait_for(target, "ready");
    struct specimen *specimen = keep(xcalloc(1, sizeof(*specimen)));
    specimen->target = target;
    AUTO(binary_cache_destroyp) struct binary_cache *binaries = binary_cache_create();
    struct error err;
    live_space_init(&specimen->live, target->pid);
    cr_assert_eq(py_runtime_find(&specimen->runtime, &specimen->live.space, binaries,
                                 &(struct py_version){0}, &err),
                 PY_FOUND);
    space_deinit(&specimen->live.space);

    struct memory *memory = &specimen->live.memory.memory;
    AUTO_ARRAY struct py_thread *threads = py_threads_list(&specimen->runtime, memory, &(bool){0});
    struct py_subject subject = {.runtime = &specimen->runtime,
                                 .pid = target->pid,
                                 .tid = target->pid,
                                 .ident = threads[0].ident,
                                 .find_state = true};
    AUTO(reader_deinit) struct reader reader = {0};
    struct snapshot *taken = NULL;
    struct thread_counts counts;
    wait_until(thread_read_counts(target->pid, target->pid, NULL, &counts) &&
               reader_take_blocked(&reader, &subject, memory, &counts, NULL, &taken) ==
                   CAPTURE_TAKEN);
    specimen->snapshot = keep(xmemdup(taken, taken->size));
    specimen->frames = (struct frame_copy *)(specimen->snapshot + 1);
    /* As if a tick had caught it between two instructions. */
    specimen->snapshot->flags &= ~SNAPSHOT_IN_SYSCALL;
    specimen->snapshot->activity = ACTIVITY_RUNNING;
    return specimen;
}

/* The names, innermost first, or "torn". */
static const char *unwound(struct specimen *specimen)
{
    AUTO(code_cache_destroyp) struct code_cache *cache = code_cache_create();
    struct py_stack *stack = &specimen->stack;
    py_stack_unwind(stack, cache,
                    &(struct code_context){&specimen->runtime, specimen->snapshot,
                                           &specimen->live.memory.memory});
    const char *names = stack->verdict == PY_STACK_TORN ? "torn" : "";
    for (size_t i = 0; i < stack->depth; i++)
        names = textf("%s%s ", names, stack->frames[i].code ? stack->frames[i].code->name : "?");
    return names;
}

static bool has_code(struct code_cache *cache, struct specimen *specimen, size_t index)
{
    struct code_context context = {&specimen->runtime, specimen->snapshot,
                                   &specimen->live.memory.memory};
    struct py_frame frame = {.copy = &specimen->frames[index]};
    code_cache_resolve(cache, &context, &frame, 1);
    return frame.code;
}

Test(code_cache, forgets_only_what_has_gone_unused)
{
    struct specimen *specimen = take_specimen(python_default());
    const size_t used = 0, unused = 1;
    AUTO(code_cache_destroyp) struct code_cache *cache = code_cache_create();
    uint64_t now = clock_now(), later = 60 * SECOND;
    cr_assert(has_code(cache, specimen, used));
    cr_assert(has_code(cache, specimen, unused));
    process_stop(specimen->target, SIGKILL); /* so that only the cache can answer */

    cr_assert_not(code_cache_trim(cache, now));
    for (int sweep = 1; sweep <= 2; sweep++) {
        cr_assert(code_cache_trim(cache, now + sweep * later));
        cr_assert(has_code(cache, specimen, used));
    }
    cr_assert_not(has_code(cache, specimen, unused));
}

/* Of the whole stack's frame at `depth`, counted from the innermost. */
static size_t copy_index(struct specimen *specimen, size_t depth)
{
    cr_assert_str_eq(unwound(specimen), "leaf generator middle upper <module> ");
    return specimen->stack.frames[depth].copy - specimen->frames;
}

static void keep_frames(struct specimen *specimen, size_t count)
{
    specimen->snapshot->frame_count = count;
    specimen->snapshot->size = sizeof(struct snapshot) + count * sizeof(struct frame_copy);
}

TestEachPython(cpython_stack, refuses_a_generator_without_its_callers)
{
    struct specimen *specimen = take_specimen(python);
    size_t generator = copy_index(specimen, 1);
    specimen->frames[generator].flags |= COPY_SUSPENDED;
    keep_frames(specimen, generator + 1);
    cr_assert_str_eq(unwound(specimen), "torn");
}

#define SHIM_PYTHONS(X, ...) X(3_12, __VA_ARGS__) X(3_15, __VA_ARGS__)

TEST_ON(SHIM_PYTHONS, cpython_stack, accepts_a_chain_without_shims_only_down_to_the_base)
{
    struct specimen *specimen = take_specimen(python);
    size_t kept = 0;
    for (size_t i = 0; i < specimen->snapshot->frame_count; i++)
        if (specimen->frames[i].owner < OWNER_SHIM)
            specimen->frames[kept++] = specimen->frames[i];
    keep_frames(specimen, kept);
    cr_assert_str_eq(unwound(specimen), "leaf generator middle upper <module> ");
    keep_frames(specimen, kept - 1);
    cr_assert_str_eq(unwound(specimen), "torn");
}

TestFrameDesigns(cpython_stack, refuses_a_chain_that_skips_a_caller)
{
    struct specimen *specimen = take_specimen(python);
    size_t upper = copy_index(specimen, 3), count = specimen->snapshot->frame_count;
    memmove(&specimen->frames[upper], &specimen->frames[upper + 1],
            (count - upper - 1) * sizeof(struct frame_copy));
    keep_frames(specimen, count - 1);
    /* Up to 3.10 a frame is whole before it is linked, so no instant looks like this. */
    cr_assert_str_eq(unwound(specimen),
                     python->version >= 311 ? "torn" : "leaf generator middle <module> ");
}

TestFrameDesigns(cpython_stack, names_no_code_object_that_has_another_identity_now)
{
    struct specimen *specimen = take_specimen(python);
    specimen->frames[copy_index(specimen, 2)].identity++;
    cr_assert_str_eq(unwound(specimen), "leaf generator ? upper <module> ");
    cr_assert_eq(specimen->stack.unknown, 1);
}

TestFrameDesigns(cpython_stack, shares_no_identity_with_the_next_owner_of_the_pid)
{
    struct specimen *specimen = take_specimen(python);
    specimen->snapshot->incarnation++;
    cr_assert_str_eq(unwound(specimen), "? ? ? ? ? ");
}

TestFrameDesigns(cpython_stack, reads_code_that_was_not_resident_at_the_tick)
{
    struct specimen *specimen = take_specimen(python);
    struct frame_copy *middle = &specimen->frames[copy_index(specimen, 2)];
    middle->identity = 0;
    middle->flags |= COPY_CODE_UNREAD;
    cr_assert_str_eq(unwound(specimen), "leaf generator middle upper <module> ");
}

TestFrameDesigns(cpython_stack, keeps_the_inner_frames_when_an_outer_one_is_unreadable)
{
    struct specimen *specimen = take_specimen(python);
    keep_frames(specimen, copy_index(specimen, 3) + 1);
    specimen->snapshot->flags |= SNAPSHOT_BROKEN;
    cr_assert_str_eq(unwound(specimen), "leaf generator middle upper ");
    cr_assert_eq(specimen->stack.verdict, PY_STACK_BROKEN);
}
