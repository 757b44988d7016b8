#include "capture/task_probes.h"

#include <limits.h>

#include "base/array.h"
#include "base/util.h"

/* A stretch of the copy must be shorter than a step, yet a probe costs as much as three pages. */
#define PAGES_PER_STRETCH 12

void task_probes_deinit(struct task_probes *probes)
{
    array_free(probes->to);
    array_free(probes->from);
    array_free(probes->words);
    array_free(probes->flags);
}

static size_t thread_count(const struct task_probes *probes, uint64_t thread_state)
{
    return thread_state ? 1 : array_length(probes->states);
}

/* The words must not move once they are pointed at. */
static void begin(struct task_probes *probes, size_t words)
{
    array_clear(probes->to);
    array_clear(probes->from);
    array_clear(probes->words);
    array_clear(probes->flags);
    array_reserve(probes->words, words + 1);
}

static void add_range(struct task_probes *probes, void *to, uint64_t address, size_t size)
{
    array_push(probes->to, (struct iovec){to, size});
    array_push(probes->from, (struct iovec){(void *)address, size});
}

static void add_word(struct task_probes *probes, uint64_t address, size_t size)
{
    array_push(probes->words, 0);
    add_range(probes, &array_last(probes->words), address, size);
}

static void add_counters(struct task_probes *probes, uint64_t thread_state)
{
    for (size_t i = 0; i < thread_count(probes, thread_state); i++)
        add_word(probes, (thread_state ?: probes->states[i]) + probes->context_version,
                 sizeof(uint64_t));
}

static bool read_all(struct task_probes *probes)
{
    for (size_t done = 0, count; done < array_length(probes->to); done += count) {
        size_t size = 0;
        count = MIN(array_length(probes->to) - done, IOV_MAX);
        for (size_t i = 0; i < count; i++)
            size += probes->to[done + i].iov_len;
        if (memory_read_vector(probes->memory, probes->to + done, probes->from + done, count) !=
            size)
            return false;
    }
    return true;
}

static uint64_t sum(const uint64_t *words, size_t count)
{
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += words[i];
    return total;
}

bool task_probes_count(struct task_probes *probes, uint64_t thread_state, const struct iovec *to,
                       uint64_t address, uint64_t *count)
{
    size_t threads = thread_count(probes, thread_state);
    begin(probes, threads);
    if (to)
        add_range(probes, to->iov_base, address, to->iov_len);
    add_counters(probes, thread_state);
    bool is_read = read_all(probes);
    *count = sum(probes->words, threads);
    return is_read;
}

static void add_flag(struct task_probes *probes, const struct task_witness *witness)
{
    array_push(probes->flags, array_length(probes->words));
    if (witness->entered)
        add_word(probes, witness->entered, sizeof(int32_t));
    else
        array_push(probes->words, 0);
}

static void add_page(struct task_probes *probes, const struct page_set *set, size_t place)
{
    uint8_t *bytes = set->bytes + place * SET_PAGE_SIZE;
    uint64_t address = set->pages[place].address;
    const struct iovec *to = array_length(probes->to) ? &array_last(probes->to) : NULL;
    if (to && (uint8_t *)to->iov_base + to->iov_len == bytes &&
        (uintptr_t)array_last(probes->from).iov_base + to->iov_len == address)
        array_last(probes->to).iov_len = array_last(probes->from).iov_len += SET_PAGE_SIZE;
    else
        add_range(probes, bytes, address, SET_PAGE_SIZE);
}

/* Each stretch lies between two reads of the flag, and those between two of the counters. */
static void plan(struct task_probes *probes, const struct task_witness *witness,
                 const struct page_set *set)
{
    add_counters(probes, witness->thread_state);
    add_flag(probes, witness);
    size_t count = array_length(set->pages);
    for (size_t i = 0; i < count; i++) {
        if (witness->entered && i && i % PAGES_PER_STRETCH == 0) {
            add_counters(probes, witness->thread_state);
            add_flag(probes, witness);
            add_counters(probes, witness->thread_state);
        }
        add_page(probes, set, i);
    }
    add_flag(probes, witness);
    add_counters(probes, witness->thread_state);
}

/* A step between two flags that are clear has raised the counter twice. */
static bool may_hide_step(const struct task_probes *probes, size_t threads)
{
    for (size_t i = 1; i < array_length(probes->flags); i++) {
        const uint64_t *before = probes->words + probes->flags[i - 1];
        const uint64_t *after = probes->words + probes->flags[i];
        if (*before || *after || sum(after + 1, threads) - sum(before - threads, threads) > 1)
            return true;
    }
    return false;
}

bool task_probes_copy(struct task_probes *probes, const struct task_witness *witness,
                      struct page_set *set, struct probed_copy *copy)
{
    size_t threads = thread_count(probes, witness->thread_state);
    begin(probes, (array_length(set->pages) / PAGES_PER_STRETCH + 2) * (2 * threads + 1));
    plan(probes, witness, set);
    if (!read_all(probes))
        return false;
    const uint64_t *words = probes->words;
    copy->count = sum(words, threads);
    copy->is_still = copy->count == sum(words + array_length(words) - threads, threads);
    copy->has_not_run = witness->entered ? !may_hide_step(probes, threads) : copy->is_still;
    return true;
}
