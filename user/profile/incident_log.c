#include "profile/incident_log.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/util.h"

/* Thinning sorts, so it makes room for many at once. */
#define THINNED(bound) ((bound) / 4 * 3)
/* After its end. So what was over that long before a stall began was added before any report of it.
 */
#define LATEST_REPORT (120 * SECOND)

struct ranked_incident {
    struct incident *incident;
    uint64_t rank; /* how many with its stack and cause are more worth keeping */
};

void incident_log_clear(struct incident_log *log)
{
    incidents_free(&log->incidents);
    *log = (struct incident_log){0};
}

static uint64_t length_of(const struct incident *incident)
{
    return incident->kind == INCIDENT_STALL ? incident->stall.length : 0;
}

/* Until `sweep`, it stays in the array, as one of no kind. */
static void drop(struct incident_log *log, struct incident *incident)
{
    log->kept[incident->kind]--;
    log->threads[incident->kind] -= array_length(incident->threads);
    incident_deinit(incident);
    incident->kind = INCIDENT_KIND_COUNT;
}

static void sweep(struct incident_log *log)
{
    size_t count = 0;
    array_each(incident, log->incidents)
        if (incident->kind != INCIDENT_KIND_COUNT)
            log->incidents[count++] = *incident;
    array_resize(log->incidents, count);
}

static uint64_t likeness_of(const struct incident *incident)
{
    uint64_t stack = array_length(incident->threads) ? incident->threads[0].stack : 0;
    uint32_t cause = 0;
    if (incident->kind == INCIDENT_DEATH)
        cause = (uint32_t)incident->death.signal << 1 | incident->death.is_oom;
    else if (incident->kind == INCIDENT_STALL)
        cause = incident->stall.cause;
    return stack << 32 | cause;
}

static int most_worth_keeping_first(const void *left, const void *right)
{
    const struct ranked_incident *a = left, *b = right;
    return COMPARE(a->rank, b->rank)
               ?: COMPARE(length_of(b->incident), length_of(a->incident))
                      ?: COMPARE(b->incident, a->incident);
}

static struct ranked_incident *rank_candidates(struct incident_log *log, enum incident_kind kind)
{
    struct ranked_incident *candidates = NULL;
    AUTO(map_free) struct map seen = {0};
    array_each(incident, log->incidents)
        if (incident->kind == kind)
            array_push(candidates, (struct ranked_incident){incident, 0});
    array_sort(candidates, most_worth_keeping_first);
    array_each(candidate, candidates) {
        map_add(&seen, likeness_of(candidate->incident), 1);
        candidate->rank = *map_find(&seen, likeness_of(candidate->incident));
    }
    array_sort(candidates, most_worth_keeping_first);
    return candidates;
}

static void thin(struct incident_log *log, enum incident_kind kind)
{
    AUTO_ARRAY struct ranked_incident *candidates = rank_candidates(log, kind);
    while (log->kept[kind] > THINNED(MAX_LOGGED_INCIDENTS) ||
           log->threads[kind] > THINNED(MAX_LOGGED_THREADS)) {
        drop(log, array_pop(candidates).incident);
        log->left_out[kind]++;
    }
    sweep(log);
}

bool incidents_are_one_stall(const struct incident *a, const struct incident *b)
{
    return a->kind == INCIDENT_STALL && b->kind == INCIDENT_STALL && a->time_unix == b->time_unix &&
           (a->stall.is_ongoing || b->stall.is_ongoing) && a->threads && b->threads &&
           a->threads[0].tid == b->threads[0].tid;
}

/* Says whether `incident` tells more than the log does. */
static bool drop_earlier_report(struct incident_log *log, const struct incident *incident)
{
    for (size_t i = array_length(log->incidents); i-- > 0;) {
        struct incident *known = &log->incidents[i];
        if (known->time_unix + length_of(known) + LATEST_REPORT < incident->time_unix)
            break;
        if (!incidents_are_one_stall(known, incident))
            continue;
        if (!known->stall.is_ongoing)
            return false;
        drop(log, known);
        sweep(log);
        break;
    }
    return true;
}

void incident_log_add(struct incident_log *log, struct incident incident)
{
    enum incident_kind kind = incident.kind;
    if (kind == INCIDENT_STALL && !drop_earlier_report(log, &incident)) {
        incident_deinit(&incident);
        return;
    }
    if (log->kept[kind] >= MAX_LOGGED_INCIDENTS || log->threads[kind] >= MAX_LOGGED_THREADS)
        thin(log, kind);
    log->kept[kind]++;
    log->threads[kind] += array_length(incident.threads);
    array_push(log->incidents, incident);
}

void incident_log_forget(struct incident_log *log, uint64_t time)
{
    array_each(incident, log->incidents)
        if (incident->time + length_of(incident) < time)
            drop(log, incident);
    sweep(log);
}

uint64_t incident_log_left_out(const struct incident_log *log)
{
    uint64_t sum = 0;
    for (size_t kind = 0; kind < INCIDENT_KIND_COUNT; kind++)
        sum += log->left_out[kind];
    return sum;
}

bool incident_log_is_empty(const struct incident_log *log)
{
    return !array_length(log->incidents) && !incident_log_left_out(log);
}
