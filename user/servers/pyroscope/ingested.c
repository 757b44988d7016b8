/* A ledger of pybpf 0.1.0 counts the parts of a window that went to /ingest. To know which samples
 * those held, this weighs them as that release did. Its numbers are thus part of the store's
 * format, whatever a profile takes in memory today. */
#include "servers/pyroscope/ingested.h"

#include <ctype.h>

#include "base/array.h"
#include "base/map.h"
#include "base/text.h"
#include "base/util.h"

#define MAX_SAMPLES 16000
#define MAX_WEIGHT (1500 * KIB)
#define MAX_LABELS 20
#define MAX_KEY 256
#define MAX_VALUE 2048
#define ITEM_WEIGHT 64 /* of each distinct string, frame, stack, set of labels and origin */
#define FRAME_WEIGHT (ITEM_WEIGHT + 40)
#define ORIGIN_WEIGHT (ITEM_WEIGHT + 24)
#define TOTAL_WEIGHT 88
#define SAMPLE_WEIGHT 232

struct scales {
    const struct profile *window;
    struct profile *part; /* numbers the strings and the sets of labels */
    struct map frames, stacks, label_sets, totals;
    struct label_set labels;
    size_t weight;
};

static void scales_deinit(struct scales *scales)
{
    profile_destroy(scales->part);
    map_free(&scales->frames);
    map_free(&scales->stacks);
    map_free(&scales->label_sets);
    map_free(&scales->totals);
    label_set_deinit(&scales->labels);
}

static bool weigh_once(struct scales *scales, struct map *seen, uint64_t key, size_t weight)
{
    if (map_find(seen, key))
        return false;
    map_put(seen, key, true);
    scales->weight += weight;
    return true;
}

static string_id weigh_text(struct scales *scales, const char *text, size_t size)
{
    uint32_t known = profile_string_count(scales->part);
    string_id id = profile_intern_text(scales->part, text, size);
    if (id == known)
        scales->weight += ITEM_WEIGHT + size;
    return id;
}

static void weigh_string(struct scales *scales, string_id id)
{
    weigh_text(scales, profile_string(scales->window, id), profile_string_size(scales->window, id));
}

static struct label weigh_label(struct scales *scales, const struct text_label *label)
{
    bool is_letter = !(*label->key & 0x80) && isalpha(*label->key);
    AUTO_FREE char *key = xasprintf("%s%.*s", is_letter ? "" : "label_", MAX_KEY, label->key);
    for (char *at = key; *at; at++)
        *at = !(*at & 0x80) && isalnum(*at) ? *at : '_';
    size_t length = strnlen(label->value, MAX_VALUE);
    while ((label->value[length] & 0xc0) == 0x80)
        length--;
    return (struct label){weigh_text(scales, key, strlen(key)),
                          weigh_text(scales, label->value, length)};
}

static labels_id weigh_labels(struct scales *scales, const struct sample *sample)
{
    struct label labels[MAX_LABELS];
    size_t count = 0;
    label_set_fill(&scales->labels, scales->window, sample);
    array_each(label, scales->labels.items)
        if (count < MAX_LABELS && pyroscope_takes_label(label))
            labels[count++] = weigh_label(scales, label);
    labels_id id = profile_intern_labels(scales->part, labels, count);
    if (id)
        weigh_once(scales, &scales->label_sets, id,
                   ITEM_WEIGHT + 8 * profile_labels(scales->part, id).count + ORIGIN_WEIGHT);
    return id;
}

static void weigh_frame(struct scales *scales, frame_id id)
{
    if (!id || !weigh_once(scales, &scales->frames, id, FRAME_WEIGHT))
        return;
    const struct frame *frame = profile_frame(scales->window, id);
    const string_id strings[] = {frame->name, frame->file, frame->short_file, frame->binary,
                                 frame->build_id};
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        weigh_string(scales, strings[i]);
}

static void weigh_sample(struct scales *scales, const struct sample *sample)
{
    struct stack stack = profile_stack(scales->window, sample->stack);
    for (size_t i = 0; i < stack.depth; i++)
        weigh_frame(scales, stack.frames[i]);
    if (stack.depth)
        weigh_once(scales, &scales->stacks, sample->stack, ITEM_WEIGHT + 4 * stack.depth);
    uint64_t total = (uint64_t)sample->stack << 32 | weigh_labels(scales, sample);
    weigh_once(scales, &scales->totals, total, TOTAL_WEIGHT);
    scales->weight += SAMPLE_WEIGHT + 3 * stack.depth;
}

static size_t end_of_part(const struct profile *window, const struct placed_sample *placed,
                          size_t first)
{
    AUTO(scales_deinit) struct scales scales = {.window = window, .part = profile_create()};
    scales.weight = 3 * ITEM_WEIGHT + FRAME_WEIGHT + ORIGIN_WEIGHT; /* the empty one of each */
    weigh_string(&scales, profile_info(window)->sampler);
    size_t end = first, limit = MIN(array_length(placed), first + MAX_SAMPLES);
    while (end < limit && scales.weight <= MAX_WEIGHT &&
           text_equal(placed[end].service, placed[first].service))
        weigh_sample(&scales, placed[end++].sample);
    return end;
}

size_t pyroscope_count_ingested(const struct profile *window, const struct placed_sample *placed,
                                uint32_t parts)
{
    size_t count = 0;
    for (; parts && count < array_length(placed); parts--)
        count = end_of_part(window, placed, count);
    return count;
}
