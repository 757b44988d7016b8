#include "sampler/callers.h"

#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/hash.h"
#include "proc/copied.h"
#include "sampler/own_work.h"
#include "worker_note.h"

/* By then BPF has long been ready to send again what is forgotten. */
#define FORGET_AFTER (UINT64_C(4) << RENEWAL_BITS)
/* Another CPU's look at the same thread can get between a look and its tick. */
#define SAME_MOMENT MILLISECOND

/* What is known of a thread. One that calls back into Python is of both kinds. */
struct party {
    uint64_t used;

    /* As a Python thread. */
    struct snapshot *look;         /* its last, without the C stack; or NULL */
    struct call_site site;         /* of that */
    struct native_calls looked_at; /* likewise, if it was still */
    struct library_set outer;      /* as last seen in any way */
    bool uses_openmp;

    /* As a worker. */
    uint64_t born;
    struct library owner; /* whose thread it is */
    bool is_owner_sure;
    struct library job; /* the last library that a tick fell in, but for OpenMP's */
    bool is_at_job;     /* this tick did */
    uint32_t served;    /* the tid that it last did such work for, or 0 */
    struct own_work own_work;
};

struct callers {
    struct libraries *libraries;
    struct call_sites sites;
    struct map parties; /* by process and tid */
    uint64_t sweep_due;
};

/* Where a Python thread is, as to a worker's library. The higher has the better claim. */
enum standing {
    STANDING_OUTSIDE,
    STANDING_UNLIKELY, /* its call has not been seen inside, and holds the GIL or is familiar */
    STANDING_UNKNOWN,  /* in a call of which little is known yet */
    STANDING_INSIDE,
    STANDING_RIVAL, /* the work may be its own, but is not that of the line that it is at */
    STANDING_COUNT,
};

struct callers *callers_create(struct libraries *libraries)
{
    struct callers *callers = xcalloc(1, sizeof(*callers));
    callers->libraries = libraries;
    return callers;
}

static void party_destroy(struct party *party)
{
    free(party->look);
    free(party);
}

void callers_destroy(struct callers *callers)
{
    if (!callers)
        return;
    map_free_with(&callers->parties, party_destroy);
    call_sites_deinit(&callers->sites);
    libraries_destroy(callers->libraries);
    free(callers);
}

void callers_trim(struct callers *callers, uint64_t now)
{
    libraries_keep_up(callers->libraries, now);
    if (now < callers->sweep_due)
        return;
    callers->sweep_due = now + FORGET_AFTER;
    for (size_t i = map_length(&callers->parties); i-- > 0;) {
        struct party *party = map_pointer_at(&callers->parties, i);
        if (party->used + FORGET_AFTER < now) {
            map_remove(&callers->parties, callers->parties.entries[i].key);
            party_destroy(party);
        }
    }
}

void callers_expect(struct callers *callers, struct process *process)
{
    libraries_expect(callers->libraries, process);
}

bool callers_bear_out(const struct callers *callers, struct site_claim claim)
{
    return call_sites_bear_out(&callers->sites, claim);
}

static struct party *party_of(struct callers *callers, const struct process *process, uint32_t tid,
                              uint64_t time)
{
    uint32_t parts[] = {process_info(process)->pid, process_info(process)->image,
                        process_incarnation(process), tid};
    uint64_t key = hash_bytes(parts, sizeof(parts));
    struct party *party = map_get_pointer(&callers->parties, key);
    if (!party) {
        party = xcalloc(1, sizeof(*party));
        map_put_pointer(&callers->parties, key, party);
    }
    party->used = time;
    return party;
}

/* From a snapshot that has both kinds of stack, of one instant. */
static struct native_calls learn(struct callers *callers, struct process *process,
                                 struct party *party, const struct snapshot *snapshot)
{
    struct native_calls calls = libraries_called(callers->libraries, process, snapshot);
    if ((calls.is_whole || calls.inner.count) && !calls.naps)
        call_sites_note(&callers->sites, call_site_of(snapshot), &calls.inner);
    if (calls.is_whole)
        party->outer = calls.outer;
    party->uses_openmp |= calls.is_in_openmp;
    return calls;
}

void callers_on_tick(struct callers *callers, struct process *process, const struct snapshot *tick)
{
    learn(callers, process, party_of(callers, process, tick->tid, tick->time), tick);
}

static struct snapshot *copy_without_stack(const struct snapshot *snapshot)
{
    const struct copied_range *stack = snapshot_range(snapshot, RANGE_STACK);
    if (!stack)
        return xmemdup(snapshot, snapshot->size);
    size_t before = (const char *)stack - (const char *)snapshot;
    size_t after = snapshot->size - before - sizeof(*stack) - roundup(stack->size, 8);
    struct snapshot *copy = xrealloc(NULL, before + after);
    memcpy(copy, snapshot, before);
    memcpy((char *)copy + before, (const char *)snapshot + snapshot->size - after, after);
    copy->size = before + after;
    return copy;
}

void callers_on_look(struct callers *callers, struct process *process, const struct snapshot *look)
{
    struct party *party = party_of(callers, process, look->tid, look->time);
    free(party->look);
    party->look = copy_without_stack(look);
    party->site = call_site_of(look);
    if (look_is_still(look->weight))
        party->looked_at = learn(callers, process, party, look);
}

static struct party *update_worker(struct callers *callers, struct process *process,
                                   const struct snapshot *tick, const struct worker_note *note)
{
    struct party *worker = party_of(callers, process, tick->tid, tick->time);
    if (worker->born != note->born) {
        free(worker->look);
        *worker = (struct party){tick->time, .born = note->born};
    }
    if (!worker->is_owner_sure && snapshot_range(tick, RANGE_STACK)) {
        struct library owner =
            libraries_owner(callers->libraries, process, tick, &worker->is_owner_sure);
        if (owner.role != LIBRARY_COMMON)
            worker->owner = owner;
    }
    struct library running = libraries_at(callers->libraries, process, tick, note->ip);
    worker->is_at_job = running.role == LIBRARY_OTHER;
    if (worker->is_at_job)
        worker->job = running;
    return worker;
}

/* An OpenMP team runs the same code as its caller, whose stack may not unwind as far as OpenMP. */
static const struct library *served_library(const struct party *worker)
{
    return worker->owner.role == LIBRARY_OPENMP && worker->is_at_job ? &worker->job
                                                                     : &worker->owner;
}

static bool serves_one_of(const struct party *worker, const struct library_set *set)
{
    return library_set_has(set, worker->owner.id) ||
           library_set_has(set, served_library(worker)->id);
}

/* A binding may hand a job to a pool in another library, and do the waiting itself. */
static bool waits_nearby(const struct party *thread, const struct party *worker)
{
    const struct library *waiting = &thread->looked_at.innermost;
    return thread->look->call.number == SYS_futex && waiting->role == LIBRARY_OTHER &&
           (waiting->id == worker->job.id ||
            (waiting->package && waiting->package == worker->owner.package));
}

static enum standing standing_by_site(const struct callers *callers, const struct party *thread,
                                      const struct party *worker)
{
    if (callers_bear_out(callers, (struct site_claim){thread->site, worker->owner.id}) ||
        callers_bear_out(callers, (struct site_claim){thread->site, served_library(worker)->id}))
        return STANDING_INSIDE;
    if (serves_one_of(worker, &thread->outer))
        return STANDING_RIVAL;
    return thread->site.is_attached || call_sites_is_familiar(&callers->sites, thread->site)
               ? STANDING_UNLIKELY
               : STANDING_UNKNOWN;
}

/* A sleeper is judged by its C stack alone. */
static enum standing standing_of_still(const struct callers *callers, const struct party *thread,
                                       const struct party *worker)
{
    const struct native_calls *calls = &thread->looked_at;
    if (serves_one_of(worker, &calls->inner) || waits_nearby(thread, worker))
        return calls->naps ? STANDING_RIVAL : STANDING_INSIDE;
    if (serves_one_of(worker, &calls->outer))
        return STANDING_RIVAL;
    if (thread->look->call.number != NO_SYSCALL)
        return calls->is_whole || calls->inner.count ? STANDING_OUTSIDE : STANDING_RIVAL;
    enum standing standing = standing_by_site(callers, thread, worker);
    return calls->is_whole && standing == STANDING_UNKNOWN ? STANDING_UNLIKELY : standing;
}

static enum standing standing_of(const struct callers *callers, const struct party *thread,
                                 const struct party *worker)
{
    if (look_is_still(thread->look->weight))
        return standing_of_still(callers, thread, worker);
    enum standing standing = standing_by_site(callers, thread, worker);
    if (thread->look->weight == LOOK_RUNNING)
        return standing;
    return standing == STANDING_UNLIKELY ? STANDING_OUTSIDE : STANDING_RIVAL;
}

static bool has_look_for(const struct party *thread, const struct listed_caller *listed,
                         uint64_t time)
{
    return thread->look &&
           ((look_is_still(listed->stamp) && thread->look->weight == listed->stamp) ||
            thread->look->time + SAME_MOMENT >= time);
}

/* The Python threads of one tick, by their standing. */
struct roll_call {
    size_t counts[STANDING_COUNT];
    struct party *last[STANDING_COUNT];
    size_t openmp_users;
};

static struct roll_call call_roll(struct callers *callers, const struct process *process,
                                  const struct party *worker, const struct worker_note *note)
{
    struct roll_call roll = {0};
    for (size_t i = 0; i < note->count; i++) {
        struct party *thread = party_of(callers, process, note->callers[i].tid, worker->used);
        enum standing standing = has_look_for(thread, &note->callers[i], worker->used)
                                     ? standing_of(callers, thread, worker)
                                     : STANDING_RIVAL;
        roll.counts[standing]++;
        roll.last[standing] = thread;
        roll.openmp_users += thread->uses_openmp;
    }
    return roll;
}

/* That of the only thread which may be the caller, or STANDING_OUTSIDE. */
static enum standing sole_standing(const struct roll_call *roll)
{
    const size_t *counts = roll->counts;
    size_t likely = counts[STANDING_INSIDE] + counts[STANDING_UNKNOWN];
    if (counts[STANDING_RIVAL] || likely > 1)
        return STANDING_OUTSIDE;
    if (likely)
        return counts[STANDING_INSIDE] ? STANDING_INSIDE : STANDING_UNKNOWN;
    return counts[STANDING_UNLIKELY] == 1 ? STANDING_UNLIKELY : STANDING_OUTSIDE;
}

static bool is_unattended(const struct roll_call *roll)
{
    const size_t *counts = roll->counts;
    return !counts[STANDING_INSIDE] && !counts[STANDING_UNKNOWN] && !counts[STANDING_RIVAL];
}

/* Each caller of OpenMP has a team of its own, which spins on while another caller's works. */
static bool may_be_of_other_team(const struct party *worker, const struct party *caller,
                                 const struct roll_call *roll)
{
    if (worker->owner.role != LIBRARY_OPENMP || worker->is_at_job)
        return false;
    return worker->served ? worker->served != caller->look->tid
                          : roll->openmp_users > caller->uses_openmp;
}

static const struct worker_note *note_of(const struct snapshot *tick)
{
    const struct copied_range *range = snapshot_range(tick, RANGE_WORKER);
    const struct worker_note *note = range ? range_bytes(range) : NULL;
    return note && range->size >= WORKER_NOTE_SIZE(0) && note->count <= CALLERS_MOST &&
                   range->size == WORKER_NOTE_SIZE(note->count)
               ? note
               : NULL;
}

struct errand callers_find(struct callers *callers, struct process *process,
                           const struct snapshot *tick)
{
    const struct worker_note *note = note_of(tick);
    struct party *worker = note ? update_worker(callers, process, tick, note) : NULL;
    if (!worker || worker->owner.role < LIBRARY_OPENMP || !note->is_complete)
        return (struct errand){0};
    struct roll_call roll = call_roll(callers, process, worker, note);
    own_work_on_tick(&worker->own_work, tick->time,
                     worker->is_at_job && is_unattended(&roll) ? note->ip : 0);
    if (own_work_lasts(&worker->own_work, tick->time))
        return (struct errand){0};
    enum standing standing = sole_standing(&roll);
    const struct party *caller = roll.last[standing];
    if (standing == STANDING_OUTSIDE || may_be_of_other_team(worker, caller, &roll))
        return (struct errand){0};
    const struct library *library = served_library(worker);
    if (standing != STANDING_INSIDE)
        return (struct errand){caller->look, library->name, {caller->site, library->id}};
    if (worker->is_at_job)
        worker->served = caller->look->tid;
    return (struct errand){caller->look, .library = library->name};
}
