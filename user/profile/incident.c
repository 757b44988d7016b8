#include "profile/incident.h"

#include "base/array.h"

void incident_deinit(struct incident *incident)
{
    array_free(incident->threads);
}

void incidents_free(struct incident **incidents)
{
    array_each(incident, *incidents)
        incident_deinit(incident);
    array_free(*incidents);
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

const char *incident_kind_name(enum incident_kind kind)
{
    static const char *const names[INCIDENT_KIND_COUNT] = {"death", "stall", "deadlock"};
    return names[kind];
}

const char *stall_cause_name(enum stall_cause cause)
{
    static const char *const names[STALL_CAUSE_COUNT] = {"computing", "blocking", "gc", "gil",
                                                         "starved"};
    return names[cause];
}
