/* protobuf-c makes an allocation for every message, so it is given an arena. That is faster, and it
 * sets a limit: two bytes of input can become a hundred in memory. */
#include "formats/unpack_pprof.h"

#include "base/array.h"
#include "base/util.h"

#define BLOCK_SIZE (64 * KIB)
#define MAX_MEMORY (1024 * MIB)

static void *allocate(void *context, size_t size)
{
    struct unpacked_pprof *arena = context;
    size = roundup(MAX(size, 1), sizeof(uint64_t));
    arena->used += size;
    if (arena->used > MAX_MEMORY)
        return NULL;
    if (size > arena->room_size) {
        arena->room_size = MAX(size, BLOCK_SIZE);
        arena->room = xrealloc(NULL, arena->room_size);
        array_push(arena->blocks, arena->room);
    }
    arena->room += size;
    arena->room_size -= size;
    return arena->room - size;
}

static void release(UNUSED void *context, UNUSED void *memory)
{
}

bool unpack_pprof(struct unpacked_pprof *unpacked, const char *bytes, size_t size,
                  struct error *err)
{
    ProtobufCAllocator allocator = {allocate, release, unpacked};
    unpacked->message = pprof__profile__unpack(&allocator, size, (const uint8_t *)bytes);
    if (unpacked->used > MAX_MEMORY)
        return error_set(err, "decoding it would take more than the limit of %zu MiB of memory",
                         MAX_MEMORY / MIB);
    return unpacked->message || error_set(err, "it is damaged, or not a pprof or folded file");
}

void unpacked_pprof_deinit(struct unpacked_pprof *unpacked)
{
    array_each(block, unpacked->blocks)
        free(*block);
    array_free(unpacked->blocks);
}
