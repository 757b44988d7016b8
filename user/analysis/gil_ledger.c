#include "analysis/gil_ledger.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/util.h"

/* A sample may arrive this long after the time that it stands for. */
#define LATEST_SAMPLE(period) (20 * (period) + 250 * MILLISECOND)
/* The times of two threads' samples may be this far out of step. */
#define SKEW(period) (4 * (period) + 5 * MILLISECOND)
/* A histogram's bucket holds the values that agree in this many leading bits. */
#define KEPT_BITS 6

/* A sample of a waiter or a holder. A hold lasts until the next one starts, but not for long after
 * its own end. */
struct gil_span {
    uint64_t start, end;
    uint32_t tid;
    /* Of a hold. */
    stack_id stack;
    origin_id origin;
    uint64_t blamed;
};

static uint64_t bucket_width(uint64_t value)
{
    int bits = 64 - __builtin_clzll(value | 1);
    return UINT64_C(1) << MAX(bits - KEPT_BITS, 0);
}

void histogram_add(struct histogram *histogram, uint64_t value)
{
    map_add(&histogram->buckets, value & ~(bucket_width(value) - 1), 1);
    histogram->least = histogram->count ? MIN(histogram->least, value) : value;
    histogram->most = MAX(histogram->most, value);
    histogram->count++;
}

static int by_key(const void *a, const void *b)
{
    const struct map_entry *left = a, *right = b;
    return COMPARE(left->key, right->key);
}

uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent)
{
    AUTO_ARRAY struct map_entry *buckets = NULL;
    for (size_t i = 0; i < map_length(&histogram->buckets); i++)
        array_push(buckets, histogram->buckets.entries[i]);
    array_sort(buckets, by_key);
    uint64_t rank = (histogram->count * percent + 99) / 100, seen = 0;
    array_each(bucket, buckets) {
        seen += bucket->value;
        uint64_t middle = bucket->key + bucket_width(bucket->key) / 2;
        if (seen >= rank && rank < histogram->count)
            return MIN(MAX(middle, histogram->least), histogram->most);
    }
    return histogram->most;
}

void histogram_free(struct histogram *histogram)
{
    map_free(&histogram->buckets);
}

void gil_ledger_init(struct gil_ledger *ledger, struct profile *profile, enum gil_side side,
                     uint64_t period)
{
    *ledger = (struct gil_ledger){
        .profile = profile, .side = side, .period = period, .uncounted = period / 2};
}

void gil_ledger_deinit(struct gil_ledger *ledger)
{
    for (size_t i = 0; i < map_length(&ledger->threads); i++) {
        AUTO_FREE struct gil_thread *thread = map_pointer_at(&ledger->threads, i);
        histogram_free(&thread->waits);
    }
    for (size_t i = 0; i < map_length(&ledger->accounts); i++) {
        AUTO_FREE struct gil_account *account = map_pointer_at(&ledger->accounts, i);
        map_free(&account->holders);
        map_free(&account->waiters);
        array_free(account->holds);
        array_free(account->waits);
    }
    map_free(&ledger->threads);
    map_free(&ledger->accounts);
}

static struct gil_thread *thread_of(struct gil_ledger *ledger, uint32_t pid, uint32_t tid)
{
    uint64_t key = (uint64_t)pid << 32 | tid;
    struct gil_thread *thread = map_get_pointer(&ledger->threads, key);
    if (!thread) {
        thread = xcalloc(1, sizeof(*thread));
        *thread = (struct gil_thread){.pid = pid, .tid = tid};
        map_put_pointer(&ledger->threads, key, thread);
    }
    return thread;
}

static struct gil_account *account_of(struct gil_ledger *ledger, uint32_t pid, uint32_t gil)
{
    uint64_t key = (uint64_t)pid << 32 | gil;
    struct gil_account *account = map_get_pointer(&ledger->accounts, key);
    if (!account) {
        account = xcalloc(1, sizeof(*account));
        *account = (struct gil_account){.pid = pid, .gil = gil, .first = NEVER};
        map_put_pointer(&ledger->accounts, key, account);
    }
    return account;
}

void gil_ledger_add_sample(void *context, const struct sample *sample)
{
    struct gil_ledger *ledger = context;
    const struct origin *origin = profile_origin(ledger->profile, sample->origin);
    struct gil_thread *thread = thread_of(ledger, origin->pid, origin->tid);
    struct gil_account *account = account_of(ledger, origin->pid, sample->gil);
    uint64_t start = sample->time, length = sample->value, end = start + length;
    thread->name = origin->thread_name ? origin->thread_name : thread->name;
    thread->gil = sample->gil;
    account->labels = origin->labels;
    account->first = MIN(account->first, start);
    account->last = MAX(account->last, end);

    bool waits = sample->state == THREAD_WAITING_GIL;
    if (waits) {
        thread->waited += length;
        account->waited += length;
        map_add(&account->waiters, sample->stack, length);
        /* Rounding to whole ticks makes a thread's samples overlap a little. */
        start = MAX(start, thread->waited_until);
        thread->waited_until = start + length;
        array_push(account->waits, (struct gil_span){start, start + length, .tid = origin->tid});
    } else if (sample->state == THREAD_HOLDING_GIL) {
        thread->held += length;
        account->held += length;
        array_push(account->holds,
                   (struct gil_span){start, end, origin->tid, sample->stack, sample->origin, 0});
    } else {
        thread->released += length;
    }
    if (ledger->side == GIL_SIDE_ALL || (ledger->side == GIL_SIDE_WAITERS && waits))
        profile_add(ledger->profile, sample);
}

void gil_ledger_add_wait(void *context, uint32_t pid, uint32_t tid, uint64_t nanoseconds)
{
    histogram_add(&thread_of(context, pid, tid)->waits, nanoseconds);
}

/* How many holds start at or before `time`. */
static size_t holds_up_to(const struct gil_span *holds, uint64_t time)
{
    size_t low = 0, high = array_length(holds);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (holds[middle].start <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The hold to blame for a wait at `time`, when `next` is the first to start later. No thread waits
 * for itself, so its own holds are passed over. NULL when none is near. */
static struct gil_span *hold_to_blame(struct gil_span *holds, size_t next, uint64_t time,
                                      uint32_t waiter, uint64_t skew)
{
    size_t before = next, after = next;
    while (before > 0 && holds[before - 1].tid == waiter && holds[before - 1].end + skew > time)
        before--;
    while (after < array_length(holds) && holds[after].tid == waiter &&
           holds[after].start < time + skew)
        after++;
    if (before > 0 && holds[before - 1].end + skew > time)
        return &holds[before - 1];
    return after < array_length(holds) && holds[after].start < time + skew ? &holds[after] : NULL;
}

/* Gives the part of the wait for which no holder was seen. */
static uint64_t blame(const struct gil_ledger *ledger, struct gil_span *holds,
                      const struct gil_span *wait)
{
    uint64_t unexplained = 0;
    for (uint64_t time = wait->start, until; time < wait->end; time = until) {
        size_t next = holds_up_to(holds, time);
        until = MIN(wait->end, time + ledger->period);
        if (next < array_length(holds))
            until = MIN(until, holds[next].start);
        struct gil_span *hold = hold_to_blame(holds, next, time, wait->tid, SKEW(ledger->period));
        if (hold)
            hold->blamed += until - time;
        else
            unexplained += until - time;
    }
    return unexplained;
}

static void charge(struct gil_ledger *ledger, struct gil_account *account,
                   const struct gil_span *hold)
{
    if (!hold->blamed)
        return;
    map_add(&account->holders, hold->stack, hold->blamed);
    if (ledger->side != GIL_SIDE_HOLDERS)
        return;
    ledger->uncounted += hold->blamed;
    struct sample sample = {
        .time = hold->start,
        .value = hold->blamed,
        .count = ledger->uncounted / ledger->period,
        .stack = hold->stack,
        .origin = hold->origin,
        .state = THREAD_HOLDING_GIL,
    };
    ledger->uncounted %= ledger->period;
    profile_add(ledger->profile, &sample);
}

static void charge_nobody(struct gil_ledger *ledger, struct gil_account *account, uint64_t time,
                          uint64_t unexplained)
{
    frame_id frame = profile_intern_named_frame(ledger->profile, FRAME_MARKER, NO_HOLDER_NAME);
    struct gil_span nobody = {
        .start = time,
        .blamed = unexplained,
        .stack = profile_intern_stack(ledger->profile, &frame, 1),
        .origin = profile_intern_origin(ledger->profile, &(struct origin){.pid = account->pid}),
    };
    charge(ledger, account, &nobody);
}

static int compare_starts(const void *a, const void *b)
{
    const struct gil_span *left = a, *right = b;
    return COMPARE(left->start, right->start);
}

/* Waits come in order of their starts, and their overlaps count once. */
static void count_contention(struct gil_account *account, const struct gil_span *wait)
{
    uint64_t start = MAX(wait->start, account->contended_until);
    if (wait->end > start) {
        account->contended += wait->end - start;
        account->contended_until = wait->end;
    }
}

static void blame_waits(struct gil_ledger *ledger, struct gil_account *account, uint64_t horizon)
{
    uint64_t unexplained = 0, earliest = NEVER;
    size_t kept = 0;
    array_each(wait, account->waits) {
        struct gil_span ripe = {wait->start, MIN(wait->end, horizon), .tid = wait->tid};
        unexplained += blame(ledger, account->holds, &ripe);
        count_contention(account, &ripe);
        earliest = MIN(earliest, wait->start);
        if (wait->end > horizon)
            account->waits[kept++] =
                (struct gil_span){MAX(wait->start, horizon), wait->end, .tid = wait->tid};
    }
    array_resize(account->waits, kept);
    if (unexplained)
        charge_nobody(ledger, account, earliest, unexplained);
}

static void retire_holds(struct gil_ledger *ledger, struct gil_account *account, uint64_t horizon)
{
    size_t kept = 0;
    array_each(hold, account->holds) {
        if (hold->end + SKEW(ledger->period) > horizon)
            account->holds[kept++] = *hold;
        else
            charge(ledger, account, hold);
    }
    array_resize(account->holds, kept);
    if (!kept)
        array_free(account->holds);
}

void gil_ledger_settle(struct gil_ledger *ledger, uint64_t now)
{
    uint64_t horizon = now - MIN(now, LATEST_SAMPLE(ledger->period));
    for (size_t i = 0; i < map_length(&ledger->accounts); i++) {
        struct gil_account *account = map_pointer_at(&ledger->accounts, i);
        array_sort(account->holds, compare_starts);
        array_sort(account->waits, compare_starts);
        blame_waits(ledger, account, horizon);
        retire_holds(ledger, account, horizon);
    }
}

void gil_ledger_close(struct gil_ledger *ledger)
{
    static const char *const titles[] = {
        [GIL_SIDE_HOLDERS] = "What held the GIL while threads waited",
        [GIL_SIDE_WAITERS] = "Where threads waited for the GIL",
        [GIL_SIDE_ALL] = "Threads and the GIL",
    };
    gil_ledger_settle(ledger, NEVER);
    struct profile_info *info = profile_edit_info(ledger->profile);
    info->title = profile_intern_string(ledger->profile, titles[ledger->side]);
    info->mode = ledger->side == GIL_SIDE_ALL ? PROFILE_WALL : PROFILE_GIL;
}
