/* Whose each resident, anonymous page is. It takes two bytes a page. */
#pragma once

#include "proc/bulk_memory.h"

enum owner {
    OWNER_NONE, /* it is not resident */
    OWNER_UNKNOWN,
    OWNER_POOLS,
    OWNER_MALLOC,
    OWNER_STACK,
    OWNERS,
};

struct byte_range {
    uint64_t start, end;
};

struct charted_page {
    uint16_t owner : 3;
    uint16_t block_words : 13; /* the size of all blocks in it; 0 if they are large, or differ */
};

#define CHART_LEAF_PAGES (UINT64_C(1) << 16)
#define CHART_LEAVES (UINT64_C(1) << 20)

/* Start with page_chart_init. */
struct page_chart {
    struct charted_page **leaves;
    struct charted_page **made; /* array of those that are not NULL */
    uint64_t bytes[OWNERS];
};

void page_chart_init(struct page_chart *chart);
void page_chart_deinit(struct page_chart *chart);

static inline struct charted_page page_chart_at(const struct page_chart *chart, uint64_t address)
{
    uint64_t page = address / BULK_PAGE_SIZE, leaf = page / CHART_LEAF_PAGES;
    if (leaf >= CHART_LEAVES || !chart->leaves[leaf])
        return (struct charted_page){OWNER_NONE, 0};
    return chart->leaves[leaf][page % CHART_LEAF_PAGES];
}

/* Notes that a page is resident, or with OWNER_NONE that it is not after all. */
void page_chart_set(struct page_chart *chart, uint64_t address, enum owner owner);
/* Gives the resident pages of `extent` to an owner. `block_size` may be 0. */
void page_chart_assign(struct page_chart *chart, struct byte_range extent, enum owner owner,
                       uint64_t block_size);
/* How many bytes of `extent` are in that owner's pages. */
uint64_t page_chart_count(const struct page_chart *chart, struct byte_range extent,
                          enum owner owner);
/* The first resident page from `address` on, or `end`. */
uint64_t page_chart_next(const struct page_chart *chart, uint64_t address, uint64_t end);
