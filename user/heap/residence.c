#include "heap/residence.h"

#include "base/array.h"
#include "base/text.h"
#include "base/util.h"
#include "proc/smaps.h"

#define SCANNED_MOST                                                                               \
    (UINT64_C(1) << 41) /* of address space. What lies beyond stays unexplained                    \
                         */
#define ARENA_LEAST (256 * KIB)
#define GUARD_MOST (64 * KIB)
#define USUAL_STACK_SIZE (8 * MIB)

static bool is_all_zeros(const uint8_t *page)
{
    return !page[0] && memcmp(page, page + 1, BULK_PAGE_SIZE - 1) == 0;
}

/* Memory that was only ever read maps the kernel's page of zeros, which is no part of RSS. Gives
 * what is left of `charted`. */
static uint64_t drop_zero_pages(struct bulk_memory *bulk, struct page_chart *chart,
                                const struct mapping_usage *usage, uint64_t charted)
{
    for (uint64_t page = usage->start;
         charted > usage->resident &&
         (page = page_chart_next(chart, page, usage->end)) < usage->end;
         page += BULK_PAGE_SIZE) {
        const uint8_t *bytes = bulk_is_exclusive(bulk, page) ? NULL : bulk_peek(bulk, page);
        if (bytes && is_all_zeros(bytes)) {
            page_chart_set(chart, page, OWNER_NONE);
            charted -= BULK_PAGE_SIZE;
        }
    }
    return charted;
}

/* Gives its resident bytes. An arena that came or went since the mappings were read is left out,
 * since the survey could not tell whose it is. */
static uint64_t chart_live_mapping(struct bulk_memory *bulk, struct page_chart *chart,
                                   const struct mapping_usage *usage)
{
    uint64_t charted = 0;
    for (uint64_t page = usage->start; page < usage->end && bulk_goes_on(bulk);
         page += BULK_PAGE_SIZE) {
        if (bulk_place(bulk, page) == BULK_ANONYMOUS && space_mapping_at(bulk->space, page)) {
            page_chart_set(chart, page, OWNER_UNKNOWN);
            charted += BULK_PAGE_SIZE;
        }
    }
    charted = drop_zero_pages(bulk, chart, usage, charted);
    bool has_changed = MAX(charted, usage->resident) - MIN(charted, usage->resident) >= ARENA_LEAST;
    return has_changed && !bulk->is_stopped ? charted : usage->resident;
}

static enum rss_part part_of(enum backing backing)
{
    return backing == BACKING_FILE ? RSS_FILES : RSS_SHARED_MEMORY;
}

static void read_live(struct bulk_memory *bulk, struct page_chart *chart, struct rss *rss)
{
    AUTO_ARRAY struct mapping_usage *usages = smaps_read(bulk_thread(bulk));
    uint64_t left = SCANNED_MOST;
    array_each(usage, usages) {
        uint64_t resident = usage->resident;
        rss->shared += usage->shared;
        rss->swapped += usage->swapped;
        if (usage->backing != BACKING_NONE) {
            rss->parts[part_of(usage->backing)] += usage->resident;
        } else if (usage->resident && usage->end - usage->start <= left) {
            left -= usage->end - usage->start;
            resident = chart_live_mapping(bulk, chart, usage);
        }
        rss->total += resident;
    }
}

/* A core has all of a mapping, or its start, or none. */
static void read_dumped(struct bulk_memory *bulk, const struct mapping *mapping,
                        struct page_chart *chart, struct rss *rss)
{
    enum backing backing = backing_of(mapping->inode, mapping->path);
    const uint8_t *bytes;
    for (uint64_t page = roundup(mapping->start, BULK_PAGE_SIZE);
         page >= mapping->start && page < mapping->end && bulk_goes_on(bulk) &&
         (bytes = bulk_peek(bulk, page));
         page += BULK_PAGE_SIZE) {
        if (is_all_zeros(bytes))
            continue;
        rss->total += BULK_PAGE_SIZE;
        if (backing == BACKING_NONE)
            page_chart_set(chart, page, OWNER_UNKNOWN);
        else
            rss->parts[part_of(backing)] += BULK_PAGE_SIZE;
    }
}

void residence_read(struct bulk_memory *bulk, struct page_chart *chart, struct rss *rss)
{
    rss->is_estimate = !bulk->is_live;
    if (bulk->is_live) {
        read_live(bulk, chart, rss);
        return;
    }
    array_each(mapping, bulk->space->mappings)
        if (mapping->writable)
            read_dumped(bulk, mapping, chart, rss);
}

static bool follows_guard(const struct space *space, const struct mapping *mapping)
{
    const struct mapping *below = space_mapping_at(space, mapping->start - 1);
    return below && !below->inode && !below->writable && !below->executable &&
           below->end - below->start <= GUARD_MOST;
}

static void assign_stack(struct page_chart *chart, struct byte_range stack)
{
    for (uint64_t page = stack.start; (page = page_chart_next(chart, page, stack.end)) < stack.end;
         page += BULK_PAGE_SIZE)
        if (page_chart_at(chart, page).owner == OWNER_UNKNOWN)
            page_chart_set(chart, page, OWNER_STACK);
}

void residence_find_stacks(const struct bulk_memory *bulk, struct page_chart *chart)
{
    const struct mapping *highest = NULL;
    array_each(mapping, bulk->space->mappings) {
        if (mapping->inode || !mapping->writable)
            continue;
        highest = mapping;
        uint64_t size = mapping->end - mapping->start;
        /* Before Linux 6.7, a thread's stack merges with the mapping above it. */
        if (text_equal(mapping->path, "[stack]"))
            assign_stack(chart, (struct byte_range){mapping->start, mapping->end});
        else if (follows_guard(bulk->space, mapping))
            assign_stack(
                chart, (struct byte_range){
                           mapping->start,
                           mapping->start + (powerof2(size) ? size : MIN(size, USUAL_STACK_SIZE))});
    }
    /* A core does not name the main thread's. */
    if (highest && !bulk->is_live)
        assign_stack(chart, (struct byte_range){highest->start, highest->end});
}
