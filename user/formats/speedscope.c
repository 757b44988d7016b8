/* speedscope's own JSON: a sampled profile for each thread, with py-spy's keys and names. */
#include <inttypes.h>

#include "base/array.h"
#include "base/clock.h"
#include "formats/by_thread.h"
#include "formats/escape.h"
#include "formats/writers.h"

struct document {
    struct timeline timeline;
    FILE *out;
    bool timed;
    uint64_t thread_sum;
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

static void put_value(const struct document *document, uint64_t value)
{
    if (!document->timed) {
        fprintf(document->out, "%" PRIu64, value);
        return;
    }
    uint64_t fraction = value % SECOND;
    int digits = 9;
    for (; digits > 1 && fraction % 10 == 0; digits--)
        fraction /= 10;
    fprintf(document->out, "%" PRIu64 ".%0*" PRIu64, value / SECOND, digits, fraction);
}

/* Most of the file is these numbers, and printf is slow. */
static void put_decimal(uint32_t value, FILE *out)
{
    if (value >= 10)
        put_decimal(value / 10, out);
    putc_unlocked('0' + value % 10, out);
}

static void put_stack(void *context, const struct step *step, uint64_t index)
{
    const struct document *document = context;
    struct stack stack = profile_stack(document->timeline.profile, step->stack);
    fputs(index ? ",[" : "[", document->out);
    for (size_t i = 0; i < stack.depth; i++) {
        if (i)
            putc_unlocked(',', document->out);
        put_decimal(document->timeline.numbers_of_frames[stack.frames[i]], document->out);
    }
    fputc(']', document->out);
}

static void put_weight(void *context, const struct step *step, uint64_t index)
{
    struct document *document = context;
    uint64_t value = document->timed ? step->value : step->count;
    if (index)
        fputc(',', document->out);
    put_value(document, value);
    document->thread_sum += value;
}

static bool put_thread(struct document *document, const struct by_thread *sorted,
                       const struct named_thread *thread, struct error *err)
{
    FILE *out = document->out;
    fputs("{\"type\":\"sampled\",\"name\":", out);
    put_json_string(thread->name, out);
    fprintf(out, ",\"unit\":\"%s\",\"samples\":[", document->timed ? "seconds" : "none");
    if (!by_thread_replay(sorted, thread->index, put_stack, document, err))
        return false;
    fputs("],\"weights\":[", out);
    document->thread_sum = 0;
    if (!by_thread_replay(sorted, thread->index, put_weight, document, err))
        return false;
    fputs("],\"startValue\":0.0,\"endValue\":", out);
    put_value(document, document->thread_sum);
    fputc('}', out);
    return true;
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
        if (thread != threads)
            fputc(',', document->out);
        ok = ok && put_thread(document, sorted, thread, err);
        free(thread->name);
    }
    return ok;
}

static void put_frames(const struct timeline *timeline, FILE *out)
{
    array_each(id, timeline->frames) {
        const struct frame *frame = profile_frame(timeline->profile, *id);
        fputs(id == timeline->frames ? "{\"name\":" : ",{\"name\":", out);
        put_json_string(profile_string(timeline->profile, frame->name), out);
        fputs(",\"file\":", out);
        put_json_string(frame_path(timeline->profile, frame), out);
        fputs(",\"line\":", out);
        put_json_line(frame->line, out);
        fputs(",\"col\":null}", out);
    }
}

bool write_speedscope(const struct profile *profile, const struct format_options *options,
                      FILE *out, struct error *err)
{
    struct document document = {.out = out, .timed = profile_is_timed(profile)};
    timeline_init(&document.timeline, profile);
    struct by_thread *sorted = by_thread_create(&document.timeline, err);
    fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\",\"profiles\":[",
          out);
    bool ok = sorted && put_threads(&document, sorted, options->name_processes, err);
    fputs("],\"shared\":{\"frames\":[", out);
    put_frames(&document.timeline, out);
    fputs("]},\"activeProfileIndex\":null,\"exporter\":\"pybpf@" PYBPF_VERSION "\",\"name\":", out);
    string_id title = profile_info(profile)->title;
    put_json_string(title ? profile_string(profile, title) : "pybpf profile", out);
    fputs("}\n", out);
    by_thread_destroy(sorted);
    timeline_deinit(&document.timeline);
    return ok;
}
