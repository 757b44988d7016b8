/* Not an obstack: glibc and libiberty each define those functions, for different structs. */
#include "base/arena.h"

#include "base/array.h"
#include "base/util.h"

#define BLOCK_SIZE (64 * KIB)

static char *add_block(struct arena *arena, size_t size)
{
    array_push(arena->blocks, (char *)xrealloc(NULL, size));
    return array_last(arena->blocks);
}

void *arena_allocate(struct arena *arena, size_t size)
{
    size = roundup(MAX(size, 1), 8);
    arena->used += size;
    if (size > BLOCK_SIZE / 8)
        return add_block(arena, size);
    if (size > arena->room_size) {
        arena->room = add_block(arena, BLOCK_SIZE);
        arena->room_size = BLOCK_SIZE;
    }
    arena->room += size;
    arena->room_size -= size;
    return arena->room - size;
}

void arena_free(struct arena *arena)
{
    strings_free(&arena->blocks);
    *arena = (struct arena){0};
}
