/* What the walk does by the clock: it reports, ends when told, and keeps its pages fresh. */
#include "base/util.h"
#include "heap/walk/walk.h"
#include "proc/cpu_time.h"

#define WORDS_PER_PULSE 2048
#define PULSE_PERIOD (2 * MILLISECOND)
#define CACHE_LIFETIME (20 * MILLISECOND)
#define TYPICAL_OBJECT_SIZE 56
#define WORK_LEAST (UINT64_C(1) << 20)

static void pace_report(struct heap_walk *walk, uint64_t now)
{
    const struct census_request *request = walk->request;
    if (walk->is_stopped || now - walk->reported_at < PULSE_PERIOD)
        return;
    walk->reported_at = now;
    walk->is_stopped = request->progress && !request->progress(request->context, walk->total);
}

static bool goes_on(void *context)
{
    struct heap_walk *walk = context;
    pace_report(walk, clock_now());
    return !walk->is_stopped;
}

void pace_begin(struct heap_walk *walk)
{
    walk->bulk->goes_on = goes_on;
    walk->bulk->context = walk;
    walk->survey = survey_take(walk->bulk);
    struct rss rss = survey_rss(walk->survey);
    walk->expected_objects = rss.pools_in_use / TYPICAL_OBJECT_SIZE;
    walk->work_most = WORK_LEAST + (rss.total + rss.swapped) / WORD * READS_PER_WORD;
}

bool pace_target_has_run(struct heap_walk *walk)
{
    if (walk->request->is_live && !walk->is_moving)
        walk->is_moving = process_cpu_time(walk->request->space->pid) != walk->cpu_time;
    return walk->is_moving;
}

void pace_refresh(struct heap_walk *walk)
{
    if (!walk->is_moving)
        return;
    bulk_forget(walk->bulk);
    walk->forgot_at = walk->pulsed_at;
}

void pace_pulse(struct heap_walk *walk)
{
    uint64_t now = clock_now();
    walk->next_pulse = walk->work + WORDS_PER_PULSE;
    walk->is_stopped |= walk->work > walk->work_most || walk->bulk->is_gone;
    if (walk->is_stopped || now - walk->pulsed_at < PULSE_PERIOD)
        return;
    walk->pulsed_at = now;
    if (pace_target_has_run(walk) && now - walk->forgot_at > CACHE_LIFETIME)
        pace_refresh(walk);
    pace_report(walk, now);
}
