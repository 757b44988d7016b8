#include "servers/pyroscope/split.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "base/util.h"
#include "profile/copier.h"
#include "servers/pyroscope/labels.h"

/* The server's defaults are 16,000 samples, a burst of 2 MB, and 1,000 frames. */
#define MAX_SAMPLES 16000
#define MAX_BYTES (1500 * KIB)
#define MAX_DEPTH 1000
/* No less than pprof takes for these, before compression. */
#define SAMPLE_BYTES (32 + PYROSCOPE_MAX_LABELS * 10)
#define BYTES_PER_FRAME_IN_STACK 3
#define DEFAULT_SERVICE "python"
#define SEVERAL_PATHS UINT64_MAX

struct splitter {
    const struct profile *window;
    const struct placed_sample *placed; /* array */
    struct pyroscope_part *parts;       /* array; the last is being filled */
    struct map paths;    /* of the service: from a short path to the whole, or SEVERAL_PATHS */
    struct map frames;   /* from the window's ids to the last part's */
    struct map origins;  /* likewise */
    size_t sample_bytes; /* in the last part */
    frame_id *stack;     /* array, reused by each sample */
    struct label_set labels;
};

static string_id path_of(const struct frame *frame)
{
    return frame->file ?: frame->binary ?: frame->short_file;
}

static void note_paths(struct splitter *splitter, const struct sample *sample)
{
    struct stack stack = profile_stack(splitter->window, sample->stack);
    for (size_t i = 0; i < stack.depth; i++) {
        const struct frame *frame = profile_frame(splitter->window, stack.frames[i]);
        const uint64_t *known = map_find(&splitter->paths, frame->short_file);
        bool differs = known && *known != path_of(frame);
        map_put(&splitter->paths, frame->short_file, differs ? SEVERAL_PATHS : path_of(frame));
    }
}

/* A new string. Pyroscope's flame graph knows functions by their names alone. */
static char *name_with_file(const struct splitter *splitter, const struct frame *frame)
{
    const char *name = profile_string(splitter->window, frame->name);
    bool short_will_do =
        frame->short_file && *map_find(&splitter->paths, frame->short_file) != SEVERAL_PATHS;
    const char *path =
        profile_string(splitter->window, short_will_do ? frame->short_file : path_of(frame));
    return *path ? xasprintf("%s (%s)", name, path) : xstrdup(name);
}

static frame_id convert_frame(struct splitter *splitter, struct profile *part, frame_id id)
{
    const uint64_t *known = map_find(&splitter->frames, id);
    if (known)
        return *known;
    const struct profile *window = splitter->window;
    const struct frame *original = profile_frame(window, id);
    AUTO_FREE char *name = name_with_file(splitter, original);
    struct frame frame = *original;
    frame.name = profile_intern_string(part, name);
    frame.file = profile_intern_string(part, profile_string(window, path_of(original)));
    frame.short_file = 0;
    frame.binary = profile_intern_string(part, profile_string(window, frame.binary));
    frame.build_id = profile_intern_string(part, profile_string(window, frame.build_id));
    frame_id converted = profile_intern_frame(part, &frame);
    map_put(&splitter->frames, id, converted);
    return converted;
}

/* Left to itself, the server would cut the innermost frames, and leave no mark. */
static stack_id convert_stack(struct splitter *splitter, struct profile *part, stack_id id)
{
    struct stack stack = profile_stack(splitter->window, id);
    size_t next = 0;
    array_clear(splitter->stack);
    if (stack.depth > MAX_DEPTH) {
        if (profile_frame(splitter->window, stack.frames[0])->kind == FRAME_THREAD)
            array_push(splitter->stack, convert_frame(splitter, part, stack.frames[0]));
        array_push(splitter->stack, profile_intern_named_frame(part, FRAME_MARKER, "[truncated]"));
        next = stack.depth - MAX_DEPTH + array_length(splitter->stack);
    }
    for (; next < stack.depth; next++)
        array_push(splitter->stack, convert_frame(splitter, part, stack.frames[next]));
    return profile_intern_stack(part, splitter->stack, array_length(splitter->stack));
}

static origin_id convert_origin(struct splitter *splitter, struct profile *part,
                                const struct sample *sample)
{
    const uint64_t *known = map_find(&splitter->origins, sample->origin);
    if (known)
        return *known;
    label_set_fill(&splitter->labels, splitter->window, sample);
    struct origin origin = {.labels = pyroscope_fit_labels(part, &splitter->labels)};
    origin_id converted = profile_intern_origin(part, &origin);
    map_put(&splitter->origins, sample->origin, converted);
    return converted;
}

static void add_sample(struct splitter *splitter, struct pyroscope_part *part)
{
    struct sample sample = *splitter->placed[part->end++].sample;
    sample.origin = convert_origin(splitter, part->profile, &sample);
    sample.stack = convert_stack(splitter, part->profile, sample.stack);
    sample.state = THREAD_RUNNING;
    profile_add(part->profile, &sample);
    splitter->sample_bytes +=
        SAMPLE_BYTES + BYTES_PER_FRAME_IN_STACK * array_length(splitter->stack);
}

/* Parts start a millisecond apart: to the server, two profiles with the same labels and time are
 * copies of one. */
static struct profile *create_part(const struct profile *window, size_t number)
{
    AUTO(copier_deinit) struct copier copier;
    copier_init(&copier, window, profile_create());
    copier_info(&copier);
    struct profile_info *info = profile_edit_info(copier.to);
    info->start_unix += number * MILLISECOND;
    if (number)
        info->losses = (struct losses){0};
    return copier.to;
}

static void split_service(struct splitter *splitter, size_t first, size_t end, uint32_t ingested)
{
    const char *service = splitter->placed[first].service;
    map_free(&splitter->paths);
    for (size_t i = first; i < end; i++)
        note_paths(splitter, splitter->placed[i].sample);
    while (first < end) {
        struct pyroscope_part part = {*service ? service : DEFAULT_SERVICE, NULL, first, first};
        part.profile = create_part(splitter->window, ingested + array_length(splitter->parts));
        map_free(&splitter->frames);
        map_free(&splitter->origins);
        splitter->sample_bytes = 0;
        do
            add_sample(splitter, &part);
        while (part.end < MIN(end, first + MAX_SAMPLES) &&
               splitter->sample_bytes + profile_bytes(part.profile) <= MAX_BYTES);
        array_push(splitter->parts, part);
        first = part.end;
    }
}

static int compare_placed(const void *left, const void *right)
{
    const struct placed_sample *a = left, *b = right;
    return strcmp(a->service, b->service) ?: COMPARE(a->sample, b->sample);
}

/* Gives an array. */
static struct placed_sample *place_samples(const struct profile *window)
{
    AUTO(label_set_deinit) struct label_set labels = {0};
    struct placed_sample *placed = NULL;
    each_total(total, window) {
        label_set_fill(&labels, window, total);
        array_push(placed, (struct placed_sample){label_set_get(&labels, LABEL_SERVICE), total});
    }
    array_sort(placed, compare_placed);
    return placed;
}

static void splitter_deinit(struct splitter *splitter)
{
    map_free(&splitter->paths);
    map_free(&splitter->frames);
    map_free(&splitter->origins);
    array_free(splitter->stack);
    label_set_deinit(&splitter->labels);
}

struct pyroscope_part *pyroscope_split(const struct profile *window, uint32_t ingested)
{
    AUTO_ARRAY struct placed_sample *placed = place_samples(window);
    AUTO(splitter_deinit) struct splitter splitter = {.window = window, .placed = placed};
    size_t count = array_length(placed);
    size_t first = pyroscope_count_ingested(window, placed, ingested);
    for (size_t end = first; first < count; first = end) {
        while (end < count && text_equal(placed[end].service, placed[first].service))
            end++;
        split_service(&splitter, first, end, ingested);
    }
    return splitter.parts;
}

void pyroscope_free_parts(struct pyroscope_part **parts)
{
    array_each(part, *parts)
        profile_destroy(part->profile);
    array_free(*parts);
}
