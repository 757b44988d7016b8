#include "sampler/stall_account.h"

#include <string.h>

#include "base/util.h"

/* From its poll, a loop takes only a few short steps to come to a request, or to finish it. */
#define FEW_MOVES 16

static bool is_same_place(const struct stall_place *a, const struct stall_place *b)
{
    return a->stack == b->stack && a->labels == b->labels && a->activity == b->activity;
}

/* When there is no room, the lightest gives way. */
static size_t find_or_add(struct stall_account *account, struct stall_place place, size_t spared)
{
    size_t lightest = !spared;
    for (size_t i = 0; i < account->count; i++) {
        if (is_same_place(&account->places[i].place, &place))
            return i;
        if (i != spared && account->places[i].weight < account->places[lightest].weight)
            lightest = i;
    }
    size_t index = account->count < STALL_PLACES_MOST ? account->count++ : lightest;
    account->places[index] = (struct weighed_place){.place = place};
    return index;
}

static void weigh_until(struct stall_account *account, uint64_t time)
{
    uint64_t from = account->weighed_to;
    account->weighed_to = MAX(time, from);
    account->places[account->latest].weight += account->weighed_to - from;
}

void stall_account_add(struct stall_account *account, struct stall_place place, uint64_t time)
{
    if (account->weighed_to)
        weigh_until(account, time);
    else
        account->weighed_to = account->start;
    account->latest = find_or_add(account, place, STALL_PLACES_MOST);
}

void stall_account_add_wait(struct stall_account *account, struct stall_place place,
                            uint64_t length)
{
    account->places[find_or_add(account, place, account->latest)].weight += length;
}

void stall_account_move(struct stall_account *account, struct copier *copier)
{
    for (size_t i = 0; i < account->count; i++) {
        struct stall_place *place = &account->places[i].place;
        place->stack = copier_stack(copier, place->stack, (struct stack){0});
        place->labels = copier_labels(copier, place->labels);
    }
}

static enum stall_cause cause_of(enum activity activity, bool is_in_gc)
{
    static const enum stall_cause causes[ACTIVITY_COUNT] = {
        [ACTIVITY_RUNNING] = STALL_COMPUTING, [ACTIVITY_RUNNABLE] = STALL_STARVED,
        [ACTIVITY_THROTTLED] = STALL_STARVED, [ACTIVITY_GIL_WAIT] = STALL_GIL,
        [ACTIVITY_ASLEEP] = STALL_BLOCKING,
    };
    return activity == ACTIVITY_RUNNING && is_in_gc ? STALL_GC : causes[activity];
}

static enum activity main_activity(const struct stall_account *account)
{
    uint64_t seen[ACTIVITY_COUNT] = {0}, timed = 0;
    for (size_t i = 0; i < account->count; i++)
        seen[account->places[i].place.activity] += account->places[i].weight;
    for (int i = 0; i < ACTIVITY_COUNT; i++)
        timed += account->spent[i];
    uint64_t spent[ACTIVITY_COUNT];
    memcpy(spent, timed ? account->spent : seen, sizeof(spent));
    spent[ACTIVITY_RUNNABLE] += spent[ACTIVITY_THROTTLED]; /* they are one cause */
    enum activity most = ACTIVITY_RUNNING;
    for (enum activity activity = most; activity < ACTIVITY_COUNT; activity++)
        most = spent[activity] > spent[most] ? activity : most;
    return most;
}

/* A thread that is preempted stands where it was running. */
static bool is_awake(enum activity activity)
{
    return !activity_is_sleep(activity);
}

static bool is_mostly_in_gc(const struct stall_account *account)
{
    uint64_t weights[2] = {0};
    for (size_t i = 0; i < account->count; i++)
        if (is_awake(account->places[i].place.activity))
            weights[account->places[i].place.is_in_gc] += account->places[i].weight;
    return weights[true] > weights[false];
}

static bool shows_cause(const struct stall_place *place, enum stall_cause cause)
{
    if (!is_awake(place->activity))
        return cause_of(place->activity, false) == cause;
    return cause == STALL_STARVED || cause_of(ACTIVITY_RUNNING, place->is_in_gc) == cause;
}

/* Equal stacks have one more in common than a caller has with its callee. */
static size_t likeness(const struct profile *tables, stack_id one, stack_id other)
{
    struct stack a = profile_stack(tables, one), b = profile_stack(tables, other);
    size_t common = 0;
    while (common < a.depth && common < b.depth && a.frames[common] == b.frames[common])
        common++;
    return common + (one == other);
}

/* False when no place has the cause. With `takes_any`, all count. */
static bool choose_place(const struct stall_account *account, const struct profile *tables,
                         bool takes_any, struct stall_finding *finding)
{
    uint64_t best = 0;
    const struct weighed_place *end = account->places + account->count;
    for (const struct weighed_place *one = account->places; one < end; one++) {
        if (!takes_any && !shows_cause(&one->place, finding->cause))
            continue;
        uint64_t score = 1;
        for (const struct weighed_place *other = account->places; other < end; other++)
            if (takes_any || shows_cause(&other->place, finding->cause))
                score += other->weight * likeness(tables, one->place.stack, other->place.stack);
        finding->place = score > best ? one->place : finding->place;
        best = MAX(best, score);
    }
    return best;
}

struct stall_finding stall_account_judge(const struct stall_account *account,
                                         const struct profile *tables)
{
    struct stall_account whole = *account;
    if (whole.weighed_to)
        weigh_until(&whole, whole.end);
    struct stall_finding finding = {.cause =
                                        cause_of(main_activity(&whole), is_mostly_in_gc(&whole))};
    /* These two befall a step wherever it is. */
    bool is_from_outside = finding.cause == STALL_STARVED || finding.cause == STALL_GIL;
    bool is_shown = choose_place(&whole, tables, false, &finding);
    if (!is_shown && is_from_outside)
        choose_place(&whole, tables, true, &finding);
    finding.is_borne_out = is_shown || is_from_outside;
    return finding;
}

uint64_t spell_edge_share(const struct spell_edge *edge, uint64_t period)
{
    uint64_t gap = MIN(edge->gap, 2 * period);
    return edge->is_poll && edge->moves <= FEW_MOVES ? gap : gap / 2;
}
