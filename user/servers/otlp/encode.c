/* A part becomes one profile for each resource, and a dictionary that they share. */
#include "servers/otlp/encode.h"

#include <endian.h>
#include <servers/otlp/otlp.pb-c.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/interner.h"
#include "base/units.h"
#include "profile/names.h"
#include "servers/otlp/attributes.h"

enum otlp_table {
    MAPPINGS,
    LOCATIONS,
    FUNCTIONS,
    LINKS,
    STRINGS,
    ATTRIBUTES,
    STACKS,
    TABLE_COUNT,
};

/* What one set of labels becomes. */
struct described_origin {
    int32_t *attributes; /* array; NULL until it is needed */
    uint32_t resource;
};

struct otlp_encoder {
    const struct profile *profile;
    struct interner tables[TABLE_COUNT];
    struct interner resources;
    ProtobufCBinaryData **samples;    /* array, by resource, of arrays */
    int32_t *locations;               /* by frame; 0 until it is needed */
    struct described_origin *origins; /* by origin */
    struct arena packed;
};

/* The bytes last as long as the encoder. */
static ProtobufCBinaryData pack(struct otlp_encoder *encoder, const ProtobufCMessage *message)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    uint8_t *bytes = arena_allocate(&encoder->packed, size + 1);
    return (ProtobufCBinaryData){protobuf_c_message_pack(message, bytes), bytes};
}

static int32_t index_in(struct otlp_encoder *encoder, enum otlp_table table,
                        const ProtobufCMessage *entry)
{
    ProtobufCBinaryData packed = pack(encoder, entry);
    return (int32_t)interner_add(&encoder->tables[table], packed.data, packed.len);
}

static int32_t index_of_text(struct otlp_encoder *encoder, const char *text)
{
    return (int32_t)interner_add(&encoder->tables[STRINGS], text, strlen(text));
}

static int32_t index_of_string(struct otlp_encoder *encoder, string_id id)
{
    return index_of_text(encoder, profile_string(encoder->profile, id));
}

static Otlp__Value text_value(const char *text)
{
    Otlp__Value value = OTLP__VALUE__INIT;
    value.kind_case = OTLP__VALUE__KIND_TEXT;
    value.text = (char *)text;
    return value;
}

static Otlp__Value integer_value(uint64_t number)
{
    Otlp__Value value = OTLP__VALUE__INIT;
    value.kind_case = OTLP__VALUE__KIND_INTEGER;
    value.integer = (int64_t)number;
    return value;
}

static Otlp__Value label_value(const char *key, const char *text)
{
    uint64_t number;
    bool is_integer = otlp_is_integer(key) && parse_number(text, &number) && number <= INT64_MAX;
    return is_integer ? integer_value(number) : text_value(text);
}

static int32_t attribute_of(struct otlp_encoder *encoder, const char *key, Otlp__Value value)
{
    Otlp__Attribute attribute = OTLP__ATTRIBUTE__INIT;
    attribute.key = index_of_text(encoder, key);
    attribute.value = &value;
    return index_in(encoder, ATTRIBUTES, &attribute.base);
}

static int32_t mapping_of(struct otlp_encoder *encoder, const struct frame *frame)
{
    if (!frame->binary)
        return 0;
    Otlp__Mapping mapping = OTLP__MAPPING__INIT;
    mapping.filename = index_of_string(encoder, frame->binary);
    int32_t build_id;
    if (frame->build_id) {
        build_id = attribute_of(encoder, "process.executable.build_id.gnu",
                                text_value(profile_string(encoder->profile, frame->build_id)));
        mapping.n_attributes = 1;
        mapping.attributes = &build_id;
    }
    return index_in(encoder, MAPPINGS, &mapping.base);
}

static int32_t function_of(struct otlp_encoder *encoder, const struct frame *frame)
{
    Otlp__Function function = OTLP__FUNCTION__INIT;
    function.name = index_of_string(encoder, frame->name);
    function.filename = index_of_string(encoder, frame->file);
    function.start_line = frame->first_line;
    return index_in(encoder, FUNCTIONS, &function.base);
}

static int32_t location_of(struct otlp_encoder *encoder, frame_id id)
{
    static const char *const types[] = {
        [FRAME_PYTHON] = "cpython", [FRAME_NATIVE] = "native", [FRAME_KERNEL] = "kernel"};
    if (encoder->locations[id])
        return encoder->locations[id];
    const struct frame *frame = profile_frame(encoder->profile, id);
    Otlp__Line line = OTLP__LINE__INIT;
    line.function = function_of(encoder, frame);
    line.line = frame->line;
    Otlp__Location location = OTLP__LOCATION__INIT;
    location.mapping = mapping_of(encoder, frame);
    location.line = &line;
    int32_t type;
    if (frame_is_code(frame)) {
        type = attribute_of(encoder, "profile.frame.type", text_value(types[frame->kind]));
        location.n_attributes = 1;
        location.attributes = &type;
    }
    return encoder->locations[id] = index_in(encoder, LOCATIONS, &location.base);
}

static int32_t stack_of(struct otlp_encoder *encoder, stack_id id)
{
    struct stack frames = profile_stack(encoder->profile, id);
    AUTO_ARRAY int32_t *locations = NULL;
    for (size_t i = frames.depth; i-- > 0;)
        array_push(locations, location_of(encoder, frames.frames[i]));
    Otlp__Stack stack = OTLP__STACK__INIT;
    stack.n_locations = frames.depth;
    stack.locations = locations;
    return index_in(encoder, STACKS, &stack.base);
}

static uint32_t number_resource(struct otlp_encoder *encoder, ProtobufCBinaryData *attributes)
{
    Otlp__Resource resource = OTLP__RESOURCE__INIT;
    resource.n_attributes = array_length(attributes);
    resource.attributes = attributes;
    ProtobufCBinaryData packed = pack(encoder, &resource.base);
    uint32_t number = interner_add(&encoder->resources, packed.data, packed.len);
    if (number == array_length(encoder->samples))
        array_push(encoder->samples, NULL);
    return number;
}

/* A resource's attributes go on its samples too. A Collector moves a resource's strings into the
 * dictionary, where Pyroscope does not look for them. */
static const struct described_origin *describe(struct otlp_encoder *encoder, origin_id id)
{
    const struct profile *profile = encoder->profile;
    struct described_origin *origin = &encoder->origins[id];
    if (origin->attributes)
        return origin;
    struct labels labels = profile_labels(profile, profile_origin(profile, id)->labels);
    AUTO_ARRAY ProtobufCBinaryData *of_resource = NULL;
    for (size_t i = 0; i < labels.count; i++) {
        Otlp__KeyValue pair = OTLP__KEY_VALUE__INIT;
        pair.key = (char *)profile_string(profile, labels.items[i].key);
        Otlp__Value value = label_value(pair.key, profile_string(profile, labels.items[i].value));
        pair.value = &value;
        array_push(origin->attributes, attribute_of(encoder, pair.key, value));
        if (otlp_is_of_resource(pair.key))
            array_push(of_resource, pack(encoder, &pair.base));
    }
    origin->resource = number_resource(encoder, of_resource);
    return origin;
}

/* Only for counts of CPU samples does Pyroscope give the type that its other senders get. */
static bool sends_counts(const struct profile_info *info)
{
    return info->mode == PROFILE_CPU && info->rate;
}

static void add_sample(struct otlp_encoder *encoder, const struct sample *total)
{
    const struct described_origin *origin = describe(encoder, total->origin);
    uint64_t value = sends_counts(profile_info(encoder->profile)) ? total->count : total->value;
    Otlp__Sample sample = OTLP__SAMPLE__INIT;
    sample.stack = stack_of(encoder, total->stack);
    sample.n_attributes = array_length(origin->attributes);
    sample.attributes = origin->attributes;
    sample.n_values = 1;
    sample.values = &(int64_t){(int64_t)value};
    array_push(encoder->samples[origin->resource], pack(encoder, &sample.base));
}

static Otlp__ValueType value_type(struct otlp_encoder *encoder, const char *type, const char *unit)
{
    Otlp__ValueType value = OTLP__VALUE_TYPE__INIT;
    value.type = index_of_text(encoder, type);
    value.unit = index_of_text(encoder, unit);
    return value;
}

/* Gives an array of attributes. */
static int32_t *describe_losses(struct otlp_encoder *encoder, const struct losses *losses)
{
    int32_t *attributes = NULL;
    if (losses_lost(losses))
        array_push(attributes,
                   attribute_of(encoder, "pybpf.samples.lost", integer_value(losses_lost(losses))));
    if (losses->cut)
        array_push(attributes,
                   attribute_of(encoder, "pybpf.samples.cut", integer_value(losses->cut)));
    return attributes;
}

static ProtobufCBinaryData pack_with_resource(struct otlp_encoder *encoder, uint32_t resource,
                                              Otlp__Profile *profile)
{
    Otlp__Scope scope = OTLP__SCOPE__INIT;
    scope.name = "pybpf";
    scope.version = PYBPF_VERSION;
    Otlp__ScopeProfiles scoped = OTLP__SCOPE_PROFILES__INIT;
    scoped.scope = &scope;
    scoped.profile = profile;
    struct interned packed = interner_get(&encoder->resources, resource);
    Otlp__ResourceProfiles whole = OTLP__RESOURCE_PROFILES__INIT;
    whole.resource = (ProtobufCBinaryData){packed.size, (uint8_t *)packed.data};
    whole.scope_profiles = &scoped;
    return pack(encoder, &whole.base);
}

/* The id is the same in a repeat, for a server that wants to recognise one. */
static ProtobufCBinaryData pack_profile(struct otlp_encoder *encoder, uint64_t window_id,
                                        uint32_t place, uint32_t resource)
{
    const struct profile_info *info = profile_info(encoder->profile);
    const struct measure *measure = measure_of(info->mode);
    Otlp__ValueType period_type = value_type(encoder, measure->value_type, measure->unit->name);
    Otlp__ValueType sample_type =
        sends_counts(info) ? value_type(encoder, measure->count_type, "count") : period_type;
    uint64_t id[] = {htobe64(window_id), htobe64((uint64_t)place << 32 | (resource + 1))};
    AUTO_ARRAY int32_t *losses = resource ? NULL : describe_losses(encoder, &info->losses);

    Otlp__Profile profile = OTLP__PROFILE__INIT;
    profile.sample_type = &sample_type;
    profile.n_samples = array_length(encoder->samples[resource]);
    profile.samples = encoder->samples[resource];
    profile.time_unix_nano = info->start_unix;
    profile.duration_nano = info->duration;
    profile.period_type = &period_type;
    profile.period = info->rate ? (int64_t)(SECOND / info->rate) : 1;
    profile.id = (ProtobufCBinaryData){sizeof(id), (uint8_t *)id};
    profile.n_attributes = array_length(losses);
    profile.attributes = losses;
    return pack_with_resource(encoder, resource, &profile);
}

static ProtobufCBinaryData *list_table(struct otlp_encoder *encoder, enum otlp_table table,
                                       size_t *count)
{
    const struct interned *items = encoder->tables[table].items;
    *count = array_length(items);
    ProtobufCBinaryData *entries = arena_allocate(&encoder->packed, *count * sizeof(*entries));
    for (size_t i = 0; i < *count; i++)
        entries[i] = (ProtobufCBinaryData){items[i].size, (uint8_t *)items[i].data};
    return entries;
}

/* `profiles` is an array, and so is the result. */
static uint8_t *pack_request(struct otlp_encoder *encoder, ProtobufCBinaryData *profiles)
{
    Otlp__Dictionary dictionary = OTLP__DICTIONARY__INIT;
    dictionary.mappings = list_table(encoder, MAPPINGS, &dictionary.n_mappings);
    dictionary.locations = list_table(encoder, LOCATIONS, &dictionary.n_locations);
    dictionary.functions = list_table(encoder, FUNCTIONS, &dictionary.n_functions);
    dictionary.links = list_table(encoder, LINKS, &dictionary.n_links);
    dictionary.strings = list_table(encoder, STRINGS, &dictionary.n_strings);
    dictionary.attributes = list_table(encoder, ATTRIBUTES, &dictionary.n_attributes);
    dictionary.stacks = list_table(encoder, STACKS, &dictionary.n_stacks);
    Otlp__Request request = OTLP__REQUEST__INIT;
    request.n_resource_profiles = array_length(profiles);
    request.resource_profiles = profiles;
    request.dictionary = &dictionary;

    uint8_t *packed = NULL;
    size_t size = otlp__request__get_packed_size(&request);
    otlp__request__pack(&request, array_extend(packed, size));
    return packed;
}

static void encoder_init(struct otlp_encoder *encoder, const struct profile *profile)
{
    *encoder = (struct otlp_encoder){.profile = profile};
    for (size_t i = 0; i < TABLE_COUNT; i++)
        interner_add(&encoder->tables[i], "", 0);
    encoder->locations = xcalloc(profile_frame_count(profile), sizeof(*encoder->locations));
    encoder->origins = xcalloc(profile_origin_count(profile), sizeof(*encoder->origins));
}

static void encoder_deinit(struct otlp_encoder *encoder)
{
    for (size_t i = 0; i < TABLE_COUNT; i++)
        interner_free(&encoder->tables[i]);
    interner_free(&encoder->resources);
    array_each(samples, encoder->samples)
        array_free(*samples);
    array_free(encoder->samples);
    free(encoder->locations);
    for (origin_id id = 0; id < profile_origin_count(encoder->profile); id++)
        array_free(encoder->origins[id].attributes);
    free(encoder->origins);
    arena_free(&encoder->packed);
}

uint8_t *otlp_encode(uint64_t window_id, const struct window_part *part)
{
    AUTO(encoder_deinit) struct otlp_encoder encoder;
    encoder_init(&encoder, part->profile);
    each_total(total, part->profile)
        add_sample(&encoder, total);
    AUTO_ARRAY ProtobufCBinaryData *profiles = NULL;
    for (uint32_t resource = 0; resource < array_length(encoder.samples); resource++)
        array_push(profiles, pack_profile(&encoder, window_id, part->first, resource));
    return pack_request(&encoder, profiles);
}
