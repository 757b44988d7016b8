#include "sampler/last_words.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/util.h"

#define BYTES_MOST (64 * MIB)
/* A large program takes seconds to shut its interpreter down. */
#define JUST_BEFORE (5 * SECOND)

static void release(struct last_words_table *table, struct snapshot *snapshot)
{
    table->bytes -= snapshot ? snapshot->size : 0;
    free(snapshot);
}

void last_words_forget(struct last_words_table *table, uint32_t pid)
{
    struct last_words *words = map_get_pointer(&table->by_pid, pid);
    if (!words)
        return;
    release(table, words->handled.snapshot);
    for (size_t i = 0; i < map_length(&words->threads); i++)
        release(table, ((struct testimony *)map_pointer_at(&words->threads, i))->snapshot);
    for (size_t i = 0; i < map_length(&words->arriving); i++)
        release(table, map_pointer_at(&words->arriving, i));
    map_free_with(&words->threads, free);
    map_free(&words->arriving);
    map_remove(&table->by_pid, pid);
    free(words);
}

void last_words_deinit(struct last_words_table *table)
{
    while (map_length(&table->by_pid))
        last_words_forget(table, table->by_pid.entries[0].key);
    map_free(&table->by_pid);
}

static void *find_or_add(struct map *map, uint32_t id, size_t size)
{
    if (!map_find(map, id))
        map_put_pointer(map, id, xcalloc(1, size));
    return map_get_pointer(map, id);
}

const struct last_words *last_words_of(const struct last_words_table *table, uint32_t pid)
{
    static const struct last_words none;
    return map_get_pointer(&table->by_pid, pid) ?: &none;
}

void last_words_on_snapshot(struct last_words_table *table, const struct snapshot *snapshot)
{
    if (table->bytes + snapshot->size > BYTES_MOST)
        return;
    struct last_words *words = find_or_add(&table->by_pid, snapshot->pid, sizeof(*words));
    release(table, map_get_pointer(&words->arriving, snapshot->tid));
    map_put_pointer(&words->arriving, snapshot->tid, xmemdup(snapshot, snapshot->size));
    table->bytes += snapshot->size;
}

static struct snapshot *take_snapshot(struct last_words_table *table, struct last_words *words,
                                      const struct process_event *event)
{
    struct snapshot *snapshot = map_get_pointer(&words->arriving, event->other);
    if (snapshot)
        map_remove(&words->arriving, event->other);
    if (!snapshot || snapshot->time == event->time)
        return snapshot;
    release(table, snapshot);
    return NULL;
}

const struct testimony *last_words_handled_before(const struct last_words *words, uint64_t time)
{
    const struct delivery_event *delivery = &words->handled.delivery;
    return delivery->signal && delivery->event.time + JUST_BEFORE >= time ? &words->handled : NULL;
}

/* A handler such as faulthandler's passes its signal on by raising it again. */
static bool is_echo(const struct last_words *words, const struct delivery_event *delivery)
{
    const struct testimony *first = last_words_handled_before(words, delivery->event.time);
    return first && first->delivery.signal == delivery->signal &&
           is_sent_by(&delivery->sender, delivery->event.pid) &&
           !is_sent_by(&first->delivery.sender, delivery->event.pid);
}

void last_words_on_delivery(struct last_words_table *table, const struct delivery_event *delivery)
{
    const struct process_event *event = &delivery->event;
    struct last_words *words = find_or_add(&table->by_pid, event->pid, sizeof(*words));
    struct snapshot *snapshot = take_snapshot(table, words, event);
    bool is_handled = delivery->delivery == DELIVERY_HANDLED;
    if (is_handled && is_echo(words, delivery)) {
        release(table, snapshot);
        return;
    }
    struct testimony *place =
        is_handled ? &words->handled : find_or_add(&words->threads, event->other, sizeof(*place));
    release(table, place->snapshot);
    *place = (struct testimony){*delivery, snapshot};
}
