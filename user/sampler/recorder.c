#include "sampler/recorder.h"

#include <sys/utsname.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/units.h"
#include "proc/copied.h"
#include "targets/roster.h"
#include "targets/which_gil.h"
#include "unwind/waits.h"

#define RECENT_OBSERVATIONS 4096

/* Hot code is in the same few stacks again and again, which then need no unwinding. */
struct recent_observation {
    uint64_t fingerprint;
    struct observation seen;
};

void recorder_init(struct recorder *recorder, const struct sampler_options *options,
                   struct binary_cache *binaries)
{
    *recorder = (struct recorder){
        .options = options,
        .namer = namer_create(options, binaries),
        .period = SECOND / options->rate,
        .recent = xcalloc(RECENT_OBSERVATIONS, sizeof(struct recent_observation)),
    };
}

void recorder_deinit(struct recorder *recorder)
{
    namer_destroy(recorder->namer);
    array_free(recorder->sinks);
    array_free(recorder->frames);
    free(recorder->recent);
}

void recorder_use_profile(struct recorder *recorder, struct profile *profile)
{
    recorder->profile = profile;
    recorder->epoch++;
    namer_use_profile(recorder->namer, profile);
}

bool recorder_trim(struct recorder *recorder, uint64_t now)
{
    if (!namer_trim(recorder->namer, now))
        return false;
    /* Or hot code would seem unused, and its names would be passed over when they come again. */
    memset(recorder->recent, 0, RECENT_OBSERVATIONS * sizeof(*recorder->recent));
    return true;
}

uint32_t recorder_copy_flags(const struct recorder *recorder)
{
    const struct sampler_options *options = recorder->options;
    return (options->unwind.native ? COPY_NATIVE : 0) | (options->unwind.kernel ? COPY_KERNEL : 0) |
           (options->unwind.native_all ? COPY_ALL_THREADS : 0) |
           (options->gil_only ? COPY_GIL_ONLY : 0);
}

bool recorder_tells_threads_apart(const struct recorder *recorder)
{
    const struct sampler_options *options = recorder->options;
    return options->keep_threads || options->thread_frames || options->threads;
}

static void push_label(struct profile *profile, struct label **labels, const char *key,
                       size_t key_length, const char *value)
{
    if (*value)
        array_push(*labels, (struct label){profile_intern_text(profile, key, key_length),
                                           profile_intern_string(profile, value)});
}

static labels_id label_process(const struct recorder *recorder, const struct process *process)
{
    struct utsname host = {0};
    uname(&host);
    const char *const built_in[][2] = {
        {"host", host.nodename},
        {"comm", process->origin.comm},
        {"service", process->origin.service},
        {"container", process->origin.container},
        {"python", process->runtime.version.text},
        {NULL},
    };
    AUTO_ARRAY struct label *labels = NULL;
    for (size_t i = 0; built_in[i][0]; i++)
        push_label(recorder->profile, &labels, built_in[i][0], strlen(built_in[i][0]),
                   built_in[i][1]);
    array_each(label, recorder->options->labels)
        push_label(recorder->profile, &labels, *label, strcspn(*label, "="),
                   strchr(*label, '=') + 1);
    return profile_intern_labels(recorder->profile, labels, array_length(labels));
}

/* Done once for each process and profile. */
static void introduce(struct recorder *recorder, struct process *process)
{
    struct profile *profile = recorder->profile;
    process->epoch = recorder->epoch;
    process->labels = label_process(recorder, process);
    process->plain_origin = profile_intern_origin(
        profile, &(struct origin){.pid = process->pid, .labels = process->labels});
    array_clear(process->root_frames);
    if (!recorder->options->process_frames)
        return;
    array_each(name, process->ancestors)
        array_push(process->root_frames, profile_intern_named_frame(profile, FRAME_PROCESS, *name));
    AUTO_FREE char *own = process_frame_name(process);
    array_push(process->root_frames, profile_intern_named_frame(profile, FRAME_PROCESS, own));
}

static bool is_wanted_thread(const struct sampler_options *options, const struct thread *thread)
{
    array_each(wanted, options->threads) {
        uint64_t id;
        if ((parse_number(*wanted, &id) && (id == (uint64_t)thread->tid || id == thread->ident)) ||
            (thread->name && text_equal(*wanted, thread->name)))
            return true;
    }
    return !options->threads;
}

static frame_id thread_frame(struct profile *profile, const struct thread *thread)
{
    char name[512];
    snprintf(name, sizeof(name), "thread (%d)%s%s", thread->tid, thread->name ? ": " : "",
             thread->name ? thread->name : "");
    return profile_intern_named_frame(profile, FRAME_THREAD, name);
}

static origin_id origin_of(const struct recorder *recorder, const struct process *process,
                           const struct thread *thread)
{
    if (!thread || !recorder->options->keep_threads)
        return process->plain_origin;
    struct origin origin = {
        .pid = process->pid,
        .tid = thread->tid,
        .ident = thread->ident,
        .thread_name = thread->name ? profile_intern_string(recorder->profile, thread->name) : 0,
        .labels = process->labels,
    };
    return profile_intern_origin(recorder->profile, &origin);
}

static void push_leaf(struct recorder *recorder, enum frame_kind kind, const char *name)
{
    array_push(recorder->frames, profile_intern_named_frame(recorder->profile, kind, name));
}

/* Adds the frame that says what the thread is doing, if any does. */
static enum thread_state describe_activity(struct recorder *recorder, struct process *process,
                                           const struct snapshot *snapshot)
{
    enum thread_state state = THREAD_RUNNING;
    if (snapshot->flags & SNAPSHOT_IN_GC)
        push_leaf(recorder, FRAME_GC, "[gc]");
    if (snapshot->activity == ACTIVITY_RUNNABLE) {
        state = THREAD_RUNNABLE;
        if (recorder->options->states)
            push_leaf(recorder, FRAME_WAIT, "[runnable]");
    } else if (snapshot->activity != ACTIVITY_RUNNING) {
        struct wait wait = wait_classify(&snapshot->call, process->gils, process_memory(process));
        if (snapshot->activity == ACTIVITY_GIL_WAIT)
            wait.kind = WAIT_GIL;
        state = wait.kind == WAIT_GIL ? THREAD_WAITING_GIL : THREAD_WAITING;
        if (recorder->options->states)
            push_leaf(recorder, FRAME_WAIT, wait_label(&wait).text);
    }
    bool holds_gil = snapshot->flags & SNAPSHOT_HOLDS_GIL && state != THREAD_WAITING_GIL;
    return holds_gil ? THREAD_HOLDING_GIL : state;
}

static bool is_wanted(const struct recorder *recorder, struct process *process,
                      struct thread *thread, const struct snapshot *snapshot)
{
    if (thread) {
        thread->ident = snapshot->thread_state ? snapshot->ident : thread->ident;
        thread->state = snapshot->thread_state ? snapshot->thread_state : thread->state;
    }
    if (recorder->options->gil_only && !(snapshot->flags & SNAPSHOT_ATTACHED))
        return false;
    if (!thread || !recorder_tells_threads_apart(recorder))
        return true;
    roster_find_name(process, thread, snapshot->time);
    return is_wanted_thread(recorder->options, thread);
}

static struct observation describe(struct recorder *recorder, struct process *process,
                                   struct thread *thread, const struct snapshot *snapshot)
{
    struct observation seen = {.outcome = OUTCOME_IGNORED, .epoch = recorder->epoch};
    if (!is_wanted(recorder, process, thread, snapshot))
        return seen;
    if (process->epoch != recorder->epoch)
        introduce(recorder, process);
    array_clear(recorder->frames);
    array_each(frame, process->root_frames)
        array_push(recorder->frames, *frame);
    if (thread && recorder->options->thread_frames)
        array_push(recorder->frames, thread_frame(recorder->profile, thread));
    seen.outcome = namer_append(recorder->namer, process, snapshot, &recorder->frames);
    if (seen.outcome != OUTCOME_KEPT && seen.outcome != OUTCOME_CUT)
        return seen;
    seen.state = describe_activity(recorder, process, snapshot);
    if (recorder->options->tell_gils_apart)
        seen.gil = which_gil(process, thread, snapshot->interpreter);
    seen.origin = origin_of(recorder, process, thread);
    seen.stack =
        profile_intern_stack(recorder->profile, recorder->frames, array_length(recorder->frames));
    return seen;
}

static void mark_as_overflow(struct recorder *recorder, struct observation *seen)
{
    recorder->has_been_full = true;
    frame_id marker =
        profile_intern_named_frame(recorder->profile, FRAME_MARKER, PROFILE_FULL_NAME);
    seen->stack = profile_intern_stack(recorder->profile, &marker, 1);
    seen->outcome = OUTCOME_CUT;
}

/* A full profile goes on counting the stacks that it has. */
static struct observation observe(struct recorder *recorder, struct process *process,
                                  struct thread *thread, const struct snapshot *snapshot)
{
    struct profile *profile = recorder->profile;
    if (!profile_is_full(profile))
        return describe(recorder, process, thread, snapshot);
    profile_freeze(profile, true);
    struct observation seen = describe(recorder, process, thread, snapshot);
    profile_freeze(profile, false);
    struct sample like = {.stack = seen.stack, .origin = seen.origin, .state = seen.state};
    if ((seen.outcome == OUTCOME_KEPT || seen.outcome == OUTCOME_CUT) &&
        !(seen.stack && profile_has_total(profile, &like)))
        mark_as_overflow(recorder, &seen);
    return seen;
}

/* Of all that decides a running thread's observation. The frames' identities name the process. */
static uint64_t fingerprint(const struct snapshot *snapshot)
{
    return hash_bytes(snapshot_frames(snapshot),
                      snapshot->frame_count * sizeof(struct frame_copy)) +
           hash_bytes((uint64_t[]){snapshot->flags, snapshot->cframe, snapshot->outer_frame},
                      3 * sizeof(uint64_t));
}

struct observation recorder_observe(struct recorder *recorder, struct process *process,
                                    struct thread *thread, const struct snapshot *snapshot)
{
    if (thread || recorder->options->unwind.native || recorder->options->unwind.kernel)
        return observe(recorder, process, thread, snapshot);
    uint64_t key = fingerprint(snapshot);
    struct recent_observation *recent = &recorder->recent[key % RECENT_OBSERVATIONS];
    if (recent->fingerprint != key || recent->seen.outcome != OUTCOME_KEPT ||
        recent->seen.epoch != recorder->epoch)
        *recent = (struct recent_observation){key, observe(recorder, process, thread, snapshot)};
    return recent->seen;
}

void recorder_count(struct recorder *recorder, const struct observation *observation, uint64_t time,
                    uint64_t ticks)
{
    enum outcome outcome = observation->outcome;
    recorder->losses.torn += outcome == OUTCOME_TORN ? ticks : 0;
    recorder->losses.unreadable += outcome == OUTCOME_UNREADABLE ? ticks : 0;
    recorder->losses.cut += outcome == OUTCOME_CUT ? ticks : 0;
    if (!ticks || (outcome != OUTCOME_KEPT && outcome != OUTCOME_CUT))
        return;
    recorder->kept += ticks;
    struct sample sample = {
        .time = time,
        .value = ticks * recorder->period,
        .count = ticks,
        .stack = observation->stack,
        .origin = observation->origin,
        .state = observation->state,
        .gil = observation->gil,
    };
    array_each(sink, recorder->sinks)
        if (sink->add_sample)
            sink->add_sample(sink->context, &sample);
}

void recorder_count_gil_wait(const struct recorder *recorder, pid_t pid, pid_t tid, uint64_t length)
{
    array_each(sink, recorder->sinks)
        if (sink->add_gil_wait && length)
            sink->add_gil_wait(sink->context, pid, tid, length);
}
