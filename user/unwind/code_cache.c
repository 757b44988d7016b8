#include "unwind/code_cache.h"

#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/util.h"
#include "cpython/walker.h"
#include "proc/copied.h"

#define CACHE_LIMIT (24 * MIB)
/* Until the next trim. One stack can name gigabytes of line tables. */
#define OVERDRAFT_LIMIT (96 * MIB)
/* Processes end and code is freed without a word, so what goes unused for this long is dropped. */
#define SWEEP_INTERVAL (30 * SECOND)
#define BOOKKEEPING_PER_CODE 192
#define RECENT_SLOTS 2048

struct cached_code {
    struct py_code code;
    uint32_t bytes;
    bool is_used; /* since the last sweep */
};

struct recent_code {
    uint64_t identity;
    const struct py_code *code;
};

struct code_cache {
    struct map codes; /* identity -> struct cached_code */
    size_t bytes;
    uint64_t sweep_due;
    struct py_walker *walker;
    struct recent_code recent[RECENT_SLOTS]; /* spares most frames the hash table */
};

struct code_cache *code_cache_create(void)
{
    struct code_cache *cache = xcalloc(1, sizeof(*cache));
    cache->walker = py_walker_create();
    cache->sweep_due = clock_now() + SWEEP_INTERVAL;
    return cache;
}

static void sweep(struct code_cache *cache, bool keep_used)
{
    AUTO(map_free) struct map old = cache->codes;
    cache->codes = (struct map){0};
    for (size_t i = 0; i < map_length(&old); i++) {
        struct cached_code *cached = map_pointer_at(&old, i);
        if (keep_used && cached->is_used) {
            cached->is_used = false;
            map_put_pointer(&cache->codes, old.entries[i].key, cached);
        } else {
            cache->bytes -= cached->bytes;
            py_code_deinit(&cached->code);
            free(cached);
        }
    }
    memset(cache->recent, 0, sizeof(cache->recent));
}

void code_cache_destroy(struct code_cache *cache)
{
    if (!cache)
        return;
    sweep(cache, false);
    py_walker_destroy(cache->walker);
    free(cache);
}

bool code_cache_trim(struct code_cache *cache, uint64_t now)
{
    bool fits = cache->bytes <= CACHE_LIMIT;
    if (fits && now < cache->sweep_due)
        return false;
    sweep(cache, fits);
    cache->sweep_due = now + SWEEP_INTERVAL;
    return true;
}

/* A freed object keeps most of its bytes, but its names may be anything by now. Its reference count
 * is gone: zero, or the allocator's pointer. */
static bool is_referenced(const struct code_source *source, uint64_t address)
{
    uint64_t header[3];
    if (!memory_read(source->live, address, header, sizeof(header)))
        return false;
    if (source->runtime->version.free_threaded)
        return header[1] >> 32 || header[2] >> 2;
    /* The count is the word before the type. From 3.14 its top two bytes are flags. */
    uint64_t count = header[source->runtime->layout.walk.object_type / sizeof(uint64_t) - 1];
    return (uint32_t)count && !(uint16_t)(count >> 32);
}

static uint64_t identify(struct code_cache *cache, const struct code_source *source,
                         uint64_t address)
{
    if (!is_referenced(source, address))
        return 0;
    return py_walker_identify(cache->walker, source->runtime, source->snapshot, source->live,
                              address);
}

static bool read_live(struct code_cache *cache, const struct code_source *source, uint64_t address,
                      uint64_t identity, struct py_code *code)
{
    if (!py_code_read(code, source->runtime, source->live, address))
        return false;
    if (identify(cache, source, address) == identity)
        return true;
    py_code_deinit(code);
    return false;
}

/* The snapshot's own copy is certain, but may lack a long line table. */
static bool read_code(struct code_cache *cache, const struct code_source *source,
                      const struct frame_copy *frame, uint64_t identity, struct py_code *code)
{
    struct copied_memory copied;
    bool carried = py_code_read(code, source->runtime,
                                copied_memory_init(&copied, source->snapshot, NULL), frame->code);
    struct py_code live;
    if ((carried && code->line_table) || !read_live(cache, source, frame->code, identity, &live))
        return carried;
    py_code_deinit(code);
    *code = live;
    return true;
}

static struct cached_code *load(struct code_cache *cache, const struct code_source *source,
                                const struct frame_copy *frame, uint64_t identity)
{
    struct cached_code *cached = map_get_pointer(&cache->codes, identity);
    struct py_code read;
    if (cached || cache->bytes > OVERDRAFT_LIMIT ||
        !read_code(cache, source, frame, identity, &read))
        return cached;
    cached = xcalloc(1, sizeof(*cached));
    cached->code = read;
    cached->bytes = BOOKKEEPING_PER_CODE + strlen(read.name) + strlen(read.qualname) +
                    strlen(read.filename) + read.line_table_size;
    map_put_pointer(&cache->codes, identity, cached);
    cache->bytes += cached->bytes;
    return cached;
}

const struct py_code *code_cache_get(struct code_cache *cache, const struct code_source *source,
                                     const struct frame_copy *frame, uint64_t *identity)
{
    *identity =
        frame->flags & COPY_CODE_UNREAD ? identify(cache, source, frame->code) : frame->identity;
    if (!*identity)
        return NULL;
    struct recent_code *recent = &cache->recent[*identity % RECENT_SLOTS];
    if (recent->identity == *identity)
        return recent->code;
    struct cached_code *cached = load(cache, source, frame, *identity);
    if (!cached)
        return NULL;
    cached->is_used = true;
    *recent = (struct recent_code){*identity, &cached->code};
    return &cached->code;
}
