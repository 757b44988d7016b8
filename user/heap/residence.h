/* The first step of a survey: which pages are resident, and the parts of RSS that need no more. */
#pragma once

#include "heap/page_chart.h"
#include "heap/rss.h"

/* Charts the anonymous pages, as OWNER_UNKNOWN. Fills in the total, the files and shared memory. */
void residence_read(struct bulk_memory *bulk, struct page_chart *chart, struct rss *rss);
/* Gives the pages that are still unknown, in mappings that look like stacks, to OWNER_STACK. */
void residence_find_stacks(const struct bulk_memory *bulk, struct page_chart *chart);
