/* speedscope's own JSON: a sampled profile for each thread, with py-spy's keys and names.
 *
 * Samples are regrouped by thread on disk, in time that does not grow with the number of threads.
 * Each thread fills a small block, and full blocks go to a temporary file, each naming the place
 * that is set aside for the thread's next. A profile with no timeline gives its totals. */
#include <inttypes.h>
#include <math.h>

#include "base/array.h"
#include "base/file.h"
#include "base/json.h"
#include "base/util.h"
#include "formats/timeline.h"
#include "profile/names.h"

#define STEPS_PER_BLOCK 255

struct step {
    uint64_t value;
    uint32_t count;
    stack_id stack;
};

struct block {
    struct step steps[STEPS_PER_BLOCK];
    uint64_t next;
};

struct block_list {
    uint64_t first, next; /* places in the file, in blocks */
    uint64_t length;
    struct step *pending; /* array */
};

struct document {
    struct timeline timeline;
    struct json json;
    const struct unit *unit; /* NULL for counts */
    uint64_t thread_sum;
    uint32_t *numbers; /* array, reused by each stack */

    struct block_list *lists; /* by thread */
    struct spill file;
    uint64_t places_taken;
    int failure; /* an errno value */
};

struct named_thread {
    char *name;
    uint32_t index;
};

static void write_block(struct document *document, struct block_list *list)
{
    if (!list->length++)
        list->first = list->next = document->places_taken++;
    struct block block = {.next = document->places_taken++};
    memcpy(block.steps, list->pending, sizeof(block.steps));
    off_t offset = (off_t)(list->next * sizeof(block));
    document->failure =
        document->failure ?: spill_write(&document->file, &block, sizeof(block), offset);
    list->next = block.next;
    array_clear(list->pending);
}

static void add_sample(void *context, const struct sample *sample)
{
    struct document *document = context;
    struct block_list *list = &document->lists[timeline_thread_of(&document->timeline, sample)];
    array_push(list->pending,
               (struct step){sample->value, MIN(sample->count, UINT32_MAX), sample->stack});
    if (array_length(list->pending) == STEPS_PER_BLOCK)
        write_block(document, list);
}

static bool regroup(struct document *document, struct error *err)
{
    const struct profile *profile = document->timeline.profile;
    document->lists =
        xcalloc(array_length(document->timeline.threads) + 1, sizeof(*document->lists));
    if (!spill_init(&document->file, err))
        return false;
    if (!profile_has_timeline(profile)) {
        each_total(total, profile)
            add_sample(document, total);
    } else if (!profile_replay(profile, add_sample, document, err)) {
        return false;
    }
    if (!document->failure)
        return true;
    error_set_errno(err, document->failure, "cannot sort the timeline in a temporary file");
    return error_remedy(err, "set TMPDIR to a folder with more room, or lower --rate");
}

/* Visits one thread's steps in order. */
static bool replay(struct document *document, uint32_t thread,
                   void (*visit)(struct document *document, const struct step *step),
                   struct error *err)
{
    const struct block_list *list = &document->lists[thread];
    struct block block = {.next = list->first};
    for (uint64_t left = list->length; left; left--) {
        ssize_t got =
            pread(document->file.fd, &block, sizeof(block), (off_t)(block.next * sizeof(block)));
        if (got != sizeof(block))
            return error_set_errno(err, got < 0 ? errno : EIO, "cannot read the timeline back");
        for (size_t i = 0; i < STEPS_PER_BLOCK; i++)
            visit(document, &block.steps[i]);
    }
    array_each(step, list->pending)
        visit(document, step);
    return true;
}

static char *thread_title(const struct timeline_thread *thread, bool name_process)
{
    AUTO_FREE char *process =
        name_process && thread->pid ? xasprintf("Process %" PRIu32 " ", thread->pid) : xstrdup("");
    if (thread->is_of_tasks)
        return xasprintf("%s%s", process, thread->name);
    if (thread->tid)
        return xasprintf("%sThread %" PRIu32 " \"%s\"", process, thread->tid, thread->name);
    if (thread->ident)
        return xasprintf("%sThread 0x%" PRIX64 " \"%s\"", process, thread->ident, thread->name);
    return xasprintf("%sAll threads", process);
}

static int compare_names(const void *left, const void *right)
{
    const struct named_thread *a = left, *b = right;
    return strverscmp(a->name, b->name);
}

static void put_value(struct document *document, const char *key, uint64_t value)
{
    uint64_t per_base = document->unit ? document->unit->per_base : 1;
    if (per_base == 1) {
        json_put_uint(&document->json, key, value);
        return;
    }
    uint64_t fraction = value % per_base;
    int digits = (int)lround(log10((double)per_base));
    for (; digits > 1 && fraction % 10 == 0; digits--)
        fraction /= 10;
    fprintf(json_value(&document->json, key), "%" PRIu64 ".%0*" PRIu64, value / per_base, digits,
            fraction);
}

static void put_stack(struct document *document, const struct step *step)
{
    struct stack stack = profile_stack(document->timeline.profile, step->stack);
    array_resize(document->numbers, stack.depth);
    for (size_t i = 0; i < stack.depth; i++)
        document->numbers[i] = document->timeline.numbers_of_frames[stack.frames[i]];
    json_put_uints(&document->json, NULL, document->numbers, stack.depth);
}

static void put_weight(struct document *document, const struct step *step)
{
    uint64_t value = document->unit ? step->value : step->count;
    put_value(document, NULL, value);
    document->thread_sum += value;
}

static bool put_thread(struct document *document, const struct named_thread *thread,
                       struct error *err)
{
    struct json *json = &document->json;
    json_begin_object(json, NULL);
    json_put_string(json, "type", "sampled");
    json_put_string(json, "name", thread->name);
    json_put_string(json, "unit", document->unit ? document->unit->base : "none");
    json_begin_array(json, "samples");
    bool ok = replay(document, thread->index, put_stack, err);
    json_end(json);
    json_begin_array(json, "weights");
    document->thread_sum = 0;
    ok = ok && replay(document, thread->index, put_weight, err);
    json_end(json);
    fputs("0.0", json_value(json, "startValue"));
    put_value(document, "endValue", document->thread_sum);
    json_end(json);
    return ok;
}

static bool put_threads(struct document *document, bool name_processes, struct error *err)
{
    AUTO_ARRAY struct named_thread *threads = NULL;
    array_each(thread, document->timeline.threads) {
        struct named_thread named = {thread_title(thread, name_processes), array_length(threads)};
        array_push(threads, named);
    }
    array_sort(threads, compare_names);
    bool ok = true;
    array_each(thread, threads) {
        ok = ok && put_thread(document, thread, err);
        free(thread->name);
    }
    return ok;
}

static void put_frames(const struct timeline *timeline, struct json *json)
{
    json_begin_array(json, "frames");
    array_each(id, timeline->frames) {
        const struct frame *frame = profile_frame(timeline->profile, *id);
        json_begin_object(json, NULL);
        json_put_string(json, "name", profile_string(timeline->profile, frame->name));
        json_put_string(json, "file", frame_path(timeline->profile, frame));
        json_put_nonzero(json, "line", frame->line);
        json_put_null(json, "col");
        json_end(json);
    }
    json_end(json);
}

bool write_speedscope(const struct profile *profile, const struct format_options *options,
                      FILE *out, struct error *err)
{
    struct document document = {.json = {.out = out, .compact = true},
                                .unit = profile_has_values(profile) ? profile_unit(profile) : NULL};
    struct json *json = &document.json;
    timeline_init(&document.timeline, profile);
    json_begin_object(json, NULL);
    json_put_string(json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    json_begin_array(json, "profiles");
    bool ok = regroup(&document, err) && put_threads(&document, options->name_processes, err);
    json_end(json);
    json_begin_object(json, "shared");
    put_frames(&document.timeline, json);
    json_end(json);
    json_put_null(json, "activeProfileIndex");
    json_put_string(json, "exporter", "pybpf@" PYBPF_VERSION);
    string_id title = profile_info(profile)->title;
    json_put_string(json, "name", title ? profile_string(profile, title) : "pybpf profile");
    json_end(json);
    array_free(document.numbers);
    for (size_t i = 0; i < array_length(document.timeline.threads); i++)
        array_free(document.lists[i].pending);
    free(document.lists);
    spill_deinit(&document.file);
    timeline_deinit(&document.timeline);
    return ok;
}
