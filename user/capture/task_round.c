/* A short task may end between being listed and being read, while the one that takes its place was
 * never listed. So what is sampled is addresses, which are used again at once: those that have held
 * a task lately are read as well, and whichever task is there then counts. */
#include "capture/task_round.h"

#include "base/array.h"
#include "base/util.h"
#include "cpython/task_list.h"

#define VACATED_MOST 1024
#define VACATED_ROUNDS 64
#define URGENT_GROUP 16
#define EXTRA_LISTINGS 32
#define CALM_LISTINGS 8
#define CHEAP_LISTING 4096
#define RECHECKS 3

void task_round_deinit(struct task_round *round)
{
    round->source->destroy(round->source);
    array_free(round->states);
    array_free(round->queue);
    array_free(round->listed);
    array_free(round->unreadable);
    array_free(round->last_unreadable);
    map_free(&round->vacated);
}

static struct task_listing list_in_order(struct task_round *round, struct memory *memory)
{
    struct task_listing listing = {.is_patient = !round->number};
    round->source->list(round->source, memory, round->states, &listing);
    addresses_sort(listing.addresses);
    return listing;
}

static void note_vacated(struct task_round *round, const uint64_t *listed)
{
    for (size_t i = map_length(&round->vacated); i-- > 0;)
        if (round->vacated.entries[i].value + VACATED_ROUNDS < round->number)
            map_remove(&round->vacated, round->vacated.entries[i].key);
    size_t place = 0;
    array_each(address, round->listed) {
        if (!addresses_reach(listed, &place, *address) &&
            map_length(&round->vacated) < VACATED_MOST)
            map_put(&round->vacated, *address, round->number);
    }
}

/* Addresses where tasks come and go are read first, before the new ones end. */
static void fill_queue(struct task_round *round, const uint64_t *listed)
{
    AUTO_ARRAY uint64_t *lasting = NULL;
    size_t place = 0;
    array_clear(round->queue);
    array_each(address, listed) {
        if (round->listed && (!addresses_reach(round->listed, &place, *address) ||
                              map_find(&round->vacated, *address)))
            array_push(round->queue, *address);
        else
            array_push(lasting, *address);
    }
    for (size_t i = 0; i < map_length(&round->vacated); i++)
        array_push(round->queue, round->vacated.entries[i].key);
    addresses_sort(round->queue);
    round->urgent = array_length(round->queue);
    array_each(address, lasting)
        array_push(round->queue, *address);
}

/* The target may be halfway through a resize, and the last listing has most of what is missing. */
static void make_up_for_loss(const struct task_round *round, struct task_listing *listing)
{
    size_t found = array_length(listing->addresses);
    array_each(address, round->listed)
        array_push(listing->addresses, *address);
    addresses_sort(listing->addresses);
    listing->lost -= MIN(listing->lost, array_length(listing->addresses) - found);
}

static bool has_new_address(const struct task_round *round, const uint64_t *listed)
{
    size_t place = 0;
    array_each(address, listed) {
        if (!addresses_reach(round->listed, &place, *address) &&
            !map_find(&round->vacated, *address))
            return true;
    }
    return false;
}

/* It would take many sweeps to meet the addresses that short tasks use, and a listing is cheaper.
 */
static struct task_listing list_and_learn(struct task_round *round, struct memory *memory)
{
    struct task_listing listing = list_in_order(round, memory);
    /* Greenlets are found by a search of the heap. */
    while (round->source->kind == PY_TASK_ASYNCIO && round->extra_listings < EXTRA_LISTINGS &&
           !listing.lost && array_length(listing.addresses) <= CHEAP_LISTING) {
        if (has_new_address(round, listing.addresses))
            round->calm_listings = 0;
        if (round->calm_listings == CALM_LISTINGS)
            break;
        round->calm_listings++;
        round->extra_listings++;
        note_vacated(round, listing.addresses);
        array_free(round->listed);
        round->listed = listing.addresses;
        listing = list_in_order(round, memory);
    }
    return listing;
}

void task_round_begin(struct task_round *round, struct memory *memory, size_t *unreadable)
{
    struct task_listing listing = list_and_learn(round, memory);
    if (listing.lost)
        make_up_for_loss(round, &listing);
    *unreadable += listing.lost;
    round->number++;
    round->next = round->rechecks = 0;
    array_clear(round->unreadable);
    note_vacated(round, listing.addresses);
    fill_queue(round, listing.addresses);
    array_free(round->listed);
    round->listed = listing.addresses;
}

void task_round_revisit(struct task_round *round, const uint64_t *addresses)
{
    size_t place = 0;
    round->next = round->urgent = round->rechecks = 0;
    array_clear(round->unreadable);
    array_clear(round->queue);
    array_each(address, addresses) {
        if (addresses_reach(round->listed, &place, *address))
            array_push(round->queue, *address);
    }
}

bool task_round_is_urgent(const struct task_round *round)
{
    return round->next <= round->urgent &&
           (round->next == round->urgent || round->next % URGENT_GROUP == 0);
}

static void keep_only(uint64_t **addresses, const uint64_t *sorted)
{
    size_t place = 0, kept = 0;
    array_each(address, *addresses) {
        if (addresses_reach(sorted, &place, *address))
            (*addresses)[kept++] = *address;
    }
    array_resize(*addresses, kept);
}

/* What was freed and used for something else makes no sense either. So an address counts only if it
 * is listed, and still unreadable, several times over. In a series of sweeps, the first time is the
 * sweep before. */
static void choose_suspects(struct task_round *round, struct memory *memory)
{
    addresses_sort(round->unreadable);
    keep_only(&round->unreadable, round->listed);
    if (!round->rechecks) {
        AUTO_ARRAY uint64_t *before = TAKE(round->last_unreadable);
        array_each(address, round->unreadable)
            array_push(round->last_unreadable, *address);
        if (round->number > 1)
            keep_only(&round->unreadable, before);
    }
    if (array_length(round->unreadable)) {
        AUTO_ARRAY uint64_t *listed = list_in_order(round, memory).addresses;
        keep_only(&round->unreadable, listed);
    }
}

bool task_round_goes_on(struct task_round *round, struct memory *memory, size_t *unreadable)
{
    if (round->next < array_length(round->queue))
        return true;
    choose_suspects(round, memory);
    if (!array_length(round->unreadable) || round->rechecks++ == RECHECKS) {
        *unreadable += array_length(round->unreadable);
        return false;
    }
    array_free(round->queue);
    round->queue = TAKE(round->unreadable);
    round->next = round->urgent = 0;
    return true;
}
