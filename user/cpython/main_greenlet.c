#include "cpython/main_greenlet.h"

#include "cpython/environment.h"
#include "proc/page_cache.h"
#include "snapshot.h"

/* 0 unless it is suspended all the while. */
static uint64_t find_root(const struct py_main_greenlet *main, const struct walk_layout *walk,
                          struct memory *memory)
{
    uint64_t top = memory_word(memory, main->body + main->layout.top_frame), root = 0;
    uint64_t frame = top ? memory_word(memory, top + main->layout.frame_data) : 0;
    for (int left = SNAPSHOT_MAX_FRAMES; frame && left > 0; left--) {
        uint8_t owner;
        if (!memory_read(memory, frame + walk->frame_owner, &owner, sizeof(owner)))
            return 0;
        root = owner == OWNER_THREAD ? frame : root;
        frame = memory_word(memory, frame + walk->frame_previous);
    }
    return !frame && memory_word(memory, main->body + main->layout.top_frame) == top ? root : 0;
}

static uint64_t find_greenlet_type(const struct py_runtime *runtime, struct memory *memory)
{
    AUTO(page_cache_destroyp) struct page_cache *cache = page_cache_create();
    struct rationed_memory ration;
    memory = rationed_memory_init(&ration, page_cache_reset(cache, memory), MODULE_READS_MOST);
    struct greenlet_module module = greenlet_module_find(runtime, memory);
    return greenlet_module_has_bodies(&module, runtime, memory) ? module.type : 0;
}

struct py_main_greenlet py_main_greenlet_find(const struct py_runtime *runtime,
                                              struct memory *memory, uint64_t frame)
{
    const struct walk_layout *walk = &runtime->layout.walk;
    uint64_t self =
        memory_word(memory, frame + walk->frame_locals) & ~(uint64_t)walk->reference_tags;
    uint64_t type = find_greenlet_type(runtime, memory);
    struct py_main_greenlet main = {0};
    if (!type || !greenlet_layout_measure(&main.layout, runtime, memory, type, self))
        return (struct py_main_greenlet){0};
    uint64_t own_body = memory_word(memory, self + main.layout.body);
    uint64_t object = memory_word(memory, own_body + main.layout.main);
    main.body = memory_word(memory, object + main.layout.body);
    if (main.body && walk->frame_style != FRAMES_ON_HEAP)
        main.root = find_root(&main, walk, memory);
    return main;
}

/* Only a suspended greenlet has the thread's exc_info. */
bool py_main_greenlet_is_running(const struct py_main_greenlet *main, struct memory *memory)
{
    uint64_t exception;
    return main->body &&
           memory_read(memory, main->body + main->layout.exception, &exception,
                       sizeof(exception)) &&
           !exception;
}
