/* A run of Python frames belongs to the native frame whose part of the stack holds its address.
 * That needs no symbols, and survives an evaluator that is split into cold or tail-called parts. */
#include "native/merge.h"

#include "base/array.h"
#include "base/text.h"
#include "native/naming.h"

struct merger {
    struct merged_frame *out;
    const struct python_runs *python;
    struct space *space;
    bool keep_plumbing;
    const struct python_run *next_run, *runs_end;
    uint32_t next_python;
    /* For runs without an address. */
    size_t idle_evaluators; /* innermost ones that have no Python frame yet, or any more */
    uint64_t cold_size;     /* nameless frames of this size are the evaluator's; 0 when none are */
};

static uint64_t frame_size(const struct native_frame *frame)
{
    return frame->high - frame->low;
}

static bool is_evaluator(const struct merger *merger, const struct native_frame *frame)
{
    enum site_role role = site_role(frame->site, merger->space);
    return role == SITE_EVALUATOR ||
           (role == SITE_NAMELESS && merger->cold_size && frame_size(frame) == merger->cold_size);
}

static size_t count_evaluators(const struct merger *merger, const struct native_stack *native,
                               uint64_t *outermost_size)
{
    size_t count = 0;
    array_each(frame, native->frames) {
        if (is_evaluator(merger, frame)) {
            *outermost_size = frame_size(frame);
            count++;
        }
    }
    return count;
}

/* Where both stacks are whole, they are lined up at their roots. Stripping takes the name from the
 * evaluator's cold part, which is then known by the size of its frame. */
static void line_up(struct merger *merger, const struct native_stack *native)
{
    size_t runs = array_length(merger->python->items);
    if (!runs || merger->python->items[0].address || merger->python->cut || !native->complete)
        return;
    uint64_t size = 0;
    size_t evaluators = count_evaluators(merger, native, &size);
    if (evaluators < runs) {
        merger->cold_size = size;
        evaluators = count_evaluators(merger, native, &size);
    }
    merger->idle_evaluators = evaluators > runs ? evaluators - runs : 0;
}

static bool has_runs_left(const struct merger *merger)
{
    return merger->next_run != merger->runs_end;
}

static void emit_run(struct merger *merger)
{
    uint32_t end = merger->next_python + merger->next_run++->count;
    for (; merger->next_python < end; merger->next_python++)
        array_push(merger->out, (struct merged_frame){MERGED_PYTHON, merger->next_python, NULL});
}

static bool holds_next_run(const struct merger *merger, const struct native_frame *frame)
{
    return has_runs_left(merger) && merger->next_run->address - frame->low < frame_size(frame);
}

/* Gives whether the frame ran any. */
static bool emit_runs_of(struct merger *merger, const struct native_frame *frame)
{
    if (has_runs_left(merger) && !merger->next_run->address) {
        if (!is_evaluator(merger, frame))
            return false;
        if (merger->idle_evaluators)
            merger->idle_evaluators--;
        else
            emit_run(merger);
        return true;
    }
    const struct python_run *before = merger->next_run;
    while (holds_next_run(merger, frame))
        emit_run(merger);
    return merger->next_run != before;
}

/* Most of a stripped interpreter's frames are plumbing, but the innermost is where the time goes.
 */
static bool does_work(struct site *site, struct space *space, bool is_innermost)
{
    enum site_role role = site_role(site, space);
    return role == SITE_NAMELESS ? is_innermost : role != SITE_PLUMBING && role != SITE_EVALUATOR;
}

/* Under `python -X perf`, each call of the evaluator goes through a generated stub. */
static bool is_trampoline(const struct merger *merger, const struct native_stack *native, size_t i)
{
    return i > 0 && !native->frames[i].site->module && is_evaluator(merger, &native->frames[i - 1]);
}

static bool only_wraps_last(const struct merger *merger, const struct place *place)
{
    const struct place *last = array_length(merger->out) ? array_last(merger->out).place : NULL;
    return place->is_wrapper && last && last->binary == place->binary &&
           text_equal(last->name, place->name);
}

static void emit_native(struct merger *merger, struct site *site)
{
    struct place *places = site_places(site, merger->space, merger->keep_plumbing);
    array_each(place, places) {
        if (merger->keep_plumbing || !(place->is_plumbing || only_wraps_last(merger, place)))
            array_push(merger->out, (struct merged_frame){MERGED_NATIVE, 0, place});
    }
}

/* How many frames are left without the entry point and the C library's code that follows it. A
 * thread that runs no Python keeps them, since they may be all that it has. */
static size_t depth_after_start_up(const struct merger *merger, const struct native_stack *native)
{
    size_t depth = array_length(native->frames);
    if (merger->keep_plumbing || !native->complete || !has_runs_left(merger))
        return depth;
    for (depth--; depth > 0; depth--) {
        const struct module *module = native->frames[depth - 1].site->module;
        if (!module || !module->is_c_library)
            break;
    }
    return depth;
}

void native_merge(struct merged_frame **merged, const struct native_stack *native,
                  const struct python_runs *python, struct space *space, bool keep_plumbing)
{
    struct merger merger = {
        .out = *merged, .python = python, .space = space, .keep_plumbing = keep_plumbing};
    merger.next_run = python->items;
    merger.runs_end = python->items ? python->items + array_length(python->items) : NULL;
    line_up(&merger, native);
    size_t depth = depth_after_start_up(&merger, native);
    for (size_t i = 0; i < depth && (has_runs_left(&merger) || !python->cut); i++) {
        const struct native_frame *frame = &native->frames[i];
        bool ran_python = emit_runs_of(&merger, frame);
        if (keep_plumbing || (!ran_python && does_work(frame->site, space, i == 0) &&
                              !is_trampoline(&merger, native, i)))
            emit_native(&merger, frame->site);
    }
    if (has_runs_left(&merger) || (!native->complete && !python->cut))
        array_push(merger.out, (struct merged_frame){MERGED_GAP, 0, NULL});
    while (has_runs_left(&merger))
        emit_run(&merger);
    *merged = merger.out;
}
