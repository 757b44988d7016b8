/* Reads one task, of _asyncio or in pure Python. */
#include <inttypes.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/util.h"
#include "cpython/asyncio_reader.h"
#include "cpython/object.h"

#define TASK_NAME_MAX 256
/* Enough for a gather of a million. */
#define OBJECT_READS (8 << 20)
#define FIXED_READS (1 << 20)
#define ATTRIBUTE_READS 4096

enum future_state {
    FUTURE_PENDING,
    FUTURE_CANCELLED,
    FUTURE_FINISHED,
};

struct task_fields {
    uint64_t waiter, coroutine, name;
};

struct py_asyncio_reader *py_asyncio_reader_create(const struct py_runtime *runtime,
                                                   const struct py_asyncio *asyncio)
{
    struct py_asyncio_reader *reader = xcalloc(1, sizeof(*reader));
    reader->runtime = *runtime;
    reader->asyncio = *asyncio;
    reader->greenlets = py_greenlet_reader_create(runtime);
    reader->view = (struct py_view){&reader->objects.memory, &reader->fixed.memory, NULL};
    return reader;
}

void py_asyncio_reader_refresh(struct py_asyncio_reader *reader)
{
    py_greenlet_reader_refresh(reader->greenlets);
    map_free(&reader->types);
    map_free(&reader->code_indexes);
    array_free(reader->codes);
    map_free(&reader->first_waiters);
    reader->links_repeated = 0;
}

void py_asyncio_reader_skip_awaited(struct py_asyncio_reader *reader)
{
    reader->skips_awaited = true;
}

void py_asyncio_reader_destroy(struct py_asyncio_reader *reader)
{
    if (!reader)
        return;
    py_asyncio_reader_refresh(reader);
    py_greenlet_reader_destroy(reader->greenlets);
    array_free(reader->links);
    free(reader);
}

uint64_t reader_attribute(struct py_asyncio_reader *reader, uint64_t object, const char *name)
{
    struct rationed_memory ration;
    struct py_view view = {rationed_memory_init(&ration, reader->view.objects, ATTRIBUTE_READS),
                           reader->view.fixed, NULL};
    uint64_t value = py_attribute_view(&reader->runtime, &view, object, name);
    reader->is_senseless |= ration.reads_left == 0;
    return value;
}

static bool is_pending_state(struct py_asyncio_reader *reader, uint32_t state)
{
    reader->is_senseless |= state > FUTURE_FINISHED;
    return state == FUTURE_PENDING;
}

bool reader_is_pending(struct py_asyncio_reader *reader, uint64_t future, enum type_role role)
{
    if (role == TYPE_PYTHON_TASK || role == TYPE_PYTHON_FUTURE) {
        /* Until it is set, the class has it. */
        uint64_t state = reader_attribute(reader, future, "_state");
        AUTO_FREE char *text =
            state ? py_str_read(&reader->runtime, reader->view.fixed, state, TASK_NAME_MAX) : NULL;
        return !text || text_equal(text, "PENDING");
    }
    uint32_t state = FUTURE_PENDING;
    if (role == TYPE_TASK || role == TYPE_FUTURE || role == TYPE_GATHER)
        memory_read(reader->view.objects, future + reader->asyncio.layout.future_state, &state,
                    sizeof(state));
    return is_pending_state(reader, state);
}

/* From 3.12 a default name stays a number until it is asked for. */
static char *read_name(struct py_asyncio_reader *reader, uint64_t object)
{
    enum type_role role = reader_type_of(reader, object).role;
    if (role == TYPE_STR)
        return py_str_read(&reader->runtime, reader->view.objects, object, TASK_NAME_MAX);
    struct py_integer number;
    if (role != TYPE_INT || !py_integer_view(&reader->runtime, &reader->view, object, &number))
        return NULL;
    char text[sizeof(DEFAULT_TASK_PREFIX) + 20];
    snprintf(text, sizeof(text), DEFAULT_TASK_PREFIX "%" PRIu64, number.magnitude);
    return xstrdup(text);
}

static uint64_t mark_of_name(const char *name)
{
    return name ? hash_bytes(name, strlen(name)) : 0;
}

uint64_t reader_mark_of(struct py_asyncio_reader *reader, uint64_t task, enum type_role role)
{
    uint64_t object = role == TYPE_TASK
                          ? reader_word(reader, task + reader->asyncio.layout.task_name)
                          : reader_attribute(reader, task, "_name");
    AUTO_FREE char *name = read_name(reader, object);
    return mark_of_name(name);
}

static bool read_python_fields(struct py_asyncio_reader *reader, uint64_t task,
                               struct task_fields *fields, struct py_task_ties *ties)
{
    if (!reader_is_pending(reader, task, TYPE_PYTHON_TASK))
        return false;
    ties->loop = reader_attribute(reader, task, "_loop");
    ties->context = reader_attribute(reader, task, "_context");
    fields->waiter = reader_attribute(reader, task, "_fut_waiter");
    fields->coroutine = reader_attribute(reader, task, "_coro");
    fields->name = reader_attribute(reader, task, "_name");
    return true;
}

/* False when the task has finished. */
static bool read_fields(struct py_asyncio_reader *reader, uint64_t task, struct task_fields *fields,
                        struct py_task_ties *ties)
{
    const struct py_asyncio_layout *layout = &reader->asyncio.layout;
    enum type_role role = reader_type_of(reader, task).role;
    /* The collector also frees tasks that are pending. */
    if ((role == TYPE_TASK || role == TYPE_PYTHON_TASK) &&
        !py_object_is_alive(&reader->runtime, reader->view.objects, task))
        return false;
    if (role == TYPE_PYTHON_TASK)
        return read_python_fields(reader, task, fields, ties);
    uint8_t copy[PY_TASK_SIZE_MAX];
    if (role != TYPE_TASK || !memory_read(reader->view.objects, task, copy, layout->task_size)) {
        reader->is_senseless = true;
        return false;
    }
    ties->loop = field_word(copy, layout->future_loop);
    ties->context = field_word(copy, layout->task_context);
    fields->waiter = field_word(copy, layout->task_waiter);
    fields->coroutine = field_word(copy, layout->task_coroutine);
    fields->name = field_word(copy, layout->task_name);
    return is_pending_state(reader, field_u32(copy, layout->future_state));
}

static void read_pending(struct py_asyncio_reader *reader, const struct task_fields *fields,
                         struct py_task *task)
{
    task->name = read_name(reader, fields->name);
    task->has_default_name = task->name && task_name_is_default(task->name, strlen(task->name));
    task->mark = mark_of_name(task->name);
    uint64_t future = reader_follow_chain(reader, fields->coroutine, task);
    reader->is_senseless |= !fields->coroutine;
    if (task->is_running || reader->is_senseless)
        return;
    reader_join_greenlets(reader, task);
    reader_explain_wait(reader, fields->waiter, task->is_cut, &task->awaits);
    task->awaits.is_partial = reader->has_skipped;
    if (future && task->awaits.kind != AWAIT_TURN && future != fields->waiter)
        reader->is_senseless = true;
}

enum py_task_outcome py_asyncio_read_task(struct py_asyncio_reader *reader, struct py_view *view,
                                          uint64_t address, struct py_task *task,
                                          struct py_task_ties *ties)
{
    rationed_memory_init(&reader->objects, view->objects, OBJECT_READS);
    rationed_memory_init(&reader->fixed, view->fixed, FIXED_READS);
    reader->task = address;
    reader->is_senseless = reader->has_skipped = false;
    py_task_reset(task, PY_TASK_ASYNCIO, address);
    *ties = (struct py_task_ties){0};
    struct task_fields fields = {0};
    bool is_pending = read_fields(reader, address, &fields, ties);
    if (is_pending)
        read_pending(reader, &fields, task);
    if (reader->is_senseless || reader->objects.failures || reader->fixed.failures)
        return PY_TASK_UNREADABLE;
    return is_pending ? PY_TASK_READ : PY_TASK_FINISHED;
}
