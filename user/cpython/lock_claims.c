/* Goes outwards through a thread's frames, and gathers the reasons to doubt that a `with` further
 * out still holds its lock. The known modules release only what they took, but for Condition.wait.
 */
#include "cpython/lock_claims.h"

#include "base/array.h"
#include "base/text.h"
#include "cpython/lock_blocks.h"

#define GENERATORS_MOST 64

struct claims_reading {
    struct py_lock_reader *reader;
    struct py_claims claims;
    bool has_doubt;
    bool is_in_emit;    /* the frame before this one */
    uint64_t *released; /* array */
    unsigned generators;
};

static void claim(struct claims_reading *reading, uint64_t lock)
{
    bool is_sure = !reading->has_doubt;
    array_each(released, reading->released)
        is_sure &= *released != lock;
    if (lock)
        array_push(reading->claims.all, (struct py_claim){lock, is_sure});
}

/* A Condition keeps its lock in `_lock`, as the manager of a module's lock does. */
static void note_known_manager(struct claims_reading *reading, uint64_t manager)
{
    bool is_global = py_lock_class_of(reading->reader, manager)->is_import_context;
    claim(reading,
          is_global ? PY_IMPORT_LOCK : py_lock_attribute(reading->reader, manager, "_lock"));
}

static void note_frame(struct claims_reading *reading, const struct frame_copy *frame);

/* One that acquires on its way out has released on its way in. The generator of a
 * contextlib.contextmanager is as good as a frame of the thread. */
static void note_other_manager(struct claims_reading *reading, const struct py_with *with,
                               const struct py_lock_code *exit)
{
    reading->has_doubt |= exit->may_acquire;
    struct frame_copy frame = py_generator_frame(
        reading->reader, py_lock_attribute(reading->reader, with->manager, "gen"));
    if (frame.address && reading->generators++ < GENERATORS_MOST)
        note_frame(reading, &frame);
}

static void note_with(struct claims_reading *reading, const struct py_with *with)
{
    if (!with->exit_code) {
        if (py_lock_class_of(reading->reader, with->manager)->lock)
            claim(reading, with->manager);
        return;
    }
    const struct py_lock_code *exit = py_lock_code(reading->reader, with->exit_code);
    if (exit->module == PY_IN_THREADING || exit->module == PY_IN_IMPORTLIB)
        note_known_manager(reading, with->manager);
    else
        note_other_manager(reading, with, exit);
}

/* Up to 3.12 Handler.handle takes its lock by a call, around emit. */
static void note_logging(struct claims_reading *reading, const struct frame_copy *frame,
                         const struct py_lock_code *code)
{
    struct py_lock_reader *reader = reading->reader;
    if (reading->is_in_emit && py_lock_code_is(code, PY_IN_LOGGING, "handle"))
        claim(reading, py_lock_attribute(reader, py_lock_variable(reader, frame, "self"), "lock"));
    if (code->name)
        reading->is_in_emit = text_equal(code->name, "emit");
}

static void note_frame(struct claims_reading *reading, const struct frame_copy *frame)
{
    struct py_lock_reader *reader = reading->reader;
    const struct py_lock_code *code = py_lock_code(reader, frame->code);
    note_logging(reading, frame, code);
    if (code->module == PY_IN_OTHER) {
        reading->has_doubt |= code->may_release || (frame->code && !code->name);
    } else if (py_lock_code_is(code, PY_IN_THREADING, "wait") && code->may_release &&
               py_lock_variable(reader, frame, "waiter")) {
        uint64_t lock = py_lock_attribute(reader, py_lock_variable(reader, frame, "self"), "_lock");
        reading->has_doubt |= !lock;
        array_push(reading->released, lock);
    }
    AUTO_ARRAY struct py_with *withs = py_withs_read(reader, frame);
    array_each(with, withs)
        note_with(reading, with);
}

struct py_claims py_claims_read(struct py_lock_reader *reader, const struct frame_copy *frames)
{
    struct claims_reading reading = {.reader = reader};
    array_each(frame, frames)
        note_frame(&reading, frame);
    array_free(reading.released);
    return reading.claims;
}

void py_claims_deinit(struct py_claims *claims)
{
    array_free(claims->all);
}

const struct py_claim *py_claims_find(const struct py_claims *claims, uint64_t lock)
{
    const struct py_claim *found = NULL;
    array_each(claim, claims->all) {
        if (claim->lock == lock && (!found || claim->is_sure))
            found = claim;
    }
    return found;
}
