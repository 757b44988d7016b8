#include "sampler/sampler.h"

#include "base/alloc.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/util.h"
#include "proc/procfs.h"
#include "proc/resident.h"
#include "proc/worker.h"
#include "profile/rss_reading.h"
#include "sampler/io_split.h"
#include "sampler/source.h"

struct sampler {
    struct sampler_options options;
    struct target_spec spec;
    struct targets *targets;
    struct recorder recorder;
    struct source *source;
    struct quota_watch quotas;
    struct losses reported; /* to the info of the tables */
    uint64_t reported_sweeps;
    uint64_t unseen_time; /* as last counted */
    bool has_told_of_overflow;
    bool running;
};

static struct source *create_source(struct sampler *sampler, struct error *err)
{
    enum sampler_choice choice = sampler->options.choice;
    if (choice == SAMPLER_AUTO || choice == SAMPLER_BPF) {
        struct source *source = bpf_source_create(sampler->targets, &sampler->recorder, err);
        if (source || choice == SAMPLER_BPF)
            return source;
        log_warning("%s (%s), so polling instead; that is weaker, and a rare stack may be torn, "
                    "while --blocking is exact",
                    err->cause, *err->remedy ? err->remedy : "see 'pybpf doctor'");
    }
    if (sampler->options.stall)
        log_info("without BPF, a stall's length and cause are estimated from looks at the loop");
    if (sampler->options.unwind.native && choice != SAMPLER_PTRACE)
        log_warning("polling finds native frames only in sleeping threads; --blocking finds all");
    return poll_source_create(sampler->targets, &sampler->recorder, choice == SAMPLER_PTRACE, err);
}

struct sampler *sampler_create(const struct target_spec *targets,
                               const struct sampler_options *options, struct profile *tables,
                               const struct sink *sinks, struct error *err)
{
    AUTO(sampler_destroyp) struct sampler *sampler = xcalloc(1, sizeof(*sampler));
    sampler->options = *options;
    sampler->spec = *targets;
    worker_begin_turn();
    sampler->targets = targets_create(&sampler->spec, options->process_frames, err);
    if (!sampler->targets || !targets_check(sampler->targets, err))
        return NULL;
    if (options->incidents_only)
        targets_be_frugal(sampler->targets);
    srand48((long)clock_now());
    recorder_init(&sampler->recorder, &sampler->options);
    recorder_use_profile(&sampler->recorder, tables);
    for (; sinks->context; sinks++)
        array_push(sampler->recorder.sinks, *sinks);
    sampler->recorder.tasks = options->tasks ? task_clock_create(&sampler->recorder) : NULL;
    sampler->recorder.io = options->split_io ? io_split_create() : NULL;
    sampler->source = create_source(sampler, err);
    return sampler->source ? TAKE(sampler) : NULL;
}

void sampler_destroy(struct sampler *sampler)
{
    if (!sampler)
        return;
    task_clock_destroy(TAKE(sampler->recorder.tasks));
    if (sampler->source)
        sampler->source->destroy(sampler->source);
    io_split_destroy(sampler->recorder.io);
    quota_watch_deinit(&sampler->quotas);
    recorder_deinit(&sampler->recorder);
    targets_destroy(sampler->targets);
    free(sampler);
}

static uint64_t unseen_time(const struct sampler *sampler)
{
    const struct targets_tally *tally = targets_tally(sampler->targets);
    return sampler->options.idle ? tally->unseen_time : tally->unseen_cpu_time;
}

static void update_info(struct sampler *sampler, uint64_t now)
{
    uint64_t unseen = unseen_time(sampler);
    recorder_lose(&sampler->recorder, LOSS_UNREADABLE, unseen - sampler->unseen_time);
    sampler->unseen_time = unseen;
    struct profile_info *info = profile_edit_info(sampler->recorder.profile);
    struct losses all = shortfall_losses(&sampler->recorder.shortfall), before = sampler->reported;
    info->duration = now - info->start;
    losses_add(&info->losses,
               &(struct losses){all.overrun - before.overrun, all.torn - before.torn,
                                all.unreadable - before.unreadable, all.cut - before.cut});
    sampler->reported = all;
    info->sweeps += sampler->recorder.sweeps - sampler->reported_sweeps;
    sampler->reported_sweeps = sampler->recorder.sweeps;
    if (sampler->recorder.has_been_full && !sampler->has_told_of_overflow)
        log_warning("the profile is full, so new stacks count as " PROFILE_FULL_NAME
                    "; --max-memory gives it more room");
    sampler->has_told_of_overflow = sampler->recorder.has_been_full;
    unwinder_explain_labels(sampler->recorder.unwinder,
                            sampler->running ? EXPLAIN_SO_FAR : EXPLAIN_RECORDING);
}

static void look_at_quotas(struct sampler *sampler, uint64_t now, bool is_last)
{
    if (sampler->options.minds_quotas && !sampler->options.incidents_only)
        quota_watch_look(&sampler->quotas, sampler->targets, now, is_last);
}

uint64_t sampler_start(struct sampler *sampler)
{
    if (sampler->source->prepare)
        sampler->source->prepare(sampler->source);
    struct profile *tables = sampler->recorder.profile;
    struct profile_info *info = profile_edit_info(tables);
    info->mode = sampler->options.tasks_as_threads ? PROFILE_TASKS
                 : sampler->options.idle           ? PROFILE_WALL
                                                   : PROFILE_CPU;
    info->rate = sampler->options.rate;
    info->sampler = profile_intern_string(tables, sampler->source->name);
    info->start = clock_now();
    info->start_unix = clock_to_unix(info->start);
    sampler->reported = shortfall_losses(&sampler->recorder.shortfall);
    sampler->unseen_time = unseen_time(sampler);
    sampler->source->start(sampler->source, info->start);
    if (sampler->recorder.tasks)
        task_clock_start(sampler->recorder.tasks, info->start,
                         (struct interlude){sampler->source->hold, sampler->source});
    if (sampler->options.minds_unfollowed)
        unfollowed_init(&sampler->recorder.unfollowed, sampler->targets);
    look_at_quotas(sampler, info->start, false);
    sampler->running = true;
    return info->start;
}

int sampler_fd(const struct sampler *sampler)
{
    return sampler->source->fd;
}

uint64_t sampler_due(const struct sampler *sampler)
{
    uint64_t due = MIN(sampler->source->due, targets_probe_due(sampler->targets));
    return sampler->recorder.tasks ? MIN(due, task_clock_due(sampler->recorder.tasks)) : due;
}

void sampler_work(struct sampler *sampler)
{
    uint64_t now = clock_now();
    worker_begin_turn();
    sampler->source->work(sampler->source, now);
    unfollowed_look(&sampler->recorder.unfollowed, false);
    targets_run_probes(sampler->targets, now);
    look_at_quotas(sampler, now, false);
    if (sampler->recorder.tasks)
        task_clock_work(sampler->recorder.tasks);
    update_info(sampler, now);
}

static void settle(struct sampler *sampler, bool for_good)
{
    if (!sampler->running)
        return;
    sampler->running = !for_good;
    uint64_t now = clock_now();
    sampler->source->settle(sampler->source, for_good);
    if (sampler->recorder.tasks)
        task_clock_settle(sampler->recorder.tasks, now, for_good);
    unfollowed_look(&sampler->recorder.unfollowed, for_good);
    look_at_quotas(sampler, now, for_good);
    update_info(sampler, now);
}

void sampler_flush(struct sampler *sampler)
{
    settle(sampler, false);
}

void sampler_move(struct sampler *sampler, struct copier *copier)
{
    array_each(sink, sampler->recorder.sinks)
        if (sink->move)
            sink->move(sink->context, copier);
    recorder_use_profile(&sampler->recorder, copier->to);
    sampler->source->move(sampler->source, copier);
    starters_move(&sampler->source->others.starters, copier);
    if (sampler->recorder.tasks)
        task_clock_move(sampler->recorder.tasks, copier);
}

void sampler_stop(struct sampler *sampler)
{
    settle(sampler, true);
}

void sampler_read_rss(struct sampler *sampler, struct profile *window)
{
    AUTO_ARRAY struct rss_reading *readings = NULL;
    for (size_t i = 0; i < targets_count(sampler->targets); i++) {
        struct process *process = targets_at(sampler->targets, i);
        pid_t pid = process_info(process)->pid;
        struct rss_reading reading = {recorder_origin_of(&sampler->recorder, process),
                                      procfs_birth(pid), resident_now(pid)};
        if (reading.origin && reading.bytes)
            array_push(readings, reading);
    }
    AUTO(copier_deinit) struct copier copier;
    copier_init(&copier, sampler->recorder.profile, window);
    array_each(reading, readings) {
        if (window != copier.from)
            reading->origin = copier_origin(&copier, reading->origin);
        profile_add_rss(window, *reading);
    }
}

const struct targets *sampler_targets(const struct sampler *sampler)
{
    return sampler->targets;
}

void sampler_report_deadlock(struct sampler *sampler, const struct stuck_thread *threads,
                             uint64_t time)
{
    stuck_threads_report(&sampler->recorder, sampler->targets, threads, time);
}

struct sampler_status sampler_status(const struct sampler *sampler)
{
    return (struct sampler_status){
        .name = sampler->source->name,
        .ended = targets_have_ended(sampler->targets, clock_now()) &&
                 !sampler->source->awaits_exits &&
                 !other_programs_are_awaited(&sampler->source->others),
        .processes = targets_count(sampler->targets),
        .kept = sampler->recorder.kept,
        .snapshots = sampler->recorder.snapshots,
        .has_tasks = sampler->options.tasks,
        .sweeps = sampler->recorder.sweeps,
        .losses = shortfall_losses(&sampler->recorder.shortfall),
        .shortfall = &sampler->recorder.shortfall,
        .cpu_time = sampler->recorder.cpu_time,
        .system_time = sampler->recorder.system_time,
        .tick_cost = sampler->recorder.tick_cost,
        .slowest_rate = sampler->recorder.slowest_rate,
        .gil_waits_lost = sampler->recorder.gil_waits_lost,
        .targets = targets_tally(sampler->targets),
        .quota = quota_watch_use(&sampler->quotas),
        .shows_throttling = sampler->source->shows_throttling,
        .unfollowed = unfollowed_use(&sampler->recorder.unfollowed),
    };
}
