/* Trace Event JSON, for Perfetto: a frame is a slice for as long as its thread's samples agree on
 * it. Where threads were seen waiting, each has a second track with its states.
 * Suspended tasks overlap, so they are counters. */
#include <inttypes.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "base/util.h"
#include "formats/task_counters.h"
#include "formats/timeline.h"
#include "profile/names.h"

/* Added to a tid to make the id of its track of states. Linux's own ids stay under 1 << 22. */
#define STATE_TRACK (UINT32_C(1) << 30)
/* By the clock, a thread is never absent, but its time may be put down a few ticks late. */
#define WALL_GAP_TICKS 5

struct track {
    const struct timeline_thread *thread;
    bool open;
    stack_id stack;
    uint32_t state;
    uint64_t state_start;
    uint64_t end;                  /* of the last sample */
    struct task_counters counters; /* in place of all that, for suspended tasks */
};

struct chrome_trace {
    struct timeline timeline;
    struct json json;
    struct track *tracks; /* array, by thread */
    char **openings;      /* array, by frame number: the start of each of its events */
    bool show_states;
    uint64_t longest_gap; /* between the samples of a thread that ran all the time */
};

static const struct {
    const char *name;
    const char *colour; /* from the trace viewer's reserved names */
} states[THREAD_STATE_COUNT] = {
    [THREAD_RUNNING] = {"running", "rail_response"},
    [THREAD_HOLDING_GIL] = {"holding the GIL", "thread_state_running"},
    [THREAD_RUNNABLE] = {"waiting for a CPU", "thread_state_runnable"},
    [THREAD_WAITING_GIL] = {"waiting for the GIL", "terrible"},
    [THREAD_WAITING] = {"sleeping", "thread_state_sleeping"},
};

static uint64_t microseconds(const struct chrome_trace *trace, uint64_t time)
{
    uint64_t start = profile_info(trace->timeline.profile)->start;
    return time > start ? (time - start) / MICROSECOND : 0;
}

static void put_phase(struct json *json, const char *phase, uint32_t pid, uint32_t tid,
                      uint64_t time)
{
    json_put_string(json, "ph", phase);
    json_put_uint(json, "pid", pid);
    json_put_uint(json, "tid", tid);
    json_put_uint(json, "ts", time);
}

static char *make_opening(const struct profile *profile, const struct frame *frame)
{
    struct text_buffer buffer;
    struct json json = {.out = text_buffer_open(&buffer), .compact = true};
    json_begin_object(&json, NULL);
    json_begin_object(&json, "args");
    json_put_string(&json, "filename", frame_path(profile, frame));
    json_put_nonzero(&json, "line", frame->line);
    json_end(&json);
    json_put_string(&json, "cat", frame_kind_name(frame->kind));
    json_put_string(&json, "name", profile_string(profile, frame->name));
    return text_buffer_close(&buffer);
}

static void put_edge(struct chrome_trace *trace, const struct track *track, uint32_t number,
                     const char *phase, uint64_t time)
{
    json_resume_object(&trace->json, trace->openings[number]);
    put_phase(&trace->json, phase, track->thread->pid, track->thread->tid,
              microseconds(trace, time));
    json_end(&trace->json);
}

static void change_stack(struct chrome_trace *trace, struct track *track, stack_id next,
                         uint64_t time)
{
    const uint32_t *numbers = trace->timeline.numbers_of_frames;
    struct stack from = profile_stack(trace->timeline.profile, track->stack);
    struct stack to = profile_stack(trace->timeline.profile, next);
    size_t shared = 0;
    while (shared < MIN(from.depth, to.depth) &&
           numbers[from.frames[shared]] == numbers[to.frames[shared]])
        shared++;
    for (size_t i = from.depth; i > shared; i--)
        put_edge(trace, track, numbers[from.frames[i - 1]], "E", time);
    for (size_t i = shared; i < to.depth; i++)
        put_edge(trace, track, numbers[to.frames[i]], "B", time);
    track->stack = next;
}

static void end_state(struct chrome_trace *trace, const struct track *track, uint64_t time)
{
    uint64_t start = microseconds(trace, track->state_start);
    uint64_t length = microseconds(trace, time) - start;
    if (!trace->show_states || !length)
        return;
    struct json *json = &trace->json;
    json_begin_object(json, NULL);
    json_put_string(json, "cat", "state");
    json_put_string(json, "name", states[track->state].name);
    json_put_string(json, "cname", states[track->state].colour);
    put_phase(json, "X", track->thread->pid, track->thread->tid + STATE_TRACK, start);
    json_put_uint(json, "dur", length);
    json_end(json);
}

static void close_track(struct chrome_trace *trace, struct track *track)
{
    if (!track->open)
        return;
    change_stack(trace, track, 0, track->end);
    end_state(trace, track, track->end);
    track->open = false;
}

static void add_sample(void *context, const struct sample *sample)
{
    struct chrome_trace *trace = context;
    struct track *track = &trace->tracks[timeline_thread_of(&trace->timeline, sample)];
    if (track->thread->is_of_tasks) {
        task_counters_add(&track->counters, sample);
        return;
    }
    uint64_t start = MAX(sample->time, track->end);
    if (start - track->end > trace->longest_gap)
        close_track(trace, track);
    if (track->open && track->state != sample->state)
        end_state(trace, track, start);
    if (!track->open || track->state != sample->state) {
        track->state = sample->state;
        track->state_start = start;
    }
    change_stack(trace, track, sample->stack, start);
    track->end = MAX(start, sample->time + sample->value);
    track->open = true;
}

/* Leaves the event and its arguments open. */
static void begin_metadata(struct json *json, uint32_t pid, uint32_t tid, const char *name)
{
    json_begin_object(json, NULL);
    put_phase(json, "M", pid, tid, 0);
    json_put_string(json, "name", name);
    json_begin_object(json, "args");
}

static void put_track_name(struct json *json, uint32_t pid, uint32_t tid, const char *name,
                           size_t place)
{
    begin_metadata(json, pid, tid, "thread_name");
    json_put_string(json, "name", name);
    json_end(json);
    json_end(json);
    begin_metadata(json, pid, tid, "thread_sort_index");
    json_put_uint(json, "sort_index", place);
    json_end(json);
    json_end(json);
}

static void add_track(struct chrome_trace *trace, const struct timeline_thread *thread)
{
    size_t place = 2 * array_length(trace->tracks);
    array_push(trace->tracks,
               (struct track){thread, .counters = {trace->timeline.profile, &trace->json,
                                                   .pid = thread->pid}});
    if (thread->is_of_tasks)
        return;
    AUTO_FREE char *name =
        *thread->name ? xstrdup(thread->name) : xasprintf("Thread %" PRIu32, thread->tid);
    AUTO_FREE char *state_name = xasprintf("%s (state)", name);
    put_track_name(&trace->json, thread->pid, thread->tid, name, place + 1);
    if (trace->show_states)
        put_track_name(&trace->json, thread->pid, thread->tid + STATE_TRACK, state_name, place);
}

static bool has_waits(const struct profile *profile)
{
    each_total(total, profile)
        if (total->state != THREAD_RUNNING && total->state != THREAD_HOLDING_GIL)
            return true;
    return false;
}

bool write_chrometrace(const struct profile *profile, UNUSED const struct format_options *options,
                       FILE *out, struct error *err)
{
    const struct profile_info *info = profile_info(profile);
    uint64_t gap_ticks = mode_is_wall(info->mode) ? WALL_GAP_TICKS : 1;
    struct chrome_trace trace = {
        .json = {.out = out, .line_depth = 1, .compact = true},
        .show_states = has_waits(profile),
        .longest_gap = info->rate ? gap_ticks * SECOND / info->rate : 0,
    };
    timeline_init(&trace.timeline, profile);
    array_each(id, trace.timeline.frames)
        array_push(trace.openings, make_opening(profile, profile_frame(profile, *id)));

    json_begin_array(&trace.json, NULL);
    array_each(thread, trace.timeline.threads)
        add_track(&trace, thread);
    bool ok = profile_replay(profile, add_sample, &trace, err);
    array_each(track, trace.tracks) {
        close_track(&trace, track);
        task_counters_finish(&track->counters);
    }
    json_end(&trace.json);

    strings_free(&trace.openings);
    array_free(trace.tracks);
    timeline_deinit(&trace.timeline);
    return ok;
}
