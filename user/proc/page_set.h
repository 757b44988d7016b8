/* The pages that some work has read, so that they can be copied again at once and the work be done
 * over that copy. */
#pragma once

#include "proc/memory.h"

#define SET_PAGE_SIZE 4096

struct set_page {
    uint64_t address;
    uint64_t used_in; /* the last pass that read it */
    bool is_copied;   /* else it was fetched when it was missed */
};

/* Start with page_set_init. */
struct page_set {
    struct memory memory;
    struct memory *behind;  /* for the pages that it lacks */
    struct set_page *pages; /* array */
    uint8_t *bytes;         /* array: the pages, in the same order */
    uint32_t *index;        /* array: a hash table of places in `pages`, plus 1 */
    size_t last;            /* the place that was last read */

    uint64_t pass;
    uint64_t *used;   /* array, which the caller clears: each pass adds its pages */
    bool has_strayed; /* this pass has read a page that is not of the copy */
    bool keeps_digest;
    uint64_t digest; /* of what this pass has read */
};

void page_set_init(struct page_set *set);
void page_set_deinit(struct page_set *set);

/* Forgets every page, and lays out a copy of these, for the caller to fill. `addresses` is an array
 * without repeats, or NULL. */
void page_set_plan(struct page_set *set, struct memory *behind, const uint64_t *addresses);
void page_set_begin_pass(struct page_set *set, bool keeps_digest);
/* Only from the pages that it has, and not as part of the pass. */
bool page_set_peek(struct page_set *set, uint64_t address, void *buffer, size_t size);
