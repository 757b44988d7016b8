#include "proc/page_set.h"

#include <string.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/util.h"

#define PAGES_MOST 8192
#define BLOCK_PAGES 8
#define INDEX_SLOTS_LEAST 1024

static uint32_t *slot_of(const struct page_set *set, uint64_t address)
{
    size_t mask = array_length(set->index) - 1;
    size_t slot = address / SET_PAGE_SIZE * GOLDEN_RATIO >> 40 & mask;
    while (set->index[slot] && set->pages[set->index[slot] - 1].address != address)
        slot = (slot + 1) & mask;
    return &set->index[slot];
}

static void build_index(struct page_set *set)
{
    size_t slots = INDEX_SLOTS_LEAST;
    while (slots < 4 * array_length(set->pages))
        slots *= 2;
    array_resize(set->index, slots);
    memset(set->index, 0, slots * sizeof(*set->index));
    for (size_t i = 0; i < array_length(set->pages); i++)
        *slot_of(set, set->pages[i].address) = i + 1;
}

/* Makes it the last that was read. */
static bool find(struct page_set *set, uint64_t address)
{
    if (set->last < array_length(set->pages) && set->pages[set->last].address == address)
        return true;
    uint32_t place = *slot_of(set, address);
    set->last = place - 1;
    return place;
}

/* Objects that were made one after another lie so, and a page more costs a tenth of a call. */
static size_t pages_worth_fetching(const struct page_set *set, uint64_t address)
{
    size_t count = 1;
    if (!*slot_of(set, address - SET_PAGE_SIZE))
        return count;
    while ((address / SET_PAGE_SIZE + count) % BLOCK_PAGES &&
           !*slot_of(set, address + count * SET_PAGE_SIZE))
        count++;
    return count;
}

static bool fetch(struct page_set *set, uint64_t address, size_t count)
{
    size_t first = array_length(set->pages);
    if (first + count > PAGES_MOST)
        return false;
    array_resize(set->bytes, (first + count) * SET_PAGE_SIZE);
    if (!memory_read(set->behind, address, set->bytes + first * SET_PAGE_SIZE,
                     count * SET_PAGE_SIZE))
        return false;
    if (2 * first > array_length(set->index))
        build_index(set);
    for (size_t i = 0; i < count; i++, address += SET_PAGE_SIZE) {
        array_push(set->pages, (struct set_page){.address = address});
        *slot_of(set, address) = first + i + 1;
    }
    set->last = first;
    return true;
}

static bool fetch_ahead(struct page_set *set, uint64_t address)
{
    size_t count = pages_worth_fetching(set, address);
    return fetch(set, address, count) || (count > 1 && fetch(set, address, 1));
}

static bool use(struct page_set *set, uint64_t address)
{
    if (!find(set, address) && !fetch_ahead(set, address))
        return false;
    struct set_page *page = &set->pages[set->last];
    if (page->used_in != set->pass) {
        page->used_in = set->pass;
        set->has_strayed |= !page->is_copied;
        array_push(set->used, address);
    }
    return true;
}

static inline bool copy_out(struct page_set *set, bool (*locate)(struct page_set *, uint64_t),
                            uint64_t address, void *buffer, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        size_t within = (address + done) % SET_PAGE_SIZE;
        if (!locate(set, address + done - within))
            return false;
        part = MIN(size - done, SET_PAGE_SIZE - within);
        memmove((char *)buffer + done, set->bytes + set->last * SET_PAGE_SIZE + within, part);
    }
    return true;
}

bool page_set_peek(struct page_set *set, uint64_t address, void *buffer, size_t size)
{
    return copy_out(set, find, address, buffer, size);
}

static bool set_read(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct page_set *set = CONTAINER_OF(memory, struct page_set, memory);
    if (!copy_out(set, use, address, buffer, size)) {
        /* The set may be full, and a core that is cut off may hold part of a page. */
        if (!memory_read(set->behind, address, buffer, size))
            return false;
        set->has_strayed = true;
    }
    if (set->keeps_digest)
        set->digest = XXH3_64bits_withSeed(buffer, size, set->digest);
    return true;
}

void page_set_init(struct page_set *set)
{
    *set = (struct page_set){.memory.read = set_read};
}

void page_set_deinit(struct page_set *set)
{
    array_free(set->pages);
    array_free(set->bytes);
    array_free(set->index);
    array_free(set->used);
}

void page_set_plan(struct page_set *set, struct memory *behind, const uint64_t *addresses)
{
    set->behind = behind;
    array_clear(set->pages);
    for (size_t i = 0; i < MIN(array_length(addresses), PAGES_MOST); i++)
        array_push(set->pages, (struct set_page){addresses[i], .is_copied = true});
    array_resize(set->bytes, array_length(set->pages) * SET_PAGE_SIZE);
    build_index(set);
}

void page_set_begin_pass(struct page_set *set, bool keeps_digest)
{
    set->pass++;
    set->has_strayed = false;
    set->keeps_digest = keeps_digest;
    set->digest = 0;
}
