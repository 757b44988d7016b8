/* Walks the lists of interpreters and thread states, and asks the threading module for names. */
#include "cpython/threads.h"

#include "base/array.h"
#include "base/text.h"
#include "base/util.h"
#include "cpython/object.h"
#include "proc/page_cache.h"

#define INTERPRETERS_MAX 4096
#define THREADS_MAX (1 << 17)

#define NAMED_THREADS_MAX (1 << 17)
#define THREAD_NAME_MAX 256
/* The search pays its way: each name that it finds allows more reads. */
#define FIRST_READS (1 << 18)
#define READS_PER_NAME 256

/* pthread_t points at the C library's record of the thread. This is where the id is in glibc's, in
 * musl's, and in that of musl before 1.2.2. */
#if defined(__x86_64__)
static const int32_t TID_OFFSETS[] = {720, 48, 56};
#else
static const int32_t TID_OFFSETS[] = {208, 32, 56};
#endif
/* So many different ids at one of those settle it. */
#define WITNESSES_MAX 16

/* False at a cycle or past the limit. */
static bool visit(struct map *seen, uint64_t address, size_t limit)
{
    if (map_find(seen, address) || map_length(seen) >= limit)
        return false;
    map_put(seen, address, 0);
    return true;
}

uint64_t *py_interpreters_list(const struct py_runtime *runtime, struct memory *memory, bool *whole)
{
    AUTO(map_free) struct map seen = {0};
    uint64_t *interpreters = NULL;
    uint64_t link = runtime->roots.interpreters;
    uint64_t next = 0;
    while ((*whole = memory_read(memory, link, &next, sizeof(next))) && next) {
        if (!(*whole = visit(&seen, next, INTERPRETERS_MAX)))
            break;
        array_push(interpreters, next);
        link = next + runtime->layout.walk.interp_next;
    }
    return interpreters;
}

static bool list_states(const struct py_layout *layout, struct memory *memory,
                        struct py_thread thread, struct map *seen, struct py_thread **threads)
{
    const struct walk_layout *walk = &layout->walk;
    if (!memory_read(memory, thread.interpreter + walk->interp_threads, &thread.state,
                     sizeof(thread.state)))
        return false;
    while (thread.state) {
        uint8_t state[THREAD_READ_MAX];
        if (!visit(seen, thread.state, THREADS_MAX) ||
            !memory_read(memory, thread.state, state, walk->thread_read_size) ||
            field_word(state, walk->thread_interp) != thread.interpreter)
            return false;
        thread.ident = field_word(state, walk->thread_id);
        array_push(*threads, thread);
        thread.state = field_word(state, walk->thread_next);
    }
    return true;
}

struct py_thread *py_threads_list(const struct py_runtime *runtime, struct memory *memory,
                                  bool *whole)
{
    const struct py_layout *layout = &runtime->layout;
    AUTO_ARRAY uint64_t *interpreters = py_interpreters_list(runtime, memory, whole);
    AUTO(map_free) struct map seen = {0};
    struct py_thread *threads = NULL;
    for (size_t i = 0; i < array_length(interpreters); i++) {
        struct py_thread thread = {.interpreter = interpreters[i]};
        if (layout->interp.id == FIELD_ABSENT)
            thread.interpreter_id = array_length(interpreters) - 1 - i;
        else
            thread.interpreter_id = memory_word(memory, thread.interpreter + layout->interp.id);
        *whole &= list_states(layout, memory, thread, &seen, &threads);
    }
    return threads;
}

static pid_t read_tid(struct memory *memory, uint64_t record, int32_t offset,
                      const struct map *tids)
{
    pid_t tid;
    return memory_read(memory, record + offset, &tid, sizeof(tid)) && map_find(tids, tid) ? tid : 0;
}

/* In a container the ids are small numbers that flags and counters also hold, so the offset that
 * gives the most different ones wins. */
static int32_t locate_tid(const struct py_thread *threads, struct memory *memory,
                          const struct map *tids)
{
    int32_t best = 0;
    size_t most = 0;
    for (size_t i = 0; i < COUNT_OF(TID_OFFSETS); i++) {
        AUTO(map_free) struct map found = {0};
        for (size_t j = 0; j < array_length(threads) && map_length(&found) < WITNESSES_MAX; j++) {
            pid_t tid = read_tid(memory, threads[j].ident, TID_OFFSETS[i], tids);
            if (tid)
                map_put(&found, tid, 0);
        }
        if (map_length(&found) > most) {
            most = map_length(&found);
            best = TID_OFFSETS[i];
        }
        if (most == WITNESSES_MAX)
            break;
    }
    return best;
}

void py_threads_find_tids(struct py_thread *threads, struct memory *memory,
                          const struct py_os_thread *os_threads, int32_t *hint)
{
    AUTO(map_free) struct map tids = {0}; /* by inner_tid */
    array_each(os_thread, os_threads) {
        if (os_thread->inner_tid > 0)
            map_put(&tids, os_thread->inner_tid, os_thread->tid);
    }
    if (*hint == 0)
        *hint = locate_tid(threads, memory, &tids);
    array_each(thread, threads) {
        thread->inner_tid = *hint ? read_tid(memory, thread->ident, *hint, &tids) : 0;
        thread->tid = thread->inner_tid ? (pid_t)*map_find(&tids, thread->inner_tid) : 0;
    }
}

pid_t py_thread_glibc_id(struct memory *memory, uint64_t ident)
{
    pid_t tid;
    return ident && memory_read(memory, ident + TID_OFFSETS[0], &tid, sizeof(tid)) ? tid : 0;
}

void py_threads_add_blanks(struct py_thread **threads, const struct py_os_thread *os_threads)
{
    AUTO(map_free) struct map taken = {0};
    array_each(thread, *threads)
        map_put(&taken, thread->tid, 0);
    for (size_t i = array_length(os_threads); i-- > 0;) {
        struct py_thread blank = {.tid = os_threads[i].tid, .inner_tid = os_threads[i].inner_tid};
        if (!map_find(&taken, blank.tid))
            array_push(*threads, blank);
    }
}

static char *read_name(const struct py_runtime *runtime, struct memory *memory, uint64_t thread)
{
    const char *attribute = runtime->version.major == 2 ? "_Thread__name" : "_name";
    uint64_t object = py_attribute_get(runtime, memory, thread, attribute);
    return object ? py_str_read(runtime, memory, object, THREAD_NAME_MAX) : NULL;
}

bool py_ident_is_greenlet(const struct py_runtime *runtime, struct memory *memory, uint64_t ident)
{
    uint64_t metatype = py_type_of(runtime, memory, py_type_of(runtime, memory, ident));
    return py_type_flags(runtime, memory, metatype) & PY_TYPE_METATYPE;
}

/* `main` is threading._main_thread, which 2.7 lacks. */
static bool is_main_thread(const struct py_runtime *runtime, struct memory *memory, uint64_t thread,
                           uint64_t main)
{
    if (runtime->version.major > 2)
        return thread == main;
    AUTO_FREE char *type = py_type_name(runtime, memory, py_type_of(runtime, memory, thread));
    return type && text_equal(type, "_MainThread");
}

/* The thread that started the interpreter, or that survived a fork; 0 when there is no telling. */
static uint64_t oldest_ident(const struct py_layout *layout, struct memory *memory,
                             uint64_t interpreter)
{
    AUTO(map_free) struct map seen = {0};
    AUTO_ARRAY struct py_thread *threads = NULL;
    bool whole = list_states(layout, memory, (struct py_thread){.interpreter = interpreter}, &seen,
                             &threads);
    return whole && threads ? array_last(threads).ident : 0;
}

static void read_names_of(struct map *names, const struct py_runtime *runtime,
                          struct rationed_memory *ration, uint64_t interpreter)
{
    struct memory *memory = &ration->memory;
    uint64_t modules = memory_word(memory, interpreter + runtime->layout.interp.modules);
    uint64_t threading = py_dict_get(runtime, memory, modules, "threading");
    uint64_t active = py_attribute_get(runtime, memory, threading, "_active");
    uint64_t main = py_attribute_get(runtime, memory, threading, "_main_thread");
    AUTO_ARRAY struct py_item *items = py_dict_items(runtime, memory, active, NAMED_THREADS_MAX);
    array_each(item, items) {
        struct py_integer key;
        if (!py_integer_read(runtime, memory, item->key, &key) || key.too_large)
            continue;
        uint64_t ident = key.magnitude;
        /* Other threads that have such an ident are only greenlets. */
        if (is_main_thread(runtime, memory, item->value, main) &&
            py_ident_is_greenlet(runtime, memory, ident))
            ident = oldest_ident(&runtime->layout, memory, interpreter) ?: ident;
        char *name = map_find(names, ident) ? NULL : read_name(runtime, memory, item->value);
        if (!name)
            continue;
        map_put_pointer(names, ident, name);
        if (map_length(names) < NAMED_THREADS_MAX)
            ration->reads_left += READS_PER_NAME;
    }
}

void py_thread_names_read(struct map *names, const struct py_runtime *runtime,
                          struct memory *memory)
{
    AUTO(page_cache_destroyp) struct page_cache *cache = page_cache_create();
    memory = page_cache_reset(cache, memory);
    bool whole;
    AUTO_ARRAY uint64_t *interpreters = py_interpreters_list(runtime, memory, &whole);
    struct rationed_memory ration;
    rationed_memory_init(&ration, memory, FIRST_READS);
    /* The oldest first: another interpreter calls whichever thread entered it "MainThread". */
    while (array_length(interpreters) > 0)
        read_names_of(names, runtime, &ration, array_pop(interpreters));
}

void py_thread_names_free(struct map *names)
{
    map_free_with(names, free);
}
