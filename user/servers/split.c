#include "servers/split.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/text.h"
#include "base/util.h"
#include "profile/copier.h"

/* Pyroscope's defaults are 16,000 samples, a burst of 2 MB, and 1,000 frames. */
#define MAX_SAMPLES 16000
#define MAX_BYTES (1500 * KIB)
#define MAX_DEPTH 1000
/* Of a sample. The server's default is 30 for a series, and it adds some itself. */
#define MAX_LABELS 24
#define MAX_KEY 256
#define MAX_VALUE 2048
#define HASH_DIGITS 16
#define LABEL_SURPLUS "more_labels"
/* No less than pprof takes for these, before compression. */
#define SAMPLE_BYTES (32 + MAX_LABELS * 10)
#define BYTES_PER_FRAME_IN_STACK 3
#define SEVERAL_PATHS UINT64_MAX

struct splitter {
    const struct profile *window;
    const struct split_rules *rules;
    const struct placed_sample *placed; /* array */
    struct window_part *parts;          /* array; the last is being filled */
    struct map paths;     /* of the service: from a short path to the whole, or SEVERAL_PATHS */
    struct copier copier; /* to the last part */
    struct map origins;   /* from the window's ids, with a state, to the last part's */
    size_t sample_bytes;  /* in the last part */
    frame_id *stack;      /* array, reused by each sample */
    struct label_set labels;
};

char *split_fit_value(const char *value)
{
    size_t size = strlen(value);
    if (size <= MAX_VALUE)
        return xstrdup(value);
    size_t kept = MAX_VALUE - strlen(CUT_MARK) - HASH_DIGITS;
    while ((value[kept] & 0xc0) == 0x80)
        kept--;
    return xasprintf("%.*s" CUT_MARK "%016" PRIx64, (int)kept, value, hash_bytes(value, size));
}

/* A new string. Some releases make underscores of dots. Keys that start with an underscore may be
 * the server's own. */
static char *spell_key(const char *key, bool keeps_dots)
{
    AUTO_FREE char *clean = xasprintf("%.*s", MAX_KEY, key);
    for (char *at = clean; *at; at++)
        if ((*at & 0x80) || !(isalnum(*at) || (keeps_dots && *at == '.')))
            *at = '_';
    bool is_free = isalpha(*clean) && !text_equal(clean, PYROSCOPE_LABEL_SERVICE) &&
                   !text_equal(clean, PYROSCOPE_LABEL_SPY) && !text_equal(clean, LABEL_SURPLUS);
    return xasprintf("%s%s", is_free ? "" : "label_", clean);
}

/* Of keys that are spelled alike, only one that needed no change stays as it is. */
static string_id intern_key(struct profile *part, const char *key, char **spellings, size_t index)
{
    size_t alike = 0;
    array_each(other, spellings)
        alike += text_equal(*other, spellings[index]);
    if (alike == 1 || text_equal(key, spellings[index]))
        return profile_intern_string(part, spellings[index]);
    AUTO_FREE char *marked =
        xasprintf("%s_%08" PRIx32, spellings[index], (uint32_t)hash_bytes(key, strlen(key)));
    return profile_intern_string(part, marked);
}

static string_id intern_value(struct profile *part, const char *value)
{
    AUTO_FREE char *fitted = split_fit_value(value);
    return profile_intern_string(part, fitted);
}

/* One label whose value is "KEY=VALUE,KEY=VALUE", with a backslash before a value's own commas. */
static struct label join_labels(struct profile *part, const struct text_label *labels, size_t count)
{
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    for (size_t i = 0; i < count; i++) {
        fprintf(out, "%s%s=", i ? "," : "", labels[i].key);
        for (const char *at = labels[i].value; *at; at++)
            fprintf(out, "%s%c", strchr(",\\", *at) ? "\\" : "", *at);
    }
    AUTO_FREE char *joined = text_buffer_close(&buffer);
    return (struct label){profile_intern_string(part, LABEL_SURPLUS), intern_value(part, joined)};
}

/* Labels that differ stay different. */
static labels_id fit_labels(const struct splitter *splitter, struct profile *part)
{
    AUTO_ARRAY struct text_label *taken = splitter->rules->choose_labels(&splitter->labels);
    AUTO_STRINGS char **spellings = NULL;
    size_t count = array_length(taken);
    for (size_t i = 0; i < count; i++)
        array_push(spellings, spell_key(taken[i].key, splitter->rules->keeps_dots));
    size_t apart = count > MAX_LABELS ? MAX_LABELS - 1 : count;
    struct label fitted[MAX_LABELS] = {0};
    for (size_t i = 0; i < apart; i++)
        fitted[i] = (struct label){intern_key(part, taken[i].key, spellings, i),
                                   intern_value(part, taken[i].value)};
    if (apart < count)
        fitted[apart] = join_labels(part, taken + apart, count - apart);
    return profile_intern_labels(part, fitted, MIN(count, MAX_LABELS));
}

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

static frame_id convert_frame(struct splitter *splitter, frame_id id)
{
    struct copier *copier = &splitter->copier;
    if (copier->frames[id])
        return copier->frames[id];
    struct frame frame = *profile_frame(splitter->window, id);
    AUTO_FREE char *name = name_with_file(splitter, &frame);
    frame.name = profile_intern_string(copier->to, name);
    frame.file = copier_string(copier, path_of(&frame));
    frame.short_file = 0;
    frame.binary = copier_string(copier, frame.binary);
    frame.build_id = copier_string(copier, frame.build_id);
    return copier->frames[id] = profile_intern_frame(copier->to, &frame);
}

/* Left to itself, the server would cut the innermost frames, and leave no mark. */
static stack_id convert_stack(struct splitter *splitter, struct profile *part, stack_id id)
{
    struct stack stack = profile_stack(splitter->window, id);
    size_t next = 0;
    array_clear(splitter->stack);
    if (stack.depth > MAX_DEPTH) {
        if (profile_frame(splitter->window, stack.frames[0])->kind == FRAME_THREAD)
            array_push(splitter->stack, convert_frame(splitter, stack.frames[0]));
        array_push(splitter->stack, profile_intern_named_frame(part, FRAME_MARKER, "[truncated]"));
        next = stack.depth - MAX_DEPTH + array_length(splitter->stack);
    }
    for (; next < stack.depth; next++)
        array_push(splitter->stack, convert_frame(splitter, stack.frames[next]));
    return profile_intern_stack(part, splitter->stack, array_length(splitter->stack));
}

static origin_id convert_origin(struct splitter *splitter, struct profile *part,
                                const struct sample *sample)
{
    uint64_t key = (uint64_t)sample->origin << 32 | sample->state;
    const uint64_t *known = map_find(&splitter->origins, key);
    if (known)
        return *known;
    label_set_fill(&splitter->labels, splitter->window, sample);
    struct origin origin = {.labels = fit_labels(splitter, part)};
    origin_id converted = profile_intern_origin(part, &origin);
    map_put(&splitter->origins, key, converted);
    return converted;
}

static void add_sample(struct splitter *splitter, struct window_part *part)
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
static void fill_part(struct splitter *splitter, struct window_part *part, size_t number,
                      size_t end)
{
    copier_init(&splitter->copier, splitter->window, part->profile);
    copier_info(&splitter->copier);
    struct profile_info *info = profile_edit_info(part->profile);
    info->start_unix += number * MILLISECOND;
    if (number)
        info->losses = (struct losses){0};
    splitter->sample_bytes = 0;
    do
        add_sample(splitter, part);
    while (part->end < MIN(end, part->first + MAX_SAMPLES) &&
           splitter->sample_bytes + profile_bytes(part->profile) <= MAX_BYTES);
    copier_deinit(&splitter->copier);
    map_free(&splitter->origins);
}

static void split_service(struct splitter *splitter, size_t first, size_t end, uint32_t ingested)
{
    const char *service = splitter->placed[first].service;
    for (size_t i = first; i < end; i++)
        note_paths(splitter, splitter->placed[i].sample);
    while (first < end) {
        struct window_part part = {*service ? service : DEFAULT_SERVICE, profile_create(), first,
                                   first};
        fill_part(splitter, &part, ingested + array_length(splitter->parts), end);
        array_push(splitter->parts, part);
        first = part.end;
    }
    map_free(&splitter->paths);
}

static int compare_placed(const void *left, const void *right)
{
    const struct placed_sample *a = left, *b = right;
    return strcmp(a->service, b->service) ?: COMPARE(a->sample, b->sample);
}

/* Gives an array. */
static struct placed_sample *place_samples(const struct profile *window,
                                           const struct split_rules *rules)
{
    AUTO(label_set_deinit) struct label_set labels = {0};
    struct placed_sample *placed = NULL;
    each_total(total, window) {
        label_set_fill(&labels, window, total);
        array_push(placed, (struct placed_sample){rules->service_of(&labels), total});
    }
    array_sort(placed, compare_placed);
    return placed;
}

struct window_part *split_window(const struct profile *window, const struct split_rules *rules,
                                 uint32_t state)
{
    AUTO_ARRAY struct placed_sample *placed = place_samples(window, rules);
    struct splitter splitter = {.window = window, .rules = rules, .placed = placed};
    size_t count = array_length(placed);
    uint32_t ingested = rules->count_ingested ? state : 0;
    size_t first = ingested ? rules->count_ingested(window, placed, ingested) : 0;
    for (size_t end = first; first < count; first = end) {
        while (end < count && text_equal(placed[end].service, placed[first].service))
            end++;
        split_service(&splitter, first, end, ingested);
    }
    array_free(splitter.stack);
    label_set_deinit(&splitter.labels);
    return splitter.parts;
}

void split_free_parts(struct window_part **parts)
{
    array_each(part, *parts)
        profile_destroy(part->profile);
    array_free(*parts);
}
