#include "web/viewer_incidents.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/map.h"
#include "formats/incident_text.h"
#include "profile/profile.h"

struct incident_encoder {
    struct json *json;
    const struct profile *profile;
    stack_id *stacks;        /* array: each once */
    struct map stack_places; /* in that, by id */
};

static void put_text(const struct incident_encoder *encoder, const char *key, string_id id)
{
    json_put_string(encoder->json, key, profile_string(encoder->profile, id));
}

static void put_labels(const struct incident_encoder *encoder, labels_id id)
{
    struct labels labels = profile_labels(encoder->profile, id);
    json_begin_array(encoder->json, "labels");
    for (size_t i = 0; i < labels.count; i++) {
        AUTO_FREE char *label =
            xasprintf("%s=%s", profile_string(encoder->profile, labels.items[i].key),
                      profile_string(encoder->profile, labels.items[i].value));
        json_put_string(encoder->json, NULL, label);
    }
    json_end(encoder->json);
}

static void put_thread(struct incident_encoder *encoder, const struct incident_thread *thread)
{
    struct json *json = encoder->json;
    if (!map_find(&encoder->stack_places, thread->stack)) {
        map_put(&encoder->stack_places, thread->stack, array_length(encoder->stacks));
        array_push(encoder->stacks, thread->stack);
    }
    json_begin_object(json, NULL);
    json_put_uint(json, "pid", thread->pid);
    json_put_uint(json, "tid", thread->tid);
    put_text(encoder, "name", thread->name);
    json_put_bool(json, "isCulprit", thread->is_culprit);
    put_text(encoder, "lock", thread->lock);
    json_put_uint(json, "holder", thread->holder);
    put_labels(encoder, thread->labels);
    json_put_uint(json, "stack", *map_find(&encoder->stack_places, thread->stack));
    json_end(json);
}

static void put_incident(struct incident_encoder *encoder, const struct incident *incident)
{
    struct json *json = encoder->json;
    bool is_stall = incident->kind == INCIDENT_STALL;
    int64_t since_start = (int64_t)(incident->time - profile_info(encoder->profile)->start);
    AUTO_FREE char *headline = incident_headline(encoder->profile, incident);
    json_begin_object(json, NULL);
    json_put_string(json, "kind", incident_kind_name(incident->kind));
    json_put_string(json, "headline", headline);
    fprintf(json_value(json, "start"), "%" PRId64, since_start / (int64_t)MILLISECOND);
    json_put_uint(json, "moment", incident->time_unix / MILLISECOND);
    json_put_uint(json, "length", is_stall ? incident->stall.length / MILLISECOND : 0);
    json_put_uint(json, "origin", incident->origin);
    put_text(encoder, "task", is_stall ? incident->stall.task : 0);
    put_text(encoder, "missing", incident->kind == INCIDENT_DEATH ? incident->death.missing : 0);
    json_begin_array(json, "threads");
    array_each(thread, incident->threads)
        put_thread(encoder, thread);
    json_end(json);
    json_end(json);
}

void viewer_put_incidents(struct json *json, const struct profile *profile)
{
    const struct incident_log *log = profile_incidents(profile);
    struct incident_encoder encoder = {json, .profile = profile};
    json_begin_array(json, "incidents");
    array_each(incident, log->incidents)
        put_incident(&encoder, incident);
    json_end(json);
    json_begin_array(json, "incidentStacks");
    array_each(id, encoder.stacks) {
        struct stack stack = profile_stack(profile, *id);
        json_put_uints(json, NULL, stack.frames, stack.depth);
    }
    json_end(json);
    json_put_uint(json, "incidentsLeftOut", incident_log_left_out(log));
    array_free(encoder.stacks);
    map_free(&encoder.stack_places);
}
