/* The roots, in the order in which they may take objects: the user's code before libraries, and
 * what lasts before what a thread holds for a moment, so that two looks agree on the paths. */
#include "base/array.h"
#include "base/text.h"
#include "base/util.h"
#include "cpython/task_list.h"
#include "cpython/threads.h"
#include "heap/walk/walk.h"

#define LIST_READS_MOST (1 << 24)
#define THREAD_WORDS_AFTER_CONTEXT 8
#define MODULE_STATE_MOST 65536

enum frame_choice {
    FRAMES_TO_RESERVE,
    FRAMES_OWN,
    FRAMES_PLAIN,
    FRAMES_ALL, /* generators' too, and value stacks */
};

static struct edge root_named(struct heap_walk *walk, const char *name)
{
    step_id step = trie_step(&walk->trie, STEP_ROOT, "%s", name);
    return (struct edge){.path = trie_child(&walk->trie, PATH_TOP, step, 0)};
}

/* Gives an array of their dicts. Since they are counted first, no path leads through an import. */
static struct walked_object *claim_modules(struct heap_walk *walk)
{
    struct walked_object *dicts = NULL;
    array_each(module, walk->modules) {
        struct walked_object holder = {0};
        walk_claim(walk, (struct edge){module->address, module->path, 0, 0}, &holder);
        struct edge edge = {module->dict, module->path, EDGE_DICT | EDGE_GLOBALS, 0};
        if (!walk_claim(walk, edge, &holder))
            holder.type = NULL;
        array_push(dicts, holder);
    }
    return dicts;
}

/* An import moves a module to the end of sys.modules as it finishes, so one that defines a name
 * comes before those that import it. Only __main__ never moves. */
static void follow_modules(struct heap_walk *walk, const struct walked_object *dicts,
                           enum file_home home)
{
    for (int is_main = 0; is_main < 2; is_main++) {
        for (size_t i = 0; i < array_length(walk->modules); i++) {
            const struct walked_module *module = &walk->modules[i];
            if (module->home == home && text_equal(module->name, "__main__") == is_main &&
                dicts[i].type)
                walk_resume(walk, &dicts[i]);
        }
    }
}

static struct py_thread *list_threads(struct heap_walk *walk)
{
    bool whole;
    return py_threads_list(walk->runtime, &walk->bulk->memory, &whole);
}

static void follow_frames(struct heap_walk *walk, uint64_t state, enum frame_choice choice)
{
    struct edge root = root_named(walk, "<thread>");
    AUTO_ARRAY uint64_t *frames = frames_of_thread(walk, state);
    array_each(frame, frames) {
        const struct walked_code *code = frame_code(walk, *frame);
        if (!code || (code->is_generator && choice != FRAMES_ALL))
            continue;
        if (choice == FRAMES_TO_RESERVE)
            walk_reserve(walk, *frame);
        else if (choice != FRAMES_OWN || code->is_own)
            frame_follow_running(walk, &root, *frame);
        if (choice == FRAMES_ALL)
            frame_guess_stack(walk, &root, *frame);
    }
}

static void follow_threads(struct heap_walk *walk, enum frame_choice choice)
{
    AUTO_ARRAY struct py_thread *threads = list_threads(walk);
    for (size_t i = array_length(threads); i-- > 0;)
        follow_frames(walk, threads[i].state, choice);
    walk_settle(walk);
}

/* Their contexts, their thread-locals, and the exceptions that they handle. */
static void follow_thread_states(struct heap_walk *walk)
{
    struct edge root = root_named(walk, "<thread>");
    AUTO_ARRAY struct py_thread *threads = list_threads(walk);
    array_each(thread, threads)
        edges_guess(walk, &root, thread->state,
                    walk->layout->walk.thread_context / WORD + THREAD_WORDS_AFTER_CONTEXT,
                    EDGE_UNNAMED);
    walk_settle(walk);
}

static void follow_tasks_of(struct heap_walk *walk, uint64_t interpreter,
                            const struct py_thread *threads)
{
    struct rationed_memory ration;
    struct memory *memory = rationed_memory_init(&ration, &walk->bulk->memory, LIST_READS_MOST);
    struct py_asyncio asyncio = {0};
    struct error ignored; /* they are then reached through their loop */
    if (py_asyncio_find(&asyncio, walk->runtime, memory, interpreter, &ignored) != PY_ASYNCIO_FOUND)
        return;
    AUTO_ARRAY uint64_t *states = NULL;
    array_each(thread, threads)
        if (thread->interpreter == interpreter)
            array_push(states, thread->state);
    AUTO(page_cache_destroyp) struct page_cache *pages = page_cache_create();
    struct py_task_lister lister = {walk->runtime, &asyncio, memory, pages, .tasks = NULL};
    py_tasks_list(&lister, states);
    struct edge root = root_named(walk, "<task>");
    array_each(task, lister.tasks)
        walk_follow(walk, &root, 0, *task, 0);
    array_free(lister.tasks);
    walk_spend(walk, LIST_READS_MOST - ration.reads_left);
}

static void follow_tasks(struct heap_walk *walk)
{
    AUTO_ARRAY struct py_thread *threads = list_threads(walk);
    for (size_t i = 0; i < array_length(threads) && !walk->is_stopped; i++)
        if (i == 0 || threads[i].interpreter != threads[i - 1].interpreter)
            follow_tasks_of(walk, threads[i].interpreter, threads);
    walk_settle(walk);
}

/* Every logger leads to all others, through the manager. That would charge them to whichever
 * library was the first to have one. */
static void follow_loggers(struct heap_walk *walk)
{
    const struct walked_module *logging = module_named(walk, "logging");
    uint64_t class = logging ? names_find(walk, logging->dict, "Logger") : 0;
    if (!class || !walk_type(walk, class))
        return;
    uint64_t dict = walk_word(walk, class + walk->places.type_dict);
    step_id step = trie_step(&walk->trie, STEP_ATTRIBUTE, ".Logger");
    struct edge from = {.path = trie_child(&walk->trie, logging->path, step, 0)};
    walk_follow(walk, &from, trie_step(&walk->trie, STEP_ATTRIBUTE, ".manager"),
                names_find(walk, dict, "manager"), EDGE_OWNING);
}

static void walk_libraries(struct heap_walk *walk, const struct walked_object *dicts)
{
    static const enum file_home HOMES[] = {HOME_INSTALLED, HOME_LIBRARY, HOME_STANDARD, HOME_NONE};
    follow_loggers(walk);
    for (size_t i = 0; i < COUNT_OF(HOMES); i++) {
        follow_modules(walk, dicts, HOMES[i]);
        if (i > 0)
            continue;
        /* The application itself may be installed. */
        array_each(holder, walk->pass.held_back)
            walk_resume(walk, holder);
    }
    walk_settle(walk);
}

static void walk_late_classes(struct heap_walk *walk)
{
    walk->pass.takes_classes = true;
    array_each(edge, walk->pass.late) {
        walk_type(walk, edge->object)->is_awaited = false;
        walk_push(walk, *edge);
    }
    walk_settle(walk);
}

static void follow_module_states(struct heap_walk *walk)
{
    const struct py_heap_layout *at = &walk->places;
    step_id step = trie_step(&walk->trie, STEP_INTERNAL, ".<state>");
    array_each(module, walk->modules) {
        uint64_t state = walk_word(walk, module->address + at->module_state);
        uint64_t sized = at->module_definition == FIELD_ABSENT
                             ? module->address
                             : walk_word(walk, module->address + at->module_definition);
        uint64_t size = state ? walk_word(walk, sized + at->module_state_size) : 0;
        struct edge from = {.path = trie_child(&walk->trie, module->path, step, 0)};
        if (size <= MODULE_STATE_MOST)
            edges_guess(walk, &from, state, size / WORD, EDGE_UNNAMED);
        from.path = module->path;
        edges_guess(walk, &from, module->address + at->module_dict, 5, EDGE_PART); /* its name */
    }
    walk_settle(walk);
}

void roots_walk(struct heap_walk *walk)
{
    pace_refresh(walk);
    AUTO_ARRAY struct walked_object *dicts = claim_modules(walk);
    if (walk->layout->walk.frame_style == FRAMES_ON_HEAP)
        follow_threads(walk, FRAMES_TO_RESERVE);
    walk->pass.is_in_own_code = true;
    follow_modules(walk, dicts, HOME_OUTSIDE);
    walk_settle(walk);
    follow_threads(walk, FRAMES_OWN);
    follow_tasks(walk);
    walk->pass.is_in_own_code = false;
    walk_libraries(walk, dicts);
    follow_threads(walk, FRAMES_PLAIN);
    walk_late_classes(walk);
    walk->pass.is_guessing = true;
    follow_thread_states(walk);
    follow_threads(walk, FRAMES_ALL);
    follow_module_states(walk);
    statics_follow(walk);
    walk_recover(walk);
}
