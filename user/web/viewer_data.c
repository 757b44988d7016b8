/* The viewer's encoding, which assets/viewer/decode.js reads. It is a gzip stream of LEB128
 * numbers, laid out in columns so that they compress well and decode without an object for each:
 *
 *   header   its size, then JSON
 *   frames   their number; columns of kind, name, file, short file, line, first line, and
 *            whether it is own code
 *   stacks   their number and total depth; for each, in sorted order, how many frames it shares
 *            with the one before, how many follow, and those
 *   windows  their number; for each, its start, its end and how many samples it has
 *   samples  columns of stack (as the step from the one before in its window), origin, state, count
 *            and value
 *
 * Times are in microseconds, and so are values that are time. */
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#include "analysis/chance.h"
#include "analysis/compare.h"
#include "analysis/own_code.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/shortage.h"
#include "base/text.h"
#include "base/util.h"
#include "profile/labels.h"
#include "web/viewer.h"
#include "web/viewer_incidents.h"

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define GZIP_MEMORY_LEVEL 8
/* Higher levels take several times as long to save a few percent. */
#define GZIP_LEVEL 3

struct ranked_stack {
    struct stack stack;
    stack_id id;
};

static void put_number(uint8_t **out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        array_push(*out, (uint8_t)(value | 0x80));
    array_push(*out, (uint8_t)value);
}

static void put_pair(struct json *json, const char *key, const char *first, const char *second)
{
    json_begin_array(json, key);
    json_put_string(json, NULL, first);
    json_put_string(json, NULL, second);
    json_end(json);
}

/* Each label is its key, its value, and whether it is the thread's. */
static void put_origin(struct json *json, const struct profile *profile, origin_id id)
{
    AUTO(label_set_deinit) struct label_set labels = {0};
    label_set_fill(&labels, profile, &(struct sample){.origin = id});
    json_begin_array(json, NULL);
    array_each(label, labels.items) {
        json_begin_array(json, NULL);
        json_put_string(json, NULL, label->key);
        if (label->number)
            json_put_uint(json, NULL, label->number);
        else
            json_put_string(json, NULL, label->value);
        json_put_bool(json, NULL, label->class == LABEL_OF_THREAD);
        json_end(json);
    }
    json_end(json);
}

static void put_margin(struct json *json, const char *key, const struct comparison *comparison,
                       const struct change *change)
{
    fprintf(json_value(json, key), "%.9g", comparison_relative_margin(comparison, change));
}

/* For each frame whose function varies from run to run: its id, and its relative margins. */
static void put_margins(struct json *json, const struct viewer_data *data)
{
    const struct comparison *comparison = data->comparison;
    json_begin_array(json, "margins");
    for (frame_id id = 0;
         map_length(&comparison->varying) && id < profile_frame_count(data->profile); id++) {
        AUTO_FREE char *label = frame_label(data->profile, profile_frame(data->profile, id));
        const struct compared_function *function = comparison_find_varying(comparison, label);
        if (!function)
            continue;
        json_begin_array(json, NULL);
        json_put_uint(json, NULL, id);
        put_margin(json, NULL, comparison, &function->own);
        put_margin(json, NULL, comparison, &function->total);
        json_end(json);
    }
    json_end(json);
}

static void put_comparison(struct json *json, const struct viewer_data *data)
{
    const struct comparison *comparison = data->comparison;
    AUTO_FREE char *basis = spell_basis(comparison);
    json_begin_object(json, "diff");
    json_put_string(json, "basis", basis);
    put_pair(json, "names", comparison->options.names[BEFORE], comparison->options.names[AFTER]);
    json_begin_array(json, "scales");
    for (int side = BEFORE; side < SIDES; side++)
        fprintf(json_value(json, NULL), "%.17g", comparison->scales[side]);
    json_end(json);
    json_begin_array(json, "sweeps");
    for (int side = BEFORE; side < SIDES; side++)
        json_put_uint(json, NULL, sweeps_behind(profile_info(comparison->matched[side])));
    json_end(json);
    json_put_bool(json, "byShare", comparison->options.by_share);
    fprintf(json_value(json, "threshold"), "%.17g", comparison->threshold);
    put_margin(json, "margin", comparison, &comparison->whole);
    put_margins(json, data);
    json_end(json);
}

static void put_facts(struct json *json, const struct viewer_data *data)
{
    static const char *const statuses[] = {
        [VIEWER_STORED] = "stored", [VIEWER_LIVE] = "live", [VIEWER_ENDED] = "ended"};
    const struct profile_info *info = profile_info(data->profile);
    const struct measure *measure = measure_of(info->mode);
    json_put_string(json, "title", profile_string(data->profile, info->title));
    json_put_string(json, "sampler", profile_string(data->profile, info->sampler));
    json_put_string(json, "mode", measure->mode);
    json_put_string(json, "measure", measure->description);
    put_pair(json, "types", measure->count_type, measure->value_type);
    json_put_string(json, "unit", measure->unit->name);
    json_put_string(json, "counted", measure->unit->counted);
    json_put_string(json, "status", statuses[data->status]);
    json_put_string(json, "noSource", data->no_source);
    json_put_uint(json, "rate", info->rate);
    fprintf(json_value(json, "sweepRate"), "%.9g",
            (double)sweeps_behind(info) * SECOND / (double)(profile_info_length(info) ?: SECOND));
    json_put_uint(json, "recorded", info->recorded / MILLISECOND);
    json_put_uint(json, "start", info->start_unix / MILLISECOND);
    json_begin_object(json, "losses");
    json_put_uint(json, "overrun", info->losses.overrun);
    json_put_uint(json, "torn", info->losses.torn);
    json_put_uint(json, "unreadable", info->losses.unreadable);
    json_put_uint(json, "cut", info->losses.cut);
    json_end(json);
    if (data->comparison)
        put_comparison(json, data);
    else
        json_put_null(json, "diff");
}

/* The strings end in one for each such frame. */
static bool shows_longer_file(const struct profile *profile, frame_id id)
{
    const struct frame *frame = profile_frame(profile, id);
    return frame->short_file &&
           frame_shown_file(profile, frame) != profile_string(profile, frame->short_file);
}

static void put_sources(struct json *json, const struct viewer_data *data)
{
    json_begin_array(json, "sources");
    array_each(source, data->sources) {
        if (!source->text || !data->sends_texts_apart)
            put_pair(json, NULL, source->path, source->text);
    }
    json_end(json);
    json_begin_array(json, "sourceNotes");
    array_each(source, data->sources) {
        if (source->note)
            put_pair(json, NULL, source->path, source->note);
    }
    json_end(json);
}

static int by_window_and_set(const void *left, const void *right)
{
    const struct attendance *a = left, *b = right;
    return COMPARE(a->start, b->start) ?: COMPARE(a->set, b->set) ?: COMPARE(a->is_sum, b->is_sum);
}

/* Those of one window that have the same set are added up. */
static void put_recordings(struct json *json, const struct viewer_data *data)
{
    AUTO_ARRAY struct attendance *all = NULL;
    array_each(recording, data->presence->recordings) {
        array_push(all, *recording);
        array_last(all).start = windows_index_at(data->windows, recording->start);
    }
    array_sort(all, by_window_and_set);
    json_begin_array(json, "recordings");
    array_each(recording, all) {
        if (recording != &array_last(all) && by_window_and_set(recording, recording + 1) == 0) {
            recording[1].length += recording->length;
            continue;
        }
        json_begin_array(json, NULL);
        json_put_uint(json, NULL, recording->start);
        json_put_uint(json, NULL, recording->set);
        json_put_uint(json, NULL, recording->length / MICROSECOND);
        json_put_bool(json, NULL, recording->is_sum);
        json_end(json);
    }
    json_end(json);
}

static void put_presence(struct json *json, const struct viewer_data *data)
{
    json_begin_object(json, "presence");
    put_recordings(json, data);
    json_begin_array(json, "sets");
    for (uint32_t id = 0; data->presence->recordings && id < interner_count(&data->presence->sets);
         id++) {
        struct interned set = interner_get(&data->presence->sets, id);
        const uint64_t *members = set.data;
        json_begin_array(json, NULL);
        for (size_t i = 0; i < set.size / sizeof(*members); i++)
            json_put_uint(json, NULL, members[i]);
        json_end(json);
    }
    json_end(json);
    json_end(json);
}

static void put_header(const struct viewer_data *data, uint8_t **out)
{
    struct text_buffer buffer;
    struct json json = {.out = text_buffer_open(&buffer), .compact = true};
    json_begin_object(&json, NULL);
    put_facts(&json, data);
    json_begin_array(&json, "strings");
    for (string_id id = 0; id < profile_string_count(data->profile); id++)
        json_put_string(&json, NULL, profile_string(data->profile, id));
    for (frame_id id = 0; id < profile_frame_count(data->profile); id++)
        if (shows_longer_file(data->profile, id))
            json_put_string(&json, NULL,
                            frame_shown_file(data->profile, profile_frame(data->profile, id)));
    json_end(&json);
    json_begin_array(&json, "origins");
    for (origin_id id = 0; id < profile_origin_count(data->profile); id++)
        put_origin(&json, data->profile, id);
    json_end(&json);
    put_sources(&json, data);
    viewer_put_incidents(&json, data->profile);
    if (data->presence)
        put_presence(&json, data);
    json_end(&json);

    AUTO_FREE char *text = text_buffer_close(&buffer);
    put_number(out, buffer.size);
    memcpy(array_extend(*out, buffer.size), text, buffer.size);
}

static void put_frames(const struct profile *profile, uint8_t **out)
{
    enum {
        SHORT_FILE = 3,
        COLUMNS = 6
    };
    string_id longer_file = profile_string_count(profile);
    put_number(out, profile_frame_count(profile));
    for (size_t column = 0; column < COLUMNS; column++) {
        for (frame_id id = 0; id < profile_frame_count(profile); id++) {
            const struct frame *frame = profile_frame(profile, id);
            const uint32_t row[COLUMNS] = {frame->kind,       frame->name, frame->file,
                                           frame->short_file, frame->line, frame->first_line};
            bool is_longer = column == SHORT_FILE && shows_longer_file(profile, id);
            put_number(out, is_longer ? longer_file++ : row[column]);
        }
    }
    AUTO(own_code_deinit) struct own_code own = {0};
    own_code_update(&own, profile);
    for (frame_id id = 0; id < profile_frame_count(profile); id++)
        put_number(out, own_code_has(&own, profile, profile_frame(profile, id)));
}

static size_t shared_depth(struct stack a, struct stack b)
{
    size_t depth = 0;
    while (depth < a.depth && depth < b.depth && a.frames[depth] == b.frames[depth])
        depth++;
    return depth;
}

static int by_frames(const void *left, const void *right)
{
    struct stack a = ((const struct ranked_stack *)left)->stack;
    struct stack b = ((const struct ranked_stack *)right)->stack;
    size_t depth = shared_depth(a, b);
    if (depth == a.depth || depth == b.depth)
        return COMPARE(a.depth, b.depth);
    return a.frames[depth] < b.frames[depth] ? -1 : 1;
}

/* Writes the stacks that samples use, and gives the place of each by its id. */
static uint32_t *put_stacks(const struct viewer_data *data, uint8_t **out)
{
    uint32_t *places = xcalloc(profile_stack_count(data->profile), sizeof(*places));
    AUTO_ARRAY struct ranked_stack *stacks = NULL;
    uint64_t total_depth = 0;
    array_each(window, data->windows) {
        array_each(sample, window->samples) {
            if (places[sample->stack])
                continue;
            places[sample->stack] = 1;
            struct stack stack = profile_stack(data->profile, sample->stack);
            array_push(stacks, (struct ranked_stack){stack, sample->stack});
            total_depth += stack.depth;
        }
    }
    array_sort(stacks, by_frames);

    put_number(out, array_length(stacks));
    put_number(out, total_depth);
    array_each(ranked, stacks) {
        places[ranked->id] = ranked - stacks;
        size_t shared = ranked == stacks ? 0 : shared_depth(ranked[-1].stack, ranked->stack);
        put_number(out, shared);
        put_number(out, ranked->stack.depth - shared);
        for (size_t i = shared; i < ranked->stack.depth; i++)
            put_number(out, ranked->stack.frames[i]);
    }
    return places;
}

static void put_windows(const struct viewer_data *data, uint8_t **out)
{
    uint64_t start = profile_info(data->profile)->start;
    put_number(out, array_length(data->windows));
    array_each(window, data->windows) {
        put_number(out, (MAX(window->start, start) - start) / MICROSECOND);
        put_number(out, (MAX(window->end, start) - start) / MICROSECOND);
        put_number(out, array_length(window->samples));
    }
}

static int by_stack(const void *left, const void *right)
{
    const struct sample *a = left, *b = right;
    return COMPARE(a->stack, b->stack);
}

static void put_samples(const struct viewer_data *data, const uint32_t *places, uint8_t **out)
{
    enum {
        COLUMNS = 5
    };
    uint64_t scale = mode_is_time(profile_info(data->profile)->mode) ? MICROSECOND : 1;
    uint8_t *columns[COLUMNS] = {0};
    array_each(window, data->windows) {
        AUTO_ARRAY struct sample *samples = NULL;
        array_each(sample, window->samples) {
            array_push(samples, *sample);
            array_last(samples).stack = places[sample->stack];
        }
        array_sort(samples, by_stack);
        array_each(sample, samples) {
            stack_id step = sample->stack - (sample == samples ? 0 : sample[-1].stack);
            uint64_t value = sample->value / scale ?: sample->value != 0;
            const uint64_t row[COLUMNS] = {step, sample->origin, sample->state, sample->count,
                                           value};
            for (size_t i = 0; i < COLUMNS; i++)
                put_number(&columns[i], row[i]);
        }
    }
    for (size_t i = 0; i < COLUMNS && columns[i]; i++) {
        memcpy(array_extend(*out, array_length(columns[i])), columns[i], array_length(columns[i]));
        array_free(columns[i]);
    }
}

/* Takes an array and gives another. */
static uint8_t *compress_gzip(const uint8_t *plain)
{
    z_stream gzip = {.next_in = plain, .avail_in = array_length(plain)};
    if (deflateInit2(&gzip, GZIP_LEVEL, Z_DEFLATED, GZIP_WINDOW_BITS, GZIP_MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        out_of_memory();
    uint8_t *packed = NULL;
    gzip.avail_out = deflateBound(&gzip, gzip.avail_in);
    gzip.next_out = array_extend(packed, gzip.avail_out);
    deflate(&gzip, Z_FINISH);
    array_resize(packed, gzip.total_out);
    deflateEnd(&gzip);
    return packed;
}

uint8_t *viewer_encode(const struct viewer_data *data)
{
    AUTO_ARRAY uint8_t *plain = NULL;
    put_header(data, &plain);
    put_frames(data->profile, &plain);
    AUTO_FREE uint32_t *places = put_stacks(data, &plain);
    put_windows(data, &plain);
    put_samples(data, places, &plain);
    return compress_gzip(plain);
}
