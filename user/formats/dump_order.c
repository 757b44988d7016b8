#include "formats/dump_order.h"

#include "analysis/own_code.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "base/util.h"

#define LONG_WAIT SECOND

/* The most suspect first. */
enum suspicion {
    DEADLOCKED,
    BEHIND_DEADLOCK,
    STOPPED,
    STUCK_IN_JOB,
    STUCK,
    IN_OWN_CODE,
    IN_LIBRARY,
    IDLE_IN_OWN_CODE,
    IDLE,
    IDLE_MASTER,
};

static const char *const REASONS[] = {
    [DEADLOCKED] = "it is deadlocked",
    [BEHIND_DEADLOCK] = "it waits behind a deadlock",
    [STOPPED] = "it is stopped, and others are not",
    [STUCK_IN_JOB] = "it stays in one wait, in your own code, inside a request or job",
    [STUCK] = "it stays in one wait, in your own code",
    [IN_OWN_CODE] = "it is in your own code",
    [IN_LIBRARY] = "it is in a library, and is not known to be idle",
    [IDLE_IN_OWN_CODE] = "it waits for work or for other threads, in your own code",
    [IDLE] = "it waits for work",
    [IDLE_MASTER] = "it waits for work or for its workers",
};

/* The lists end in NULL. */
static const char *const EVENT_CALLS[] = {"epoll_wait", "epoll_pwait", "epoll_pwait2",
                                          "accept",     "accept4",     NULL};
static const char *const RESTFUL_CALLS[] = {
    "select",          "pselect6",        "poll",   "ppoll", "nanosleep",
    "clock_nanosleep", "wait4",           "waitid", "pause", "rt_sigsuspend",
    "rt_sigtimedwait", "restart_syscall", NULL};
/* The files of the standard library that hand out requests and jobs. */
static const char *const DISPATCHERS[] = {"thread.py", "pool.py",         "process.py",
                                          "events.py", "socketserver.py", NULL};

struct judge {
    struct profile *profile; /* of the stacks, since what is the user's depends on them all */
    struct own_code own;
    struct map masters; /* processes that have children in the dump */
    bool is_all_stopped;
};

/* What a stack says of its thread's work. */
struct occupation {
    bool has_own_code;
    bool is_in_job;  /* a server or a pool has called that code */
    bool is_at_rest; /* in a place where the standard library waits for requests or workers */
};

static bool is_among(const char *const names[], const char *name)
{
    for (; name && *names; names++)
        if (text_equal(*names, name))
            return true;
    return false;
}

static bool is_function(const struct dump_frame *frame, const char *file, const char *name)
{
    return text_equal(frame->name, name) && text_equal(text_base_name(frame->filename), file);
}

/* The frames outside these are those that a worker's parent had when it forked. */
static bool starts_worker(const struct dump_frame *frame)
{
    return is_function(frame, "process.py", "_bootstrap") ||
           is_function(frame, "arbiter.py", "spawn_worker");
}

static bool is_resting_place(const struct dump_frame *frame)
{
    return is_function(frame, "socketserver.py", "serve_forever") ||
           is_function(frame, "process.py", "join") ||
           is_function(frame, "threading.py", "_shutdown");
}

static frame_id intern_frame(struct profile *profile, const struct dump_frame *frame)
{
    return profile_intern_frame(
        profile, &(struct frame){.kind = FRAME_PYTHON,
                                 .name = profile_intern_string(profile, frame->name),
                                 .file = profile_intern_string(profile, frame->filename)});
}

static void learn_stack(struct profile *profile, const struct dump_frame *frames)
{
    AUTO_ARRAY frame_id *ids = NULL;
    for (size_t i = array_length(frames); i-- > 0;)
        if (frames[i].address)
            array_push(ids, intern_frame(profile, &frames[i]));
    if (ids)
        profile_intern_stack(profile, ids, array_length(ids));
}

static struct occupation read_occupation(const struct judge *judge, const struct dump_frame *frames)
{
    struct occupation found = {0};
    array_each(frame, frames) {
        if (!frame->address)
            continue;
        if (starts_worker(frame))
            break;
        const struct frame *known =
            profile_frame(judge->profile, intern_frame(judge->profile, frame));
        if (own_code_has(&judge->own, judge->profile, known))
            found.has_own_code = true;
        else if (!found.has_own_code)
            found.is_at_rest |= is_resting_place(frame);
        else if (own_code_is_standard(&judge->own, known))
            found.is_in_job |= is_among(DISPATCHERS, text_base_name(frame->filename));
        else
            found.is_in_job |= *frame->filename != '<';
    }
    return found;
}

/* Whether a thread with nothing to do could be in this wait. One for an answer on a socket cannot.
 */
static bool may_be_restful(const struct dump_wait *wait)
{
    if (text_equal(wait->state, "lock"))
        return !wait->lock.holder && !wait->lock.holder_pid;
    if (wait->call && text_equal(wait->call, "read"))
        return wait->object && text_starts_with(wait->object, "pipe:");
    return is_among(RESTFUL_CALLS, wait->call) || is_among(EVENT_CALLS, wait->call);
}

static bool is_idle_in_own_code(const struct dump_wait *wait, struct occupation occupation,
                                bool is_master)
{
    if (is_among(EVENT_CALLS, wait->call) || occupation.is_at_rest)
        return true;
    return !occupation.is_in_job && (wait->lock.is_for_work || wait->lock.joined ||
                                     (is_master && is_among(RESTFUL_CALLS, wait->call)));
}

/* A wait that could not be timed has outlasted a second look. */
static bool is_long(const struct dump_wait *wait)
{
    return wait->length ? wait->length >= LONG_WAIT
                        : !wait->has_ended && !text_equal(wait->state, "gil wait");
}

static enum suspicion judge_wait(const struct dump_wait *wait, struct occupation occupation,
                                 bool is_master)
{
    if (!occupation.has_own_code)
        return !may_be_restful(wait) ? IN_LIBRARY : is_master ? IDLE_MASTER : IDLE;
    if (is_idle_in_own_code(wait, occupation, is_master))
        return is_master ? IDLE_MASTER : IDLE_IN_OWN_CODE;
    if (!is_long(wait))
        return IN_OWN_CODE;
    return occupation.is_in_job && !wait->lock.is_for_work ? STUCK_IN_JOB : STUCK;
}

static enum suspicion judge_member(const struct judge *judge, const struct dump_member *member,
                                   struct occupation occupation)
{
    const struct dump_thread *thread = member->thread;
    if (thread->is_deadlocked)
        return DEADLOCKED;
    if (thread->is_behind_deadlock)
        return BEHIND_DEADLOCK;
    if (thread->is_stopped && !judge->is_all_stopped)
        return STOPPED;
    if (!thread->wait.state)
        return occupation.has_own_code ? IN_OWN_CODE : IN_LIBRARY;
    bool is_master = thread->tid == member->process->pid && map_find(&judge->masters, thread->tid);
    return judge_wait(&thread->wait, occupation, is_master);
}

static int compare_ages(const struct dump_member *a, const struct dump_member *b)
{
    return COMPARE(a->process - b->process, 0) ?: COMPARE(b->thread - a->thread, 0);
}

static int compare_members(const void *left, const void *right)
{
    const struct dump_member *a = left, *b = right;
    return COMPARE(a->suspicion, b->suspicion) ?: compare_ages(a, b);
}

/* The lengths of idle waits would only shuffle the order from one dump to the next. */
static uint64_t telling_length(const struct dump_member *member)
{
    return member->suspicion <= STUCK ? member->thread->wait.length : 0;
}

static int compare_groups(const void *left, const void *right)
{
    const struct dump_member *a = ((const struct dump_group *)left)->members;
    const struct dump_member *b = ((const struct dump_group *)right)->members;
    return COMPARE(a->suspicion, b->suspicion)
               ?: COMPARE(array_length(a), array_length(b))
               ?: COMPARE(telling_length(b), telling_length(a))
               ?: compare_ages(a, b);
}

static void judge_init(struct judge *judge, const struct dump *dump,
                       const struct dump_group *groups)
{
    *judge = (struct judge){.profile = profile_create(), .is_all_stopped = true};
    array_each(process, dump->processes) {
        map_put(&judge->masters, process->parent, true);
        array_each(thread, process->threads)
            judge->is_all_stopped &= thread->is_stopped;
    }
    array_each(group, groups)
        learn_stack(judge->profile, group->members->thread->frames);
    own_code_update(&judge->own, judge->profile);
}

static void judge_deinit(struct judge *judge)
{
    own_code_deinit(&judge->own);
    map_free(&judge->masters);
    profile_destroy(judge->profile);
}

struct dump_group *dump_groups_by_suspicion(const struct dump *dump)
{
    struct dump_group *groups = dump_groups(dump);
    AUTO(judge_deinit) struct judge judge;
    judge_init(&judge, dump, groups);
    array_each(group, groups) {
        struct occupation occupation = read_occupation(&judge, group->members->thread->frames);
        array_each(member, group->members)
            member->suspicion = judge_member(&judge, member, occupation);
        array_sort(group->members, compare_members);
    }
    array_sort(groups, compare_groups);
    return groups;
}

const char *dump_group_reason(const struct dump_group *group)
{
    return REASONS[group->members->suspicion];
}

bool dump_group_is_idle(const struct dump_group *group)
{
    return group->members->suspicion >= IDLE_IN_OWN_CODE;
}
