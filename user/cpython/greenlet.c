/* A suspended greenlet keeps its top frame, and links the rest past the C stack that it gave up. */
#include "cpython/greenlet.h"

#include "base/array.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/util.h"
#include "cpython/environment.h"
#include "cpython/greenlet_layout.h"
#include "cpython/greenlet_waits.h"
#include "cpython/instances.h"
#include "cpython/locals.h"
#include "cpython/object.h"
#include "cpython/threads.h"
#include "proc/page_cache.h"

#define WORD sizeof(uint64_t)
#define OBJECTS_MOST (1 << 22)
#define NAME_MOST 256
#define HANDLERS_MOST 4096      /* generators in one chain */
#define THREAD_HANDLER_MOST 512 /* how far into a thread state its exc_state lies */
#define FIND_READS (1 << 20)
#define WAITER_READS (1 << 26)
#define GREENLET_READS (1 << 17)
#define ATTRIBUTE_READS 1024

#define BRIDGE_TYPE "_AsyncIoGreenlet"

struct code_facts {
    uint32_t slot_count;
    const struct waiting_function *function; /* or NULL */
    struct py_local_place variable;
};

struct py_greenlet_reader {
    struct py_runtime runtime;
    struct greenlet_module module;
    struct greenlet_layout layout;
    bool has_layout;
    uint64_t *thread_states; /* array, sorted */
    struct map states_by_main;
    struct gevent_waiters waiters;
    struct map type_names;    /* address -> char * */
    struct map code_indexes;  /* address -> index in `codes` */
    struct code_facts *codes; /* array */

    /* Of the greenlet that is being read. */
    struct watched_memory objects, fixed;
    struct py_view view; /* of those two */
};

/* One greenlet, as it was read. */
struct greenlet {
    uint64_t address, type, dict;
    uint8_t body[GREENLET_READ_MAX];
};

struct listing {
    struct py_greenlet_reader *reader;
    struct memory *memory;
    struct map greenlets; /* as keys */
    uint64_t *awaited;    /* array of gevent's locks and the like */
};

struct py_greenlet_reader *py_greenlet_reader_create(const struct py_runtime *runtime)
{
    struct py_greenlet_reader *reader = xcalloc(1, sizeof(*reader));
    reader->runtime = *runtime;
    reader->view = (struct py_view){&reader->objects.memory, &reader->fixed.memory, NULL};
    return reader;
}

void py_greenlet_reader_refresh(struct py_greenlet_reader *reader)
{
    array_free(reader->thread_states);
    map_free(&reader->states_by_main);
    gevent_waiters_deinit(&reader->waiters);
    map_free_with(&reader->type_names, free);
    map_free(&reader->code_indexes);
    array_free(reader->codes);
}

void py_greenlet_reader_destroy(struct py_greenlet_reader *reader)
{
    if (reader)
        py_greenlet_reader_refresh(reader);
    free(reader);
}

bool py_greenlets_are_likely(const struct py_runtime *runtime, struct memory *memory)
{
    /* gevent imports its event loop for its first hub. */
    static const char *const SIGNS[] = {"gevent.libev", "gevent.libuv", "eventlet"};
    AUTO(page_cache_destroyp) struct page_cache *cache = page_cache_create();
    struct rationed_memory ration;
    memory = rationed_memory_init(&ration, page_cache_reset(cache, memory), MODULE_READS_MOST);
    if (!py_since(&runtime->version, 8) || !py_module_find(runtime, memory, "greenlet"))
        return false;
    for (size_t i = 0; i < COUNT_OF(SIGNS); i++)
        if (py_module_find(runtime, memory, SIGNS[i]))
            return true;
    return false;
}

static bool take_object(void *context, uint64_t object, uint64_t type)
{
    struct listing *listing = context;
    if (map_find(&listing->reader->waiters.kinds, type))
        array_push(listing->awaited, object);
    else if (greenlet_is_genuine(&listing->reader->runtime, listing->memory, object))
        map_put(&listing->greenlets, object, 0);
    return map_length(&listing->greenlets) + array_length(listing->awaited) < OBJECTS_MOST;
}

static struct py_search_totals search_heap(struct listing *listing, struct memory *memory,
                                           const struct mapping *mappings, pid_t pid)
{
    struct py_greenlet_reader *reader = listing->reader;
    struct rationed_memory ration;
    rationed_memory_init(&ration, listing->memory, FIND_READS);
    AUTO_ARRAY uint64_t *types =
        py_type_family(&reader->runtime, &ration.memory, reader->module.type);
    gevent_waiters_find_types(&reader->waiters, &reader->runtime, &ration.memory, &types);
    return py_instances_find(&(struct py_instance_search){&reader->runtime, memory, mappings, pid,
                                                          types, reader->module.address,
                                                          take_object, listing});
}

static void measure(struct py_greenlet_reader *reader, struct memory *memory, uint64_t greenlet)
{
    reader->has_layout =
        reader->has_layout || greenlet_layout_measure(&reader->layout, &reader->runtime, memory,
                                                      reader->module.type, greenlet);
}

/* A thread's main greenlet will do, which is of the base type, and there is one if there is any. */
static bool measure_listed(const struct listing *listing)
{
    struct py_greenlet_reader *reader = listing->reader;
    size_t count = map_length(&listing->greenlets);
    for (size_t i = 0; i < count && !reader->has_layout; i++) {
        uint64_t greenlet = listing->greenlets.entries[i].key;
        if (py_type_of(&reader->runtime, listing->memory, greenlet) == reader->module.type)
            measure(reader, listing->memory, greenlet);
    }
    /* A later design could do without the pointer back, and none would be listed. */
    return reader->has_layout || (count == 0 && reader->module.major <= 3);
}

static int compare_words(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void list_surroundings(const struct listing *listing)
{
    struct py_greenlet_reader *reader = listing->reader;
    bool whole;
    AUTO_ARRAY struct py_thread *threads =
        py_threads_list(&reader->runtime, listing->memory, &whole);
    array_each(thread, threads)
        array_push(reader->thread_states, thread->state);
    array_sort(reader->thread_states, compare_words);
    struct rationed_memory ration;
    rationed_memory_init(&ration, listing->memory, WAITER_READS);
    array_each(object, listing->awaited)
        gevent_waiters_add(&reader->waiters, &reader->runtime, &ration.memory, *object,
                           &listing->greenlets);
}

static bool refuse(const struct py_greenlet_reader *reader, struct error *err)
{
    error_set(err, "the layout of greenlet %s on CPython %s is not known", reader->module.version,
              reader->runtime.version.text);
    if (reader->module.major < 2 || !py_since(&reader->runtime.version, 8))
        return error_remedy(err, "use greenlet 2.0 or later, on CPython 3.8 or later");
    return error_remedy(err, "look for a newer pybpf");
}

static bool check_whole(struct py_search_totals totals, struct error *err)
{
    if (totals.is_cut)
        return error_set(err, "greenlets may be missing: the heap is too large to search");
    if (totals.swapped)
        return error_set(err, "greenlets may be missing: %zu KiB of the heap are swapped out",
                         (size_t)(totals.swapped / 1024));
    return true;
}

bool py_greenlet_is_imported(struct py_greenlet_reader *reader, struct memory *memory)
{
    if (reader->module.address)
        return true;
    AUTO(page_cache_destroyp) struct page_cache *cache = page_cache_create();
    struct rationed_memory ration;
    memory = rationed_memory_init(&ration, page_cache_reset(cache, memory), FIND_READS);
    reader->module = greenlet_module_find(&reader->runtime, memory);
    return reader->module.address;
}

static void listing_deinit(struct listing *listing)
{
    map_free(&listing->greenlets);
    array_free(listing->awaited);
}

bool py_greenlets_list(struct py_greenlet_reader *reader, struct memory *memory,
                       const struct mapping *mappings, pid_t pid, uint64_t **greenlets,
                       struct error *err)
{
    AUTO(page_cache_destroyp) struct page_cache *cache = page_cache_create();
    AUTO(listing_deinit)
    struct listing listing = {reader, .memory = page_cache_reset(cache, memory)};
    if (py_context_version_offset(&reader->runtime.version) == FIELD_ABSENT ||
        !greenlet_module_has_bodies(&reader->module, &reader->runtime, memory))
        return refuse(reader, err);
    struct py_search_totals totals = search_heap(&listing, memory, mappings, pid);
    page_cache_reset(cache, memory);
    if (!measure_listed(&listing))
        return check_whole(totals, err) && refuse(reader, err);
    list_surroundings(&listing);
    for (size_t i = 0; i < map_length(&listing.greenlets); i++)
        array_push(*greenlets, listing.greenlets.entries[i].key);
    return check_whole(totals, err);
}

static void begin_reading(struct py_greenlet_reader *reader, const struct py_view *view)
{
    watched_memory_init(&reader->objects, view->objects, GREENLET_READS);
    watched_memory_init(&reader->fixed, view->fixed, FIND_READS);
}

static bool has_read_all(const struct py_greenlet_reader *reader)
{
    return !reader->objects.failures && !reader->fixed.failures;
}

/* False when it has been freed. */
static bool read_greenlet(struct py_greenlet_reader *reader, uint64_t address,
                          struct greenlet *greenlet)
{
    const struct greenlet_layout *layout = &reader->layout;
    uint8_t object[GREENLET_READ_MAX];
    if (!memory_read(reader->view.objects, address, object, layout->body + WORD))
        return false;
    greenlet->address = address;
    greenlet->type = field_word(object, reader->runtime.layout.walk.object_type);
    greenlet->dict = field_word(object, layout->dict);
    uint64_t body = field_word(object, layout->body);
    return body && py_object_is_alive(&reader->runtime, reader->view.objects, address) &&
           memory_read(reader->view.objects, body, greenlet->body, layout->read_size) &&
           field_word(greenlet->body, layout->self) == address;
}

static bool is_main(const struct py_greenlet_reader *reader, const struct greenlet *greenlet)
{
    return field_word(greenlet->body, reader->layout.stack_stop) == GREENLET_MAIN_STOP;
}

/* Without its module's. */
static const char *type_name(struct py_greenlet_reader *reader, uint64_t type)
{
    char *name = map_get_pointer(&reader->type_names, type);
    if (!name && (name = py_type_name(&reader->runtime, reader->view.fixed, type)))
        map_put_pointer(&reader->type_names, type, name);
    const char *dot = name ? strrchr(name, '.') : NULL;
    return dot ? dot + 1 : name ?: "greenlet";
}

static struct code_facts facts_of(struct py_greenlet_reader *reader, uint64_t code)
{
    const uint64_t *index = map_find(&reader->code_indexes, code);
    if (index)
        return reader->codes[*index];
    const struct py_runtime *runtime = &reader->runtime;
    struct code_facts facts = {py_locals_count(runtime, reader->view.fixed, code),
                               .function = waiting_function_of(runtime, reader->view.fixed, code)};
    if (facts.function && facts.function->variable)
        facts.variable = py_local_find(runtime, reader->view.fixed, code, facts.function->variable);
    if (has_read_all(reader)) {
        map_put(&reader->code_indexes, code, array_length(reader->codes));
        array_push(reader->codes, facts);
    }
    return facts;
}

static uint64_t code_of(struct py_greenlet_reader *reader, uint64_t frame)
{
    const struct walk_layout *walk = &reader->runtime.layout.walk;
    return memory_word(reader->view.objects, frame + walk->frame_code) &
           ~(uint64_t)walk->reference_tags;
}

/* Reads the frame up to the end of its locals, and gives its caller. */
static uint64_t read_frame(struct py_greenlet_reader *reader, uint64_t frame)
{
    const struct walk_layout *walk = &reader->runtime.layout.walk;
    uint8_t copy[FRAME_READ_MAX];
    uint64_t slots[PY_LOCALS_MAX + 1];
    if (!memory_read(reader->view.objects, frame, copy, walk->frame_read_size))
        return 0;
    uint64_t code = field_word(copy, walk->frame_code) & ~(uint64_t)walk->reference_tags;
    size_t count = facts_of(reader, code).slot_count;
    if (count > 0)
        memory_read(reader->view.objects, frame + walk->frame_locals, slots, count * WORD);
    return field_word(copy, walk->frame_previous);
}

/* Adds to the array. False when the chain is cut. A circle ends with the ration of reads. */
static bool read_chain(struct py_greenlet_reader *reader, const struct greenlet *greenlet,
                       uint64_t **frames)
{
    uint64_t frame = field_word(greenlet->body, reader->layout.top_frame);
    if (frame && reader->runtime.layout.walk.frame_style != FRAMES_ON_HEAP)
        frame = memory_word(reader->view.objects, frame + reader->layout.frame_data);
    for (; frame && has_read_all(reader); frame = read_frame(reader, frame))
        array_push(*frames, frame);
    return !greenlet_module_cuts_chains(&reader->module, &reader->runtime);
}

/* The exceptions that a greenlet is handling form a list, which ends inside its thread's state. */
static uint64_t find_thread_state(struct py_greenlet_reader *reader, uint64_t handler)
{
    for (int left = HANDLERS_MOST; left > 0; left--) {
        uint64_t outer =
            memory_word(reader->view.objects, handler + reader->layout.exception_previous);
        if (!outer)
            break;
        handler = outer;
    }
    size_t low = 0, high = array_length(reader->thread_states);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (reader->thread_states[middle] <= handler)
            low = middle + 1;
        else
            high = middle;
    }
    uint64_t state = low > 0 ? reader->thread_states[low - 1] : 0;
    return handler - state < THREAD_HANDLER_MOST ? state : 0;
}

static uint64_t member_of(const struct py_greenlet_reader *reader, struct memory *memory,
                          uint64_t greenlet, uint16_t member)
{
    return memory_word(memory, memory_word(memory, greenlet + reader->layout.body) + member);
}

/* A switch saves the greenlet that it leaves, restores the other's C stack, moves context_ver,
 * relinks that one's frames, and at last makes it current. So for each value of the counter one
 * greenlet runs, and it looks suspended at first and at the end. No other can be current and look
 * running meanwhile, and at first it has no saved stack. */
static bool is_settled(struct py_greenlet_reader *reader, const struct greenlet *greenlet,
                       uint64_t thread, struct py_greenlet_look *look)
{
    bool is_saved = field_word(greenlet->body, reader->layout.stack_saved);
    if (is_saved && look->is_instant)
        return true;
    uint64_t current = memory_word(reader->view.objects, thread + reader->layout.thread_current);
    look->is_amid_switch =
        member_of(reader, reader->view.objects, current, reader->layout.exception);
    return current != greenlet->address && (is_saved || !look->is_amid_switch);
}

/* A running greenlet has no exception saved, but then its main one has. */
static uint64_t thread_state_of(struct py_greenlet_reader *reader, uint64_t main, uint64_t handler)
{
    const uint64_t *known = map_find(&reader->states_by_main, main);
    if (known)
        return *known;
    handler = handler ?: member_of(reader, reader->view.objects, main, reader->layout.exception);
    uint64_t state = handler ? find_thread_state(reader, handler) : 0;
    /* Through a generator the answer is only as good as this reading. */
    if (state && handler - state < THREAD_HANDLER_MOST && has_read_all(reader))
        map_put(&reader->states_by_main, main, state);
    return state;
}

static char *read_given_name(struct py_greenlet_reader *reader, const struct greenlet *greenlet)
{
    const struct py_runtime *runtime = &reader->runtime;
    struct rationed_memory ration;
    struct py_view view = {rationed_memory_init(&ration, reader->view.objects, ATTRIBUTE_READS),
                           reader->view.fixed, NULL};
    uint64_t name =
        greenlet->dict ? py_attribute_view(runtime, &view, greenlet->address, "name") : 0;
    if (!name || !(py_type_flags(runtime, view.fixed, py_type_of(runtime, view.objects, name)) &
                   PY_TYPE_UNICODE))
        return NULL;
    AUTO_FREE char *text = py_str_read(runtime, reader->view.objects, name, NAME_MOST);
    return text && *text ? TAKE(text) : NULL;
}

static void read_name(struct py_greenlet_reader *reader, const struct greenlet *greenlet,
                      struct py_task *task)
{
    task->name = is_main(reader, greenlet) ? xstrdup("main") : read_given_name(reader, greenlet);
    task->has_default_name = !task->name;
    task->name = task->name ?: xstrdup(type_name(reader, greenlet->type));
    task->mark = hash_bytes(task->name, strlen(task->name));
}

static double read_seconds(struct py_greenlet_reader *reader, uint64_t object)
{
    const struct py_runtime *runtime = &reader->runtime;
    struct py_integer integer;
    double seconds = -1;
    if (text_equal(type_name(reader, py_type_of(runtime, reader->view.objects, object)), "float"))
        memory_read(reader->view.objects, object + runtime->layout.object.payload, &seconds,
                    sizeof(seconds));
    else if (py_integer_view(runtime, &reader->view, object, &integer) && !integer.too_large)
        seconds = integer.negative ? 0 : (double)integer.magnitude;
    return seconds;
}

static void explain_frame(struct py_greenlet_reader *reader, uint64_t frame,
                          struct code_facts facts, struct py_await *awaits)
{
    const struct walk_layout *walk = &reader->runtime.layout.walk;
    uint64_t slot = frame + walk->frame_locals + facts.variable.slot * WORD, value = 0;
    if (facts.variable.exists && !facts.variable.is_in_cell)
        value = memory_word(reader->view.objects, slot) & ~(uint64_t)walk->reference_tags;
    awaits->kind = facts.function->kind;
    if (awaits->kind != AWAIT_TIMER) {
        awaits->object = value;
        return;
    }
    double seconds = value ? read_seconds(reader, value) : -1;
    awaits->kind = seconds == 0 ? AWAIT_TURN : AWAIT_TIMER;
    awaits->delay = seconds > 0 ? seconds : 0;
}

static void explain_wait(struct py_greenlet_reader *reader, struct py_task *task)
{
    array_each(frame, task->frames) {
        struct code_facts facts = facts_of(reader, code_of(reader, *frame));
        if (!facts.function)
            break;
        if (facts.function->kind != AWAIT_NOTHING) {
            explain_frame(reader, *frame, facts, &task->awaits);
            return;
        }
    }
    gevent_waiters_explain(&reader->waiters, &reader->runtime, reader->view.objects, task->address,
                           &task->awaits);
}

static enum py_task_outcome read_active(struct py_greenlet_reader *reader,
                                        const struct greenlet *greenlet, struct py_task *task,
                                        struct py_greenlet_look *look)
{
    const struct greenlet_layout *layout = &reader->layout;
    uint64_t main =
        is_main(reader, greenlet) ? greenlet->address : field_word(greenlet->body, layout->main);
    uint64_t thread = member_of(reader, reader->view.fixed, main, layout->thread);
    uint64_t handler = field_word(greenlet->body, layout->exception);
    task->is_running = !handler;
    if (!thread || (task->is_running && main == greenlet->address))
        return PY_TASK_FINISHED;
    task->thread_state = thread_state_of(reader, main, handler);
    if (!task->thread_state)
        return task->is_running ? PY_TASK_SWITCHING : PY_TASK_UNREADABLE;
    if (!task->is_running && !is_settled(reader, greenlet, thread, look))
        return PY_TASK_SWITCHING;
    read_name(reader, greenlet, task);
    if (task->is_running)
        return PY_TASK_READ;
    task->is_cut = !read_chain(reader, greenlet, &task->frames);
    if (has_read_all(reader))
        explain_wait(reader, task);
    return PY_TASK_READ;
}

enum py_task_outcome py_greenlet_read(struct py_greenlet_reader *reader, struct py_view *view,
                                      uint64_t address, struct py_task *task,
                                      struct py_greenlet_look *look)
{
    begin_reading(reader, view);
    py_task_reset(task, PY_TASK_GREENLET, address);
    struct greenlet greenlet = {0};
    enum py_task_outcome outcome = PY_TASK_FINISHED;
    if (read_greenlet(reader, address, &greenlet) &&
        field_word(greenlet.body, reader->layout.stack_start) &&
        !text_equal(type_name(reader, greenlet.type), BRIDGE_TYPE))
        outcome = read_active(reader, &greenlet, task, look);
    return has_read_all(reader) ? outcome : PY_TASK_UNREADABLE;
}

static void insert_frames(struct py_task *task, size_t index, const uint64_t *frames)
{
    size_t count = array_length(frames), after = array_length(task->frames) - index;
    if (count == 0)
        return;
    array_extend(task->frames, count);
    memmove(task->frames + index + count, task->frames + index, after * WORD);
    memcpy(task->frames + index, frames, count * WORD);
}

bool py_greenlet_join(struct py_greenlet_reader *reader, struct py_view *view, uint64_t address,
                      struct py_task *task, size_t index)
{
    if (!reader->has_layout && py_greenlet_is_imported(reader, view->fixed) &&
        greenlet_module_has_bodies(&reader->module, &reader->runtime, view->fixed))
        measure(reader, view->fixed, address);
    begin_reading(reader, view);
    struct greenlet greenlet;
    AUTO_ARRAY uint64_t *frames = NULL;
    if (!reader->has_layout || !read_greenlet(reader, address, &greenlet) ||
        !read_chain(reader, &greenlet, &frames) || !has_read_all(reader))
        return false;
    insert_frames(task, index, frames);
    return true;
}
