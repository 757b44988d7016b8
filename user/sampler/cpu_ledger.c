#include "sampler/cpu_ledger.h"

#include "base/array.h"

#define ROUND_SIGHTINGS_MOST 8192
#define ROUND_TICKS_LEAST 16
/* A thread can go this long without a sighting by mere chance. */
#define UNSEEN_TICKS_MOST 8
/* A thread that runs for less in a round may well have no sighting. */
#define LIGHT_TICKS_MOST 4
/* Clocks move in scheduler ticks, and those of reaped children in hundredths of a second. */
#define CLOCK_GRAIN (20 * MILLISECOND)
/* A sighting came late if it stands for this many of its thread's usual ones, and for this long. */
#define LATE_FACTOR 8
#define LATE_LEAST (4 * MILLISECOND)

struct ledger_account {
    uint64_t clock;
    int64_t owed;    /* on its clock, and neither counted nor lost */
    uint64_t weight; /* of its sightings in this round */
    uint64_t count;  /* of them */
    uint64_t grant;  /* what they share */
    int64_t remainder;
    bool is_closed;
    bool is_pooled; /* in this round: it gives to the spare time, and draws on it */
};

struct ledger_sighting {
    struct observation seen;
    struct ledger_account *account;
    uint64_t time, weight;
    uint64_t share; /* of the account's weight, once that of late ones is spread */
};

struct cpu_ledger {
    struct recorder *recorder;
    struct ledger_account **accounts;  /* array */
    struct ledger_sighting *sightings; /* array */
    uint64_t round_began;
    int64_t claimed;   /* of the targets' total: counted, lost, or owed to an account */
    int64_t remainder; /* of the pooled accounts */
    int64_t last_spare;
};

struct cpu_ledger *cpu_ledger_create(struct recorder *recorder)
{
    struct cpu_ledger *ledger = xcalloc(1, sizeof(*ledger));
    *ledger = (struct cpu_ledger){recorder, .round_began = clock_now()};
    array_reserve(ledger->sightings, ROUND_SIGHTINGS_MOST);
    return ledger;
}

void cpu_ledger_destroy(struct cpu_ledger *ledger)
{
    if (!ledger)
        return;
    array_each(account, ledger->accounts)
        free(*account);
    array_free(ledger->accounts);
    array_free(ledger->sightings);
    free(ledger);
}

struct ledger_account *cpu_ledger_open(struct cpu_ledger *ledger, uint64_t clock)
{
    struct ledger_account *account = xcalloc(1, sizeof(*account));
    account->clock = clock;
    array_push(ledger->accounts, account);
    return account;
}

void ledger_account_close(struct ledger_account *account)
{
    account->is_closed = true;
}

/* Takes whole ticks out of `*time`, to the nearest. */
static uint64_t take_ticks(const struct cpu_ledger *ledger, int64_t *time)
{
    uint64_t ticks = recorder_ticks_in(ledger->recorder, *time);
    *time -= (int64_t)(ticks * ledger->recorder->period);
    return ticks;
}

void cpu_ledger_advance(struct cpu_ledger *ledger, struct ledger_account *account, uint64_t clock,
                        bool was_unwatched)
{
    int64_t gain = (int64_t)(clock - MIN(clock, account->clock));
    account->clock += gain;
    ledger->claimed += gain;
    if (was_unwatched)
        recorder_lose(ledger->recorder, LOSS_FELL_BEHIND, gain);
    else
        account->owed += gain;
}

void cpu_ledger_sight(struct cpu_ledger *ledger, struct ledger_account *account,
                      const struct observation *seen, uint64_t time, uint64_t weight)
{
    weight = MAX(weight, 1);
    account->weight += weight;
    account->count++;
    array_push(ledger->sightings, (struct ledger_sighting){*seen, account, time, .weight = weight});
}

void cpu_ledger_deduct(struct cpu_ledger *ledger, struct ledger_account *account, uint64_t since,
                       uint64_t length)
{
    struct ledger_sighting *first = ledger->sightings + array_length(ledger->sightings),
                           *end = first;
    uint64_t weight = 0;
    for (; first > ledger->sightings && first[-1].time > since; first--)
        weight += first[-1].account == account ? first[-1].weight : 0;
    double part = MIN((double)length / (double)MAX(weight, 1), 1);
    for (struct ledger_sighting *sighting = first; sighting < end; sighting++) {
        if (sighting->account != account)
            continue;
        uint64_t less = (uint64_t)((double)(sighting->weight - 1) * part);
        sighting->weight -= less;
        account->weight -= less;
    }
}

bool cpu_ledger_is_due(const struct cpu_ledger *ledger, uint64_t now)
{
    return array_length(ledger->sightings) >= ROUND_SIGHTINGS_MOST ||
           now - ledger->round_began >= MAX(SECOND, ROUND_TICKS_LEAST * ledger->recorder->period);
}

static int64_t slack_of(const struct cpu_ledger *ledger)
{
    return (int64_t)(UNSEEN_TICKS_MOST * ledger->recorder->period + CLOCK_GRAIN);
}

/* Far more time than its sightings explain was spent in code that they do not show. That of a
 * brief or light thread is spare, since others like it were sighted for more than their time. */
static void grant_own_time(struct cpu_ledger *ledger, struct ledger_account *account, bool for_good)
{
    int64_t weight = (int64_t)account->weight;
    int64_t slack = slack_of(ledger) - (account->is_closed ? (int64_t)CLOCK_GRAIN : 0);
    account->is_pooled = account->is_closed ||
                         account->owed <= (int64_t)(LIGHT_TICKS_MOST * ledger->recorder->period);
    if (account->owed > weight + weight / 2 + slack) {
        if (account->is_closed)
            ledger->claimed -= account->owed - weight;
        else
            recorder_lose(ledger->recorder, LOSS_UNSEEN, account->owed - weight);
        account->owed = weight;
    }
    account->grant = weight ? MAX(account->owed, 0) : 0;
    account->owed -= (int64_t)account->grant;
    if (!account->is_pooled && !for_good)
        return;
    ledger->claimed -= account->owed;
    ledger->remainder += account->remainder;
    account->owed = account->remainder = 0;
}

static int compare_weights(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* What a thread can have run beyond its clock, or stand for by chance, when looks come as they
 * usually do. A late one is no such chance: a thread that was held up with us wakes with us too. */
static uint64_t most_to_draw(const struct cpu_ledger *ledger)
{
    AUTO_ARRAY uint64_t *weights = NULL;
    array_each(sighting, ledger->sightings)
        array_push(weights, sighting->weight);
    array_sort(weights, compare_weights);
    uint64_t usual = weights ? weights[(array_length(weights) - 1) / 2] : 0;
    return LIGHT_TICKS_MOST * MAX(usual, ledger->recorder->period) + LATE_LEAST;
}

static uint64_t shortfall_of(const struct ledger_account *account, uint64_t most)
{
    return account->is_pooled ? MIN(account->weight - MIN(account->weight, account->grant), most)
                              : 0;
}

static void grant_spare_time(struct cpu_ledger *ledger, int64_t spare)
{
    uint64_t shortfall = 0, most = most_to_draw(ledger);
    array_each(account, ledger->accounts)
        shortfall += shortfall_of(*account, most);
    if (!shortfall || spare <= 0)
        return;
    double share = MIN(1.0, (double)spare / (double)shortfall);
    array_each(account, ledger->accounts) {
        uint64_t extra = (uint64_t)((double)shortfall_of(*account, most) * share);
        (*account)->grant += extra;
        ledger->claimed += (int64_t)extra;
    }
}

static bool is_late(const struct ledger_sighting *sighting)
{
    const struct ledger_account *account = sighting->account;
    return sighting->weight > MAX(LATE_FACTOR * account->weight / account->count, LATE_LEAST);
}

/* How much `other` tells of the gap before `late`. */
static uint64_t bearing_on(const struct ledger_sighting *late, const struct ledger_sighting *other)
{
    if (other->account != late->account)
        return 0;
    return is_late(other) ? other->account->weight / other->account->count : other->weight;
}

/* One look says little of a long gap. Those within its length on either side share it. */
static void spread(struct cpu_ledger *ledger, struct ledger_sighting *late)
{
    struct ledger_sighting *first = late, *last = late;
    while (first > ledger->sightings && first[-1].time + 2 * late->weight >= late->time)
        first--;
    while (last < &array_last(ledger->sightings) && last[1].time <= late->time + late->weight)
        last++;
    double sum = 0;
    for (const struct ledger_sighting *other = first; other <= last; other++)
        sum += (double)bearing_on(late, other);
    for (struct ledger_sighting *other = first; other <= last; other++)
        other->share += (uint64_t)((double)late->weight * (double)bearing_on(late, other) / sum);
}

static void count_sightings(struct cpu_ledger *ledger, bool for_good)
{
    array_each(sighting, ledger->sightings) {
        if (is_late(sighting))
            spread(ledger, sighting);
        else
            sighting->share += sighting->weight;
    }
    array_each(sighting, ledger->sightings) {
        struct ledger_account *account = sighting->account;
        int64_t *time = account->is_pooled || for_good ? &ledger->remainder : &account->remainder;
        *time +=
            (int64_t)((double)account->grant * (double)sighting->share / (double)account->weight);
        recorder_count(ledger->recorder, &sighting->seen, sighting->time, take_ticks(ledger, time));
    }
    array_clear(ledger->sightings);
}

/* Some is kept for sightings to come. A child that is being reaped can be on two clocks at once,
 * so time must be spare twice running. */
static void write_off(struct cpu_ledger *ledger, int64_t spare, bool for_good)
{
    int64_t unseen =
        for_good ? spare + ledger->remainder : MIN(spare, ledger->last_spare) - slack_of(ledger);
    unseen = MAX(unseen, 0);
    recorder_lose(ledger->recorder, LOSS_UNSEEN, unseen);
    ledger->claimed += unseen;
    /* A thread's clock can be read later than its process's ever is. Such debts must not add up. */
    ledger->claimed += MIN(spare + (int64_t)CLOCK_GRAIN, 0);
    ledger->last_spare = spare - unseen;
}

void cpu_ledger_settle(struct cpu_ledger *ledger, uint64_t total, uint64_t now, bool for_good)
{
    array_each(account, ledger->accounts)
        grant_own_time(ledger, *account, for_good);
    grant_spare_time(ledger, (int64_t)total - ledger->claimed);
    count_sightings(ledger, for_good);
    write_off(ledger, (int64_t)total - ledger->claimed, for_good);
    size_t open = 0;
    array_each(account, ledger->accounts) {
        (*account)->weight = (*account)->count = 0;
        if ((*account)->is_closed)
            free(*account);
        else
            ledger->accounts[open++] = *account;
    }
    array_resize(ledger->accounts, open);
    ledger->round_began = now;
}
