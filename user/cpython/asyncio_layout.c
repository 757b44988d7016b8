/* Task and Future are in no header that CPython installs, so these tables are not generated. They
 * hold for every 64-bit architecture, and give offsets for an object header of 16 bytes. */
#include "cpython/asyncio_layout.h"

#include "base/util.h"
#include "cpython/object.h"

#define NO FIELD_ABSENT
#define WORD sizeof(uint64_t)
#define PLAIN_HEADER 16
#define MODULE_STATE_WORDS 32

/* A release is checked against its rows by both sizes. */
static const struct task_layout_row {
    uint16_t minor, task_size, future_size, state, coroutine;
} TASK_ROWS[] = {
    {8, 144, 104, 72, 112},   {9, 184, 144, 80, 152},
    {10, 184, 144, 80, 152},  {10, 192, 152, 88, 160},
    {11, 176, 128, 88, 136},  {12, 176, 128, 88, 136},
    {13, 144, 104, 96, 120},  {14, 168, 112, 104, 128},
    {14, 176, 112, 104, 128}, /* free-threaded */
    {15, 168, 112, 104, 128},
};

static const struct core_row {
    uint16_t minor;
    uint16_t thread_dict; /* which no header precedes */
    uint16_t function_code, function_closure, function_qualname, generator_qualname,
        generator_state;
    int8_t awaiting, running, finished;
    uint16_t awaited_depth, code_bytes, module_state;
} CORE_ROWS[] = {
    {8, 152, 16, 48, 104, 56, 24, 0, 1, 2, 1, 48, NO},
    {9, 152, 16, 48, 104, 56, 24, 0, 1, 2, 1, 48, NO},
    {10, 152, 48, 72, 40, 48, 108, -1, 0, 1, 1, 48, NO},
    {11, 128, 48, 72, 40, 40, 75, -1, 0, 1, 1, NO, NO},
    {12, 112, 48, 72, 40, 32, 67, -1, 0, 1, 1, NO, NO},
    {13, 128, 48, 72, 40, 32, 67, -1, 0, 1, 1, NO, NO},
    {14, 128, 48, 72, 40, 32, 67, -1, 0, 1, 1, NO, 32},
    {15, 152, 48, 72, 40, 32, 67, 2, 4, 5, 2, NO, 24},
};

/* Where 3.13's _Py_DebugOffsets has the size of a PyThreadState, which patch releases change. */
#define PUBLISHED_THREAD_SIZE 152

/* What _asyncio publishes from 3.14. */
struct published {
    uint64_t task_size, task_name, awaited_by, is_task, awaited_by_is_set, task_coroutine;
    uint64_t task_node;
    uint64_t interp_size, interp_tasks;
    uint64_t thread_size, running_loop, running_task, thread_tasks;
};

static uint64_t size_of_class(const struct py_runtime *runtime, struct memory *memory,
                              uint64_t module, const char *name)
{
    uint64_t type = py_attribute_get(runtime, memory, module, name);
    return memory_word(memory, type + runtime->layout.type.basic_size);
}

static const struct task_layout_row *find_task_row(const struct py_runtime *runtime,
                                                   struct memory *memory, uint64_t module)
{
    uint64_t extra = runtime->layout.object.payload - PLAIN_HEADER;
    uint64_t task_size = size_of_class(runtime, memory, module, "Task");
    uint64_t future_size = size_of_class(runtime, memory, module, "Future");
    for (const struct task_layout_row *row = TASK_ROWS; row < TASK_ROWS + COUNT_OF(TASK_ROWS);
         row++) {
        if (row->minor == runtime->version.minor && row->task_size + extra == task_size &&
            row->future_size + extra == future_size)
            return row;
    }
    return NULL;
}

static const struct core_row *find_core_row(const struct py_version *version)
{
    for (size_t i = 0; i < COUNT_OF(CORE_ROWS); i++)
        if (version->major == 3 && CORE_ROWS[i].minor == version->minor)
            return &CORE_ROWS[i];
    return NULL;
}

uint16_t py_context_version_offset(const struct py_runtime *runtime)
{
    return find_core_row(&runtime->version) ? runtime->layout.walk.thread_context + WORD : NO;
}

static void take_task_row(struct py_asyncio_layout *layout, const struct task_layout_row *row,
                          uint16_t extra)
{
    layout->task_size = row->task_size + extra;
    layout->future_size = row->future_size + extra;
    layout->future_loop = PLAIN_HEADER + extra;
    layout->future_callback = layout->future_loop + WORD;
    layout->future_state = row->state + extra;
    layout->task_coroutine = row->coroutine + extra;
    layout->task_waiter = layout->task_coroutine - WORD;
    layout->task_name = layout->task_coroutine + WORD;
    layout->task_context = layout->task_name + WORD;
    layout->task_node = layout->thread_tasks = layout->interp_tasks = NO;
    layout->thread_running_loop = layout->thread_running_task = NO;
}

static void take_core_row(struct py_asyncio_layout *layout, const struct core_row *row,
                          uint16_t extra)
{
    layout->thread_dict = row->thread_dict;
    layout->context_entered = PLAIN_HEADER + extra + 3 * WORD;
    layout->function_code = row->function_code + extra;
    layout->function_closure = row->function_closure + extra;
    layout->function_qualname = row->function_qualname + extra;
    layout->generator_qualname = row->generator_qualname + extra;
    layout->generator_state = row->generator_state + extra;
    layout->state_awaiting = row->awaiting;
    layout->state_running = row->running;
    layout->state_finished = row->finished;
    layout->awaited_depth = row->awaited_depth;
    layout->code_bytes = row->code_bytes == NO ? NO : row->code_bytes + extra;
}

struct py_asyncio_layout py_asyncio_layout_core(const struct py_runtime *runtime)
{
    struct py_asyncio_layout layout = {0};
    const struct core_row *row = find_core_row(&runtime->version);
    if (row)
        take_core_row(&layout, row, runtime->layout.object.payload - PLAIN_HEADER);
    return layout;
}

static bool adopt(struct py_asyncio_layout *layout, const struct published *published)
{
    if (published->task_size != layout->task_size || published->task_name != layout->task_name ||
        published->task_coroutine != layout->task_coroutine ||
        published->task_node > layout->task_size - 2 * WORD ||
        MAX(published->interp_tasks, published->thread_tasks) >= NO ||
        MAX(published->running_loop, published->running_task) >= NO)
        return false;
    layout->task_node = published->task_node;
    layout->interp_tasks = published->interp_tasks;
    layout->thread_tasks = published->thread_tasks;
    layout->thread_running_loop = published->running_loop;
    layout->thread_running_task = published->running_task;
    return true;
}

/* The module's state points at its offsets, so neither its file nor a symbol is needed. */
static bool adopt_from_state(struct py_asyncio_layout *layout, struct memory *memory,
                             uint64_t state)
{
    for (size_t i = 0; state && i < MODULE_STATE_WORDS; i++) {
        struct published published;
        uint64_t address = memory_word(memory, state + i * WORD);
        if (address && memory_read(memory, address, &published, sizeof(published)) &&
            adopt(layout, &published))
            return true;
    }
    return false;
}

/* In 3.13 the running loop follows the public part of the thread state. */
static bool adopt_thread_size(struct py_asyncio_layout *layout, const struct py_runtime *runtime,
                              struct memory *memory)
{
    uint64_t size = memory_word(memory, runtime->address + PUBLISHED_THREAD_SIZE);
    layout->thread_running_loop = size;
    return size > layout->thread_context_version && size < NO;
}

static bool load(struct py_asyncio_layout *layout, const struct core_row *core,
                 const struct py_runtime *runtime, struct memory *memory, uint64_t module)
{
    uint16_t extra = runtime->layout.object.payload - PLAIN_HEADER;
    const struct task_layout_row *row = find_task_row(runtime, memory, module);
    if (!row)
        return false;
    take_task_row(layout, row, extra);
    take_core_row(layout, core, extra);
    layout->thread_context = runtime->layout.walk.thread_context;
    layout->thread_context_version = py_context_version_offset(runtime);
    if (core->module_state != NO)
        return adopt_from_state(layout, memory,
                                memory_word(memory, module + core->module_state + extra));
    return !py_since(&runtime->version, 13) || adopt_thread_size(layout, runtime, memory);
}

bool py_asyncio_layout_load(struct py_asyncio_layout *layout, const struct py_runtime *runtime,
                            struct memory *memory, uint64_t module, struct error *err)
{
    const struct core_row *core = find_core_row(&runtime->version);
    const char *version = runtime->version.text;
    if (!core) {
        error_set(err, "the asyncio tasks of CPython %s cannot be read", version);
        return error_remedy(err, "use CPython 3.%u to 3.%u", CORE_ROWS[0].minor,
                            CORE_ROWS[COUNT_OF(CORE_ROWS) - 1].minor);
    }
    if (!module) {
        error_set(err, "this CPython %s runs asyncio without its module _asyncio", version);
        return error_remedy(err, "use a build that has it");
    }
    if (load(layout, core, runtime, memory, module))
        return true;
    error_set(err, "the layout of asyncio tasks in this build of CPython %s is not known", version);
    return error_remedy(err, "upgrade pybpf, or add that build as docs/cpython.md explains");
}
