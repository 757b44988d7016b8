/* Reads much of an address space through a cache of pages, and leaves it as it was: a page that is
 * shared since a fork stays shared, and none that is swapped out or untouched comes into memory.
 *
 * A live process is read on the calling thread, which can wait for ever for its mmap lock. So use
 * it within a job (proc/worker.h). It owns all that it needs for that. */
#pragma once

#include <string.h>

#include "proc/space.h"

#define BULK_PAGE_SIZE 4096
#define BULK_SLOTS 4096
#define BULK_STEPS_PER_QUESTION 2048

struct bulk_slot {
    uint64_t key;         /* the page's number, plus the generation in which it was read */
    const uint8_t *bytes; /* NULL when it is unreadable */
};

struct bulk_memory {
    struct memory memory; /* through the cache */
    /* Its mappings are of the time of opening. Later ones are read all the same. */
    struct space *space;
    bool is_live;
    bool is_gone;     /* the process has ended or called exec, so reads fail */
    uint64_t swapped; /* bytes of the pages that were asked for and left in swap, each once */
    uint64_t fetched; /* bytes that were copied */
    /* The caller may set this. Long scans ask it now and then, and end for good on false. */
    bool (*goes_on)(void *context);
    void *context;
    bool is_stopped;
    uint32_t steps;
    uint64_t generation;
    struct bulk_slot slots[BULK_SLOTS];
};

struct bulk_memory *bulk_memory_open(pid_t pid, struct error *err);
/* For a core, or any space that reads cannot harm. It must outlive the result. */
struct bulk_memory *bulk_memory_wrap(struct space *space);
void bulk_memory_close(struct bulk_memory *bulk);
DEFINE_CLEANUP(struct bulk_memory, bulk_memory_close)

/* Drops the cache, in constant time. */
void bulk_forget(struct bulk_memory *bulk);

/* For each step of a long scan. */
static inline bool bulk_goes_on(struct bulk_memory *bulk)
{
    if (++bulk->steps % BULK_STEPS_PER_QUESTION == 0 && bulk->goes_on && !bulk->is_stopped)
        bulk->is_stopped = !bulk->goes_on(bulk->context);
    return !bulk->is_stopped && !bulk->is_gone;
}

/* The slow halves of what follows. */
const uint8_t *bulk_fetch(struct bulk_memory *bulk, uint64_t page);
bool bulk_read_across(struct bulk_memory *bulk, uint64_t address, void *buffer, size_t size);

/* The bytes from `address` to the end of its page, which last until the next read; or NULL. An
 * untouched page is zeros. Pages that are asked for in rising order are read ahead. */
static inline const uint8_t *bulk_peek(struct bulk_memory *bulk, uint64_t address)
{
    uint64_t page = address / BULK_PAGE_SIZE;
    const struct bulk_slot *slot = &bulk->slots[page % BULK_SLOTS];
    const uint8_t *bytes =
        slot->key == page + bulk->generation ? slot->bytes : bulk_fetch(bulk, page);
    return bytes ? bytes + address % BULK_PAGE_SIZE : NULL;
}

static inline size_t bulk_left_in_page(uint64_t address)
{
    return BULK_PAGE_SIZE - address % BULK_PAGE_SIZE;
}

/* All or nothing. */
static inline bool bulk_read(struct bulk_memory *bulk, uint64_t address, void *buffer, size_t size)
{
    if (size > bulk_left_in_page(address))
        return bulk_read_across(bulk, address, buffer, size);
    const uint8_t *bytes = bulk_peek(bulk, address);
    if (bytes)
        memcpy(buffer, bytes, size);
    return bytes;
}

/* 0 when unreadable. */
static inline uint64_t bulk_word(struct bulk_memory *bulk, uint64_t address)
{
    uint64_t word;
    return bulk_read(bulk, address, &word, sizeof(word)) ? word : 0;
}

enum bulk_place {
    BULK_ABSENT,    /* untouched, unmapped, or in a file alone */
    BULK_ANONYMOUS, /* in memory. In a core, that is all that it holds */
    BULK_FILE,      /* in memory, as a file's page or shared memory */
    BULK_SWAPPED,
};

/* Reads no page. The answer may be a second old. */
enum bulk_place bulk_place(struct bulk_memory *bulk, uint64_t address);
/* Whether it is in memory, and this live process alone maps it. */
bool bulk_is_exclusive(struct bulk_memory *bulk, uint64_t address);
/* Whether the target has given back the page that starts there, which was resident. */
bool bulk_was_released(struct bulk_memory *bulk, uint64_t address);
/* The thread through which a live process is read. */
pid_t bulk_thread(struct bulk_memory *bulk);
/* Whether a read has failed, or would, because the page is swapped out. */
static inline bool bulk_is_swapped(struct bulk_memory *bulk, uint64_t address)
{
    return bulk_place(bulk, address) == BULK_SWAPPED;
}
