/* Their frames can no longer change, so they are read without any check. */
#include "sampler/stuck_threads.h"

#include "base/array.h"
#include "proc/thread_name.h"
#include "sampler/recorder.h"
#include "targets/targets.h"

struct stuck_reader {
    struct recorder *recorder;
    struct reader reader;
    const struct process *named; /* whose names those are */
    const struct map *names;
};

static string_id name_thread(struct stuck_reader *reading, struct process *process,
                             const struct stuck_thread *stuck)
{
    if (reading->named != process)
        reading->names = threads_read_names(process_threads(process));
    reading->named = process;
    struct thread_name kernels = thread_name_read(stuck->tid);
    const char *name = (reading->names ? map_get_pointer(reading->names, stuck->ident) : NULL)
                           ?: thread_name_worth_showing(
                                  &kernels, process_info(process)->origin.comm, stuck->state);
    return name ? profile_intern_string(reading->recorder->profile, name) : 0;
}

static struct incident_thread show_thread(struct stuck_reader *reading, struct process *process,
                                          const struct stuck_thread *stuck)
{
    struct recorder *recorder = reading->recorder;
    struct py_subject subject = recorder_subject(recorder, process, NULL);
    subject.tid = stuck->tid;
    subject.ident = stuck->ident;
    subject.state = stuck->state;
    subject.find_state = false;
    subject.copy &= ~COPY_GIL_ONLY;
    struct blocked_thread blocked;
    thread_locate(stuck->pid, stuck->tid, &blocked);
    const struct snapshot *snapshot =
        reader_take_unchecked(&reading->reader, &subject, process_memory(process), &blocked);
    struct incident_thread shown = {stuck->pid, .tid = stuck->tid};
    if (snapshot)
        shown = recorder_show_thread(recorder, process, snapshot,
                                     unwinder_trace(recorder->unwinder, process, snapshot));
    shown.name = name_thread(reading, process, stuck);
    shown.lock = profile_intern_string(recorder->profile, stuck->lock);
    shown.holder = stuck->holder;
    return shown;
}

void stuck_threads_report(struct recorder *recorder, const struct targets *targets,
                          const struct stuck_thread *threads, uint64_t time)
{
    struct stuck_reader reading = {.recorder = recorder};
    AUTO(incident_deinit)
    struct incident incident = recorder_begin_incident(recorder, INCIDENT_DEADLOCK,
                                                       targets_find(targets, threads->pid), time);
    array_each(stuck, threads)
        array_push(incident.threads,
                   show_thread(&reading, targets_find(targets, stuck->pid), stuck));
    reader_deinit(&reading.reader);
    recorder_blame_request(recorder, &incident, incident.threads->labels);
    recorder_report(recorder, &incident);
}
