/* Concatenated protobuf messages merge, so the file is written as many small Profile messages, and
 * is never whole in memory. Only the strings and frames that the samples use are written. */
#include "formats/pprof.h"

#include <formats/pprof.pb-c.h>
#include <inttypes.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/interner.h"
#include "base/map.h"
#include "base/shortage.h"
#include "base/util.h"
#include "profile/labels.h"
#include "profile/names.h"
#include "profile/profile.h"
#include "profile/rss_reading.h"

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define GZIP_MEMORY_LEVEL 8
/* Addresses are offsets into files, so every mapping starts at 0 and has room for any of them. */
#define MAPPING_SIZE (UINT64_C(1) << 62)

struct encoder {
    const struct profile *profile;
    const struct format_options *options;
    FILE *out; /* NULL to leave it all in `packed` */
    z_stream gzip;
    uint8_t *packed; /* array: messages that await compression */
    struct interner strings, mappings, functions;
    uint32_t *locations; /* by frame id; 0 until written */
    uint32_t location_count;
    uint64_t *stack;       /* array, reused by each sample */
    Pprof__Label *labels;  /* array: each set in turn, ended by a label without a key */
    struct map label_sets; /* from an origin and a state to the index of their first */
    struct arena parts;    /* of one incident's message */
};

static void flush(struct encoder *encoder, int mode)
{
    z_stream *gzip = &encoder->gzip;
    gzip->next_in = encoder->packed;
    gzip->avail_in = array_length(encoder->packed);
    do {
        uint8_t chunk[16 * KIB];
        gzip->next_out = chunk;
        gzip->avail_out = sizeof(chunk);
        deflate(gzip, mode);
        fwrite(chunk, 1, sizeof(chunk) - gzip->avail_out, encoder->out);
    } while (gzip->avail_out == 0);
    array_clear(encoder->packed);
}

static void emit(struct encoder *encoder, const Pprof__Profile *part)
{
    size_t size = pprof__profile__get_packed_size(part);
    pprof__profile__pack(part, array_extend(encoder->packed, size));
    if (encoder->out && array_length(encoder->packed) >= 64 * KIB)
        flush(encoder, Z_NO_FLUSH);
}

/* Adds `item` to the repeated field `field` of the file. */
#define EMIT_ITEM(encoder, field, item)                                                            \
    do {                                                                                           \
        __typeof__(item) only = (item);                                                            \
        Pprof__Profile part = PPROF__PROFILE__INIT;                                                \
        part.n_##field = 1;                                                                        \
        part.field = &only;                                                                        \
        emit(encoder, &part);                                                                      \
    } while (0)

static int64_t index_of_text(struct encoder *encoder, const char *text)
{
    return interner_add(&encoder->strings, text, strlen(text));
}

static int64_t index_of_string(struct encoder *encoder, string_id id)
{
    return index_of_text(encoder, profile_string(encoder->profile, id));
}

/* Numbers keys from 1, and tells whether this one is new. */
static bool number(struct interner *table, const void *key, size_t size, uint64_t *id)
{
    uint32_t known = interner_count(table);
    *id = interner_add(table, key, size) + 1;
    return *id > known;
}

static uint64_t mapping_of(struct encoder *encoder, const struct frame *frame)
{
    const string_id key[] = {frame->binary, frame->build_id};
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    if (!number(&encoder->mappings, key, sizeof(key), &mapping.id))
        return mapping.id;
    mapping.memory_limit = MAPPING_SIZE;
    mapping.filename = frame->binary ? index_of_string(encoder, frame->binary)
                                     : index_of_text(encoder, PPROF_PYTHON_MAPPING);
    mapping.build_id = index_of_string(encoder, frame->build_id);
    /* Or else readers would look for the binary, to find the names again. */
    mapping.has_functions = mapping.has_filenames = true;
    mapping.has_line_numbers = mapping.has_inline_frames = true;
    EMIT_ITEM(encoder, mapping, &mapping);
    return mapping.id;
}

static uint64_t function_of(struct encoder *encoder, const struct frame *frame)
{
    const uint32_t key[] = {frame->kind, frame->name, frame->file, frame->short_file,
                            frame->first_line};
    Pprof__Function function = PPROF__FUNCTION__INIT;
    if (!number(&encoder->functions, key, sizeof(key), &function.id))
        return function.id;
    /* With a system_name, pprof would take <module> for a C++ template and remove it. */
    function.name = index_of_string(encoder, frame->name);
    function.filename = index_of_string(encoder, frame->file);
    function.start_line = frame->first_line;
    function.short_filename = index_of_string(encoder, frame->short_file);
    function.kind = index_of_text(encoder, frame_kind_name(frame->kind));
    EMIT_ITEM(encoder, function, &function);
    return function.id;
}

static uint64_t location_of(struct encoder *encoder, frame_id id)
{
    if (encoder->locations[id])
        return encoder->locations[id];
    const struct frame *frame = profile_frame(encoder->profile, id);
    Pprof__Line line = PPROF__LINE__INIT;
    line.function_id = function_of(encoder, frame);
    line.line = frame->line;
    Pprof__Location location = PPROF__LOCATION__INIT;
    location.id = encoder->locations[id] = ++encoder->location_count;
    location.mapping_id = mapping_of(encoder, frame);
    location.address = frame->offset;
    location.n_line = 1;
    location.line = (Pprof__Line *[]){&line};
    EMIT_ITEM(encoder, location, &location);
    return location.id;
}

static Pprof__Label *labels_of(struct encoder *encoder, const struct sample *total)
{
    uint64_t key = (uint64_t)total->origin << 32 | total->state;
    const uint64_t *known = map_find(&encoder->label_sets, key);
    if (known)
        return &encoder->labels[*known];
    size_t first = array_length(encoder->labels);
    map_put(&encoder->label_sets, key, first);
    AUTO(label_set_deinit) struct label_set set = {0};
    label_set_fill(&set, encoder->profile, total);
    array_each(item, set.items) {
        Pprof__Label label = PPROF__LABEL__INIT;
        label.key = index_of_text(encoder, item->key);
        label.str = item->number ? 0 : index_of_text(encoder, item->value);
        label.num = (int64_t)item->number;
        array_push(encoder->labels, label);
    }
    array_push(encoder->labels, (Pprof__Label){0});
    return &encoder->labels[first];
}

/* A new array, which lasts until the next call of labels_of. */
static Pprof__Label **list_labels(struct encoder *encoder, const struct sample *sample)
{
    Pprof__Label **labels = NULL;
    for (Pprof__Label *label = labels_of(encoder, sample); label->key; label++)
        array_push(labels, label);
    return labels;
}

static void emit_sample(struct encoder *encoder, const struct sample *total)
{
    struct stack stack = profile_stack(encoder->profile, total->stack);
    array_clear(encoder->stack);
    for (size_t i = stack.depth; i-- > 0;)
        array_push(encoder->stack, location_of(encoder, stack.frames[i]));
    AUTO_ARRAY Pprof__Label **labels = list_labels(encoder, total);

    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.n_location_id = stack.depth;
    sample.location_id = encoder->stack;
    sample.n_value = 2;
    sample.value = (int64_t[]){(int64_t)total->count, (int64_t)total->value};
    sample.n_label = array_length(labels);
    sample.label = labels;
    const struct lifetime *lifetimes = encoder->options->lifetimes;
    if (total->stack < array_length(lifetimes)) {
        sample.first_seen = lifetimes[total->stack].first;
        sample.last_seen = lifetimes[total->stack].last;
    }
    EMIT_ITEM(encoder, sample, &sample);
}

static void *allocate(struct encoder *encoder, size_t count, size_t size)
{
    return arena_allocate(&encoder->parts, MAX(count, 1) * size);
}

static Pprof__Label *new_label(struct encoder *encoder, Pprof__Label label)
{
    return memcpy(allocate(encoder, 1, sizeof(label)), &label, sizeof(label));
}

static void set_thread_labels(struct encoder *encoder, labels_id id, Pprof__IncidentThread *to)
{
    struct labels labels = profile_labels(encoder->profile, id);
    to->label = allocate(encoder, labels.count, sizeof(void *));
    for (; to->n_label < labels.count; to->n_label++) {
        Pprof__Label label = PPROF__LABEL__INIT;
        label.key = index_of_string(encoder, labels.items[to->n_label].key);
        label.str = index_of_string(encoder, labels.items[to->n_label].value);
        to->label[to->n_label] = new_label(encoder, label);
    }
}

static Pprof__IncidentThread *new_thread(struct encoder *encoder,
                                         const struct incident_thread *from)
{
    struct stack stack = profile_stack(encoder->profile, from->stack);
    Pprof__IncidentThread *to = allocate(encoder, 1, sizeof(*to));
    pprof__incident_thread__init(to);
    to->location_id = allocate(encoder, stack.depth, sizeof(*to->location_id));
    for (size_t i = stack.depth; i-- > 0;)
        to->location_id[to->n_location_id++] = location_of(encoder, stack.frames[i]);
    set_thread_labels(encoder, from->labels, to);
    to->pid = from->pid;
    to->tid = from->tid;
    to->name = index_of_string(encoder, from->name);
    to->culprit = from->is_culprit;
    to->holder = from->holder;
    to->lock = index_of_string(encoder, from->lock);
    return to;
}

static void set_facts(struct encoder *encoder, const struct incident *from, Pprof__Incident *to)
{
    to->kind = index_of_text(encoder, incident_kind_name(from->kind));
    to->time_nanos = (int64_t)from->time_unix;
    if (from->kind == INCIDENT_DEATH) {
        to->signal = from->death.signal;
        to->exit_code = from->death.exit_code;
        to->oom = from->death.is_oom;
        to->sender = from->death.sender;
        to->sender_name = index_of_string(encoder, from->death.sender_name);
        to->missing = index_of_string(encoder, from->death.missing);
        to->rss = from->death.rss;
    } else if (from->kind == INCIDENT_STALL) {
        to->duration_nanos = (int64_t)from->stall.length;
        to->cause = index_of_text(encoder, stall_cause_name(from->stall.cause));
        to->task = index_of_string(encoder, from->stall.task);
        to->ongoing = from->stall.is_ongoing;
    }
}

static void emit_incident(struct encoder *encoder, const struct incident *from)
{
    Pprof__Incident incident = PPROF__INCIDENT__INIT;
    set_facts(encoder, from, &incident);
    AUTO_ARRAY Pprof__IncidentThread **threads = NULL;
    array_each(thread, from->threads)
        array_push(threads, new_thread(encoder, thread));
    AUTO_ARRAY Pprof__Label **labels =
        list_labels(encoder, &(struct sample){.origin = from->origin});
    incident.n_thread = array_length(threads);
    incident.thread = threads;
    incident.n_label = array_length(labels);
    incident.label = labels;
    EMIT_ITEM(encoder, incident, &incident);
    arena_free(&encoder->parts);
}

static void emit_incidents(struct encoder *encoder)
{
    const struct incident_log *log = profile_incidents(encoder->profile);
    array_each(incident, log->incidents)
        emit_incident(encoder, incident);
    Pprof__Profile counts = PPROF__PROFILE__INIT;
    counts.n_incidents_left_out = INCIDENT_KIND_COUNT;
    counts.incidents_left_out = (uint64_t *)log->left_out;
    if (incident_log_left_out(log))
        emit(encoder, &counts);
}

static void emit_rss(struct encoder *encoder, const struct rss_reading *from)
{
    AUTO_ARRAY Pprof__Label **labels =
        list_labels(encoder, &(struct sample){.origin = from->origin});
    Pprof__RssReading reading = PPROF__RSS_READING__INIT;
    reading.n_label = array_length(labels);
    reading.label = labels;
    reading.birth = from->birth;
    reading.bytes = from->bytes;
    EMIT_ITEM(encoder, rss, &reading);
}

static int64_t text_comment(struct encoder *encoder, const char *key, const char *value)
{
    AUTO_FREE char *comment = xasprintf(PPROF_COMMENT_PREFIX "%s=%s", key, value);
    return *value ? index_of_text(encoder, comment) : 0;
}

static int64_t number_comment(struct encoder *encoder, const char *key, uint64_t value)
{
    AUTO_FREE char *text = xasprintf("%" PRIu64, value);
    return value ? text_comment(encoder, key, text) : 0;
}

/* Gives an array. */
static int64_t *collect_comments(struct encoder *encoder)
{
    const struct profile *profile = encoder->profile;
    const struct profile_info *info = profile_info(profile);
    const int64_t facts[] = {
        text_comment(encoder, "mode", profile_mode_name(info->mode)),
        number_comment(encoder, "rate", info->rate),
        text_comment(encoder, "sampler", profile_string(profile, info->sampler)),
        text_comment(encoder, "title", profile_string(profile, info->title)),
        number_comment(encoder, "overrun", info->losses.overrun),
        number_comment(encoder, "torn", info->losses.torn),
        number_comment(encoder, "unreadable", info->losses.unreadable),
        number_comment(encoder, "cut", info->losses.cut),
        number_comment(encoder, "sweeps", info->sweeps),
        text_comment(encoder, "extent", extent_spell(info->extent).text),
        number_comment(encoder, "runs", info->runs),
        number_comment(encoder, "recorded", info->recorded),
    };
    int64_t *comments = NULL;
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        if (facts[i])
            array_push(comments, facts[i]);
    if (encoder->options->comment)
        array_push(comments, index_of_text(encoder, encoder->options->comment));
    return comments;
}

static Pprof__ValueType value_type(struct encoder *encoder, const char *type, const char *unit)
{
    Pprof__ValueType value = PPROF__VALUE_TYPE__INIT;
    value.type = index_of_text(encoder, type);
    value.unit = index_of_text(encoder, unit);
    return value;
}

static void emit_header(struct encoder *encoder)
{
    const struct profile_info *info = profile_info(encoder->profile);
    const struct measure *measure = measure_of(info->mode);
    Pprof__ValueType count = value_type(encoder, measure->count_type, "count");
    Pprof__ValueType value = value_type(encoder, measure->value_type, measure->unit->name);
    AUTO_ARRAY int64_t *comments = collect_comments(encoder);

    Pprof__Profile header = PPROF__PROFILE__INIT;
    header.n_sample_type = 2;
    header.sample_type = (Pprof__ValueType *[]){&count, &value};
    header.period_type = &value;
    header.period = info->rate ? (int64_t)(SECOND / info->rate) : 0;
    header.time_nanos = (int64_t)info->start_unix;
    header.duration_nanos = (int64_t)info->duration;
    header.n_comment = array_length(comments);
    header.comment = comments;
    header.n_recording = array_length(encoder->options->provenance.recordings);
    header.recording = encoder->options->provenance.recordings;
    header.partial = encoder->options->provenance.partial;
    if (!profile_has_values(encoder->profile))
        header.default_sample_type = count.type;
    emit(encoder, &header);
}

static void emit_profile(struct encoder *encoder)
{
    encoder->locations =
        xcalloc(profile_frame_count(encoder->profile), sizeof(*encoder->locations));
    index_of_text(encoder, "");
    emit_header(encoder);
    mapping_of(encoder, &(struct frame){0}); /* readers take the first for the program */

    each_total(total, encoder->profile)
        emit_sample(encoder, total);
    emit_incidents(encoder);
    array_each(reading, profile_rss(encoder->profile))
        emit_rss(encoder, reading);

    array_each(string, encoder->strings.items)
        EMIT_ITEM(encoder, string_table,
                  ((ProtobufCBinaryData){string->size, (uint8_t *)string->data}));
}

static void encoder_deinit(struct encoder *encoder)
{
    interner_free(&encoder->strings);
    interner_free(&encoder->mappings);
    interner_free(&encoder->functions);
    array_free(encoder->packed);
    array_free(encoder->stack);
    array_free(encoder->labels);
    map_free(&encoder->label_sets);
    free(encoder->locations);
}

uint8_t *pprof_encode(const struct profile *profile)
{
    AUTO(encoder_deinit)
    struct encoder encoder = {.profile = profile, .options = &(struct format_options){0}};
    emit_profile(&encoder);
    return TAKE(encoder.packed);
}

bool write_pprof(const struct profile *profile, const struct format_options *options, FILE *out,
                 UNUSED struct error *err)
{
    AUTO(encoder_deinit)
    struct encoder encoder = {.profile = profile, .options = options, .out = out};
    array_reserve(encoder.packed, 64 * KIB);
    if (deflateInit2(&encoder.gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
                     GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        out_of_memory();
    emit_profile(&encoder);
    flush(&encoder, Z_FINISH);
    deflateEnd(&encoder.gzip);
    return true;
}
