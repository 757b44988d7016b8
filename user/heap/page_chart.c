#include "heap/page_chart.h"

#include "base/array.h"
#include "base/util.h"

#define LEAF_SPAN (CHART_LEAF_PAGES * BULK_PAGE_SIZE)
#define LEAVES_MOST 16384
#define BLOCK_WORDS_MOST ((1 << 13) - 1)

void page_chart_init(struct page_chart *chart)
{
    *chart = (struct page_chart){.leaves = xcalloc(CHART_LEAVES, sizeof(struct charted_page *))};
}

void page_chart_deinit(struct page_chart *chart)
{
    array_each(leaf, chart->made)
        free(*leaf);
    array_free(chart->made);
    free(chart->leaves);
}

static void put(struct page_chart *chart, uint64_t address, struct charted_page value)
{
    struct charted_page *page =
        &chart->leaves[address / LEAF_SPAN][address % LEAF_SPAN / BULK_PAGE_SIZE];
    chart->bytes[page->owner] -= BULK_PAGE_SIZE;
    chart->bytes[value.owner] += BULK_PAGE_SIZE;
    *page = value;
}

void page_chart_set(struct page_chart *chart, uint64_t address, enum owner owner)
{
    uint64_t leaf = address / LEAF_SPAN;
    if (leaf >= CHART_LEAVES || (!chart->leaves[leaf] && array_length(chart->made) == LEAVES_MOST))
        return;
    if (!chart->leaves[leaf]) {
        chart->leaves[leaf] = xcalloc(CHART_LEAF_PAGES, sizeof(struct charted_page));
        array_push(chart->made, chart->leaves[leaf]);
    }
    put(chart, address, (struct charted_page){owner, 0});
}

uint64_t page_chart_next(const struct page_chart *chart, uint64_t address, uint64_t end)
{
    address -= address % BULK_PAGE_SIZE;
    while (address < end && address / LEAF_SPAN < CHART_LEAVES) {
        if (!chart->leaves[address / LEAF_SPAN])
            address += LEAF_SPAN - address % LEAF_SPAN;
        else if (page_chart_at(chart, address).owner == OWNER_NONE)
            address += BULK_PAGE_SIZE;
        else
            return address;
    }
    return end;
}

void page_chart_assign(struct page_chart *chart, struct byte_range extent, enum owner owner,
                       uint64_t block_size)
{
    uint64_t words = block_size / sizeof(uint64_t);
    struct charted_page value = {owner, words > BLOCK_WORDS_MOST ? 0 : words};
    for (uint64_t page = extent.start;
         (page = page_chart_next(chart, page, extent.end)) < extent.end; page += BULK_PAGE_SIZE)
        put(chart, page, value);
}

uint64_t page_chart_count(const struct page_chart *chart, struct byte_range extent,
                          enum owner owner)
{
    uint64_t bytes = 0;
    for (uint64_t page = extent.start;
         (page = page_chart_next(chart, page, extent.end)) < extent.end; page += BULK_PAGE_SIZE)
        if (page_chart_at(chart, page).owner == owner)
            bytes += MIN(page + BULK_PAGE_SIZE, extent.end) - MAX(page, extent.start);
    return bytes;
}
