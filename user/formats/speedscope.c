/* speedscope's own JSON: a sampled profile for each thread, with py-spy's keys and names. */
#include <inttypes.h>
#include <math.h>

#include "base/array.h"
#include "base/json.h"
#include "formats/by_thread.h"
#include "formats/format.h"
#include "profile/names.h"

struct document {
    struct timeline timeline;
    struct json json;
    const struct unit *unit; /* NULL for counts */
    uint64_t thread_sum;
    uint32_t *numbers; /* array, reused by each stack */
};

struct named_thread {
    char *name;
    uint32_t index;
};

static char *thread_title(const struct timeline_thread *thread, bool name_process)
{
    AUTO_FREE char *process =
        name_process && thread->pid ? xasprintf("Process %" PRIu32 " ", thread->pid) : xstrdup("");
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

static void put_stack(void *context, const struct step *step)
{
    struct document *document = context;
    struct stack stack = profile_stack(document->timeline.profile, step->stack);
    array_resize(document->numbers, stack.depth);
    for (size_t i = 0; i < stack.depth; i++)
        document->numbers[i] = document->timeline.numbers_of_frames[stack.frames[i]];
    json_put_uints(&document->json, NULL, document->numbers, stack.depth);
}

static void put_weight(void *context, const struct step *step)
{
    struct document *document = context;
    uint64_t value = document->unit ? step->value : step->count;
    put_value(document, NULL, value);
    document->thread_sum += value;
}

static bool put_thread(struct document *document, const struct by_thread *sorted,
                       const struct named_thread *thread, struct error *err)
{
    struct json *json = &document->json;
    json_begin_object(json, NULL);
    json_put_string(json, "type", "sampled");
    json_put_string(json, "name", thread->name);
    json_put_string(json, "unit", document->unit ? document->unit->base : "none");
    json_begin_array(json, "samples");
    bool ok = by_thread_replay(sorted, thread->index, put_stack, document, err);
    json_end(json);
    json_begin_array(json, "weights");
    document->thread_sum = 0;
    ok = ok && by_thread_replay(sorted, thread->index, put_weight, document, err);
    json_end(json);
    fputs("0.0", json_value(json, "startValue"));
    put_value(document, "endValue", document->thread_sum);
    json_end(json);
    return ok;
}

static bool put_threads(struct document *document, const struct by_thread *sorted,
                        bool name_processes, struct error *err)
{
    AUTO_ARRAY struct named_thread *threads = NULL;
    array_each(thread, document->timeline.threads) {
        struct named_thread named = {thread_title(thread, name_processes), array_length(threads)};
        array_push(threads, named);
    }
    array_sort(threads, compare_names);
    bool ok = true;
    array_each(thread, threads) {
        ok = ok && put_thread(document, sorted, thread, err);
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
    struct by_thread *sorted = by_thread_create(&document.timeline, err);
    json_begin_object(json, NULL);
    json_put_string(json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    json_begin_array(json, "profiles");
    bool ok = sorted && put_threads(&document, sorted, options->name_processes, err);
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
    by_thread_destroy(sorted);
    timeline_deinit(&document.timeline);
    return ok;
}
