/* It only drops and adds up. What the rest means is left to the one reader, read_pprof. */
#include "formats/skim_pprof.h"

#include "base/array.h"
#include "base/hash.h"
#include "base/map.h"
#include "formats/wire.h"
#include "profile/names.h"

/* Fields of pprof.proto. */
enum {
    PROFILE_SAMPLE = 2,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_INCIDENT = 1002,
    SAMPLE_LOCATIONS = 1,
    SAMPLE_VALUES = 2,
    LOCATION_LINE = 4,
    LINE_FUNCTION = 1,
    FUNCTION_KIND = 1001,
    ANY_ID = 1,
};

#define COLUMNS 2

struct skimmed_sample {
    uint64_t wait; /* a location, or 0 */
    uint64_t values[COLUMNS];
    struct cursor labels; /* and whatever else follows the values */
};

struct skim {
    struct cursor file;
    struct map wait_strings, wait_functions, wait_locations; /* sets */
    struct skimmed_sample *samples;                          /* array */
    struct map sample_indexes;                               /* by the hash of wait and labels */
    char *out;                                               /* array */
};

static void skim_deinit(struct skim *skim)
{
    map_free(&skim->wait_strings);
    map_free(&skim->wait_functions);
    map_free(&skim->wait_locations);
    array_free(skim->samples);
    map_free(&skim->sample_indexes);
    array_free(skim->out);
}

static void put_bytes(char **out, struct cursor bytes)
{
    size_t size = cursor_left(&bytes);
    if (size)
        memcpy(array_extend(*out, size), bytes.at, size);
}

static void put_varint(char **out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        array_push(*out, (char)(number | 0x80));
    array_push(*out, (char)number);
}

static void put_number(char **out, unsigned field, uint64_t number)
{
    put_varint(out, field << 3 | PROTOBUF_C_WIRE_TYPE_VARINT);
    put_varint(out, number);
}

/* The first of that number, or else a zeroed one. */
static struct wire_field field_of(struct cursor message, uint64_t number)
{
    for (struct wire_field field; wire_next(&message, &field);)
        if (field.number == number)
            return field;
    return (struct wire_field){0};
}

static bool keep_all_but_stacks(struct skim *skim)
{
    const char *wait = frame_kind_name(FRAME_WAIT);
    struct cursor rest = skim->file;
    uint64_t strings = 0;
    for (struct wire_field field; wire_next(&rest, &field);) {
        if (field.number == PROFILE_STRING && cursor_left(&field.content) == strlen(wait) &&
            memcmp(field.content.at, wait, strlen(wait)) == 0)
            map_put(&skim->wait_strings, strings, 0);
        strings += field.number == PROFILE_STRING;
        if (field.number != PROFILE_SAMPLE && field.number != PROFILE_LOCATION &&
            field.number != PROFILE_FUNCTION && field.number != PROFILE_INCIDENT)
            put_bytes(&skim->out, field.whole);
    }
    return !rest.failed;
}

static uint64_t kind_of(struct cursor function)
{
    return field_of(function, FUNCTION_KIND).value;
}

static uint64_t function_of(struct cursor location)
{
    return field_of(field_of(location, LOCATION_LINE).content, LINE_FUNCTION).value;
}

/* Keeps the entries of a table that refer to one of `wanted`, and notes their ids. */
static void keep_entries(struct skim *skim, uint64_t table, uint64_t (*target_of)(struct cursor),
                         const struct map *wanted, struct map *kept)
{
    struct cursor rest = skim->file;
    for (struct wire_field field; map_length(wanted) && wire_next(&rest, &field);) {
        if (field.number != table || !map_find(wanted, target_of(field.content)))
            continue;
        map_put(kept, field_of(field.content, ANY_ID).value, 0);
        put_bytes(&skim->out, field.whole);
    }
}

static bool take_sample(const struct skim *skim, struct cursor bytes, struct skimmed_sample *sample)
{
    struct wire_field field = {0};
    if (wire_next(&bytes, &field) && wire_is_bytes(&field, SAMPLE_LOCATIONS)) {
        uint64_t innermost = cursor_varint(&field.content);
        sample->wait = map_find(&skim->wait_locations, innermost) ? innermost : 0;
        wire_next(&bytes, &field);
    }
    bool is_positive = true; /* the reader makes up for a zero, sample by sample */
    for (size_t i = 0; i < COLUMNS; i++) {
        sample->values[i] = cursor_varint(&field.content);
        is_positive &= (int64_t)sample->values[i] > 0;
    }
    sample->labels = bytes;
    return wire_is_bytes(&field, SAMPLE_VALUES) && is_positive && !cursor_left(&field.content) &&
           !bytes.failed;
}

static bool add_sample(struct skim *skim, struct cursor bytes)
{
    struct skimmed_sample sample = {0};
    if (!take_sample(skim, bytes, &sample))
        return false;
    uint64_t key = hash_bytes(sample.labels.at, cursor_left(&sample.labels)) + sample.wait;
    const uint64_t *index = map_find(&skim->sample_indexes, key);
    if (!index) {
        map_put(&skim->sample_indexes, key, array_length(skim->samples));
        array_push(skim->samples, sample);
        return true;
    }
    for (size_t i = 0; i < COLUMNS; i++)
        if ((skim->samples[*index].values[i] += sample.values[i]) > INT64_MAX)
            return false;
    return true;
}

static void put_sample(char **out, const struct skimmed_sample *sample)
{
    AUTO_ARRAY char *message = NULL;
    if (sample->wait)
        put_number(&message, SAMPLE_LOCATIONS, sample->wait);
    for (size_t i = 0; i < COLUMNS; i++)
        put_number(&message, SAMPLE_VALUES, sample->values[i]);
    put_bytes(&message, sample->labels);
    put_varint(out, PROFILE_SAMPLE << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
    put_varint(out, array_length(message));
    put_bytes(out, cursor_over(message, array_length(message)));
}

char *skim_pprof(const char *bytes, size_t size)
{
    AUTO(skim_deinit) struct skim skim = {.file = cursor_over(bytes, size)};
    if (!keep_all_but_stacks(&skim))
        return NULL;
    keep_entries(&skim, PROFILE_FUNCTION, kind_of, &skim.wait_strings, &skim.wait_functions);
    keep_entries(&skim, PROFILE_LOCATION, function_of, &skim.wait_functions, &skim.wait_locations);
    struct cursor rest = skim.file;
    for (struct wire_field field; wire_next(&rest, &field);)
        if (field.number == PROFILE_SAMPLE && !add_sample(&skim, field.content))
            return NULL;
    array_each(sample, skim.samples)
        put_sample(&skim.out, sample);
    return TAKE(skim.out);
}
