/* Pages come from /proc/PID/mem, and only those that /proc/PID/pagemap shows in memory. The cache
 * is direct-mapped, so pages that follow each other are read into it by one system call. */
#include "proc/bulk_memory.h"

#include <fcntl.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "base/util.h"
#include "proc/pagemap.h"
#include "proc/procfs.h"

#define GENERATION_STEP (UINT64_C(1) << 52) /* above every page's number */
#define READ_AHEAD_PAGES 16
#define BLOCK_PAGES 256
#define BLOCK_SLOTS 16384
#define BLOCK_LIFETIME SECOND
#define FETCHES_PER_CLOCK 64
#define FILES_MOST 64
#define MOVE_WAITS_MOST 200 /* of a millisecond each */
#define NOT_EXCLUSIVE 0x80
#define PAGE_OF_GUARD (UINT64_C(1) << 58)

/* What pagemap said of some neighbouring pages, in the kernel's page size. */
struct place_block {
    uint64_t number;
    uint64_t expires;
    uint8_t places[BLOCK_PAGES]; /* each may have NOT_EXCLUSIVE */
};

struct bulk_reader {
    struct bulk_memory bulk;
    uint8_t *pages; /* one for each slot */
    struct live_space live;
    int mem, pagemap;
    unsigned page_shift; /* the kernel's */
    struct place_block *blocks;
    uint64_t now, fetches, move_waits;
    struct map swapped; /* by page / 64: a bit for each that was counted */
    struct map files;   /* by the start of a mapping: its binary's descriptor, or -1 */
};

static const uint8_t ZEROS[BULK_PAGE_SIZE];

static struct bulk_reader *reader_of(struct bulk_memory *bulk)
{
    return CONTAINER_OF(bulk, struct bulk_reader, bulk);
}

static enum bulk_place place_of(uint64_t entry)
{
    if (entry & PAGE_PRESENT)
        return entry & PAGE_OF_FILE ? BULK_FILE : BULK_ANONYMOUS;
    /* With the bit of a file, it is one of its pages on the move. */
    return entry & PAGE_SWAPPED && !(entry & (PAGE_OF_FILE | PAGE_OF_GUARD)) ? BULK_SWAPPED
                                                                             : BULK_ABSENT;
}

/* Gives whether any looks swapped. */
static bool read_places_once(struct bulk_reader *reader, struct place_block *block, size_t first,
                             size_t count)
{
    bool has_swapped = false;
    uint64_t entries[BLOCK_PAGES];
    ssize_t got = pread(reader->pagemap, entries, count * sizeof(*entries),
                        (off_t)((block->number * BLOCK_PAGES + first) * sizeof(*entries)));
    /* Nothing also comes from beyond the address space, but always something from its start. */
    if (got == 0 && pread(reader->pagemap, entries, sizeof(*entries), 0) == 0)
        reader->bulk.is_gone = true;
    for (size_t i = 0; i < count; i++) {
        uint64_t entry = (ssize_t)(i * sizeof(*entries)) < got ? entries[i] : 0;
        block->places[first + i] = place_of(entry) | (entry & PAGE_EXCLUSIVE ? 0 : NOT_EXCLUSIVE);
        has_swapped |= place_of(entry) == BULK_SWAPPED;
    }
    return has_swapped;
}

/* A page that the kernel is moving, as when it compacts memory, looks swapped until it arrives. */
static void read_places(struct bulk_reader *reader, struct place_block *block, size_t first,
                        size_t count)
{
    while (read_places_once(reader, block, first, count) && reader->move_waits++ < MOVE_WAITS_MOST)
        clock_sleep(MILLISECOND);
}

static unsigned look_up(struct bulk_reader *reader, uint64_t address, bool asks_again)
{
    uint64_t page = address >> reader->page_shift, number = page / BLOCK_PAGES;
    size_t within = page % BLOCK_PAGES;
    struct place_block *block = &reader->blocks[number % BLOCK_SLOTS];
    if (block->number != number || block->expires <= reader->now) {
        *block = (struct place_block){.number = number, .expires = reader->now + BLOCK_LIFETIME};
        read_places(reader, block, 0, BLOCK_PAGES);
    } else if (asks_again) {
        read_places(reader, block, within, 1);
    }
    return block->places[within];
}

static enum bulk_place live_place(struct bulk_reader *reader, uint64_t address, bool asks_again)
{
    return look_up(reader, address, asks_again) & ~NOT_EXCLUSIVE;
}

bool bulk_is_exclusive(struct bulk_memory *bulk, uint64_t address)
{
    return bulk->is_live && !(look_up(reader_of(bulk), address, false) & NOT_EXCLUSIVE);
}

pid_t bulk_thread(struct bulk_memory *bulk)
{
    return reader_of(bulk)->live.memory.reader;
}

enum bulk_place bulk_place(struct bulk_memory *bulk, uint64_t address)
{
    if (bulk->is_live)
        return live_place(reader_of(bulk), address, false);
    const struct mapping *mapping = space_mapping_at(bulk->space, address);
    return !mapping ? BULK_ABSENT : mapping->inode ? BULK_FILE : BULK_ANONYMOUS;
}

static bool is_in_memory(enum bulk_place place)
{
    return place == BULK_ANONYMOUS || place == BULK_FILE;
}

static bool is_cached(const struct bulk_memory *bulk, uint64_t page)
{
    return bulk->slots[page % BULK_SLOTS].key == page + bulk->generation;
}

static uint8_t *buffer_of(const struct bulk_reader *reader, uint64_t page)
{
    return reader->pages + page % BULK_SLOTS * BULK_PAGE_SIZE;
}

static const uint8_t *keep(struct bulk_memory *bulk, uint64_t page, const uint8_t *bytes)
{
    bulk->slots[page % BULK_SLOTS] = (struct bulk_slot){page + bulk->generation, bytes};
    return bytes;
}

/* How many to read from this one on. Only anonymous ones are added, which are no device's. */
static size_t pages_to_read(struct bulk_reader *reader, uint64_t page)
{
    struct bulk_memory *bulk = &reader->bulk;
    if (!is_cached(bulk, page - 1) || !is_cached(bulk, page - 2))
        return 1;
    size_t count = 1, most = MIN(READ_AHEAD_PAGES, BULK_SLOTS - page % BULK_SLOTS);
    while (count < most && !is_cached(bulk, page + count) &&
           bulk_place(bulk, (page + count) * BULK_PAGE_SIZE) == BULK_ANONYMOUS)
        count++;
    return count;
}

/* Gives how many it read. */
static size_t copy_pages(struct bulk_reader *reader, uint64_t page, size_t count)
{
    uint64_t address = page * BULK_PAGE_SIZE;
    uint8_t *to = buffer_of(reader, page);
    if (reader->bulk.is_live) {
        ssize_t got = pread(reader->mem, to, count * BULK_PAGE_SIZE, (off_t)address);
        reader->bulk.is_gone |= got == 0;
        return MAX(got, 0) / BULK_PAGE_SIZE;
    }
    struct memory *source = reader->bulk.space->memory;
    if (memory_read(source, address, to, count * BULK_PAGE_SIZE))
        return count;
    return count > 1 && memory_read(source, address, to, BULK_PAGE_SIZE);
}

static const uint8_t *fetch_present(struct bulk_reader *reader, uint64_t page)
{
    struct bulk_memory *bulk = &reader->bulk;
    size_t wanted = pages_to_read(reader, page), count = copy_pages(reader, page, wanted);
    bulk->fetched += count * BULK_PAGE_SIZE;
    for (size_t i = 0; i < count; i++)
        keep(bulk, page + i, buffer_of(reader, page + i));
    /* A read that failed may have written there. */
    for (size_t i = count; i < wanted; i++)
        bulk->slots[(page + i) % BULK_SLOTS].key = 0;
    return count ? buffer_of(reader, page) : NULL;
}

static void count_swapped(struct bulk_reader *reader, uint64_t page)
{
    const uint64_t *counted = map_find(&reader->swapped, page / 64);
    uint64_t bit = UINT64_C(1) << page % 64;
    if (counted && *counted & bit)
        return;
    map_add(&reader->swapped, page / 64, bit);
    reader->bulk.swapped += BULK_PAGE_SIZE;
}

static bool is_of_binary(const struct space *space, const struct mapping *mapping)
{
    array_each(other, space->mappings)
        if (other->executable && mapping_same_file(other, mapping))
            return true;
    return false;
}

static void close_binaries(struct bulk_reader *reader)
{
    for (size_t i = 0; i < map_length(&reader->files); i++)
        cleanup_close(&(int){(int)reader->files.entries[i].value});
    map_free(&reader->files);
}

/* -1 for any other file. The reader keeps it. */
static int open_binary(struct bulk_reader *reader, const struct mapping *mapping)
{
    struct space *space = reader->bulk.space;
    const uint64_t *known = map_find(&reader->files, mapping->start);
    if (known)
        return (int)*known;
    if (map_length(&reader->files) == FILES_MOST)
        close_binaries(reader);
    int fd = is_of_binary(space, mapping) ? space->open_mapped(space, mapping) : -1;
    map_put(&reader->files, mapping->start, fd);
    return fd;
}

/* A forked child has mapped few of its binaries' pages, such as those with the names of types. */
static const uint8_t *fetch_from_binary(struct bulk_reader *reader, const struct mapping *mapping,
                                        uint64_t page)
{
    int fd = open_binary(reader, mapping);
    uint8_t *to = buffer_of(reader, page);
    uint64_t offset = mapping->offset + (page * BULK_PAGE_SIZE - mapping->start);
    ssize_t got = fd < 0 ? 0 : pread(fd, to, BULK_PAGE_SIZE, (off_t)offset);
    if (got <= 0)
        return NULL;
    memset(to + got, 0, BULK_PAGE_SIZE - got);
    return to;
}

/* To read a device's memory can change the device. */
static bool is_of_device(const struct mapping *mapping)
{
    if (!mapping || !mapping->path[0])
        return false;
    return text_starts_with(mapping->path, "/sys/") ||
           text_starts_with(mapping->path, "anon_inode:") ||
           (text_starts_with(mapping->path, "/dev/") && !text_equal(mapping->path, "/dev/zero") &&
            !text_starts_with(mapping->path, "/dev/shm/"));
}

static const uint8_t *fetch_live(struct bulk_reader *reader, uint64_t page)
{
    uint64_t address = page * BULK_PAGE_SIZE;
    const struct mapping *mapping = space_mapping_at(reader->bulk.space, address);
    if (reader->bulk.is_gone || is_of_device(mapping))
        return NULL;
    if (reader->fetches++ % FETCHES_PER_CLOCK == 0)
        reader->now = clock_now();
    enum bulk_place place = live_place(reader, address, false);
    if (!is_in_memory(place))
        place = live_place(reader, address, true);
    if (is_in_memory(place))
        return fetch_present(reader, page);
    if (place == BULK_SWAPPED)
        count_swapped(reader, page);
    if (place == BULK_SWAPPED || !mapping || reader->bulk.is_gone)
        return NULL;
    if (mapping->inode)
        return fetch_from_binary(reader, mapping, page);
    return mapping->writable ? ZEROS : NULL;
}

const uint8_t *bulk_fetch(struct bulk_memory *bulk, uint64_t page)
{
    struct bulk_reader *reader = reader_of(bulk);
    return keep(bulk, page, bulk->is_live ? fetch_live(reader, page) : fetch_present(reader, page));
}

bool bulk_was_released(struct bulk_memory *bulk, uint64_t address)
{
    if (!bulk->is_live)
        return false;
    bool was_exclusive = bulk_is_exclusive(bulk, address);
    const uint8_t *bytes = bulk_peek(bulk, address);
    if (!bytes || bytes == ZEROS)
        return live_place(reader_of(bulk), address, true) != BULK_SWAPPED;
    /* If it was mapped anew, our read has found the kernel's page of zeros. */
    return was_exclusive && memcmp(bytes, ZEROS, BULK_PAGE_SIZE) == 0 &&
           look_up(reader_of(bulk), address, true) & NOT_EXCLUSIVE;
}

bool bulk_read_across(struct bulk_memory *bulk, uint64_t address, void *buffer, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        const uint8_t *bytes = bulk_peek(bulk, address + done);
        if (!bytes)
            return false;
        part = MIN(size - done, bulk_left_in_page(address + done));
        memcpy((char *)buffer + done, bytes, part);
    }
    return true;
}

static bool read_as_memory(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct bulk_memory *bulk = CONTAINER_OF(memory, struct bulk_memory, memory);
    if (bulk_read_across(bulk, address, buffer, size))
        return true;
    errno = bulk->is_gone ? ESRCH : EFAULT;
    return false;
}

void bulk_forget(struct bulk_memory *bulk)
{
    bulk->generation += GENERATION_STEP;
    if (bulk->generation)
        return;
    memset(bulk->slots, 0, sizeof(bulk->slots));
    bulk->generation = GENERATION_STEP;
}

struct bulk_memory *bulk_memory_wrap(struct space *space)
{
    struct bulk_reader *reader = xcalloc(1, sizeof(*reader));
    reader->bulk.memory.read = read_as_memory;
    reader->bulk.space = space;
    reader->bulk.generation = GENERATION_STEP;
    reader->pages = xrealloc(NULL, (size_t)BULK_SLOTS * BULK_PAGE_SIZE);
    reader->mem = reader->pagemap = -1;
    return &reader->bulk;
}

static bool open_file(const struct bulk_reader *reader, const char *name, int *fd,
                      struct error *err)
{
    *fd = procfs_open(reader->live.memory.reader, name, O_RDONLY);
    if (*fd >= 0)
        return true;
    error_set_errno(err, errno, "cannot open /proc/%d/%s", reader->live.space.pid, name);
    if (err->code == EACCES || err->code == EPERM)
        error_remedy(err, "run as root, or with CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH");
    return false;
}

struct bulk_memory *bulk_memory_open(pid_t pid, struct error *err)
{
    AUTO(bulk_memory_closep) struct bulk_memory *bulk = bulk_memory_wrap(NULL);
    struct bulk_reader *reader = reader_of(bulk);
    live_space_init(&reader->live, pid);
    bulk->space = &reader->live.space;
    bulk->is_live = true;
    reader->page_shift = __builtin_ctz(getpagesize());
    reader->blocks = xcalloc(BLOCK_SLOTS, sizeof(*reader->blocks));
    reader->now = clock_now();
    if (!bulk->space->refresh(bulk->space, err) || !open_file(reader, "mem", &reader->mem, err) ||
        !open_file(reader, "pagemap", &reader->pagemap, err))
        return NULL;
    return TAKE(bulk);
}

void bulk_memory_close(struct bulk_memory *bulk)
{
    if (!bulk)
        return;
    struct bulk_reader *reader = reader_of(bulk);
    close_binaries(reader);
    map_free(&reader->swapped);
    cleanup_close(&reader->mem);
    cleanup_close(&reader->pagemap);
    space_deinit(&reader->live.space);
    free(reader->blocks);
    free(reader->pages);
    free(reader);
}
