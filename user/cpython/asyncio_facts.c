/* Learns, once for each type and code object, what it means to a task. */
#include "base/array.h"
#include "base/text.h"
#include "base/util.h"
#include "cpython/asyncio_reader.h"
#include "cpython/code.h"
#include "cpython/object.h"

#define BASES_MAX 64
#define MEMBERS_MAX 32
#define MEMBER_OFFSET_MAX 1024

#define TASKS "/asyncio/tasks.py"
#define FUTURES "/asyncio/futures.py"
#define LOCKS "/asyncio/locks.py"
#define QUEUES "/asyncio/queues.py"
#define STREAMS "/asyncio/streams.py"
#define GROUPS "/asyncio/taskgroups.py"
#define ANYIO "/anyio/_backends/_asyncio.py"

#define OF_SELF(awaited) .kind = (awaited), .clue = CLUE_OBJECT, .variable = "self"
#define OF_GROUP .kind = AWAIT_TASK_GROUP, CLUE_FUTURES, "self", "_tasks"

static const struct known_function KNOWN_FUNCTIONS[] = {
    {TASKS, "sleep", .kind = AWAIT_TIMER, CLUE_DELAY, "delay"},
    {TASKS, "_wait", .kind = AWAIT_WAIT, CLUE_FUTURES, "fs"},
    {TASKS, "wait_for", .clue = CLUE_FUTURE, "fut"},
    {TASKS, "_cancel_and_wait", .clue = CLUE_FUTURE, "fut"},
    {TASKS, "as_completed.<locals>._wait_for_one", AWAIT_WAIT, .through = AWAIT_QUEUE},
    {TASKS, "_AsCompletedIterator._wait_for_one", AWAIT_WAIT, CLUE_FUTURES, "self", "_todo",
     AWAIT_QUEUE},
    {LOCKS, "Lock.acquire", OF_SELF(AWAIT_LOCK)},
    {LOCKS, "Semaphore.acquire", OF_SELF(AWAIT_SEMAPHORE)},
    {LOCKS, "Condition.wait", OF_SELF(AWAIT_CONDITION)},
    {LOCKS, "Event.wait", OF_SELF(AWAIT_EVENT)},
    {QUEUES, "Queue.get", OF_SELF(AWAIT_QUEUE)},
    {QUEUES, "Queue.put", OF_SELF(AWAIT_QUEUE)},
    {QUEUES, "Queue.join", OF_SELF(AWAIT_QUEUE), .through = AWAIT_EVENT},
    {STREAMS, "StreamReader._wait_for_data", OF_SELF(AWAIT_STREAM)},
    {STREAMS, "FlowControlMixin._drain_helper", OF_SELF(AWAIT_STREAM)},
    {GROUPS, "TaskGroup.__aexit__", OF_GROUP},
    {GROUPS, "TaskGroup._aexit", OF_GROUP},
    {ANYIO, "TaskGroup.__aexit__", OF_GROUP},
    {ANYIO, "Lock.acquire", OF_SELF(AWAIT_LOCK)},
    {ANYIO, "Semaphore.acquire", OF_SELF(AWAIT_SEMAPHORE)},
    {ANYIO, "AsyncIOBackend.run_sync_in_worker_thread", AWAIT_EXECUTOR, .through = AWAIT_WAIT},
    {TASKS, "wait", .clue = CLUE_RELAY},
    {FUTURES, "Future.__await__", .clue = CLUE_RELAY},
    {"/sqlalchemy/util/concurrency.py", "greenlet_spawn", .clue = CLUE_GREENLET, "context"},
    {"/sqlalchemy/util/_concurrency_py3k.py", "greenlet_spawn", .clue = CLUE_GREENLET, "context"},
    /* These are callbacks of a future. */
    {TASKS, "shield.<locals>._outer_done_callback", .clue = CLUE_FUTURE, "inner"},
    {FUTURES, "_chain_future.<locals>._call_check_cancel", .kind = AWAIT_EXECUTOR, CLUE_SOURCE,
     "source"},
};

/* Static types, whose names can be trusted. */
static const struct {
    const char *name;
    enum type_role role;
} BUILT_IN_TYPES[] = {
    {"NoneType", TYPE_NONE},
    {"float", TYPE_FLOAT},
    {"set", TYPE_SET},
    {"function", TYPE_FUNCTION},
    {"coroutine", TYPE_COROUTINE},
    {"generator", TYPE_GENERATOR},
    {"async_generator", TYPE_GENERATOR},
    {"async_generator_asend", TYPE_WRAPPER},
    {"async_generator_athrow", TYPE_WRAPPER},
    {"coroutine_wrapper", TYPE_WRAPPER},
    {"anext_awaitable", TYPE_WRAPPER},
};

static bool is_c_string(struct memory *memory, uint64_t address, const char *text)
{
    char byte;
    while (memory_read(memory, address++, &byte, 1) && byte == *text)
        if (!*text++)
            return true;
    return false;
}

/* Cython's types publish where they keep what they await. CPython's compute it. */
static uint32_t find_awaited_member(struct py_asyncio_reader *reader, uint64_t type)
{
    struct memory *fixed = reader->view.fixed;
    uint64_t members = memory_word(fixed, type + reader->runtime.layout.type.members);
    struct member_definition member;
    for (size_t i = 0; members && i < MEMBERS_MAX; i++) {
        if (!memory_read(fixed, members + i * sizeof(member), &member, sizeof(member)) ||
            !member.name)
            break;
        if (member.offset < MEMBER_OFFSET_MAX && (is_c_string(fixed, member.name, "cr_await") ||
                                                  is_c_string(fixed, member.name, "ag_await") ||
                                                  is_c_string(fixed, member.name, "gi_yieldfrom")))
            return member.offset;
    }
    return 0;
}

static enum type_role role_by_descent(struct py_asyncio_reader *reader, uint64_t type)
{
    const struct py_asyncio *asyncio = &reader->asyncio;
    for (int left = BASES_MAX; type && left > 0; left--) {
        if (type == asyncio->task_type)
            return TYPE_TASK;
        if (type == asyncio->gather_type)
            return TYPE_GATHER;
        if (type == asyncio->future_type)
            return TYPE_FUTURE;
        if (type == asyncio->python_task_type)
            return TYPE_PYTHON_TASK;
        if (type == asyncio->python_future_type)
            return TYPE_PYTHON_FUTURE;
        type = memory_word(reader->view.fixed, type + reader->runtime.layout.type.base);
    }
    return TYPE_OTHER;
}

static enum type_role role_by_name(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(BUILT_IN_TYPES); i++)
        if (text_equal(name, BUILT_IN_TYPES[i].name))
            return BUILT_IN_TYPES[i].role;
    return TYPE_OTHER;
}

/* Cython's types have the very names of CPython's, from Cython 3 after that of a module. Only its
 * wrappers are laid out alike. */
static struct type_facts facts_by_name(struct py_asyncio_reader *reader, uint64_t type,
                                       const char *name, bool is_static)
{
    uint32_t payload = reader->runtime.layout.object.payload;
    if (text_equal(name, "_asyncio.FutureIter"))
        return (struct type_facts){TYPE_FUTURE_ITERATOR, payload};
    const char *dot = text_starts_with(name, "_cython_") ? strchr(name, '.') : NULL;
    uint32_t awaited = is_static || dot ? find_awaited_member(reader, type) : 0;
    if (awaited)
        return (struct type_facts){TYPE_COMPILED, awaited};
    if (dot && role_by_name(dot + 1) == TYPE_WRAPPER)
        return (struct type_facts){TYPE_WRAPPER, payload};
    enum type_role role = is_static ? role_by_name(name) : TYPE_OTHER;
    return (struct type_facts){role == TYPE_OTHER ? role_by_descent(reader, type) : role, payload};
}

static struct type_facts learn_type(struct py_asyncio_reader *reader, uint64_t type)
{
    const struct py_runtime *runtime = &reader->runtime;
    struct memory *fixed = reader->view.fixed;
    if (!(py_type_flags(runtime, fixed, py_type_of(runtime, fixed, type)) & PY_TYPE_METATYPE))
        return (struct type_facts){TYPE_INVALID, 0};
    uint64_t flags = py_type_flags(runtime, fixed, type);
    if (flags & (PY_TYPE_LONG | PY_TYPE_UNICODE))
        return (struct type_facts){flags & PY_TYPE_LONG ? TYPE_INT : TYPE_STR, 0};
    if (flags & PY_TYPE_LIST)
        return (struct type_facts){TYPE_LIST, 0};
    AUTO_FREE char *name = py_type_name(runtime, fixed, type);
    return facts_by_name(reader, type, name ?: "", !(flags & PY_TYPE_HEAP));
}

struct type_facts reader_type(struct py_asyncio_reader *reader, uint64_t type)
{
    const uint64_t *known = map_find(&reader->types, type);
    if (known)
        return (struct type_facts){(uint32_t)*known, *known >> 32};
    size_t failures = reader->fixed.failures;
    struct type_facts facts = learn_type(reader, type);
    if (facts.role == TYPE_INVALID)
        reader->is_senseless = true;
    else if (reader->fixed.failures == failures)
        map_put(&reader->types, type, (uint64_t)facts.next << 32 | facts.role);
    return facts;
}

struct type_facts reader_type_of(struct py_asyncio_reader *reader, uint64_t object)
{
    if (!object)
        return (struct type_facts){TYPE_NONE, 0};
    return reader_type(reader, py_type_of(&reader->runtime, reader->view.objects, object));
}

static char *read_text_at(struct py_asyncio_reader *reader, uint64_t field)
{
    struct memory *fixed = reader->view.fixed;
    return py_str_read(&reader->runtime, fixed, memory_word(fixed, field), PY_NAME_MAX);
}

/* Also for a library without sources, and for a path that is relative. */
static bool is_file(const char *path, const char *ending)
{
    return text_ends_with(path, ending) || text_equal(path, ending + 1);
}

static const struct known_function *recognise(struct py_asyncio_reader *reader, uint64_t code,
                                              uint64_t qualname)
{
    const struct walk_layout *walk = &reader->runtime.layout.walk;
    AUTO_FREE char *file = read_text_at(reader, code + walk->code_filename);
    if (!file || !(strstr(file, "asyncio") || strstr(file, "sqlalchemy")))
        return NULL;
    AUTO_FREE char *name =
        walk->code_qualname == FIELD_ABSENT
            ? py_str_read(&reader->runtime, reader->view.fixed, qualname, PY_NAME_MAX)
            : read_text_at(reader, code + walk->code_qualname);
    for (size_t i = 0; name && i < COUNT_OF(KNOWN_FUNCTIONS); i++)
        if (text_equal(name, KNOWN_FUNCTIONS[i].qualname) && is_file(file, KNOWN_FUNCTIONS[i].file))
            return &KNOWN_FUNCTIONS[i];
    return NULL;
}

struct code_facts reader_code(struct py_asyncio_reader *reader, uint64_t code, uint64_t qualname)
{
    const uint64_t *index = map_find(&reader->code_indexes, code);
    if (index)
        return reader->codes[*index];
    size_t failures = reader->fixed.failures;
    struct code_facts facts = {.function = recognise(reader, code, qualname)};
    if (facts.function && facts.function->variable)
        facts.variable =
            py_local_find(&reader->runtime, reader->view.fixed, code, facts.function->variable);
    if (reader->fixed.failures == failures) {
        map_put(&reader->code_indexes, code, array_length(reader->codes));
        array_push(reader->codes, facts);
    }
    return facts;
}
