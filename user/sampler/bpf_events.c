#include "sampler/bpf_events.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "move_event.h"
#include "proc/cpu_time.h"
#include "proc/procfs.h"
#include "sampler/workers.h"

static void publish(struct bpf_source *self, struct process *process)
{
    const struct process_info *info = process_info(process);
    process_take_gil_news(process);
    bpf_capture_sample(self->capture, info->pid, info->image, &info->runtime,
                       process_gils(process));
}

void bpf_events_publish_gil_news(struct bpf_source *self, struct process *process)
{
    if (process_take_gil_news(process))
        publish(self, process);
}

/* An exit just before the process was watched would never be reported. */
static bool on_watch(void *context, pid_t pid)
{
    struct bpf_source *self = context;
    bool watched = bpf_capture_watch(self->capture, pid);
    if (!watched || !procfs_is_alive(pid))
        array_push(self->doubtful, pid);
    return watched;
}

void bpf_events_check_for_crowd(struct bpf_source *self, const struct process *process)
{
    pid_t pid = process_info(process)->pid;
    if (self->has_told_of_crowd || procfs_thread_count(pid) <= MAX_THREAD_STATES)
        return;
    self->has_told_of_crowd = true;
    log_warning("process %d has over %d threads, so its oldest may be missed while they run; "
                "--sampler poll finds them all",
                pid, MAX_THREAD_STATES);
}

static void on_found(void *context, struct process *process, uint64_t since, bool by_fork)
{
    struct bpf_source *self = context;
    pid_t pid = process_info(process)->pid;
    unwinder_expect_process(self->recorder->unwinder, process);
    task_clock_on_found(self->recorder->tasks, process, since);
    if ((self->idle || self->finds_stalls) && !by_fork)
        process_locate_gils(process);
    if (!by_fork) {
        publish(self, process);
        bpf_events_check_for_crowd(self, process);
    }
    if (self->finds_stalls && !by_fork)
        spell_news_on_found(&self->spells, process);
    if (!self->started_at)
        return;
    missed_children_on_found(&self->missed, pid);
    if (!by_fork) {
        bpf_capture_tick_process(self->capture, pid);
        other_programs_on_found(&self->source.others, process);
    }
    if (!self->idle && self->counts_time)
        cpu_clock_open(&self->cpu, pid, by_fork);
    else if (self->idle && !by_fork)
        wall_clock_sync_threads(&self->wall, process);
}

static void on_lost(void *context, struct process *process, uint64_t time)
{
    struct bpf_source *self = context;
    task_clock_on_lost(self->recorder->tasks, process, time);
    last_words_forget(&self->last_words, process_info(process)->pid);
    spell_news_on_lost(&self->spells, process, time);
    if (self->idle)
        wall_clock_remove_process(&self->wall, process, time);
    else
        cpu_clock_close(&self->cpu, process_info(process)->pid, 0);
}

static void on_judged(void *context, uint32_t program, bool is_non_python)
{
    bpf_capture_mark_program(((struct bpf_source *)context)->capture, program, is_non_python);
}

static void on_revised(void *context, pid_t pid)
{
    struct bpf_source *self = context;
    struct process *process = targets_find(self->targets, pid);
    if (process)
        publish(self, process);
    else
        bpf_capture_stop_sampling(self->capture, pid);
}

/* False when the snapshot is of another program than the one that `process` runs. */
static bool keep_names(const struct bpf_source *self, const struct process *process,
                       const struct snapshot *snapshot)
{
    bool is_known = process && process_info(process)->image == snapshot->image;
    code_cache_keep_names(unwinder_codes(self->recorder->unwinder),
                          &(struct code_context){is_known ? &process_info(process)->runtime : NULL,
                                                 snapshot,
                                                 is_known ? process_memory(process) : NULL});
    return is_known;
}

/* `process` is NULL when the snapshot is of another program than any that is known. */
static void count_snapshot(struct bpf_source *self, struct process *process,
                           const struct snapshot *snapshot)
{
    struct recorder *recorder = self->recorder;
    uint64_t ran = snapshot->activity == ACTIVITY_RUNNING ? snapshot->weight : 0;
    recorder->cpu_time += ran;
    recorder->system_time += snapshot->in_kernel ? ran : 0;
    if (!process) {
        recorder_lose(recorder, LOSS_UNREADABLE, ran);
    } else if (self->idle) {
        wall_clock_on_snapshot(&self->wall, process, snapshot);
        bpf_events_publish_gil_news(self, process);
    } else {
        cpu_clock_on_tick(&self->cpu, process, snapshot);
    }
}

void bpf_events_on_snapshot(void *context, const struct snapshot *snapshot)
{
    struct bpf_source *self = context;
    struct recorder *recorder = self->recorder;
    struct process *process = targets_find(self->targets, snapshot->pid);
    struct process *departed = process ? NULL : targets_find_departed(self->targets, snapshot->pid);
    bool is_known = keep_names(self, process ?: departed, snapshot);
    if (is_known && process && snapshot->flags & SNAPSHOT_AT_FORK)
        starters_on_snapshot(&self->source.others.starters, process, snapshot);
    if (is_known && process && snapshot->kind == RECORD_LAST_WORDS)
        last_words_on_snapshot(&self->last_words, snapshot);
    if (departed || snapshot->flags & SNAPSHOT_AT_FORK || snapshot->kind == RECORD_LAST_WORDS)
        return;
    if (snapshot->flags & SNAPSHOT_IS_LOOK) {
        if (is_known)
            callers_on_look(recorder->callers, process, snapshot);
        return;
    }
    if (is_known && self->finds_stalls)
        spell_news_on_snapshot(&self->spells, snapshot);
    if (snapshot->weight && self->counts_time && snapshot->time >= self->started_at)
        count_snapshot(self, is_known ? process : NULL, snapshot);
}

static void on_thread_born(struct bpf_source *self, pid_t tid, const struct process_event *event)
{
    struct process *process = self->started_at ? targets_find(self->targets, event->pid) : NULL;
    if (process && tid != (pid_t)event->pid && !process_gils(process))
        process_locate_gils(process);
    if (process)
        bpf_events_publish_gil_news(self, process);
    wall_clock_on_birth(&self->wall, process, tid, event);
}

static void on_thread_event(struct bpf_source *self, const struct process_event *event)
{
    struct process *process = targets_find(self->targets, event->pid);
    struct thread *thread = process ? threads_find(process_threads(process), event->other) : NULL;
    if (thread && event->kind == RECORD_THREAD_DIED)
        wall_clock_remove_thread(&self->wall, process, thread, event->time);
    else if (thread)
        wall_clock_on_wait_ended(thread, (const struct wait_event *)event);
}

/* We may have published the old program's Python after an exec had withdrawn it. */
static void withdraw_if_lost(struct bpf_source *self, pid_t pid, bool was_python)
{
    if (was_python && !targets_find(self->targets, pid))
        bpf_capture_stop_sampling(self->capture, pid);
}

static void on_fork(struct bpf_source *self, const struct process_event *event)
{
    other_programs_on_fork(&self->source.others, (pid_t)event->other, (pid_t)event->pid,
                           event->image);
    targets_on_fork(self->targets, event->other, event->pid, event->image, event->time);
    if (self->idle && event->image)
        on_thread_born(self, (pid_t)event->pid, event);
}

static void on_exec(struct bpf_source *self, const struct process_event *event)
{
    bool was_python = targets_find(self->targets, event->pid);
    bool is_handed_over = self->recorder->options->child_programs &&
                          cpu_clock_hand_over(&self->cpu, (pid_t)event->pid, event->value);
    cpu_clock_close(&self->cpu, (pid_t)event->pid, event->value);
    other_programs_on_exec(&self->source.others, (pid_t)event->pid, event->value,
                           is_handed_over ? event->value : 0);
    missed_children_on_exec(&self->missed, (pid_t)event->pid);
    targets_on_exec(self->targets, event->pid, event->other, event->time);
    withdraw_if_lost(self, event->pid, was_python);
}

static void on_exited(struct bpf_source *self, const struct process_event *event)
{
    struct process *process = targets_find(self->targets, event->pid);
    if (process && !self->idle && self->counts_time)
        cpu_clock_on_exit(&self->cpu, process, event);
    other_programs_on_exit(&self->source.others, (pid_t)event->pid, event->value);
    unfollowed_on_exit(&self->recorder->unfollowed, (pid_t)event->pid,
                       event->reaped_time * MILLISECOND);
    targets_on_exit(self->targets, event->pid, event->time);
}

static void after_exit(struct bpf_source *self, const struct process_event *event)
{
    cpu_clock_after_exit(&self->cpu, event);
    if (event->kind == RECORD_REAPED)
        other_programs_on_reaped(&self->source.others, (pid_t)event->pid, event->value);
}

static void on_probe_request(struct bpf_source *self, const struct process_event *event)
{
    other_programs_on_new_code(&self->source.others, (pid_t)event->pid, event->time);
    targets_probe(self->targets, event->pid);
}

static void on_workers(struct bpf_source *self, pid_t pid)
{
    struct process *process = targets_find(self->targets, pid);
    if (!process || !workers_expect(self->recorder, process))
        return;
    bpf_capture_follow_workers(self->capture);
    log_detail("process %d has busy native threads, whose callers are sought", pid);
}

static void on_spell(struct bpf_source *self, const struct process_event *event)
{
    struct process *process = targets_find(self->targets, event->pid);
    if (!process)
        return;
    if (event->value == SPELL_FIRST && !process_gils(process))
        process_locate_gils(process);
    bpf_events_publish_gil_news(self, process);
    spell_news_on_event(&self->spells, process, (const struct spell_event *)event);
}

void bpf_events_on_event(void *context, const struct process_event *event)
{
    struct bpf_source *self = context;
    if (event->kind == RECORD_FORK)
        on_fork(self, event);
    else if (event->kind == RECORD_EXEC)
        on_exec(self, event);
    else if (event->kind == RECORD_EXIT)
        on_exited(self, event);
    else if (event->kind == RECORD_EXIT_TICK || event->kind == RECORD_REAPED)
        after_exit(self, event);
    else if (event->kind == RECORD_DELIVERY || event->kind == RECORD_DEATH)
        deaths_on_event(self->recorder, &self->last_words, self->targets, event);
    else if (event->kind == RECORD_EXEC_NAMES)
        other_programs_on_names(&self->source.others, (const struct exec_names *)event);
    else if (event->kind == RECORD_MOVE)
        targets_on_move(self->targets, event->pid, event->other,
                        ((const struct move_event *)event)->path, event->time);
    else if (event->kind == RECORD_PROBE_REQUEST)
        on_probe_request(self, event);
    else if (event->kind == RECORD_GIL_WAIT)
        recorder_count_gil_wait(self->recorder, event->pid, event->other, event->value);
    else if (event->kind == RECORD_WORKERS)
        on_workers(self, (pid_t)event->pid);
    else if (event->kind == RECORD_SPELL)
        on_spell(self, event);
    else if (event->kind == RECORD_UNCOPIED)
        wall_clock_expect_reads(&self->wall);
    else if (event->kind == RECORD_THREAD_BORN)
        on_thread_born(self, (pid_t)event->other, event);
    else
        on_thread_event(self, event);
}

void bpf_events_forget(struct bpf_source *self, pid_t pid, uint64_t now)
{
    bpf_capture_forget(self->capture, pid);
    other_programs_on_exit(&self->source.others, pid, 0);
    targets_on_exit(self->targets, pid, now);
}

void bpf_events_start_over(struct bpf_source *self, uint64_t now)
{
    AUTO_ARRAY pid_t *pids = targets_pids(self->targets);
    array_each(pid, pids) {
        bool was_python = targets_find(self->targets, *pid);
        if (procfs_is_alive(*pid) && bpf_capture_is_watching(self->capture, *pid)) {
            targets_reprobe(self->targets, *pid, now);
            withdraw_if_lost(self, *pid, was_python);
            if (!targets_find(self->targets, *pid))
                other_programs_on_exec(&self->source.others, *pid, process_cpu_time(*pid), 0);
        } else {
            bpf_events_forget(self, *pid, now);
        }
    }
    targets_scan(self->targets);
    other_programs_adopt(&self->source.others);
}

void bpf_events_attach(struct bpf_source *self)
{
    targets_attach(self->targets,
                   &(struct target_hooks){self, on_watch, on_found, on_lost, .judged = on_judged,
                                          .revised = on_revised, .probing = PROBE_ON_REQUEST});
}
