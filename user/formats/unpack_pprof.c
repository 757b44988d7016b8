/* protobuf-c makes an allocation for every message, so it is given an arena. That is faster, and it
 * sets a limit: two bytes of input can become a hundred in memory. Samples are most of a file, and
 * nothing refers to them, so they are decoded one at a time. */
#include "formats/unpack_pprof.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/util.h"
#include "formats/input.h"
#include "formats/wire.h"

#define SAMPLE_ARENA_SIZE (32 * KIB)
#define MAX_MEMORY (1024 * MIB)
#define SAMPLE_FIELD 2

static void *allocate(void *context, size_t size)
{
    struct arena *arena = context;
    if (arena->used + size <= MAX_MEMORY)
        return arena_allocate(arena, size);
    arena->used += size; /* so that `unpack` can tell why it failed */
    return NULL;
}

static void release(UNUSED void *context, UNUSED void *memory)
{
}

static const void *unpack(const ProtobufCMessageDescriptor *type, struct arena *arena,
                          struct cursor bytes, struct error *err)
{
    ProtobufCAllocator allocator = {allocate, release, arena};
    void *message = protobuf_c_message_unpack(type, &allocator, cursor_left(&bytes), bytes.at);
    if (!message && arena->used > MAX_MEMORY)
        error_set(err, "decoding it would take more than the limit of %zu MiB of memory",
                  MAX_MEMORY / MIB);
    else if (!message)
        input_refuse(err);
    return message;
}

bool unpack_pprof(struct unpacked_pprof *unpacked, const char *bytes, size_t size,
                  struct error *err)
{
    unpacked->unread = cursor_over(bytes, size);
    AUTO_FREE uint8_t *others = xrealloc(NULL, size + 1);
    uint8_t *end = others;
    struct cursor rest = unpacked->unread;
    for (struct wire_field field; wire_next(&rest, &field);) {
        if (wire_is_bytes(&field, SAMPLE_FIELD))
            unpacked->samples_left++;
        else
            end = mempcpy(end, field.whole.at, cursor_left(&field.whole));
    }
    if (rest.failed)
        return input_refuse(err);
    unpacked->message = unpack(&pprof__profile__descriptor, &unpacked->message_arena,
                               cursor_over(others, end - others), err);
    return unpacked->message;
}

const Pprof__Sample *unpack_pprof_sample(struct unpacked_pprof *unpacked, struct error *err)
{
    struct wire_field field = {0};
    while (wire_next(&unpacked->unread, &field) && !wire_is_bytes(&field, SAMPLE_FIELD))
        continue;
    unpacked->samples_left--;
    if (unpacked->sample_arena.used > SAMPLE_ARENA_SIZE)
        arena_free(&unpacked->sample_arena);
    return unpack(&pprof__sample__descriptor, &unpacked->sample_arena, field.content, err);
}

void unpacked_pprof_deinit(struct unpacked_pprof *unpacked)
{
    arena_free(&unpacked->message_arena);
    arena_free(&unpacked->sample_arena);
}
