#include "sampler/recorder.h"

#include "base/array.h"

void recorder_init(struct recorder *recorder, const struct sampler_options *options)
{
    *recorder = (struct recorder){
        .options = options,
        .unwinder = unwinder_create(&options->unwind),
        .period = SECOND / options->rate,
        .uncounted = SECOND / options->rate / 2,
        .shortfall.period = SECOND / options->rate,
        .recent = xcalloc(RECENT_OBSERVATIONS, sizeof(struct recent_observation)),
    };
}

void recorder_deinit(struct recorder *recorder)
{
    callers_destroy(recorder->callers);
    unwinder_destroy(recorder->unwinder);
    array_free(recorder->sinks);
    array_free(recorder->frames);
    array_free(recorder->loop_sightings);
    free(recorder->recent);
    unfollowed_deinit(&recorder->unfollowed);
}

void recorder_use_profile(struct recorder *recorder, struct profile *profile)
{
    recorder->profile = profile;
    recorder->epoch++;
    unwinder_use_tables(recorder->unwinder, profile);
}

void recorder_trim(struct recorder *recorder, uint64_t now)
{
    if (recorder->callers)
        callers_trim(recorder->callers, now);
    if (unwinder_trim(recorder->unwinder, now)) /* or hot code would seem unused */
        memset(recorder->recent, 0, RECENT_OBSERVATIONS * sizeof(*recorder->recent));
}

uint32_t recorder_copy_flags(const struct recorder *recorder)
{
    return unwinder_copy_flags(recorder->unwinder) |
           (recorder->options->gil_only ? COPY_GIL_ONLY : 0);
}

struct py_subject recorder_subject(const struct recorder *recorder, const struct process *process,
                                   const struct thread *thread)
{
    struct py_subject subject = process_subject(process, thread, recorder_copy_flags(recorder));
    subject.program = unwinder_program(recorder->unwinder);
    return subject;
}

bool recorder_tells_threads_apart(const struct recorder *recorder)
{
    const struct sampler_options *options = recorder->options;
    return options->keep_threads || options->thread_frames || options->threads;
}

void recorder_move_observation(const struct recorder *recorder, struct observation *seen,
                               struct copier *copier)
{
    seen->stack = copier_stack(copier, seen->stack, (struct stack){0});
    seen->origin = copier_origin(copier, seen->origin);
    seen->epoch = recorder->epoch;
}

struct observation recorder_miss(const struct recorder *recorder, enum capture_result result)
{
    static const enum outcome outcomes[] = {
        [CAPTURE_MOVING] = OUTCOME_TORN,
        [CAPTURE_GONE] = OUTCOME_IGNORED,
        [CAPTURE_REFUSED] = OUTCOME_UNREADABLE,
    };
    return (struct observation){.outcome = outcomes[result],
                                .epoch = recorder->epoch,
                                .is_provisional = result == CAPTURE_REFUSED};
}

void recorder_count(struct recorder *recorder, const struct observation *observation, uint64_t time,
                    uint64_t ticks)
{
    bool is_proved = observation->unproved.stack &&
                     callers_bear_out(recorder->callers, observation->unproved.claim);
    enum outcome outcome = is_proved ? observation->unproved.outcome : observation->outcome;
    uint64_t length = ticks * recorder->period;
    struct shortfall *shortfall = &recorder->shortfall;
    shortfall->lost[LOSS_MID_CHANGE] += outcome == OUTCOME_TORN ? length : 0;
    shortfall->lost[LOSS_UNREADABLE] += outcome == OUTCOME_UNREADABLE ? length : 0;
    shortfall->left_out[observation->omission] += outcome == OUTCOME_IGNORED ? length : 0;
    shortfall->cut += outcome == OUTCOME_CUT ? length : 0;
    if (!ticks || !outcome_has_stack(outcome))
        return;
    recorder->kept += ticks;
    struct sample sample = {
        .time = time,
        .value = length,
        .count = ticks,
        .stack = is_proved ? observation->unproved.stack : observation->stack,
        .origin = is_proved ? observation->unproved.origin : observation->origin,
        .state = observation->state,
        .gil = observation->gil,
    };
    array_each(sink, recorder->sinks)
        if (sink->add_sample)
            sink->add_sample(sink->context, &sample);
}

void recorder_count_time(struct recorder *recorder, const struct observation *observation,
                         uint64_t time, uint64_t length)
{
    recorder->uncounted += length;
    recorder_count(recorder, observation, time, recorder->uncounted / recorder->period);
    recorder->uncounted %= recorder->period;
}

void recorder_count_gil_wait(const struct recorder *recorder, pid_t pid, pid_t tid, uint64_t length)
{
    array_each(sink, recorder->sinks)
        if (sink->add_gil_wait && length)
            sink->add_gil_wait(sink->context, pid, tid, length);
}
