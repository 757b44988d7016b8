/* A heap with greenlets: the search, their layout, their chains and what they wait for. */
#include "base/array.h"
#include "base/util.h"
#include "cpython/environment.h"
#include "cpython/greenlet.h"
#include "cpython/object.h"
#include "fuzz/capture.h"
#include "fuzz/fuzz.h"

#define KEPT_MOST 16
#define READS_MOST 60000 /* the readers allow far more, which would only slow the search */
#define PAGE 4096
#define POOL (4 * PAGE)
#define HEADER_SIZE 32

/* A seed has too little of the heap for a search, which reads whole pools. So those reads give the
 * headers of the objects that seeds/switcher.py names, and zeros for the rest. */
struct sparse_heap {
    struct memory memory;
    struct memory *source;
    struct py_item *kept; /* array */
};

static bool sparse_read(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    const struct sparse_heap *heap = CONTAINER_OF(memory, struct sparse_heap, memory);
    if (address % PAGE || size <= PAGE)
        return memory_read(heap->source, address, buffer, size);
    memset(buffer, 0, size);
    array_each(item, heap->kept) {
        if (item->value - address <= size - HEADER_SIZE)
            memory_read(heap->source, item->value, (char *)buffer + (item->value - address),
                        HEADER_SIZE);
    }
    return true;
}

static void read_each(struct py_greenlet_reader *reader, struct memory *memory,
                      const uint64_t *greenlets)
{
    struct py_view view = {memory, memory, NULL};
    AUTO(py_task_deinit) struct py_task task = {0};
    array_each(greenlet, greenlets) {
        if (py_greenlet_read(reader, &view, *greenlet, &task, &(struct py_greenlet_look){0}) !=
            PY_TASK_READ)
            continue;
        expect_clean(task.name);
        expect(task.thread_state && task.awaits.kind < AWAIT_KIND_COUNT && task.awaits.delay >= 0);
        size_t depth = array_length(task.frames);
        expect(!task.is_running || depth == 0);
        if (py_greenlet_join(reader, &view, greenlets[0], &task, depth / 2))
            expect(array_length(task.frames) >= depth);
    }
}

void explore_greenlets(struct py_runtime *runtime, struct memory *memory)
{
    struct rationed_memory ration;
    memory = rationed_memory_init(&ration, memory, READS_MOST);
    uint64_t main = py_module_find(runtime, memory, "__main__");
    AUTO_ARRAY struct py_item *kept =
        py_dict_items(runtime, memory, py_attribute_get(runtime, memory, main, "KEPT"), KEPT_MOST);
    AUTO_ARRAY struct mapping *mappings = NULL;
    array_each(item, kept) {
        uint64_t start = item->value - item->value % POOL;
        array_push(mappings, (struct mapping){start, start + POOL, .writable = true});
    }
    struct sparse_heap heap = {{sparse_read}, memory, kept};
    AUTO(py_greenlet_reader_destroyp)
    struct py_greenlet_reader *reader = py_greenlet_reader_create(runtime);
    AUTO_ARRAY uint64_t *greenlets = NULL;
    struct error err = {0};
    py_greenlets_are_likely(runtime, memory);
    if (py_greenlet_is_imported(reader, memory) &&
        !py_greenlets_list(reader, &heap.memory, mappings, 0, &greenlets, &err))
        expect_cause(&err);
    read_each(reader, memory, greenlets);
}

void fuzz_greenlets(const uint8_t *data, size_t size)
{
    AUTO(capture_close) struct capture capture = {0};
    if (capture_open(&capture, data, size))
        explore_greenlets(&capture.runtime, capture_memory(&capture));
}
