#include "cpython/code_cache.h"

#include <string.h>

#include "base/alloc.h"
#include "base/map.h"
#include "base/util.h"
#include "cpython/walker.h"
#include "proc/copied.h"

#define CACHE_LIMIT (24 * MIB)
#define BOOKKEEPING_PER_CODE 192
#define RECENT_SLOTS 2048

struct recent_code {
    uint64_t identity;
    const struct py_code *code;
};

struct code_cache {
    struct map codes; /* identity -> struct py_code */
    size_t bytes;
    struct py_walker *walker;
    struct recent_code recent[RECENT_SLOTS]; /* spares most frames the hash table */
};

struct code_cache *code_cache_create(void)
{
    struct code_cache *cache = xcalloc(1, sizeof(*cache));
    cache->walker = py_walker_create();
    return cache;
}

static void empty(struct code_cache *cache)
{
    for (size_t i = 0; i < map_length(&cache->codes); i++) {
        AUTO_FREE struct py_code *code = map_pointer_at(&cache->codes, i);
        py_code_deinit(code);
    }
    map_free(&cache->codes);
    memset(cache->recent, 0, sizeof(cache->recent));
    cache->bytes = 0;
}

void code_cache_destroy(struct code_cache *cache)
{
    if (!cache)
        return;
    empty(cache);
    py_walker_destroy(cache->walker);
    free(cache);
}

bool code_cache_trim(struct code_cache *cache)
{
    if (cache->bytes <= CACHE_LIMIT)
        return false;
    empty(cache);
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

static const struct py_code *load(struct code_cache *cache, const struct code_source *source,
                                  const struct frame_copy *frame, uint64_t identity)
{
    struct py_code *code = map_get_pointer(&cache->codes, identity);
    struct py_code read;
    if (code || !read_code(cache, source, frame, identity, &read))
        return code;
    code = xmemdup(&read, sizeof(read));
    map_put_pointer(&cache->codes, identity, code);
    cache->bytes += BOOKKEEPING_PER_CODE + strlen(read.name) + strlen(read.qualname) +
                    strlen(read.filename) + read.line_table_size;
    return code;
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
    const struct py_code *code = load(cache, source, frame, *identity);
    if (code)
        *recent = (struct recent_code){*identity, code};
    return code;
}
