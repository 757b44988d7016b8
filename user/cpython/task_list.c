#include "cpython/task_list.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/util.h"
#include "cpython/object.h"

#define TASKS_MOST (1 << 22)
#define SLOTS_MOST (TASKS_MOST * 8)
#define SLOTS_AT_ONCE 4096
#define HASTY_TRIES 6
#define PATIENT_TRIES 7 /* each waits twice as long as the last, from a millisecond */
#define SETBACKS_MOST 4096
#define NEWEST 64
#define RADIX_BITS 8

struct set_head {
    uint64_t used, mask, table;
};

struct set_entry {
    uint64_t key, hash;
};

enum link {
    LINK_NEXT,
    LINK_PREVIOUS,
};

struct list_walk {
    struct py_task_lister *lister;
    const struct map *heads;
    uint64_t head;
    enum link link;
    bool is_stuck;  /* a second look has shown the same */
    uint64_t *path; /* array: the nodes from the head to where it is */
};

static void sort_by_digit(const uint64_t *from, uint64_t *to, size_t count, int shift)
{
    size_t places[(1 << RADIX_BITS) + 1] = {0};
    for (size_t i = 0; i < count; i++)
        places[(uint8_t)(from[i] >> shift) + 1]++;
    for (size_t digit = 1; digit < COUNT_OF(places); digit++)
        places[digit] += places[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[places[(uint8_t)(from[i] >> shift)]++] = from[i];
}

/* By radix, and only by the bits that differ. */
void addresses_sort(uint64_t *addresses)
{
    size_t count = array_length(addresses), kept = 0;
    if (!count)
        return;
    AUTO_FREE uint64_t *spare = xrealloc(NULL, count * sizeof(*spare));
    uint64_t differences = 0;
    for (size_t i = 0; i < count; i++)
        differences |= addresses[i] ^ addresses[0];
    for (int shift = __builtin_ffsll((long long)differences) - 1;
         differences && shift < 64 && differences >> shift; shift += RADIX_BITS) {
        sort_by_digit(addresses, spare, count, shift);
        memcpy(addresses, spare, count * sizeof(*spare));
    }
    for (size_t i = 0; i < count; i++)
        if (!kept || addresses[kept - 1] != addresses[i])
            addresses[kept++] = addresses[i];
    stbds_header(addresses)->length = kept;
}

bool addresses_reach(const uint64_t *sorted, size_t *place, uint64_t address)
{
    while (*place < array_length(sorted) && sorted[*place] < address)
        ++*place;
    return *place < array_length(sorted) && sorted[*place] == address;
}

static bool may_try(const struct py_task_lister *lister, int failures)
{
    if (failures < HASTY_TRIES)
        return true;
    if (!lister->is_patient || failures >= HASTY_TRIES + PATIENT_TRIES)
        return false;
    clock_sleep(MILLISECOND << (failures - HASTY_TRIES));
    return true;
}

static bool read_head(const struct py_task_lister *lister, uint64_t set, struct set_head *head)
{
    const struct py_layout *layout = &lister->runtime->layout;
    uint8_t copy[128];
    size_t size = MAX(MAX(layout->set.used, layout->set.mask), layout->set.table) + sizeof(set);
    if (size > sizeof(copy) || !memory_read(lister->memory, set, copy, size))
        return false;
    *head =
        (struct set_head){field_word(copy, layout->set.used), field_word(copy, layout->set.mask),
                          field_word(copy, layout->set.table)};
    return head->mask < SLOTS_MOST && !(head->mask & (head->mask + 1)) && head->used <= head->mask;
}

static bool copy_keys(struct memory *memory, const struct set_head *head, uint64_t **keys)
{
    size_t count = MIN(head->mask + 1, SLOTS_AT_ONCE);
    AUTO_FREE struct set_entry *entries = xrealloc(NULL, count * sizeof(*entries));
    array_clear(*keys);
    for (uint64_t slot = 0; slot <= head->mask; slot += count) {
        if (array_length(*keys) > TASKS_MOST ||
            !memory_read(memory, head->table + slot * sizeof(*entries), entries,
                         count * sizeof(*entries)))
            return false;
        for (size_t i = 0; i < count; i++)
            if (entries[i].key && entries[i].hash != UINT64_MAX)
                array_push(*keys, entries[i].key);
    }
    return true;
}

/* A key moves only in a resize, which installs an empty table and then fills it. A table is whole
 * if it has as many keys as the set, or once the set has gained or lost one since it got it. */
static uint64_t *set_keys(struct py_task_lister *lister, uint64_t set)
{
    uint64_t *keys = NULL;
    struct set_head first = {0}, before = {0}, after;
    for (int i = 0; set && may_try(lister, i); i++) {
        if (!read_head(lister, set, &before) ||
            (before.used && !copy_keys(lister->memory, &before, &keys)) ||
            !read_head(lister, set, &after) || after.table != before.table ||
            after.mask != before.mask)
            continue;
        if (first.table != before.table || first.mask != before.mask)
            first = before;
        if (array_length(keys) >= MIN(before.used, after.used) || before.used != first.used)
            return keys;
    }
    bool is_short = before.used <= TASKS_MOST && before.used > array_length(keys);
    lister->lost += is_short ? before.used - array_length(keys) : set != 0;
    return keys;
}

static bool is_none(const struct py_runtime *runtime, struct memory *memory, uint64_t object)
{
    AUTO_FREE char *name = py_type_name(runtime, memory, py_type_of(runtime, memory, object));
    return name && text_equal(name, "NoneType");
}

/* A reference whose task has gone leads to None, and has lost its callback or soon will. */
static void add_referents(struct py_task_lister *lister, const uint64_t *references,
                          const uint64_t *known)
{
    struct memory *memory = page_cache_reset(lister->pages, lister->memory);
    size_t place = 0;
    array_each(reference, references) {
        struct {
            uint64_t object, callback;
        } body;
        if (addresses_reach(known, &place, *reference))
            continue;
        if (!memory_read(memory, *reference + lister->runtime->layout.walk.object_size, &body,
                         sizeof(body)))
            array_push(lister->tasks, *reference);
        else if (body.callback || !is_none(lister->runtime, memory, body.object))
            array_push(lister->tasks, body.object);
    }
}

/* Reading many takes long enough for short tasks to come and go, so the newest are added last. */
static void list_weak_tasks(struct py_task_lister *lister)
{
    size_t lost = lister->lost;
    AUTO_ARRAY uint64_t *references = set_keys(lister, lister->asyncio->weak_tasks);
    addresses_sort(references);
    add_referents(lister, references, NULL);
    if (array_length(references) <= NEWEST || lister->lost > lost)
        return;
    AUTO_ARRAY uint64_t *now = set_keys(lister, lister->asyncio->weak_tasks);
    lister->lost = lost;
    addresses_sort(now);
    add_referents(lister, now, references);
}

static uint64_t link_of(struct memory *memory, uint64_t node, enum link link)
{
    return node ? memory_word(memory, node + link * sizeof(node)) : 0;
}

/* The node after `node`, if that leads back to it; else 0. */
static uint64_t neighbour(const struct list_walk *walk, struct memory *memory, uint64_t node)
{
    uint64_t other = link_of(memory, node, walk->link), back = link_of(memory, other, !walk->link);
    if (back == node)
        return other;
    /* A node that is halfway in or out has only some of its links. */
    bool is_changing =
        walk->is_stuck && back && other != node &&
        (link_of(memory, back, !walk->link) == node || link_of(memory, node, !walk->link) == back);
    return is_changing ? other : 0;
}

/* A node that has left the list has no links. */
static void step_back(struct list_walk *walk, struct memory *memory)
{
    while (array_length(walk->path) > 1 && !neighbour(walk, memory, array_last(walk->path)))
        (void)array_pop(walk->path);
}

/* Tasks join at the end. So going backwards, a node that was freed and used again only leads over
 * the same ground once more, and none that stays is passed by. */
static bool walk_list(struct list_walk *walk, size_t most)
{
    struct py_task_lister *lister = walk->lister;
    struct memory *memory = page_cache_reset(lister->pages, lister->memory);
    uint64_t stuck_at = 0;
    array_clear(walk->path);
    array_push(walk->path, walk->head);
    for (int setbacks = 0, here = 0; array_length(lister->tasks) < TASKS_MOST;) {
        uint64_t node = neighbour(walk, memory, array_last(walk->path));
        walk->is_stuck = false;
        if (node == walk->head || array_length(walk->path) > most)
            return true;
        if (node && !map_find(walk->heads, node)) {
            array_push(walk->path, node);
            array_push(lister->tasks, node - lister->asyncio->layout.task_node);
            continue;
        }
        here = stuck_at == array_last(walk->path) ? here + 1 : 0;
        stuck_at = array_last(walk->path);
        if (++setbacks > SETBACKS_MOST || !may_try(lister, here))
            break;
        walk->is_stuck = here > 0;
        memory = page_cache_reset(lister->pages, lister->memory);
        if (node) /* it has strayed into another thread's list */
            array_resize(walk->path, 1);
        step_back(walk, memory);
    }
    return false;
}

/* The interpreter's comes last, since it takes the tasks of a thread that ends. */
static uint64_t *list_heads(const struct py_asyncio *asyncio, const uint64_t *states)
{
    uint64_t *heads = NULL;
    if (asyncio->layout.task_node == FIELD_ABSENT)
        return NULL;
    array_each(state, states)
        array_push(heads, *state + asyncio->layout.thread_tasks);
    array_push(heads, asyncio->interpreter + asyncio->layout.interp_tasks);
    return heads;
}

static bool is_empty(struct memory *memory, uint64_t head)
{
    uint64_t first = memory_word(memory, head);
    return !first || first == head;
}

static void list_linked_tasks(struct py_task_lister *lister, const uint64_t *states)
{
    AUTO_ARRAY uint64_t *heads = list_heads(lister->asyncio, states);
    AUTO(map_free) struct map is_head = {0};
    array_each(head, heads)
        map_put(&is_head, *head, 0);
    struct list_walk walk = {lister, .heads = &is_head};
    array_each(head, heads) {
        walk.head = *head;
        walk.link = LINK_PREVIOUS;
        if (is_empty(lister->memory, *head))
            continue;
        if (!walk_list(&walk, TASKS_MOST)) {
            lister->lost++;
            walk.link = LINK_NEXT;
            walk_list(&walk, TASKS_MOST);
        } else if (array_length(walk.path) > NEWEST) {
            walk_list(&walk, NEWEST); /* as in list_weak_tasks */
        }
    }
    array_free(walk.path);
}

/* An eager task moves from the first set to the second. */
void py_tasks_list(struct py_task_lister *lister, const uint64_t *states)
{
    AUTO_ARRAY uint64_t *eager = set_keys(lister, lister->asyncio->eager_tasks);
    array_each(task, eager)
        array_push(lister->tasks, *task);
    list_weak_tasks(lister);
    list_linked_tasks(lister, states);
}

static bool has_keys(const struct py_task_lister *lister, uint64_t set)
{
    struct set_head head;
    return set && read_head(lister, set, &head) && head.used;
}

bool py_tasks_exist(const struct py_task_lister *lister, const uint64_t *states)
{
    AUTO_ARRAY uint64_t *heads = list_heads(lister->asyncio, states);
    array_each(head, heads) {
        if (!is_empty(lister->memory, *head))
            return true;
    }
    return has_keys(lister, lister->asyncio->weak_tasks) ||
           has_keys(lister, lister->asyncio->eager_tasks);
}
