#include "sampler/stepper.h"

#include "base/array.h"
#include "base/log.h"
#include "base/text.h"

/* Most stalls end sooner, and so are told only once. */
#define ALARM_AFTER (2 * SECOND)

static bool is_in_gc(const struct trace *trace, const struct profile *tables)
{
    return array_length(trace->frames) &&
           profile_frame(tables, trace->frames[0].id)->kind == FRAME_GC;
}

/* One move cannot take a thread from a step into frames that are not the loop's, unless it is a
 * switch of greenlets. */
static void settle_aside(const struct loop_step *step, struct glimpse *glimpse)
{
    bool has_switched =
        step->phase == STEP_PAUSED && step->moves == 1 && step->last.role == LOOP_ROLE_STEP;
    glimpse->is_aside = has_switched || (step->phase == STEP_OPEN && step->last.is_aside);
    glimpse->role = glimpse->is_aside ? LOOP_ROLE_STEP : LOOP_ROLE_NONE;
    glimpse->task = (struct running_task){step->last.task.address, .is_nested = true};
}

struct glimpse stepper_glimpse(struct stepper *stepper, const struct snapshot *snapshot,
                               uint64_t version)
{
    struct recorder *recorder = stepper->recorder;
    const struct trace *trace = unwinder_trace(recorder->unwinder, stepper->process, snapshot);
    struct loop_moment moment = {
        snapshot->thread_state, step_counter_of(stepper->process, snapshot->thread_state), version};
    struct glimpse glimpse = {trace_loop_role(trace, stepper->process, moment, &stepper->clues),
                              .task = trace->task};
    if (glimpse.role == LOOP_ROLE_UNKNOWN)
        return glimpse;
    if (glimpse.role == LOOP_ROLE_ASIDE)
        settle_aside(&stepper->step, &glimpse);
    stepper->role = glimpse.role;
    stepper->ident = snapshot->ident;
    if (glimpse.role == LOOP_ROLE_NONE)
        return glimpse;
    bool waits_for_gil = trace_is_waiting(trace) && trace->wait.kind == WAIT_GIL;
    glimpse.place = (struct stall_place){
        recorder_show_thread(recorder, stepper->process, snapshot, trace).stack, trace->labels,
        waits_for_gil ? ACTIVITY_GIL_WAIT : trace->activity, is_in_gc(trace, recorder->profile)};
    glimpse.is_in_epoll = text_starts_with(trace->wait.call, "epoll");
    if (glimpse.role == LOOP_ROLE_IDLE)
        stepper->poll = glimpse.place;
    return glimpse;
}

static string_id intern_or_none(struct profile *tables, const char *text)
{
    return text ? profile_intern_string(tables, text) : 0;
}

static const char *thread_name_of(struct stepper *stepper)
{
    const struct map *names =
        stepper->name ? NULL : threads_read_names(process_threads(stepper->process));
    if (names)
        stepper->name = xstrdup(map_get_pointer(names, stepper->ident) ?: "");
    return stepper->name;
}

static void report(struct stepper *stepper, bool is_ongoing)
{
    struct recorder *recorder = stepper->recorder;
    struct loop_step *step = &stepper->step;
    struct stall_finding finding = stall_account_judge(&step->account, recorder->profile);
    if (!finding.is_borne_out)
        return;
    AUTO(incident_deinit)
    struct incident incident =
        recorder_begin_incident(recorder, INCIDENT_STALL, stepper->process, step->account.start);
    incident.time_unix = step->time_unix = step->time_unix ?: incident.time_unix;
    incident.stall = (struct stall){step->account.end - step->account.start, finding.cause,
                                    intern_or_none(recorder->profile, step->task_name), is_ongoing};
    recorder_blame_request(recorder, &incident, finding.place.labels);
    array_push(incident.threads,
               (struct incident_thread){process_info(stepper->process)->pid, stepper->tid,
                                        intern_or_none(recorder->profile, thread_name_of(stepper)),
                                        finding.place.stack, .labels = finding.place.labels});
    recorder_report(recorder, &incident);
}

static bool is_stall(const struct stepper *stepper)
{
    const struct loop_step *step = &stepper->step;
    return step->phase >= STEP_OPEN && step->is_seen &&
           step->account.end - step->account.start >= stepper->recorder->options->stall;
}

static void forget_step(struct stepper *stepper, enum step_phase phase)
{
    free(stepper->step.task_name);
    stepper->step = (struct loop_step){phase, .spell = stepper->step.spell};
}

void stepper_end(struct stepper *stepper, bool is_ongoing)
{
    if (is_stall(stepper))
        report(stepper, is_ongoing && stepper->step.phase == STEP_OPEN);
    forget_step(stepper, STEP_DISMISSED);
}

void stepper_deinit(struct stepper *stepper)
{
    free(stepper->name);
    free(stepper->step.task_name);
}

void stepper_move(struct stepper *stepper, struct copier *copier)
{
    stall_account_move(&stepper->step.account, copier);
    stepper->poll.stack = copier_stack(copier, stepper->poll.stack, (struct stack){0});
}

/* To end a step and begin another, a thread must leave each Context that it is in, and enter each
 * that it is in afterwards. With fewer moves of the counter, it is the same step. */
static bool continues_step(const struct loop_step *step, const struct glimpse *next)
{
    const struct glimpse *last = &step->last;
    return last->role == LOOP_ROLE_STEP && next->role == LOOP_ROLE_STEP &&
           last->task.address == next->task.address &&
           step->moves < 2U + last->task.is_nested + next->task.is_nested;
}

static void turn_to_spell(struct stepper *stepper, uint64_t spell, uint64_t start,
                          const struct glimpse *glimpse)
{
    struct loop_step *step = &stepper->step;
    if (step->phase == STEP_PAUSED && glimpse && continues_step(step, glimpse)) {
        memcpy(step->spent_before, step->account.spent, sizeof(step->spent_before));
    } else {
        stepper_end(stepper, false);
        step->account.start = step->account.end = start;
    }
    step->phase = STEP_OPEN;
    step->spell = spell;
}

static void add_glimpse(struct loop_step *step, const struct glimpse *glimpse, uint64_t time)
{
    stall_account_add(&step->account, glimpse->place, time);
    step->is_seen = true;
    step->last = *glimpse;
    if (!step->task_name && glimpse->task.name)
        step->task_name = xstrdup(glimpse->task.name);
}

bool stepper_note_spell(struct stepper *stepper, uint64_t spell, uint64_t start,
                        const struct glimpse *glimpse, uint64_t time)
{
    struct loop_step *step = &stepper->step;
    if (step->phase == STEP_NONE || step->spell != spell)
        turn_to_spell(stepper, spell, start, glimpse);
    if (step->phase != STEP_OPEN)
        return false;
    enum loop_role role = glimpse ? glimpse->role : LOOP_ROLE_UNKNOWN;
    if (role == LOOP_ROLE_NONE || role == LOOP_ROLE_IDLE) {
        forget_step(stepper, STEP_DISMISSED);
        return false;
    }
    if (role != LOOP_ROLE_UNKNOWN)
        add_glimpse(step, glimpse, time);
    stepper_extend(stepper, time, NULL);
    return true;
}

void stepper_extend(struct stepper *stepper, uint64_t time, const __u64 *spent)
{
    struct loop_step *step = &stepper->step;
    step->account.end = MAX(step->account.end, time);
    for (int i = 0; spent && i < ACTIVITY_COUNT; i++)
        step->account.spent[i] = step->spent_before[i] + spent[i];
}

void stepper_pause(struct stepper *stepper, uint32_t moves)
{
    struct loop_step *step = &stepper->step;
    if (step->phase != STEP_OPEN || moves > JOINED_MOVES_MOST) {
        stepper_end(stepper, false);
        return;
    }
    step->phase = STEP_PAUSED;
    step->moves = moves;
}

uint64_t stepper_alarm_due(const struct stepper *stepper)
{
    const struct loop_step *step = &stepper->step;
    if (step->phase != STEP_OPEN || step->time_unix || !step->is_seen)
        return NEVER;
    return step->account.start + MAX(ALARM_AFTER, stepper->recorder->options->stall);
}

void stepper_check_alarm(struct stepper *stepper)
{
    if (stepper->step.account.end >= stepper_alarm_due(stepper))
        report(stepper, true);
}

uint64_t step_counter_of(const struct process *process, uint64_t state)
{
    uint16_t context = process_info(process)->runtime.layout.walk.thread_context;
    return state && context != FIELD_ABSENT ? state + context + sizeof(uint64_t) : 0;
}

bool steps_are_counted(const struct process *process)
{
    static bool has_warned;
    const struct process_info *info = process_info(process);
    if (info->runtime.layout.walk.thread_context != FIELD_ABSENT)
        return true;
    if (!has_warned)
        log_warning("process %d runs Python %s, and stalls are found only from 3.7", info->pid,
                    info->runtime.version.text);
    has_warned = true;
    return false;
}
