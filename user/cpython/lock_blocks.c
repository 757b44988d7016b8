/* A `with` keeps its __exit__ on the value stack, but so does one that is still waiting to enter,
 * and one that has ended leaves it there. Only the handlers that an exception would pass through
 * tell which slots are in force. */
#include "cpython/lock_blocks.h"

#include "base/array.h"
#include "base/cursor.h"
#include "base/util.h"
#include "cpython/locals.h"

#define WORD sizeof(uint64_t)
#define CODE_UNIT 2
#define BLOCKS_MOST 20
#define HANDLERS_MOST 128 /* two for each block */
#define SETUP_FINALLY 122
#define SETUP_WITH 143 /* 2.7 */

/* PyTryBlock */
struct try_block {
    int32_t type, handler, level;
};

/* An entry of co_exceptiontable, in code units. */
struct handler {
    uint32_t start, size, target, depth;
    bool keeps_position; /* as that of a `with` does */
};

/* Six bits in each byte, the highest first. */
static uint32_t take_number(struct cursor *table)
{
    uint32_t number = 0;
    for (uint8_t byte = 0x40; byte & 0x40 && cursor_left(table);) {
        byte = cursor_uint(table, 1);
        number = number << 6 | (byte & 0x3f);
    }
    return number;
}

static bool find_handler(const uint8_t *handlers, uint32_t unit, struct handler *handler)
{
    struct cursor table = cursor_over(handlers, array_length(handlers));
    while (cursor_left(&table)) {
        handler->start = take_number(&table);
        handler->size = take_number(&table);
        handler->target = take_number(&table);
        uint32_t last = take_number(&table);
        handler->depth = last >> 1;
        handler->keeps_position = last & 1;
        if (unit < handler->start)
            return false;
        if (unit - handler->start < handler->size)
            return true;
    }
    return false;
}

/* These two give an array of the depths of the stack at which an __exit__ may be on top. */
static uint32_t *depths_by_table(const struct py_lock_code *code, int32_t position)
{
    uint32_t *depths = NULL, least = UINT32_MAX;
    struct handler handler = {.target = position / CODE_UNIT};
    for (int i = 0; i < HANDLERS_MOST && find_handler(code->handlers, handler.target, &handler);
         i++) {
        /* A deeper one guards the code of a handler, for a stack that does not exist yet. */
        if (handler.keeps_position && handler.depth <= least)
            array_push(depths, handler.depth);
        least = MIN(least, handler.depth);
    }
    return depths;
}

static uint32_t *depths_by_blocks(struct py_lock_reader *reader, uint64_t frame)
{
    uint32_t count = memory_word(reader->objects, frame + reader->layout.frame_block_count);
    struct try_block blocks[BLOCKS_MOST];
    uint32_t *depths = NULL;
    if (!count || count > BLOCKS_MOST ||
        !memory_read(reader->objects, frame + reader->layout.frame_blocks, blocks,
                     count * sizeof(*blocks)))
        return NULL;
    while (count-- > 0) {
        if (blocks[count].type == SETUP_FINALLY || blocks[count].type == SETUP_WITH)
            array_push(depths, blocks[count].level);
    }
    return depths;
}

static struct py_with with_of(struct py_lock_reader *reader, uint64_t function, uint64_t self)
{
    if (!py_lock_class_of(reader, function)->is_function)
        return (struct py_with){0};
    return (struct py_with){self,
                            memory_word(reader->objects, function + reader->layout.function_code)};
}

/* From 3.14 a method lies there unbound, below its object. */
static struct py_with read_with(struct py_lock_reader *reader, uint64_t frame, uint64_t top)
{
    uint64_t exit = py_lock_slot(reader, frame, top);
    if (py_since(&reader->runtime->version, 14)) {
        uint64_t method = py_lock_slot(reader, frame, top - 1);
        if (py_lock_class_of(reader, method)->is_descriptor)
            return (struct py_with){exit, 0};
        return with_of(reader, method, exit);
    }
    const struct py_lock_class *class = py_lock_class_of(reader, exit);
    if (!class->is_built_in_method && !class->is_method)
        return (struct py_with){0};
    uint64_t self = memory_word(reader->objects, exit + reader->layout.method_self);
    if (class->is_built_in_method)
        return (struct py_with){self, 0};
    return with_of(reader, memory_word(reader->objects, exit + reader->layout.method_function),
                   self);
}

struct py_with *py_withs_read(struct py_lock_reader *reader, const struct frame_copy *frame)
{
    const struct py_lock_code *code = py_lock_code(reader, frame->code);
    if (!code->name || code->stack_base > PY_LOCALS_MAX || frame->position < 0)
        return NULL;
    AUTO_ARRAY uint32_t *depths = reader->layout.frame_blocks == FIELD_ABSENT
                                      ? depths_by_table(code, frame->position)
                                      : depths_by_blocks(reader, frame->address);
    uint32_t slots = py_since(&reader->runtime->version, 14) ? 2 : 1;
    struct py_with *withs = NULL;
    array_each(depth, depths) {
        if (*depth < slots || (depth > depths && depth[-1] == *depth))
            continue;
        struct py_with with =
            read_with(reader, frame->address, (uint64_t)code->stack_base + *depth - 1);
        if (with.manager)
            array_push(withs, with);
    }
    return withs;
}

/* Without a GIL, each thread may run a copy of its own. */
static uint64_t bytecode_of(struct py_lock_reader *reader, const struct frame_copy *frame)
{
    const struct walk_layout *walk = &reader->runtime->layout.walk;
    if (walk->code_tlbc == FIELD_ABSENT)
        return frame->code + walk->code_bytecode;
    uint32_t index = memory_word(reader->objects, frame->address + walk->frame_tlbc_index);
    uint64_t copies = memory_word(reader->objects, frame->code + walk->code_tlbc);
    return memory_word(reader->objects, copies + WORD + index * WORD);
}

struct frame_copy py_generator_frame(struct py_lock_reader *reader, uint64_t generator)
{
    const struct py_layout *layout = &reader->runtime->layout;
    if (layout->coroutine.frame == FIELD_ABSENT ||
        !py_lock_class_of(reader, generator)->is_generator)
        return (struct frame_copy){0};
    bool is_apart = layout->walk.frame_style == FRAMES_ON_HEAP;
    struct frame_copy frame = {.address = generator + layout->coroutine.frame};
    if (is_apart)
        frame.address = memory_word(reader->objects, frame.address);
    frame.code = memory_word(reader->objects, frame.address + layout->walk.frame_code) &
                 ~(uint64_t)layout->walk.reference_tags;
    if (is_apart)
        return frame;
    uint64_t position = memory_word(reader->objects, frame.address + layout->walk.frame_position) -
                        bytecode_of(reader, &frame);
    frame.position = position <= INT32_MAX ? (int32_t)position : -1;
    return frame;
}
