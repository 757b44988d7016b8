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
