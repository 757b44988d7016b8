/* Many small allocations that stay put, and are freed together. A zeroed struct is empty. */
#pragma once

#include <stddef.h>

struct arena {
    char **blocks; /* array */
    char *room;
    size_t room_size;
    size_t used;
};

/* Uninitialised, and aligned to 8 bytes. */
void *arena_allocate(struct arena *arena, size_t size);
/* Leaves an empty arena. */
void arena_free(struct arena *arena);
