/* The locks are in no header that CPython installs, so these tables are not generated. They hold
 * for every 64-bit architecture. */
#include "cpython/lock_layout.h"

#include "base/text.h"
#include "base/util.h"

#define NO FIELD_ABSENT
#define WORD sizeof(uint64_t)
#define BUFFER_MUTEX 88

/* A type that records an owner is checked by its size. */
static const struct py_lock_type TYPES[] = {
    {"_thread.lock", PY_LOCK_PLAIN, 0, 0, NO},
    {"thread.lock", PY_LOCK_PLAIN, 0, 0, NO},
    {"_thread.RLock", PY_LOCK_RECURSIVE, 32, 0, 8},
    {"_thread.RLock", PY_LOCK_RECURSIVE, 24, 0, 8},
    {"_io.BufferedWriter", PY_LOCK_BUFFER, 136, BUFFER_MUTEX, 96},
    {"_io.BufferedReader", PY_LOCK_BUFFER, 136, BUFFER_MUTEX, 96},
    {"_io.BufferedRandom", PY_LOCK_BUFFER, 136, BUFFER_MUTEX, 96},
    {"_queue.SimpleQueue", PY_LOCK_SIMPLE_QUEUE, 0, 0, NO},
    {"_multiprocessing.SemLock", PY_LOCK_SEMAPHORE, 0, 0, NO},
};

/* Each holds from its release on. The first three are from the end of the header. */
static const struct lock_row {
    uint16_t minor;
    uint16_t function_code, code_names, code_handlers;
    uint16_t block_count, blocks; /* from f_lasti */
    uint16_t serial;              /* from the thread state's context */
    uint16_t import_owner, parked_before, handle_ident, handle_exit;
    int16_t globals; /* from a frame's code */
} ROWS[] = {
    {0, 0, 32, NO, 8, 12, NO, NO, NO, NO, NO, 16}, /* 2.7 */
    {6, 0, 40, NO, 8, 16, NO, NO, NO, NO, NO, 16},
    {7, 0, 40, NO, 8, 16, 16, NO, NO, NO, NO, 16},
    {8, 0, 48, NO, 8, 16, 16, NO, NO, NO, NO, 16},
    {10, 32, 48, NO, 8, 16, 16, NO, NO, NO, NO, 16},
    {11, 32, 16, 24, NO, NO, 16, NO, NO, NO, NO, -24},
    {12, 32, 16, 24, NO, NO, 16, 8, NO, NO, NO, 24},
    {13, 32, 16, 24, NO, NO, 16, 8, 8, 32, 57, 24},
};

static uint16_t after(uint16_t base, uint16_t offset)
{
    return base == NO || offset == NO ? NO : base + offset;
}

struct py_lock_layout py_lock_layout_of(const struct py_runtime *runtime)
{
    const struct lock_row *row = ROWS;
    while (row + 1 < ROWS + COUNT_OF(ROWS) && py_since(&runtime->version, row[1].minor))
        row++;
    const struct walk_layout *walk = &runtime->layout.walk;
    uint16_t header = runtime->layout.object.payload;
    return (struct py_lock_layout){
        .method_function = header,
        .method_self = header + WORD,
        .function_code = header + row->function_code,
        .code_names = header + row->code_names,
        .code_handlers = after(header, row->code_handlers),
        .frame_block_count = after(walk->frame_position, row->block_count),
        .frame_blocks = after(walk->frame_position, row->blocks),
        .frame_globals = walk->frame_code + row->globals,
        .thread_serial = after(walk->thread_context, row->serial),
        .buffer_mutex = header + BUFFER_MUTEX,
        .buffer_raw = header,
        .raw_descriptor = header,
        .import_owner = row->import_owner,
        .parked_before = row->parked_before,
        .handle_ident = row->handle_ident,
        .handle_exit = row->handle_exit,
    };
}

const struct py_lock_type *py_lock_type_find(const char *name, uint64_t size)
{
    for (size_t i = 0; i < COUNT_OF(TYPES); i++) {
        if (text_equal(TYPES[i].name, name) && (!TYPES[i].size || TYPES[i].size == size))
            return &TYPES[i];
    }
    return NULL;
}
