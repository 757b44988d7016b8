/* Translates ids between two profiles. */
#include "profile/copier.h"

#include "base/array.h"
#include "profile/rss_reading.h"

void copier_init(struct copier *copier, const struct profile *from, struct profile *to)
{
    *copier = (struct copier){
        .from = from,
        .to = to,
        .strings = xcalloc(profile_string_count(from), sizeof(string_id)),
        .frames = xcalloc(profile_frame_count(from), sizeof(frame_id)),
    };
}

void copier_deinit(struct copier *copier)
{
    free(copier->strings);
    free(copier->frames);
    array_free(copier->scratch);
}

string_id copier_string(struct copier *copier, string_id id)
{
    if (id && !copier->strings[id])
        copier->strings[id] = profile_intern_string(copier->to, profile_string(copier->from, id));
    return copier->strings[id];
}

frame_id copier_frame(struct copier *copier, frame_id id)
{
    if (copier->frames[id])
        return copier->frames[id];
    struct frame frame = *profile_frame(copier->from, id);
    frame.name = copier_string(copier, frame.name);
    frame.file = copier_string(copier, frame.file);
    frame.short_file = copier_string(copier, frame.short_file);
    frame.binary = copier_string(copier, frame.binary);
    frame.build_id = copier_string(copier, frame.build_id);
    return copier->frames[id] = profile_intern_frame(copier->to, &frame);
}

stack_id copier_stack(struct copier *copier, stack_id id, struct stack roots)
{
    struct stack stack = profile_stack(copier->from, id);
    array_clear(copier->scratch);
    for (size_t i = 0; i < roots.depth; i++)
        array_push(copier->scratch, roots.frames[i]);
    for (size_t i = 0; i < stack.depth; i++) {
        frame_id frame = copier_frame(copier, stack.frames[i]);
        if (frame != FRAME_DROPPED)
            array_push(copier->scratch, frame);
    }
    return profile_intern_stack(copier->to, copier->scratch, array_length(copier->scratch));
}

labels_id copier_labels(struct copier *copier, labels_id id)
{
    struct labels labels = profile_labels(copier->from, id);
    AUTO_ARRAY struct label *copies = NULL;
    for (size_t i = 0; i < labels.count; i++)
        array_push(copies, (struct label){copier_string(copier, labels.items[i].key),
                                          copier_string(copier, labels.items[i].value)});
    return profile_intern_labels(copier->to, copies, labels.count);
}

origin_id copier_origin(struct copier *copier, origin_id id)
{
    struct origin origin = *profile_origin(copier->from, id);
    origin.labels = copier_labels(copier, origin.labels);
    origin.request = copier_labels(copier, origin.request);
    origin.thread_name = copier_string(copier, origin.thread_name);
    return profile_intern_origin(copier->to, &origin);
}

void copier_info(struct copier *copier)
{
    struct profile_info *info = profile_edit_info(copier->to);
    *info = *profile_info(copier->from);
    info->sampler = copier_string(copier, info->sampler);
    info->title = 0;
    profile_set_max_memory(copier->to, profile_max_memory(copier->from));
}

void copier_add(struct copier *copier, struct sample sample)
{
    sample.stack = copier_stack(copier, sample.stack, (struct stack){0});
    sample.origin = copier_origin(copier, sample.origin);
    profile_add(copier->to, &sample);
}

static struct incident_thread copy_thread(struct copier *copier, struct incident_thread thread)
{
    thread.name = copier_string(copier, thread.name);
    thread.stack = copier_stack(copier, thread.stack, (struct stack){0});
    thread.labels = copier_labels(copier, thread.labels);
    thread.lock = copier_string(copier, thread.lock);
    return thread;
}

struct incident copier_incident(struct copier *copier, const struct incident *incident)
{
    struct incident copy = *incident;
    copy.origin = copier_origin(copier, incident->origin);
    copy.threads = NULL;
    array_each(thread, incident->threads)
        array_push(copy.threads, copy_thread(copier, *thread));
    if (copy.kind == INCIDENT_DEATH) {
        copy.death.sender_name = copier_string(copier, copy.death.sender_name);
        copy.death.missing = copier_string(copier, copy.death.missing);
    } else if (copy.kind == INCIDENT_STALL) {
        copy.stall.task = copier_string(copier, copy.stall.task);
    }
    return copy;
}

void copier_incidents(struct copier *copier)
{
    const struct incident_log *from = profile_incidents(copier->from);
    struct incident_log *to = profile_edit_incidents(copier->to);
    array_each(incident, from->incidents)
        incident_log_add(to, copier_incident(copier, incident));
    for (size_t kind = 0; kind < INCIDENT_KIND_COUNT; kind++)
        to->left_out[kind] += from->left_out[kind];
}

struct profile *copier_finish(struct copier *copier)
{
    each_total(total, copier->from)
        copier_add(copier, *total);
    copier_incidents(copier);
    copier_info(copier);
    return copier->to;
}

struct profile *copy_without_command_lines(const struct profile *profile)
{
    AUTO(copier_deinit) struct copier copier;
    copier_init(&copier, profile, profile_create());
    for (frame_id id = 0; id < profile_frame_count(profile); id++)
        if (profile_frame(profile, id)->kind == FRAME_PROCESS)
            copier.frames[id] = FRAME_DROPPED;
    array_each(reading, profile_rss(profile))
        profile_add_rss(copier.to, (struct rss_reading){copier_origin(&copier, reading->origin),
                                                        reading->birth, reading->bytes});
    return copier_finish(&copier);
}
