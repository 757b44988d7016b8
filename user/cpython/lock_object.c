/* Nothing leads from a semaphore back to its object. So whatever the waiter has at hand is tried,
 * stale words too: only one living object can point at that semaphore. */
#include "cpython/lock_object.h"

#include "base/util.h"
#include "cpython/object.h"
#include "cpython/threads.h"

#define WORD sizeof(uint64_t)
#define LOWEST_ADDRESS 4096
#define STACK_SLOTS 32
#define C_STACK_WORDS 192
/* The import lock follows `modules` in the interpreter, at a distance that patches may change. */
#define IMPORT_STATE_WORDS 24

static bool is_pointer(uint64_t word)
{
    return word >= LOWEST_ADDRESS && word % WORD == 0;
}

struct py_lock_clue py_lock_clue_read(struct py_lock_reader *reader, uint64_t futex)
{
    uint16_t before = reader->layout.parked_before;
    uint64_t parked = before == FIELD_ABSENT ? 0 : memory_word(reader->live, futex - before);
    return (struct py_lock_clue){futex, parked >= LOWEST_ADDRESS ? parked : 0};
}

static bool leads_to(struct py_lock_reader *reader, uint64_t field, struct py_lock_clue clue)
{
    if (field == clue.parked)
        return true;
    uint64_t word = memory_word(reader->objects, field);
    return word && (word == clue.futex || word == clue.parked);
}

struct py_lock py_lock_match(struct py_lock_reader *reader, struct py_lock_clue clue,
                             uint64_t object)
{
    uint64_t body = object + reader->runtime->layout.object.payload;
    if (!is_pointer(object) || (!leads_to(reader, body, clue) &&
                                !leads_to(reader, object + reader->layout.buffer_mutex, clue)))
        return (struct py_lock){0};
    const struct py_lock_type *type = py_lock_class_of(reader, object)->lock;
    if (!type || !leads_to(reader, body + type->mutex, clue) ||
        !py_object_is_alive(reader->runtime, reader->objects, object))
        return (struct py_lock){0};
    return (struct py_lock){type->kind, object,
                            type->owner == FIELD_ABSENT ? 0 : body + type->owner};
}

static struct py_lock find_in_frame(struct py_lock_reader *reader, struct py_lock_clue clue,
                                    const struct frame_copy *frame)
{
    uint32_t base = py_lock_code(reader, frame->code)->stack_base;
    struct py_lock lock = {0};
    for (uint32_t i = 0; i < STACK_SLOTS && !lock.kind; i++) {
        uint64_t object = py_lock_slot(reader, frame->address, base + i);
        if (is_pointer(object) && py_lock_class_of(reader, object)->is_built_in_method)
            object = memory_word(reader->objects, object + reader->layout.method_self);
        lock = py_lock_match(reader, clue, object);
    }
    return lock;
}

static struct py_lock find_import_lock(struct py_lock_reader *reader, struct py_lock_clue clue,
                                       uint64_t interpreter)
{
    uint64_t field = interpreter + reader->runtime->layout.interp.modules;
    for (int i = 0; reader->layout.import_owner != FIELD_ABSENT && i < IMPORT_STATE_WORDS; i++) {
        if (leads_to(reader, field, clue))
            return (struct py_lock){PY_LOCK_IMPORT, PY_IMPORT_LOCK,
                                    field + reader->layout.import_owner};
        field += WORD;
    }
    return (struct py_lock){0};
}

struct py_lock py_lock_find_near(struct py_lock_reader *reader, struct py_lock_clue clue,
                                 const struct frame_copy *frame, uint64_t interpreter)
{
    struct py_lock lock = {0};
    if (clue.parked)
        lock = py_lock_match(reader, clue, clue.parked - reader->runtime->layout.object.payload);
    if (!lock.kind && frame->code)
        lock = find_in_frame(reader, clue, frame);
    return lock.kind ? lock : find_import_lock(reader, clue, interpreter);
}

struct py_lock py_lock_find_on_c_stack(struct py_lock_reader *reader, struct py_lock_clue clue,
                                       uint64_t stack_pointer)
{
    struct py_lock lock = {0};
    for (size_t i = 0; stack_pointer && i < C_STACK_WORDS && !lock.kind; i++)
        lock = py_lock_match(reader, clue, memory_word(reader->objects, stack_pointer + i * WORD));
    return lock;
}

/* Under gevent and eventlet it may be the address of a greenlet. */
uint64_t py_lock_ident(struct py_lock_reader *reader, uint64_t object)
{
    struct py_integer ident;
    if (!object || !py_integer_read(reader->runtime, reader->objects, object, &ident) ||
        ident.too_large || ident.negative)
        return 0;
    return py_ident_is_greenlet(reader->runtime, reader->objects, ident.magnitude)
               ? 0
               : ident.magnitude;
}

uint64_t py_lock_owner(struct py_lock_reader *reader, const struct py_lock *lock)
{
    if (lock->kind != PY_LOCK_MODULE)
        return memory_word(reader->objects, lock->owner);
    return py_lock_ident(reader, py_lock_attribute(reader, lock->object, "owner"));
}

/* The handle has the ident twice, the second time as a pthread_t. */
uint64_t py_lock_joined_ident(struct py_lock_reader *reader, struct py_lock_clue clue)
{
    uint64_t field = clue.parked - reader->layout.handle_exit + reader->layout.handle_ident;
    uint64_t ident = clue.parked && is_pointer(field) ? memory_word(reader->objects, field) : 0;
    return ident && ident == memory_word(reader->objects, field + WORD) ? ident : 0;
}

int py_lock_descriptor(struct py_lock_reader *reader, const struct py_lock *buffer)
{
    uint64_t raw = memory_word(reader->objects, buffer->object + reader->layout.buffer_raw);
    int fd;
    bool has_one =
        py_lock_class_of(reader, raw)->is_file &&
        memory_read(reader->objects, raw + reader->layout.raw_descriptor, &fd, sizeof(fd));
    return has_one ? MAX(fd, -1) : -1;
}
