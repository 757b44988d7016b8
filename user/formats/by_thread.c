/* Each thread fills a small block, and full blocks go to a temporary file, each naming the place
 * that is set aside for the thread's next. */
#include "formats/by_thread.h"

#include "base/array.h"
#include "base/file.h"
#include "base/util.h"

#define STEPS_PER_BLOCK 255

struct block {
    struct step steps[STEPS_PER_BLOCK];
    uint64_t next;
};

struct block_list {
    uint64_t first, next; /* places in the file, in blocks */
    uint64_t length;
    struct step *pending; /* array */
};

struct by_thread {
    const struct timeline *timeline;
    struct block_list *lists; /* by thread */
    struct spill file;
    uint64_t places_taken;
    int failure; /* an errno value */
};

static void write_block(struct by_thread *sorted, struct block_list *list)
{
    if (!list->length++)
        list->first = list->next = sorted->places_taken++;
    struct block block = {.next = sorted->places_taken++};
    memcpy(block.steps, list->pending, sizeof(block.steps));
    off_t offset = (off_t)(list->next * sizeof(block));
    sorted->failure = sorted->failure ?: spill_write(&sorted->file, &block, sizeof(block), offset);
    list->next = block.next;
    array_clear(list->pending);
}

static void add_sample(void *context, const struct sample *sample)
{
    struct by_thread *sorted = context;
    struct block_list *list = &sorted->lists[sorted->timeline->threads_of_origins[sample->origin]];
    array_push(list->pending,
               (struct step){sample->value, MIN(sample->count, UINT32_MAX), sample->stack});
    if (array_length(list->pending) == STEPS_PER_BLOCK)
        write_block(sorted, list);
}

static bool add_samples(struct by_thread *sorted, struct error *err)
{
    const struct profile *profile = sorted->timeline->profile;
    if (profile_has_timeline(profile))
        return profile_replay(profile, add_sample, sorted, err);
    size_t count;
    const struct sample *totals = profile_totals(profile, &count);
    for (size_t i = 0; i < count; i++)
        add_sample(sorted, &totals[i]);
    return true;
}

struct by_thread *by_thread_create(const struct timeline *timeline, struct error *err)
{
    AUTO(by_thread_destroyp) struct by_thread *sorted = xcalloc(1, sizeof(*sorted));
    sorted->timeline = timeline;
    sorted->lists = xcalloc(array_length(timeline->threads) + 1, sizeof(*sorted->lists));
    if (!spill_init(&sorted->file, err) || !add_samples(sorted, err))
        return NULL;
    if (sorted->failure) {
        error_set_errno(err, sorted->failure, "cannot sort the timeline in a temporary file");
        error_remedy(err, "set TMPDIR to a folder with more room, or lower --rate");
        return NULL;
    }
    return TAKE(sorted);
}

void by_thread_destroy(struct by_thread *sorted)
{
    if (!sorted)
        return;
    for (size_t i = 0; i < array_length(sorted->timeline->threads); i++)
        array_free(sorted->lists[i].pending);
    spill_deinit(&sorted->file);
    free(sorted->lists);
    free(sorted);
}

bool by_thread_replay(const struct by_thread *sorted, uint32_t thread,
                      void (*visit)(void *context, const struct step *step), void *context,
                      struct error *err)
{
    const struct block_list *list = &sorted->lists[thread];
    struct block block = {.next = list->first};
    for (uint64_t left = list->length; left; left--) {
        ssize_t got =
            pread(sorted->file.fd, &block, sizeof(block), (off_t)(block.next * sizeof(block)));
        if (got != sizeof(block))
            return error_set_errno(err, got < 0 ? errno : EIO, "cannot read the timeline back");
        for (size_t i = 0; i < STEPS_PER_BLOCK; i++)
            visit(context, &block.steps[i]);
    }
    array_each(step, list->pending)
        visit(context, step);
    return true;
}
