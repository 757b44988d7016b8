#include "sampler/deaths.h"

#include <sys/wait.h>

#include "base/array.h"
#include "base/signals.h"
#include "base/text.h"
#include "cpython/object.h"
#include "proc/copied.h"
#include "sampler/ending.h"
#include "sampler/frameless.h"

/* Celery follows its SIGTERM by another or by SIGKILL, once the task has been unwound. */
#define HASTY_KILL SECOND
#define THREAD_NAME_MOST 256

/* What is made of one death. */
struct inquest {
    struct recorder *recorder;
    struct process *process;
    const struct last_words *words;
    struct ending ending;
    /* The thread that the signal came to, as it was then. NULL when it came to all at once. */
    const struct testimony *culprit;
    const struct testimony *forerunner; /* that too, if it is of a signal before the fatal one */
    struct incident incident;
    uint32_t unread; /* threads whose stacks are wanted and absent */
};

static const struct testimony *thread_at(const struct last_words *words, size_t index)
{
    return map_pointer_at(&words->threads, index);
}

/* The first thread to take it. */
static const struct testimony *find_taker(const struct last_words *words, int signal)
{
    const struct testimony *first = NULL;
    for (size_t i = 0; i < map_length(&words->threads); i++) {
        const struct delivery_event *delivery = &thread_at(words, i)->delivery;
        if (delivery->delivery == DELIVERY_FATAL && delivery->signal == signal &&
            (!first || delivery->event.time < first->delivery.event.time))
            first = thread_at(words, i);
    }
    return first;
}

static void blame(struct inquest *inquest, const struct testimony *culprit)
{
    inquest->culprit = culprit;
    inquest->ending.signal = culprit->delivery.signal;
    inquest->ending.sender = culprit->delivery.sender;
}

static bool is_hasty_kill(const struct death_event *event, const struct sender *sender,
                          const struct delivery_event *first)
{
    int last = WTERMSIG(event->event.other);
    return (last == SIGKILL || last == SIGTERM) &&
           (first->signal == SIGTERM || first->signal == SIGABRT) && first->sender.pid &&
           is_sent_by(sender, first->sender.pid) &&
           event->event.time < first->event.time + HASTY_KILL;
}

static void find_fatal_signal(struct inquest *inquest, const struct death_event *event,
                              const struct testimony *handled)
{
    struct ending *ending = &inquest->ending;
    ending->signal = WTERMSIG(ending->status);
    ending->sender = event->sender;
    /* Whoever is already dying when memory runs out is marked as the OOM killer's too. */
    ending->is_oom =
        event->is_oom_victim && ending->signal == SIGKILL && ending->sender.kind != SENDER_PROCESS;
    const struct testimony *taker = find_taker(inquest->words, ending->signal);
    if (taker)
        blame(inquest, taker);
    else if (ending->is_oom || ending->sender.kind == SENDER_PROCESS) /* not in an interrupt */
        inquest->culprit = map_get_pointer(&inquest->words->threads, ending->sender.tid);
    if (handled && handled->delivery.signal == ending->signal &&
        is_sent_by(&ending->sender, event->event.pid))
        blame(inquest, handled);
    else if (handled && is_hasty_kill(event, &ending->sender, &handled->delivery))
        inquest->culprit = inquest->forerunner = handled;
}

static void find_cause(struct inquest *inquest, const struct death_event *event)
{
    inquest->ending = (struct ending){
        (int)event->event.other,
        .is_fork = event->is_plain_fork,
        .age = event->event.value,
    };
    const struct testimony *handled = last_words_handled_before(inquest->words, event->event.time);
    /* Some runtimes take faults in their stride, so one says nothing of a later exit. */
    if (WIFSIGNALED(inquest->ending.status))
        find_fatal_signal(inquest, event, handled);
    else if (handled && !signal_is_fault(handled->delivery.signal))
        blame(inquest, handled);
}

static const struct trace *trace_of(const struct inquest *inquest, const struct testimony *thread)
{
    return unwinder_trace(inquest->recorder->unwinder, inquest->process, thread->snapshot);
}

static bool is_orderly(const struct inquest *inquest)
{
    /* No thread takes a signal that comes on the way into exit(), yet it sets the status. */
    if (!map_length(&inquest->words->threads))
        return inquest->ending.signal == SIGTERM && inquest->ending.is_by_python &&
               WIFSIGNALED(inquest->ending.status);
    const struct testimony *main =
        map_get_pointer(&inquest->words->threads, process_info(inquest->process)->pid);
    return main && main->snapshot &&
           ending_is_orderly_in(&inquest->ending, main->snapshot, trace_of(inquest, main));
}

static bool starts_in_thread_object(const struct trace *trace)
{
    const struct py_code *outermost = NULL;
    array_each(frame, trace->frames)
        outermost = frame->python ? frame->python->code : outermost;
    return outermost && text_ends_with(outermost->name, "_bootstrap") &&
           text_ends_with(outermost->filename, "/threading.py");
}

/* A new string, or NULL. */
static char *name_thread(const struct process *process, const struct testimony *thread,
                         const struct trace *trace)
{
    const struct snapshot *snapshot = thread->snapshot;
    const struct process_info *info = process_info(process);
    if (starts_in_thread_object(trace) && thread->delivery.event.value) {
        struct copied_memory copied;
        return py_str_read(&info->runtime, copied_memory_init(&copied, snapshot, NULL),
                           thread->delivery.event.value, THREAD_NAME_MOST);
    }
    const struct thread *known = threads_find(process_threads(process), (pid_t)snapshot->tid);
    if (known && thread_info(known)->name)
        return xstrdup(thread_info(known)->name);
    if (snapshot->tid == snapshot->pid)
        return info->runtime.roots.is_embedded ? NULL : xstrdup("MainThread");
    struct thread_name kernels = kernel_thread_name(snapshot);
    const char *name =
        thread_name_worth_showing(&kernels, info->origin.comm, snapshot->thread_state);
    return name ? utf8_clean(name, strlen(name)) : NULL;
}

/* An exit frees the states of daemon threads, which then have only the ruins of a stack. */
static bool is_worth_showing(const struct inquest *inquest, const struct trace *trace)
{
    if (WIFEXITED(inquest->ending.status))
        return array_length(trace->frames) && trace->verdict <= PY_STACK_TRUNCATED;
    return array_length(trace->frames) || trace->verdict != PY_STACK_WHOLE;
}

static void add_thread(struct inquest *inquest, const struct testimony *thread)
{
    const struct process_event *event = &thread->delivery.event;
    struct incident_thread shown = {event->pid, .tid = event->other};
    bool is_culprit = thread == inquest->culprit;
    const struct trace *trace = thread->snapshot ? trace_of(inquest, thread) : NULL;
    if (trace && !is_culprit && !is_worth_showing(inquest, trace))
        return;
    inquest->unread += !trace || trace->verdict == PY_STACK_TORN;
    if (trace) {
        shown = recorder_show_thread(inquest->recorder, inquest->process, thread->snapshot, trace);
        AUTO_FREE char *name = name_thread(inquest->process, thread, trace);
        shown.name = name ? profile_intern_string(inquest->recorder->profile, name) : 0;
    }
    shown.is_culprit = is_culprit;
    if (trace || is_culprit)
        array_push(inquest->incident.threads, shown);
}

/* The lower, the more it is likely to tell. */
static uint64_t rank_thread(const struct testimony *thread)
{
    const struct process_event *event = &thread->delivery.event;
    bool holds_gil = thread->snapshot && thread->snapshot->flags & SNAPSHOT_HOLDS_GIL;
    uint64_t class = thread->delivery.delivery == DELIVERY_EXIT ? 0
                     : holds_gil                                ? 1
                     : event->other == event->pid               ? 2
                                                                : 3;
    return class << 32 | event->other;
}

static int compare_threads(const void *a, const void *b)
{
    uint64_t first = rank_thread(a), second = rank_thread(b);
    return (first > second) - (first < second);
}

static void add_threads(struct inquest *inquest)
{
    const struct testimony *culprit = inquest->culprit;
    if (culprit)
        add_thread(inquest, culprit);
    AUTO_ARRAY struct testimony *others = NULL;
    for (size_t i = 0; i < map_length(&inquest->words->threads); i++) {
        const struct testimony *thread = thread_at(inquest->words, i);
        if (!culprit || thread->delivery.event.other != culprit->delivery.event.other)
            array_push(others, *thread);
    }
    array_sort(others, compare_threads);
    array_each(thread, others)
        add_thread(inquest, thread);
}

/* NULL when nothing is. */
static char *describe_missing(const struct inquest *inquest)
{
    if (inquest->unread)
        return xasprintf("the stack%s of %u thread%s could not be copied",
                         inquest->unread == 1 ? "" : "s", inquest->unread,
                         inquest->unread == 1 ? "" : "s");
    if (!array_length(inquest->incident.threads))
        return xstrdup(WIFEXITED(inquest->ending.status) ? "no stack was left when it exited"
                                                         : "no Python stack could be copied");
    if (inquest->forerunner)
        return xasprintf("the first stack is from the %s that came just before",
                         signal_name(inquest->forerunner->delivery.signal).text);
    if (is_sent_by(&inquest->ending.sender, 0))
        return xstrdup("the sender is outside pybpf's PID namespace");
    return NULL;
}

/* The culprit's, or the only one that was being served. */
static labels_id request_of(const struct incident *incident)
{
    labels_id request = 0;
    array_each(thread, incident->threads) {
        if (thread->is_culprit && thread->labels)
            return thread->labels;
        if (request && thread->labels && thread->labels != request)
            return 0;
        request = request ?: thread->labels;
    }
    return request;
}

/* The most that any thread saw, since the OOM reaper may be at work before the last gets to run. */
static uint64_t rss_at_death(const struct last_words *words)
{
    int64_t pages = 0;
    for (size_t i = 0; i < map_length(&words->threads); i++)
        pages = MAX(pages, thread_at(words, i)->delivery.resident_pages);
    return (uint64_t)pages * getpagesize();
}

static void report(struct recorder *recorder, const struct targets *targets,
                   struct process *process, const struct death_event *event,
                   const struct last_words *words)
{
    struct inquest inquest = {recorder, process, .words = words};
    find_cause(&inquest, event);
    const struct sender *by = &inquest.ending.sender;
    inquest.ending.is_by_python =
        by->kind == SENDER_PROCESS && targets_find(targets, (pid_t)by->pid);
    if (!ending_is_incident(&inquest.ending) || is_orderly(&inquest))
        return;
    struct incident *incident = &inquest.incident;
    *incident = recorder_begin_incident(recorder, INCIDENT_DEATH, process, event->event.time);
    add_threads(&inquest);
    recorder_blame_request(recorder, incident, request_of(incident));
    incident->death = ending_as_death(&inquest.ending);
    incident->death.rss = rss_at_death(words);
    const char *comm = inquest.ending.sender.comm;
    AUTO_FREE char *sender = utf8_clean(comm, strnlen(comm, THREAD_NAME_SIZE));
    AUTO_FREE char *missing = describe_missing(&inquest);
    incident->death.sender_name = profile_intern_string(recorder->profile, sender);
    incident->death.missing = profile_intern_string(recorder->profile, missing ?: "");
    recorder_report(recorder, incident);
    incident_deinit(incident);
}

void deaths_on_event(struct recorder *recorder, struct last_words_table *table,
                     const struct targets *targets, const struct process_event *event)
{
    struct process *process = targets_find(targets, (pid_t)event->pid);
    if (process && event->kind == RECORD_DELIVERY)
        last_words_on_delivery(table, (const struct delivery_event *)event);
    else if (process)
        report(recorder, targets, process, (const struct death_event *)event,
               last_words_of(table, event->pid));
}
