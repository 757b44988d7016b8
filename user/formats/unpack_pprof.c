/* protobuf-c makes an allocation for every message, so it is given an arena. That is faster, and it
 * sets a limit: two bytes of input can become a hundred in memory. Samples are most of a file, and
 * nothing refers to them, so they are decoded one at a time. */
#include "formats/unpack_pprof.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/util.h"
#include "formats/input.h"

#define SAMPLE_ARENA_SIZE (32 * KIB)
#define MAX_MEMORY (1024 * MIB)
#define SAMPLE_TAG (2 << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)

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

/* Steps over one field of the profile, and says whether it was a sample. */
static bool take_field(struct cursor *bytes, struct cursor *content)
{
    uint64_t tag = cursor_varint(bytes), size = 0;
    switch (tag & 7) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
        cursor_varint(bytes);
        break;
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
        size = cursor_varint(bytes);
        break;
    case PROTOBUF_C_WIRE_TYPE_64BIT:
        size = sizeof(uint64_t);
        break;
    case PROTOBUF_C_WIRE_TYPE_32BIT:
        size = sizeof(uint32_t);
        break;
    default:
        bytes->failed = true;
    }
    const void *start = cursor_take(bytes, size);
    *content = cursor_over(start, start ? size : 0);
    return tag == SAMPLE_TAG;
}

bool unpack_pprof(struct unpacked_pprof *unpacked, const char *bytes, size_t size,
                  struct error *err)
{
    unpacked->unread = cursor_over(bytes, size);
    AUTO_FREE uint8_t *others = xrealloc(NULL, size + 1);
    uint8_t *end = others;
    for (struct cursor rest = unpacked->unread, content; cursor_left(&rest);) {
        const uint8_t *field = rest.at;
        if (take_field(&rest, &content))
            unpacked->samples_left++;
        else
            end = mempcpy(end, field, rest.at - field);
        if (rest.failed)
            return input_refuse(err);
    }
    unpacked->message = unpack(&pprof__profile__descriptor, &unpacked->message_arena,
                               cursor_over(others, end - others), err);
    return unpacked->message;
}

const Pprof__Sample *unpack_pprof_sample(struct unpacked_pprof *unpacked, struct error *err)
{
    struct cursor sample;
    while (!take_field(&unpacked->unread, &sample))
        continue;
    unpacked->samples_left--;
    if (unpacked->sample_arena.used > SAMPLE_ARENA_SIZE)
        arena_free(&unpacked->sample_arena);
    return unpack(&pprof__sample__descriptor, &unpacked->sample_arena, sample, err);
}

void unpacked_pprof_deinit(struct unpacked_pprof *unpacked)
{
    arena_free(&unpacked->message_arena);
    arena_free(&unpacked->sample_arena);
}
