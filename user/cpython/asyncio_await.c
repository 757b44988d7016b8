/* Says what a suspended task waits for: by the function of asyncio in which it stands, or else by
 * the future on which it is parked. */
#include "base/array.h"
#include "base/util.h"
#include "cpython/asyncio_reader.h"
#include "cpython/object.h"

#define WORD sizeof(uint64_t)
#define NESTING_MAX 8 /* of gathers and shields */
#define CHILDREN_MAX (1 << 20)
#define SET_SLOTS_MAX (8 * CHILDREN_MAX)
#define SMALL_CONTAINER 16
#define LINKS_REPEATED_MAX 100000
#define WORDS_AT_ONCE 256
#define CALLBACKS_MAX 8
#define DUMMY_HASH UINT64_MAX

/* A future that is yet to be looked at. */
struct awaited {
    uint64_t future;
    unsigned depth;
};

/* A function of asyncio's, and the value of its variable. */
struct recognition {
    const struct known_function *function; /* or NULL */
    uint64_t value;
};

static uint64_t open_cell(struct py_asyncio_reader *reader, uint64_t cell)
{
    return cell ? reader_word(reader, cell + reader->runtime.layout.object.payload) : 0;
}

static struct recognition examine_frame(struct py_asyncio_reader *reader, const struct link *link)
{
    const struct walk_layout *walk = &reader->runtime.layout.walk;
    struct code_facts code = reader_code(reader, link->code, link->qualname);
    if (!code.variable.exists)
        return (struct recognition){code.function, 0};
    uint64_t value =
        reader_word(reader, link->frame + walk->frame_locals + code.variable.slot * WORD) &
        ~(uint64_t)walk->reference_tags;
    if (code.variable.is_in_cell)
        value = open_cell(reader, value);
    if (code.function->attribute)
        value = reader_attribute(reader, value, code.function->attribute);
    return (struct recognition){code.function, value};
}

static struct recognition examine_callback(struct py_asyncio_reader *reader, uint64_t callback)
{
    const struct py_asyncio_layout *layout = &reader->asyncio.layout;
    if (reader_type_of(reader, callback).role != TYPE_FUNCTION)
        return (struct recognition){0};
    struct code_facts code =
        reader_code(reader, reader_word(reader, callback + layout->function_code),
                    reader_word(reader, callback + layout->function_qualname));
    if (!code.variable.exists || code.variable.closure_index < 0)
        return (struct recognition){0};
    uint64_t cells = reader_word(reader, callback + layout->function_closure) +
                     reader->runtime.layout.object.tuple_items;
    uint64_t cell = reader_word(reader, cells + code.variable.closure_index * WORD);
    return (struct recognition){code.function, open_cell(reader, cell)};
}

/* Appends the items of a list, or the keys of a set, whose entries are a key and a hash. */
static void read_entries(struct py_asyncio_reader *reader, uint64_t table, uint64_t count,
                         bool is_set, uint64_t **items)
{
    size_t stride = is_set ? 2 : 1;
    uint64_t words[WORDS_AT_ONCE];
    for (size_t done = 0; done < count * stride; done += WORDS_AT_ONCE) {
        size_t piece = MIN(count * stride - done, WORDS_AT_ONCE);
        if (!memory_read(reader->view.objects, table + done * WORD, words, piece * WORD))
            return;
        for (size_t i = 0; i + stride <= piece; i += stride)
            if (words[i] && !(is_set && words[i + 1] == DUMMY_HASH))
                array_push(*items, words[i]);
    }
}

/* An array of what a list or a set holds. Empty for anything else, and past `most` slots. */
static uint64_t *list_items(struct py_asyncio_reader *reader, uint64_t object, size_t most)
{
    const struct py_layout *layout = &reader->runtime.layout;
    enum type_role role = reader_type_of(reader, object).role;
    bool is_set = role == TYPE_SET;
    if (!is_set && role != TYPE_LIST)
        return NULL;
    uint64_t count = is_set ? reader_word(reader, object + layout->set.mask) + 1
                            : reader_word(reader, object + layout->walk.object_size);
    uint64_t table =
        reader_word(reader, object + (is_set ? layout->set.table : layout->object.list_items));
    uint64_t *items = NULL;
    if (count <= most)
        read_entries(reader, table, count, is_set, &items);
    reader->has_skipped |= count > SET_SLOTS_MAX;
    return items;
}

/* Whoever makes a future adds its own callback before a task can await it. */
static struct recognition examine_maker(struct py_asyncio_reader *reader, uint64_t future,
                                        enum type_role role)
{
    if (role == TYPE_FUTURE)
        return examine_callback(
            reader, reader_word(reader, future + reader->asyncio.layout.future_callback));
    if (role != TYPE_PYTHON_FUTURE)
        return (struct recognition){0};
    AUTO_ARRAY uint64_t *pairs =
        list_items(reader, reader_attribute(reader, future, "_callbacks"), CALLBACKS_MAX);
    if (!pairs)
        return (struct recognition){0};
    return examine_callback(
        reader, reader_word(reader, pairs[0] + reader->runtime.layout.object.tuple_items));
}

static bool has_clue(struct recognition known, enum clue clue)
{
    return known.function && known.function->clue == clue;
}

/* run_coroutine_threadsafe also gives a concurrent future, which it ties to a task in turn. */
static bool is_of_executor(struct py_asyncio_reader *reader, uint64_t source)
{
    AUTO_ARRAY uint64_t *callbacks =
        list_items(reader, reader_attribute(reader, source, "_done_callbacks"), CALLBACKS_MAX);
    return callbacks && !has_clue(examine_callback(reader, callbacks[0]), CLUE_SOURCE);
}

/* Any number of tasks may await one `gather`, which would cost tasks times children. */
static uint64_t *list_futures(struct py_asyncio_reader *reader, uint64_t container)
{
    const uint64_t *first = map_find(&reader->first_waiters, container);
    bool is_repeat = first && *first != reader->task;
    if (reader->skips_awaited || (is_repeat && reader->links_repeated >= LINKS_REPEATED_MAX)) {
        reader->has_skipped = true;
        return NULL;
    }
    uint64_t *items = list_items(reader, container, SET_SLOTS_MAX);
    if (is_repeat)
        reader->links_repeated += array_length(items);
    else if (array_length(items) > SMALL_CONTAINER)
        map_put(&reader->first_waiters, container, reader->task);
    return items;
}

static void queue_items(struct py_asyncio_reader *reader, uint64_t container, unsigned depth,
                        struct awaited **queue)
{
    AUTO_ARRAY uint64_t *items = list_futures(reader, container);
    array_each(item, items) {
        if (array_length(*queue) < CHILDREN_MAX)
            array_push(*queue, (struct awaited){*item, depth});
        else
            reader->has_skipped = true;
    }
}

static void add_task(struct py_asyncio_reader *reader, uint64_t task, enum type_role role,
                     struct py_await *awaits)
{
    array_push(awaits->tasks, task);
    array_push(awaits->marks, reader_mark_of(reader, task, role));
}

static void look_at_child(struct py_asyncio_reader *reader, struct awaited child,
                          struct awaited **queue, struct py_await *awaits)
{
    enum type_role role = reader_type_of(reader, child.future).role;
    if (!reader_is_pending(reader, child.future, role))
        return;
    if (child.depth > NESTING_MAX) {
        reader->has_skipped = true;
    } else if (role == TYPE_TASK || role == TYPE_PYTHON_TASK) {
        add_task(reader, child.future, role, awaits);
    } else if (role == TYPE_GATHER) {
        queue_items(reader, reader_attribute(reader, child.future, "_children"), child.depth + 1,
                    queue);
    } else {
        struct recognition maker = examine_maker(reader, child.future, role);
        if (has_clue(maker, CLUE_FUTURE))
            array_push(*queue, (struct awaited){maker.value, child.depth + 1});
    }
}

/* Adds each unfinished task among the container's futures, or behind them, once. */
static void add_children(struct py_asyncio_reader *reader, uint64_t container,
                         struct py_await *awaits)
{
    AUTO_ARRAY struct awaited *queue = NULL;
    AUTO(map_free) struct map seen = {0};
    queue_items(reader, container, 0, &queue);
    for (size_t i = 0; i < array_length(queue) && reader->objects.reads_left > 0; i++) {
        if (map_find(&seen, queue[i].future))
            continue;
        map_put(&seen, queue[i].future, 1);
        look_at_child(reader, queue[i], &queue, awaits);
    }
}

/* Gives the future that this one only stands for, or else 0 after filling in `awaits`. */
static uint64_t explain_future(struct py_asyncio_reader *reader, uint64_t future,
                               struct py_await *awaits)
{
    enum type_role role = reader_type_of(reader, future).role;
    if (role == TYPE_TASK || role == TYPE_PYTHON_TASK) {
        awaits->kind = AWAIT_TASK;
        reader->has_skipped |= reader->skips_awaited;
        if (!reader->skips_awaited && reader_is_pending(reader, future, role))
            add_task(reader, future, role, awaits);
        return 0;
    }
    if (role == TYPE_GATHER) {
        awaits->kind = AWAIT_GATHER;
        add_children(reader, reader_attribute(reader, future, "_children"), awaits);
        return 0;
    }
    struct recognition maker = examine_maker(reader, future, role);
    if (has_clue(maker, CLUE_SOURCE) && is_of_executor(reader, maker.value))
        awaits->kind = maker.function->kind;
    return has_clue(maker, CLUE_FUTURE) ? maker.value : 0;
}

static double read_seconds(struct py_asyncio_reader *reader, uint64_t object)
{
    enum type_role role = reader_type_of(reader, object).role;
    struct py_integer integer;
    double seconds = 0;
    if (role == TYPE_FLOAT)
        memory_read(reader->view.objects, object + reader->runtime.layout.object.payload, &seconds,
                    sizeof(seconds));
    else if (role == TYPE_INT && py_integer_view(&reader->runtime, &reader->view, object, &integer))
        seconds = integer.too_large || integer.negative ? 0 : (double)integer.magnitude;
    return seconds > 0 ? seconds : 0;
}

/* Steps outwards from frame `*index` to the next that is no relay, and gives its function. */
static const struct known_function *next_function(struct py_asyncio_reader *reader, size_t *index)
{
    while (*index > 0) {
        const struct link *link = &reader->links[--*index];
        const struct known_function *function =
            reader_code(reader, link->code, link->qualname).function;
        if (!function || function->clue != CLUE_RELAY)
            return function;
    }
    return NULL;
}

/* The innermost frame, or its caller if that says more. */
static struct recognition examine_chain(struct py_asyncio_reader *reader)
{
    size_t index = array_length(reader->links);
    const struct known_function *inner = next_function(reader, &index);
    if (!inner)
        return (struct recognition){0};
    size_t caller = index;
    const struct known_function *outer = inner->kind ? next_function(reader, &caller) : NULL;
    bool says_more = outer && outer->through == inner->kind;
    return examine_frame(reader, &reader->links[says_more ? caller : index]);
}

static void explain_function(struct py_asyncio_reader *reader, struct recognition known,
                             struct py_await *awaits)
{
    awaits->kind = known.function->kind;
    if (has_clue(known, CLUE_OBJECT))
        awaits->object = known.value;
    else if (has_clue(known, CLUE_DELAY))
        awaits->delay = read_seconds(reader, known.value);
    else if (has_clue(known, CLUE_FUTURES))
        add_children(reader, known.value, awaits);
}

void reader_explain_wait(struct py_asyncio_reader *reader, uint64_t waiter, bool is_cut,
                         struct py_await *awaits)
{
    enum type_role role = reader_type_of(reader, waiter).role;
    awaits->kind = AWAIT_TURN;
    if (role == TYPE_NONE || !reader_is_pending(reader, waiter, role))
        return;
    struct recognition known = is_cut ? (struct recognition){0} : examine_chain(reader);
    if (known.function && known.function->kind) {
        explain_function(reader, known, awaits);
        return;
    }
    awaits->kind = AWAIT_FUTURE;
    uint64_t future = explain_future(reader, waiter, awaits);
    if (!future && awaits->kind == AWAIT_FUTURE && has_clue(known, CLUE_FUTURE))
        future = known.value;
    for (int left = NESTING_MAX; future && left > 0; left--)
        future = explain_future(reader, future, awaits);
    reader->has_skipped |= future != 0;
}

/* Outermost first, so that the frames still to be joined keep their places. */
void reader_join_greenlets(struct py_asyncio_reader *reader, struct py_task *task)
{
    /* The search for a layout reads at a venture, and its failures are not the task's. */
    struct py_view view = {reader->view.objects, reader->fixed.source, NULL};
    array_each(link, reader->links) {
        const struct known_function *function =
            reader_code(reader, link->code, link->qualname).function;
        uint64_t greenlet =
            function && function->clue == CLUE_GREENLET ? examine_frame(reader, link).value : 0;
        if (greenlet)
            py_greenlet_join(reader->greenlets, &view, greenlet, task,
                             &array_last(reader->links) - link);
    }
}
