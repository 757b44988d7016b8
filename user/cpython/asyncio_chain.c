/* Follows a task's coroutine inwards, as cr_await, ag_await and gi_yieldfrom would. */
#include "base/array.h"
#include "base/util.h"
#include "cpython/asyncio_reader.h"

#define WORD sizeof(uint64_t)
#define CODE_UNIT 2
#define YIELD_FROM 72
#define RESUME_AFTER_YIELD_FROM 2 /* the argument of RESUME; 3 is after an await */

#define STEPS_MAX 16384
#define HEAD_MAX 256 /* of a generator, with that of its frame */
#define SLOTS_AT_ONCE 128
#define SLOTS_MAX 65536

/* The start of a generator and of its frame. */
struct generator {
    uint8_t bytes[2 * HEAD_MAX];
    const uint8_t *frame_bytes;
    struct link link; /* without a frame when it has finished */
    int8_t state;
};

static void read_heap_frame(struct py_asyncio_reader *reader, uint64_t address,
                            struct generator *generator)
{
    const struct py_layout *layout = &reader->runtime.layout;
    const struct py_asyncio_layout *own = &reader->asyncio.layout;
    bool is_state_in_frame = py_since(&reader->runtime.version, 10);
    size_t size = MAX(layout->walk.frame_read_size, layout->coroutine.stack_top + WORD);
    size = MAX(size, is_state_in_frame ? own->generator_state + 1U : 0);
    uint8_t *frame_bytes = generator->bytes + HEAD_MAX;
    generator->frame_bytes = frame_bytes;
    if (!memory_read(reader->view.objects, address, generator->bytes,
                     own->generator_qualname + WORD))
        return;
    uint64_t frame = field_word(generator->bytes, layout->coroutine.frame);
    if (!frame || !memory_read(reader->view.objects, frame, frame_bytes, size))
        return;
    generator->link.frame = frame;
    generator->state = (is_state_in_frame ? frame_bytes : generator->bytes)[own->generator_state];
}

static void read_inline_frame(struct py_asyncio_reader *reader, uint64_t address,
                              struct generator *generator)
{
    const struct py_layout *layout = &reader->runtime.layout;
    size_t size = MAX(layout->walk.frame_read_size, layout->coroutine.stack_top + WORD);
    generator->frame_bytes = generator->bytes + layout->coroutine.frame;
    if (!memory_read(reader->view.objects, address, generator->bytes,
                     layout->coroutine.frame + size))
        return;
    generator->link.frame = address + layout->coroutine.frame;
    generator->state = generator->bytes[reader->asyncio.layout.generator_state];
}

/* False when it has finished, or is unreadable. */
static bool read_generator(struct py_asyncio_reader *reader, uint64_t address,
                           struct generator *generator)
{
    const struct walk_layout *walk = &reader->runtime.layout.walk;
    const struct py_asyncio_layout *own = &reader->asyncio.layout;
    generator->link.frame = 0;
    if (walk->frame_style == FRAMES_ON_HEAP)
        read_heap_frame(reader, address, generator);
    else
        read_inline_frame(reader, address, generator);
    if (!generator->link.frame || generator->state >= own->state_finished)
        return false;
    generator->link.code =
        field_word(generator->frame_bytes, walk->frame_code) & ~(uint64_t)walk->reference_tags;
    generator->link.qualname = field_word(generator->bytes, own->generator_qualname);
    return true;
}

static uint8_t fixed_byte(struct py_asyncio_reader *reader, uint64_t address)
{
    uint8_t byte;
    return memory_read(reader->view.fixed, address, &byte, 1) ? byte : 0;
}

/* Up to 3.12 only the next instruction tells `yield from` from `yield`. */
static bool is_at_yield_from(struct py_asyncio_reader *reader, const struct generator *generator)
{
    const struct walk_layout *walk = &reader->runtime.layout.walk;
    uint64_t position = field_word(generator->frame_bytes, walk->frame_position);
    if (walk->frame_style != FRAMES_ON_HEAP)
        return fixed_byte(reader, position + CODE_UNIT + 1) >= RESUME_AFTER_YIELD_FROM;
    uint64_t bytes =
        memory_word(reader->view.fixed, generator->link.code + reader->asyncio.layout.code_bytes);
    uint64_t offset = (uint64_t)(uint32_t)position << walk->position_shift;
    return fixed_byte(reader, bytes + walk->bytes_data + offset + CODE_UNIT) == YIELD_FROM;
}

static bool is_awaiting(struct py_asyncio_reader *reader, const struct generator *generator,
                        enum type_role role)
{
    const struct walk_layout *walk = &reader->runtime.layout.walk;
    int8_t awaiting = reader->asyncio.layout.state_awaiting;
    /* From 3.15 the states between that and running are its locked forms. */
    if (generator->state < awaiting)
        return false;
    if (walk->frame_style == FRAMES_DIRECT)
        return true;
    bool has_started = walk->frame_style != FRAMES_ON_HEAP ||
                       (int32_t)field_u32(generator->frame_bytes, walk->frame_position) >= 0;
    return has_started && (role == TYPE_COROUTINE || is_at_yield_from(reader, generator));
}

/* Where the used part of the value stack ends. */
static uint64_t stack_top(const struct py_asyncio_reader *reader, const struct generator *generator)
{
    const struct py_layout *layout = &reader->runtime.layout;
    const struct py_version *version = &reader->runtime.version;
    uint64_t top = field_word(generator->frame_bytes, layout->coroutine.stack_top);
    if (!py_since(version, 10) || py_since(version, 14))
        return top;
    uint64_t first = py_since(version, 11)
                         ? generator->link.frame + layout->walk.frame_locals
                         : field_word(generator->frame_bytes, layout->coroutine.stack_first);
    return first + (uint32_t)top * WORD;
}

/* Reads the locals and the value stack, and gives the slot `depth` below the top, if that is not 0.
 */
static uint64_t read_slots(struct py_asyncio_reader *reader, const struct generator *generator,
                           size_t depth)
{
    const struct walk_layout *walk = &reader->runtime.layout.walk;
    uint64_t first = generator->link.frame + walk->frame_locals;
    uint64_t count = (stack_top(reader, generator) - first) / WORD;
    if (count > SLOTS_MAX || count < depth) {
        reader->is_senseless = true;
        return 0;
    }
    uint64_t slots[SLOTS_AT_ONCE];
    size_t piece = count % SLOTS_AT_ONCE;
    uint64_t awaited = 0;
    for (size_t done = 0; done < count; done += piece, piece = SLOTS_AT_ONCE) {
        if (piece && !memory_read(reader->view.objects, first + done * WORD, slots, piece * WORD))
            return 0;
        if (count - depth - done < piece)
            awaited = slots[count - depth - done];
    }
    return awaited & ~(uint64_t)walk->reference_tags;
}

/* Adds the generator's frame, and gives what it awaits, or 0. */
static uint64_t enter_generator(struct py_asyncio_reader *reader, uint64_t address,
                                enum type_role role, struct py_task *task)
{
    const struct py_asyncio_layout *own = &reader->asyncio.layout;
    struct generator generator;
    if (!read_generator(reader, address, &generator))
        return 0;
    array_push(reader->links, generator.link);
    if (generator.state == own->state_running) {
        task->is_running = true;
        /* Whatever resumes a frame marks its callers as running first. */
        reader->is_senseless |= array_length(reader->links) > 1;
        return 0;
    }
    bool awaits = is_awaiting(reader, &generator, role);
    uint64_t awaited = read_slots(reader, &generator, awaits ? own->awaited_depth : 0);
    reader->is_senseless |= awaits && !awaited;
    return awaited;
}

/* Gives the next object of the chain, or 0. */
static uint64_t step(struct py_asyncio_reader *reader, uint64_t object, struct py_task *task,
                     uint64_t *future)
{
    struct type_facts type = reader_type_of(reader, object);
    switch (type.role) {
    case TYPE_COROUTINE:
    case TYPE_GENERATOR:
        task->is_cut = false;
        return enter_generator(reader, object, type.role, task);
    case TYPE_COMPILED:
        task->is_cut = true;
        return reader_word(reader, object + type.next);
    case TYPE_WRAPPER:
        return reader_word(reader, object + type.next);
    case TYPE_FUTURE_ITERATOR:
        *future = reader_word(reader, object + type.next);
        return 0;
    default:
        task->is_cut = true;
        return 0;
    }
}

uint64_t reader_follow_chain(struct py_asyncio_reader *reader, uint64_t coroutine,
                             struct py_task *task)
{
    uint64_t future = 0, object = coroutine, landmark = 0;
    array_clear(reader->links);
    for (size_t steps = 1; object && steps <= STEPS_MAX && !reader->is_senseless; steps++) {
        /* Brent's test for a cycle. */
        if (!(steps & (steps - 1)))
            landmark = object;
        object = step(reader, object, task, &future);
        reader->is_senseless |= object == landmark;
    }
    task->is_cut |= object != 0;
    for (size_t i = array_length(reader->links); i-- > 0;)
        array_push(task->frames, reader->links[i].frame);
    return future;
}
