/* pprof files: pybpf's own, in full, and any other tool's that measure time or memory, or count
 * samples. */
#include <formats/pprof.pb-c.h>
#include <inttypes.h>
#include <signal.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/text.h"
#include "base/units.h"
#include "formats/input.h"
#include "formats/pprof.h"
#include "formats/unpack_pprof.h"
#include "profile/labels.h"
#include "profile/names.h"
#include "profile/profile.h"
#include "profile/rss_reading.h"

/* A few bytes can name a location that is a long run of inlined calls. */
#define MAX_EXPANDED_FRAMES (128 * MIB)
/* Longer strings are cut, since any number of frames can share one. */
#define MAX_STRING (32 * KIB)
#define NO_COLUMN SIZE_MAX
#define MAX_INCIDENTS ((size_t)INCIDENT_KIND_COUNT * MAX_LOGGED_INCIDENTS)
#define LONGEST_STALL (SECOND * 86400 * 366)

struct pprof_reader {
    const Pprof__Profile *file;
    struct profile *profile;
    bool damaged;                              /* an index or id led nowhere */
    string_id *strings;                        /* by index; 0 until used */
    struct map mappings, functions, locations; /* from id to index */
    frame_id *frames;                          /* array: each location's in turn, outermost first */
    size_t *frame_starts;                      /* array, by location, and one past the last */

    enum profile_mode mode;
    size_t count_column, value_column;
    uint64_t scale;  /* from that column's unit to the mode's */
    uint64_t period; /* in nanoseconds; 0 when unknown */

    frame_id *stack;       /* array, reused by each sample */
    struct map label_sets; /* from the hash of a sample's labels to their origin and state */
    uint64_t count, value, expanded_frames;
};

static string_id intern_abridged(struct profile *profile, const char *bytes, size_t size)
{
    if (size <= MAX_STRING)
        return profile_intern_text(profile, bytes, size);
    AUTO_FREE char *abridged = text_abridge(bytes, size, MAX_STRING);
    return profile_intern_string(profile, abridged);
}

static string_id string_at(struct pprof_reader *reader, int64_t index)
{
    if ((uint64_t)index >= reader->file->n_string_table) {
        reader->damaged = true;
        return 0;
    }
    const ProtobufCBinaryData *text = &reader->file->string_table[index];
    if (!reader->strings[index] && text->len)
        reader->strings[index] = intern_abridged(reader->profile, (char *)text->data, text->len);
    return reader->strings[index];
}

static const char *text_at(struct pprof_reader *reader, int64_t index)
{
    return profile_string(reader->profile, string_at(reader, index));
}

/* Most writers number their tables 1, 2, 3..., so only the exceptions go into `map`. */
#define INDEX_TABLE(reader, table, map)                                                            \
    for (size_t i = 0; i < (reader)->file->n_##table; i++)                                         \
        if ((reader)->file->table[i]->id != i + 1)                                                 \
    map_put(&(reader)->map, (reader)->file->table[i]->id, i)

static bool find_index(struct pprof_reader *reader, const struct map *exceptions, size_t count,
                       uint64_t id, size_t *index)
{
    const uint64_t *found = map_find(exceptions, id);
    *index = found ? *found : id - 1;
    reader->damaged |= *index >= count;
    return *index < count;
}

/* In one of its units; 0 unless `type` measures time. */
static uint64_t nanoseconds_in(struct pprof_reader *reader, const Pprof__ValueType *type)
{
    const char *unit = type ? text_at(reader, type->unit) : "";
    return time_unit_named(unit, strlen(unit));
}

/* False for a type that is neither time nor that of a mode. */
static bool find_mode(struct pprof_reader *reader, const Pprof__ValueType *type,
                      enum profile_mode *mode)
{
    const char *name = text_at(reader, type->type);
    if (nanoseconds_in(reader, type)) {
        *mode = text_starts_with(name, "cpu")   ? PROFILE_CPU
                : text_starts_with(name, "gil") ? PROFILE_GIL
                : text_equal(name, "task_wall") ? PROFILE_TASKS
                : text_equal(name, "unknown")   ? PROFILE_UNKNOWN
                                                : PROFILE_WALL;
        return true;
    }
    for (*mode = 0; *mode < PROFILE_UNKNOWN; ++*mode)
        if (text_equal(name, measure_of(*mode)->value_type) &&
            text_equal(text_at(reader, type->unit), measure_of(*mode)->unit->name))
            return true;
    return false;
}

/* Time comes before memory. Of several, takes the file's default, else CPU time, else the last. */
static void choose_value_column(struct pprof_reader *reader)
{
    int best = 0;
    for (size_t i = 0; i < reader->file->n_sample_type; i++) {
        const Pprof__ValueType *type = reader->file->sample_type[i];
        enum profile_mode mode;
        if (!find_mode(reader, type, &mode))
            continue;
        int rank = 4 * mode_is_time(mode) + 2 * (type->type == reader->file->default_sample_type) +
                   (mode == PROFILE_CPU);
        if (rank >= best) {
            best = rank;
            reader->mode = mode;
            reader->value_column = i;
            reader->scale = nanoseconds_in(reader, type) ?: 1;
        }
    }
}

static bool choose_columns(struct pprof_reader *reader, struct error *err)
{
    const Pprof__Profile *file = reader->file;
    if (!file->n_sample_type)
        return input_refuse(err);
    reader->count_column = reader->value_column = NO_COLUMN;
    reader->mode = PROFILE_UNKNOWN;
    if (file->period_type && nanoseconds_in(reader, file->period_type))
        find_mode(reader, file->period_type, &reader->mode);
    choose_value_column(reader);
    for (size_t i = file->n_sample_type; i-- > 0;) {
        const char *type = text_at(reader, file->sample_type[i]->type);
        bool counts = text_starts_with(type, "sample") || text_equal(type, "cpu-samples") ||
                      text_equal(type, measure_of(reader->mode)->count_type);
        if (counts && !nanoseconds_in(reader, file->sample_type[i]))
            reader->count_column = i;
    }
    if (file->period < 0 || !mode_is_time(reader->mode) ||
        __builtin_mul_overflow(file->period, nanoseconds_in(reader, file->period_type),
                               &reader->period))
        reader->period = 0;
    return reader->count_column != NO_COLUMN || reader->value_column != NO_COLUMN ||
           error_set(err, "it measures %s, not time or memory",
                     text_at(reader, file->sample_type[0]->type));
}

static void read_comment(struct input *input, const char *comment)
{
    struct profile_info *info = profile_edit_info(input->profile);
    if (!text_starts_with(comment, PPROF_COMMENT_PREFIX) || !strchr(comment, '='))
        return;
    const char *fact = comment + strlen(PPROF_COMMENT_PREFIX);
    const char *value = strchr(fact, '=') + 1;
    uint64_t number = MIN(strtoull(value, NULL, 10), INT64_MAX);
    if (text_starts_with(fact, PPROF_STORE_VERSION "="))
        input->store_version = MIN(number, UINT32_MAX);
    else if (text_starts_with(fact, "rate="))
        info->rate = MIN(number, UINT32_MAX);
    else if (text_starts_with(fact, "sampler="))
        info->sampler = profile_intern_string(input->profile, value);
    else if (text_starts_with(fact, "title="))
        info->title = profile_intern_string(input->profile, value);
    else if (text_starts_with(fact, "overrun="))
        info->losses.overrun = number;
    else if (text_starts_with(fact, "torn="))
        info->losses.torn = number;
    else if (text_starts_with(fact, "unreadable="))
        info->losses.unreadable = number;
    else if (text_starts_with(fact, "cut="))
        info->losses.cut = number;
    else if (text_starts_with(fact, "sweeps="))
        info->sweeps = MIN(number, UINT32_MAX);
    else if (text_starts_with(fact, "extent="))
        info->extent = extent_parse(value);
    else if (text_starts_with(fact, "runs="))
        info->runs = MIN(number, UINT32_MAX);
    else if (text_starts_with(fact, "recorded="))
        info->recorded = number;
}

static void read_info(struct pprof_reader *reader, struct input *input)
{
    const Pprof__Profile *file = reader->file;
    struct profile_info *info = profile_edit_info(reader->profile);
    info->start = info->start_unix = MAX(file->time_nanos, 0);
    info->duration = MAX(file->duration_nanos, 0);
    info->rate = reader->period ? (SECOND + reader->period / 2) / reader->period : 0;
    info->mode = reader->mode;
    for (size_t i = 0; i < file->n_recording; i++)
        array_push(input->provenance.recordings, file->recording[i]);
    input->provenance.partial = file->partial;
    for (size_t i = 0; i < MIN(file->n_comment, READ_MAX_LABELS); i++)
        read_comment(input, text_at(reader, file->comment[i]));
}

/* Fills in what the location's mapping says. */
static struct frame frame_at(struct pprof_reader *reader, const Pprof__Location *location)
{
    size_t index;
    if (!location->mapping_id || !find_index(reader, &reader->mappings, reader->file->n_mapping,
                                             location->mapping_id, &index))
        return (struct frame){0};
    const Pprof__Mapping *mapping = reader->file->mapping[index];
    if (text_equal(text_at(reader, mapping->filename), PPROF_PYTHON_MAPPING))
        return (struct frame){0};
    return (struct frame){.binary = string_at(reader, mapping->filename),
                          .build_id = string_at(reader, mapping->build_id)};
}

static void name_frame(struct pprof_reader *reader, const Pprof__Line *line, struct frame *frame)
{
    size_t index;
    if (!find_index(reader, &reader->functions, reader->file->n_function, line->function_id,
                    &index))
        return;
    const Pprof__Function *function = reader->file->function[index];
    frame->name = string_at(reader, function->name ?: function->system_name);
    frame->file = string_at(reader, function->filename);
    frame->short_file = string_at(reader, function->short_filename) ?: frame->file;
    const char *file = text_at(reader, function->filename);
    if (!frame_kind_named(text_at(reader, function->kind), &frame->kind))
        frame->kind = text_ends_with(file, ".py") || *file == '<' ? FRAME_PYTHON : FRAME_NATIVE;
    frame->line = MAX(line->line, 0);
    frame->first_line = MAX(function->start_line, 0);
}

static void read_location(struct pprof_reader *reader, const Pprof__Location *location)
{
    struct frame frame = frame_at(reader, location);
    for (size_t i = location->n_line; i-- > 0 && !profile_is_full(reader->profile);) {
        name_frame(reader, location->line[i], &frame);
        array_push(reader->frames, profile_intern_frame(reader->profile, &frame));
    }
    if (location->n_line)
        return;
    char address[24];
    snprintf(address, sizeof(address), "0x%" PRIx64, location->address);
    frame.kind = FRAME_NATIVE;
    frame.name = profile_intern_string(reader->profile, address);
    frame.short_file = frame.binary;
    array_push(reader->frames, profile_intern_frame(reader->profile, &frame));
}

static bool read_locations(struct pprof_reader *reader, struct error *err)
{
    INDEX_TABLE(reader, mapping, mappings);
    INDEX_TABLE(reader, function, functions);
    INDEX_TABLE(reader, location, locations);
    array_push(reader->frame_starts, 0);
    for (size_t i = 0; i < reader->file->n_location; i++) {
        read_location(reader, reader->file->location[i]);
        array_push(reader->frame_starts, array_length(reader->frames));
        if (!profile_check_room(reader->profile, err))
            return false;
    }
    return true;
}

static bool read_stack(struct pprof_reader *reader, const Pprof__Sample *from, struct sample *to,
                       struct error *err)
{
    array_clear(reader->stack);
    for (size_t i = from->n_location_id, index; i-- > 0;) {
        if (!find_index(reader, &reader->locations, reader->file->n_location, from->location_id[i],
                        &index))
            break;
        for (size_t j = reader->frame_starts[index]; j < reader->frame_starts[index + 1]; j++)
            array_push(reader->stack, reader->frames[j]);
        if (array_length(reader->stack) > READ_MAX_DEPTH)
            return error_set(err, "a stack is deeper than the limit of %d", READ_MAX_DEPTH);
    }
    to->stack = profile_intern_stack(reader->profile, reader->stack, array_length(reader->stack));
    reader->expanded_frames += array_length(reader->stack);
    return reader->expanded_frames <= MAX_EXPANDED_FRAMES ||
           error_set(err, "its stacks hold more than the limit of %zu frames", MAX_EXPANDED_FRAMES);
}

static string_id number_string(struct profile *profile, int64_t number)
{
    char text[24];
    snprintf(text, sizeof(text), "%" PRId64, number);
    return profile_intern_string(profile, text);
}

static void intern_labels(struct pprof_reader *reader, const Pprof__Sample *from, struct sample *to)
{
    AUTO_ARRAY struct label *labels = NULL;
    for (size_t i = 0; i < from->n_label; i++) {
        const Pprof__Label *label = from->label[i];
        string_id value = label->str || !label->num ? string_at(reader, label->str)
                                                    : number_string(reader->profile, label->num);
        if (value)
            array_push(labels, (struct label){string_at(reader, label->key), value});
    }
    sample_set_labels(to, reader->profile, labels, array_length(labels));
}

static bool read_labels(struct pprof_reader *reader, const Pprof__Sample *from, struct sample *to,
                        struct error *err)
{
    if (from->n_label > READ_MAX_LABELS)
        return error_set(err, "a sample has more than the limit of %d labels", READ_MAX_LABELS);
    uint64_t hash = 0;
    for (size_t i = 0; i < from->n_label; i++) {
        const uint64_t fields[] = {hash, from->label[i]->key, from->label[i]->str,
                                   from->label[i]->num};
        hash = hash_bytes(fields, sizeof(fields));
    }
    const uint64_t *known = map_find(&reader->label_sets, hash);
    if (known) {
        to->origin = *known >> 32;
        to->state = (uint32_t)*known;
    } else {
        intern_labels(reader, from, to);
        map_put(&reader->label_sets, hash, (uint64_t)to->origin << 32 | to->state);
    }
    return true;
}

static bool read_weight(struct pprof_reader *reader, const Pprof__Sample *from, struct sample *to,
                        struct error *err)
{
    if (from->n_value != reader->file->n_sample_type)
        return error_set(err, "it is damaged: a sample has the wrong number of values");
    int64_t count = reader->count_column == NO_COLUMN ? 0 : from->value[reader->count_column];
    int64_t value = reader->value_column == NO_COLUMN ? 0 : from->value[reader->value_column];
    if (count < 0 || value < 0) {
        error_set(err, "it holds negative values, as a difference of two profiles does");
        return error_remedy(err, "give the two profiles to `pybpf diff`");
    }
    if (value ? __builtin_mul_overflow(value, reader->scale, &to->value)
              : __builtin_mul_overflow(count, reader->period, &to->value))
        to->value = UINT64_MAX;
    to->count = count;
    if (!count && value)
        to->count = mode_is_time(reader->mode)
                        ? MAX(to->value / (reader->period ?: 10 * MILLISECOND), 1)
                        : 1;
    return weight_accumulate(&reader->count, to->count, err) &&
           weight_accumulate(&reader->value, to->value, err);
}

static bool read_samples(struct pprof_reader *reader, struct unpacked_pprof *unpacked,
                         struct lifetime **lifetimes, struct error *err)
{
    while (unpacked->samples_left && !reader->damaged) {
        const Pprof__Sample *from = unpack_pprof_sample(unpacked, err);
        if (!from)
            return false;
        struct sample sample = {0};
        if (!read_weight(reader, from, &sample, err) || !read_stack(reader, from, &sample, err) ||
            !read_labels(reader, from, &sample, err) || !profile_check_room(reader->profile, err))
            return false;
        if (sample.count)
            profile_add(reader->profile, &sample);
        if (from->first_seen && from->first_seen <= from->last_seen)
            lifetimes_extend(lifetimes, sample.stack,
                             (struct lifetime){from->first_seen, from->last_seen});
    }
    return true;
}

static bool read_thread(struct pprof_reader *reader, const Pprof__IncidentThread *from,
                        struct incident *to, struct error *err)
{
    const Pprof__Sample place = {.n_location_id = from->n_location_id,
                                 .location_id = from->location_id,
                                 .n_label = from->n_label,
                                 .label = from->label};
    struct sample sample = {0};
    if (!read_stack(reader, &place, &sample, err) || !read_labels(reader, &place, &sample, err))
        return false;
    array_push(to->threads, (struct incident_thread){
                                from->pid, from->tid, string_at(reader, from->name), sample.stack,
                                .labels = profile_origin(reader->profile, sample.origin)->labels,
                                .holder = from->holder, .lock = string_at(reader, from->lock),
                                .is_culprit = from->culprit});
    return profile_check_room(reader->profile, err);
}

/* False for a kind or a cause that only a later release knows. */
static bool read_facts(struct pprof_reader *reader, const Pprof__Incident *from,
                       struct incident *to)
{
    to->time = to->time_unix = from->time_nanos;
    while (to->kind < INCIDENT_KIND_COUNT &&
           !text_equal(text_at(reader, from->kind), incident_kind_name(to->kind)))
        to->kind++;
    if (to->kind == INCIDENT_DEATH)
        to->death = (struct death){(int)from->signal,
                                   from->exit_code,
                                   from->oom,
                                   from->sender,
                                   .sender_name = string_at(reader, from->sender_name),
                                   .missing = string_at(reader, from->missing),
                                   .rss = from->rss};
    if (to->kind != INCIDENT_STALL)
        return to->kind < INCIDENT_KIND_COUNT;
    to->stall = (struct stall){from->duration_nanos, .task = string_at(reader, from->task),
                               .is_ongoing = from->ongoing};
    while (to->stall.cause < STALL_CAUSE_COUNT &&
           !text_equal(text_at(reader, from->cause), stall_cause_name(to->stall.cause)))
        to->stall.cause++;
    return to->stall.cause < STALL_CAUSE_COUNT;
}

static bool is_possible(const Pprof__Incident *incident, enum incident_kind kind)
{
    return incident->time_nanos > 0 && (uint64_t)incident->duration_nanos <= LONGEST_STALL &&
           incident->signal < NSIG && incident->exit_code >= NO_EXIT_CODE &&
           incident->exit_code <= UINT8_MAX && (incident->n_thread || kind == INCIDENT_DEATH);
}

static bool read_incident(struct pprof_reader *reader, const Pprof__Incident *from,
                          struct error *err)
{
    AUTO(incident_deinit) struct incident incident = {0};
    struct sample sample = {0};
    if (!read_facts(reader, from, &incident))
        return true;
    if (!is_possible(from, incident.kind))
        return error_set(err, "it is damaged: it holds a %s that cannot have happened",
                         incident_kind_name(incident.kind));
    if (!read_labels(reader, &(Pprof__Sample){.n_label = from->n_label, .label = from->label},
                     &sample, err))
        return false;
    incident.origin = sample.origin;
    for (size_t i = 0; i < from->n_thread; i++)
        if (!read_thread(reader, from->thread[i], &incident, err))
            return false;
    profile_add_incident(reader->profile, &incident);
    return profile_check_room(reader->profile, err);
}

static bool read_incidents(struct pprof_reader *reader, struct error *err)
{
    const Pprof__Profile *file = reader->file;
    if (file->n_incident > MAX_INCIDENTS)
        return error_set(err, "it holds more than the limit of %zu incidents", MAX_INCIDENTS);
    for (size_t kind = 0; kind < MIN(file->n_incidents_left_out, INCIDENT_KIND_COUNT); kind++)
        profile_edit_incidents(reader->profile)->left_out[kind] =
            MIN(file->incidents_left_out[kind], UINT32_MAX);
    for (size_t i = 0; i < file->n_incident && !reader->damaged; i++)
        if (!read_incident(reader, file->incident[i], err))
            return false;
    return true;
}

static bool read_rss(struct pprof_reader *reader, struct error *err)
{
    for (size_t i = 0; i < reader->file->n_rss && !reader->damaged; i++) {
        const Pprof__RssReading *from = reader->file->rss[i];
        struct sample sample = {0};
        if (!read_labels(reader, &(Pprof__Sample){.n_label = from->n_label, .label = from->label},
                         &sample, err) ||
            !profile_check_room(reader->profile, err))
            return false;
        profile_add_rss(reader->profile, (struct rss_reading){sample.origin, from->birth,
                                                              MIN(from->bytes, INT64_MAX)});
    }
    return true;
}

static void pprof_reader_deinit(struct pprof_reader *reader)
{
    free(reader->strings);
    map_free(&reader->mappings);
    map_free(&reader->functions);
    map_free(&reader->locations);
    array_free(reader->frames);
    array_free(reader->frame_starts);
    array_free(reader->stack);
    map_free(&reader->label_sets);
}

bool read_pprof(struct input *input, const char *bytes, size_t size, struct error *err)
{
    AUTO(unpacked_pprof_deinit) struct unpacked_pprof unpacked = {0};
    if (!unpack_pprof(&unpacked, bytes, size, err))
        return false;
    AUTO(pprof_reader_deinit) struct pprof_reader reader = {0};
    reader.file = unpacked.message;
    reader.profile = input->profile;
    reader.strings = xcalloc(reader.file->n_string_table + 1, sizeof(*reader.strings));
    if (!choose_columns(&reader, err))
        return false;
    read_info(&reader, input);
    if (!read_locations(&reader, err) ||
        !read_samples(&reader, &unpacked, &input->lifetimes, err) ||
        !read_incidents(&reader, err) || !read_rss(&reader, err))
        return false;
    if (reader.damaged)
        return error_set(err, "it is damaged: it refers to a string or a frame that it lacks");
    if (reader.count && !reader.value && mode_is_time(reader.mode)) /* zeros measure no time */
        profile_edit_info(input->profile)->mode = PROFILE_UNKNOWN;
    return true;
}
