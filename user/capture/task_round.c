/* A short task may end between being listed and being read, while the one that takes its place was
 * never listed. So what is sampled is addresses, which are used again at once: those that have held
 * a task lately are read as well, and whichever task is there then counts. */
#include "capture/task_round.h"

#include "base/array.h"
#include "cpython/task_list.h"

#define VACATED_MOST 1024
#define VACATED_ROUNDS 64

void task_round_deinit(struct task_round *round)
{
    round->source->destroy(round->source);
    array_free(round->states);
    array_free(round->queue);
    array_free(round->listed);
    array_free(round->unreadable);
    map_free(&round->vacated);
}

static struct task_listing list_in_order(struct task_round *round, struct memory *memory)
{
    struct task_listing listing = {0};
    round->source->list(round->source, memory, round->states, &listing);
    addresses_sort(listing.addresses);
    return listing;
}

/* For addresses that rise from call to call. */
static bool has_next(const uint64_t *sorted, size_t *place, uint64_t address)
{
    while (*place < array_length(sorted) && sorted[*place] < address)
        ++*place;
    return *place < array_length(sorted) && sorted[*place] == address;
}

static void note_vacated(struct task_round *round, const uint64_t *listed)
{
    for (size_t i = map_length(&round->vacated); i-- > 0;)
        if (round->vacated.entries[i].value + VACATED_ROUNDS < round->number)
            map_remove(&round->vacated, round->vacated.entries[i].key);
    size_t place = 0;
    array_each(address, round->listed) {
        if (!has_next(listed, &place, *address) && map_length(&round->vacated) < VACATED_MOST)
            map_put(&round->vacated, *address, round->number);
    }
}

/* Tasks at new addresses come first, before they end. */
static void fill_queue(struct task_round *round, const uint64_t *listed)
{
    AUTO_ARRAY uint64_t *later = NULL;
    size_t place = 0;
    array_clear(round->queue);
    array_each(address, listed) {
        if (has_next(round->listed, &place, *address) || map_find(&round->vacated, *address))
            array_push(later, *address);
        else
            array_push(round->queue, *address);
    }
    for (size_t i = 0; i < map_length(&round->vacated); i++)
        array_push(later, round->vacated.entries[i].key);
    if (map_length(&round->vacated))
        addresses_sort(later);
    array_each(address, later)
        array_push(round->queue, *address);
}

void task_round_begin(struct task_round *round, struct memory *memory, struct sweep_totals *totals)
{
    struct task_listing listing = list_in_order(round, memory);
    totals->unreadable += listing.lost;
    round->number++;
    round->next = 0;
    array_clear(round->unreadable);
    note_vacated(round, listing.addresses);
    fill_queue(round, listing.addresses);
    array_free(round->listed);
    round->listed = listing.addresses;
}

void task_round_revisit(struct task_round *round, const uint64_t *addresses)
{
    size_t place = 0;
    round->next = 0;
    array_clear(round->unreadable);
    array_clear(round->queue);
    array_each(address, addresses) {
        if (has_next(round->listed, &place, *address))
            array_push(round->queue, *address);
    }
}

/* What was freed meanwhile makes no sense either, so only those count that are listed throughout.
 */
void task_round_end(struct task_round *round, struct memory *memory, struct sweep_totals *totals)
{
    AUTO_ARRAY uint64_t *suspects = NULL;
    size_t place = 0;
    addresses_sort(round->unreadable);
    array_each(address, round->unreadable) {
        if (has_next(round->listed, &place, *address))
            array_push(suspects, *address);
    }
    AUTO_ARRAY uint64_t *listed = suspects ? list_in_order(round, memory).addresses : NULL;
    place = 0;
    array_each(address, suspects)
        totals->unreadable += has_next(listed, &place, *address);
}
