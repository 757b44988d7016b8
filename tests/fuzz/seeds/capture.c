/* capture HARNESS PID: writes a seed, made of what the harness reads of a sleeping interpreter. */
#include "fuzz/capture.h"

#include "base/array.h"
#include "base/log.h"
#include "base/map.h"
#include "base/text.h"
#include "base/util.h"
#include "cpython/threads.h"
#include "cpython/walker.h"
#include "proc/thread.h"
#include "unwind/stack.h"

#define WORD sizeof(uint64_t)
#define BULK_SIZE (2 * KIB)
#define GAP_BRIDGED (3 * WORD)

struct spy {
    struct memory memory;
    struct memory *live;
    struct map words;  /* the addresses of those that were read */
    bool takes_tables; /* large reads too, unless they are of whole pages */
};

/* Reading in bulk only saves time, and would bring in much that is never looked at. */
static bool read_and_note(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct spy *spy = CONTAINER_OF(memory, struct spy, memory);
    bool is_table = spy->takes_tables && address % (4 * KIB) != 0;
    errno = EFAULT;
    if ((size >= BULK_SIZE && !is_table) || !memory_read(spy->live, address, buffer, size))
        return false;
    for (uint64_t word = address - address % WORD; word < address + size; word += WORD)
        map_put(&spy->words, word, 0);
    return true;
}

static int compare_addresses(const void *a, const void *b)
{
    const uint64_t *left = a, *right = b;
    return (*left > *right) - (*left < *right);
}

static void put_range(uint8_t **out, struct copied_range range, const void *bytes)
{
    memcpy(array_extend(*out, sizeof(range)), &range, sizeof(range));
    uint8_t *room = array_extend(*out, roundup(range.size, WORD));
    memcpy(memset(room, 0, roundup(range.size, WORD)), bytes, range.size);
}

static void put_memory(uint8_t **out, struct memory *live, struct copied_range range)
{
    AUTO_FREE void *bytes = xcalloc(range.size, 1);
    memory_read(live, range.address, bytes, range.size);
    put_range(out, range, bytes);
}

static void put_what_was_read(uint8_t **out, const struct spy *spy)
{
    AUTO_ARRAY uint64_t *words = NULL;
    for (size_t i = 0; i < map_length(&spy->words); i++)
        array_push(words, spy->words.entries[i].key);
    array_sort(words, compare_addresses);
    for (size_t first = 0, i = 0; i < array_length(words); i++) {
        if (i + 1 < array_length(words) && words[i + 1] - words[i] <= GAP_BRIDGED)
            continue;
        uint32_t size = words[i] + WORD - words[first];
        put_memory(out, spy->live, (struct copied_range){words[first], size, RANGE_OBJECTS});
        first = i + 1;
    }
}

static void put_native_ranges(uint8_t **out, struct memory *live, struct user_registers registers)
{
    static const uint64_t addresses[] = {0xffffffff81000010, 0xffffffff81001010,
                                         0xffffffff81002010};
    static const char names[] = "[<0>] pipe_read+0x2a/0x440\n[<0>] poll+0x1/0x2 [fuse]\n";
    put_range(out, (struct copied_range){0, sizeof(registers), RANGE_REGISTERS}, &registers);
    put_memory(out, live, (struct copied_range){registers.value[REGISTER_SP], 128, RANGE_STACK});
    put_range(out, (struct copied_range){0, sizeof(addresses), RANGE_KERNEL}, addresses);
    put_range(out, (struct copied_range){0, sizeof(names), RANGE_KERNEL_TEXT}, names);
}

/* Of the main thread. It carries its code objects, as one from BPF does. Writes all but the
 * ranges, which it leaves in `out`. */
static void put_snapshot(uint8_t **out, const struct py_runtime *runtime, struct spy *spy,
                         pid_t pid)
{
    static struct py_stack stack;
    bool whole;
    AUTO_ARRAY struct py_thread *threads = py_threads_list(runtime, spy->live, &whole);
    AUTO(py_walker_destroyp) struct py_walker *walker = py_walker_create();
    AUTO(code_cache_destroyp) struct code_cache *cache = code_cache_create();
    struct py_subject subject = {runtime, .state = threads ? array_last(threads).state : 0};
    struct snapshot *snapshot = py_walker_take(walker, &subject, spy->live, NULL);
    py_stack_unwind(&stack, cache, &(struct code_context){runtime, snapshot, &spy->memory});
    struct blocked_thread blocked;
    thread_locate(pid, pid, &blocked);
    snapshot->call = blocked.call;
    snapshot->activity = ACTIVITY_ASLEEP;
    put_native_ranges(out, spy->live, blocked.registers);
    put_what_was_read(out, spy);
    size_t without_ranges = snapshot->size;
    snapshot->size += array_length(*out);
    fwrite(snapshot, 1, without_ranges, stdout);
}

static void write_header(const struct py_runtime *runtime)
{
    const struct py_version *version = &runtime->version;
    struct capture_header header = {
        version->major,
        version->minor,
        version->free_threaded,
        version->debug,
        runtime->unicode_width == 4,
        .size = sizeof(header),
        .roots = runtime->roots,
        .address = runtime->address,
    };
    memcpy(header.gil_statics, runtime->gil_statics, sizeof(header.gil_statics));
    fwrite(&header, sizeof(header), 1, stdout);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    struct live_space live;
    live_space_init(&live, (pid_t)strtol(argv[2], NULL, 10));
    AUTO(binary_cache_destroyp) struct binary_cache *binaries = binary_cache_create();
    struct py_runtime runtime;
    struct error err;
    if (py_runtime_find(&runtime, &live.space, binaries, NULL, &err) != PY_FOUND) {
        log_error(&err);
        return 1;
    }
    write_header(&runtime);
    struct spy spy = {{read_and_note}, live.space.memory, {0}, text_equal(argv[1], "tasks")};
    AUTO_ARRAY uint8_t *out = NULL;
    if (text_equal(argv[1], "snapshots")) {
        put_snapshot(&out, &runtime, &spy, live.space.pid);
    } else if (text_equal(argv[1], "tasks") || text_equal(argv[1], "greenlets")) {
        (text_equal(argv[1], "tasks") ? explore_tasks : explore_greenlets)(&runtime, &spy.memory);
        put_what_was_read(&out, &spy);
    } else {
        (text_equal(argv[1], "frames") ? explore_frames : explore_values)(&runtime, &spy.memory);
        put_what_was_read(&out, &spy);
    }
    fwrite(out, 1, array_length(out), stdout);
    map_free(&spy.words);
    space_deinit(&live.space);
    return 0;
}
